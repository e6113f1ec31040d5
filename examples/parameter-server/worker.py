"""Computes gradients on its own shard of the digits, and trades them for weights with the server."""

import json
import os
import socket
import sys
import time
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

STEPS = int(sys.argv[1])
RANK, WORKERS = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))


def connect() -> socket.socket:
    server = json.loads(os.environ["ROTA_PEERS"])["ps"][0]
    # The tasks start together, but the server may not be listening yet.
    while True:
        try:
            return socket.create_connection((server["host"], server["ports"]["rpc"]))
        except ConnectionRefusedError:
            time.sleep(0.1)


def gradient(weights: np.ndarray, images: np.ndarray, labels: np.ndarray) -> np.ndarray:
    scores = images @ weights
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return images.T @ (odds / odds.sum(axis=1, keepdims=True) - np.eye(10)[labels]) / len(labels)


pixels, digits = load_digits(return_X_y=True)
with_bias = np.hstack([pixels / 16, np.ones((len(pixels), 1))])
images, test_images, labels, test_labels = train_test_split(with_bias, digits, test_size=0.2, random_state=0)
shard = np.arange(RANK, len(labels), WORKERS)
random = np.random.default_rng(RANK)

weights = np.zeros((65, 10))
with connect() as connection, connection.makefile("rb") as replies:
    for _ in range(STEPS):
        batch = random.choice(shard, 64)
        connection.sendall(gradient(weights, images[batch], labels[batch]).tobytes())
        weights = np.frombuffer(replies.read(weights.nbytes)).reshape(weights.shape)

print(f"sent {STEPS} gradients")
if RANK == 0:
    np.save(Path(os.environ["ROTA_OUTPUT_DIR"], "weights.npy"), weights)
    print(f"::value test_accuracy={np.mean((test_images @ weights).argmax(axis=1) == test_labels):.4f}")
