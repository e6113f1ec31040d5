"""Federated averaging. It sees the clients' weights and how many rows each has, and never a row."""

import argparse
from multiprocessing.connection import Listener

import numpy as np

PIXELS, DIGITS = 64, 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--clients", type=int, required=True)
    parser.add_argument("--rounds", type=int, required=True)
    parser.add_argument("--save", required=True)
    options = parser.parse_args()

    # Only bytes cross: `send` and `recv` would pickle, which lets the other side run code here.
    with Listener(("127.0.0.1", options.port), backlog=options.clients) as listener:
        clients = [listener.accept() for _ in range(options.clients)]
    rows = [int(client.recv_bytes(maxlength=20)) for client in clients]
    print(f"{len(clients)} clients have {sum(rows)} rows")

    weights = np.zeros((PIXELS + 1, DIGITS), "<f4")
    for _ in range(options.rounds):
        for client in clients:
            client.send_bytes(weights.tobytes())
        trained = [np.frombuffer(client.recv_bytes(maxlength=weights.nbytes), "<f4") for client in clients]
        weights[:] = np.average(trained, axis=0, weights=rows).reshape(weights.shape)
    for client in clients:
        client.send_bytes(b"")
    np.save(options.save, weights)
    print(f"averaged {options.rounds} rounds")


if __name__ == "__main__":
    main()
