"""Three sites on this machine train one classifier of digits, and none sees another's rows."""

import argparse
import os
import signal
import socket
import sys
from pathlib import Path

import numpy as np
from client.model import SHAPE, predict, train
from shards import Rows, deal
from sites import Site, running

NAMES = ("north", "south", "east")


def join(host: Site, guests: list[Site]) -> None:
    print(f"\n# {host.name} listens. The others only dial out.")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    host.rota("site", "init", host.name, "--listen", address)
    for guest in guests:
        guest.rota("site", "init", guest.name)
        guest.rota("site", "join", stdin=host.rota("site", "invite", guest.name))

    print("\n# They share a project.")
    host.rota("project", "create", "study", "--site", ",".join(guest.name for guest in guests))
    for guest in guests:
        guest.wait_until("the project", lambda site: site.json("project", "ls"))
        guest.rota("project", "join", "study")
    # `sites: all` means those that the submitting site knows to have joined.
    host.wait_until(
        "the others to join",
        lambda site: all(
            each["standing"] == "joined" for each in site.json("project", "show", "study")["sites"]
        ),
    )


def bind_data(sites: list[Site], shards: list[Rows]) -> None:
    print("\n# Each keeps its own rows, and tells only its own server where they are.")
    for site, shard in zip(sites, shards, strict=True):
        path = site.folder / "digits.npz"
        np.savez(path, images=shard.images, labels=shard.labels)
        site.rota("project", "set", "study", f"data={path}")
        print("       rows of each digit:", *(f"{rows:3}" for rows in np.bincount(shard.labels)))


def run_job(host: Site, guests: list[Site], job_file: Path) -> str:
    print(f"\n# {host.name} submits. Nothing runs until the others have approved their parts.")
    job = host.rota("run", "-d", os.path.relpath(job_file))
    for guest in guests:
        guest.wait_until("the job", lambda site: site.json("ls", "--state", "review"))
        # The reviews differ only in the site's own values, so one is enough to print.
        (guest.show if guest is guests[0] else guest.rota)("review", job)
        guest.rota("approve", job, "--note", "it sends only weights")

    print("\n# They train, through the tunnel.")
    try:
        host.rota("wait", job, "--timeout", "5m")
    except SystemExit:
        for site in (host, *guests):
            site.show("why", job)
        raise
    return job


def bytes_that_left(sites: list[Site], job: str) -> list[int]:
    return [sum(peer["bytes_sent"] for peer in site.json("show", job)["sites"]) for site in sites]


def compare(federated: np.ndarray, shards: list[Rows], test: Rows, epochs: int) -> None:
    """Every model starts from the same weights, and sees each of its rows equally often."""

    def trained_on(rows: Rows) -> np.ndarray:
        return train(np.zeros(SHAPE, "<f4"), rows.images, rows.labels, epochs, seed=0)

    pooled = Rows(*map(np.concatenate, zip(*shards, strict=True)))
    models = {"federated": federated, "pooled": trained_on(pooled)}
    models |= {f"{name} alone": trained_on(shard) for name, shard in zip(NAMES, shards, strict=True)}
    print(f"\n# Accuracy on {len(test.labels)} digits that no site has")
    for name, weights in models.items():
        print(f"{name:<12} {np.mean(predict(weights, test.images).argmax(axis=1) == test.labels):7.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", nargs="?", type=Path, default=Path(__file__).with_name("job.yaml"))
    parser.add_argument("--venv", type=Path, default=Path(sys.prefix), help="whose Python runs the tasks")
    parser.add_argument("--seed", type=int, default=0, help="deals the rows another way")
    options = parser.parse_args()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))

    shards, test = deal(len(NAMES), options.seed)
    with running(NAMES, options.venv.absolute() / "bin") as sites:
        host, *guests = sites
        join(host, guests)
        bind_data(sites, shards)
        job = run_job(host, guests, options.job)
        sent = bytes_that_left(sites, job)
        host.show("show", job)
        host.rota("download", job, host.folder / "outputs")
        params = host.json("show", job)["params"]
        weights = np.load(host.folder / "outputs/model.npy")

    compare(weights, shards, test, params["rounds"] * params["epochs"])
    print("\n# Bytes that left each site through the tunnel")
    for name, count in zip(NAMES, sent, strict=True):
        print(f"{name:<12} {count:7,}")


if __name__ == "__main__":
    main()
