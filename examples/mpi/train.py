"""Fits a logistic regression. Each rank has a shard of the data, and MPI averages the gradients."""

import os
import socket
import sys

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
gpus = os.environ.get("CUDA_VISIBLE_DEVICES") or "none"
# One write, so that the lines of different ranks do not mix.
sys.stdout.write(f"rank {world.rank} of {world.size} on {socket.gethostname()}, with GPUs {gpus}\n")

truth = np.random.default_rng(0).normal(size=20)
features = np.random.default_rng(1 + world.rank).normal(size=(500, 20))
labels = features @ truth > 0

weights = np.zeros(20)
for _ in range(int(sys.argv[1])):
    predicted = 1 / (1 + np.exp(-features @ weights))
    gradient = features.T @ (predicted - labels) / len(labels)
    weights -= world.allreduce(gradient) / world.size

accuracy = world.allreduce(np.mean((features @ weights > 0) == labels)) / world.size
if world.rank == 0:
    np.save("weights.npy", weights)
    print(f"::value accuracy={accuracy:.3f}")
