"""Trains on this site's rows. All that it sends is their number, and weights."""

import argparse
import time
from multiprocessing.connection import Client, Connection

import numpy as np
from model import SHAPE, train


def connect(address: str) -> Connection:
    host, _, port = address.rpartition(":")
    while True:
        try:
            return Client((host, int(port)))
        except ConnectionRefusedError:
            time.sleep(0.1)  # At the server's own site there is no tunnel to wait for it.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", required=True)
    parser.add_argument("--data", required=True)
    parser.add_argument("--epochs", type=int, required=True)
    options = parser.parse_args()

    shard = np.load(options.data)
    images, labels = shard["images"], shard["labels"]
    with connect(options.server) as server:
        server.send_bytes(str(len(labels)).encode())
        # An empty message ends the training.
        for number, message in enumerate(iter(server.recv_bytes, b"")):
            weights = np.frombuffer(message, "<f4").reshape(SHAPE)
            server.send_bytes(train(weights, images, labels, options.epochs, seed=number).tobytes())


if __name__ == "__main__":
    main()
