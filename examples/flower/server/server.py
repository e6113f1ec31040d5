"""A Flower server that averages its clients' weights."""

import argparse

import numpy as np
from flwr.common import parameters_to_ndarrays
from flwr.server import Server, ServerConfig, SimpleClientManager, start_server
from flwr.server.strategy import FedAvg


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--address", required=True)
    parser.add_argument("--clients", type=int, required=True)
    parser.add_argument("--rounds", type=int, required=True)
    parser.add_argument("--save", required=True)
    options = parser.parse_args()

    strategy = FedAvg(
        min_fit_clients=options.clients,
        min_available_clients=options.clients,
        fraction_evaluate=0,
        accept_failures=False,
        on_fit_config_fn=lambda number: {"seed": number - 1},
    )
    server = Server(client_manager=SimpleClientManager(), strategy=strategy)
    start_server(server_address=options.address, server=server, config=ServerConfig(options.rounds))
    (weights,) = parameters_to_ndarrays(server.parameters)
    np.save(options.save, weights)


if __name__ == "__main__":
    main()
