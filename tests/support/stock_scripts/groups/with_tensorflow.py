"""Averages a gradient over the workers of a TensorFlow cluster."""

import tensorflow as tf

strategy = tf.distribute.MultiWorkerMirroredStrategy()
with strategy.scope():
    weight = tf.Variable(1.0)


def step():
    rank = tf.distribute.get_replica_context().replica_id_in_sync_group
    with tf.GradientTape() as tape:
        loss = weight * tf.cast(rank + 1, tf.float32)
    return rank, tape.gradient(loss, weight)


rank, gradients = strategy.run(step)
gradient = strategy.reduce("MEAN", gradients, None)
print(f"rank {int(rank)} of {strategy.num_replicas_in_sync}, local rank 0, gradient {float(gradient):g}")
