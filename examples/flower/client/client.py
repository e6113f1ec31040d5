"""A Flower client that trains on one file of digits."""

import argparse

import numpy as np
from flwr.client import NumPyClient, start_client
from flwr.common import Config, Metrics, NDArrays
from model import SHAPE, train


class Digits(NumPyClient):
    def __init__(self, path: str, epochs: int) -> None:
        shard = np.load(path)
        self.images, self.labels, self.epochs = shard["images"], shard["labels"], epochs

    def get_parameters(self, config: Config) -> NDArrays:
        return [np.zeros(SHAPE, "<f4")]

    def fit(self, parameters: NDArrays, config: Config) -> tuple[NDArrays, int, Metrics]:
        weights = train(parameters[0], self.images, self.labels, self.epochs, int(config["seed"]))
        return [weights], len(self.labels), {}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", required=True)
    parser.add_argument("--data", required=True)
    parser.add_argument("--epochs", type=int, required=True)
    options = parser.parse_args()
    start_client(server_address=options.server, client=Digits(options.data, options.epochs).to_client())


if __name__ == "__main__":
    main()
