"""Averages a gradient over all the processes of a JAX program."""

import jax
from jax.experimental import multihost_utils

jax.distributed.initialize()
rank = jax.process_index()
gradient = multihost_utils.process_allgather(jax.grad(lambda weight: weight * (rank + 1))(1.0)).mean()
print(f"rank {rank} of {jax.process_count()}, local rank 0, gradient {gradient:g}")
