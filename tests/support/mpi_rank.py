"""A rank for mpirun. Its argument names the function to run."""

import json
import os
import signal
import socket
import sys
import time

rank = int(os.environ["OMPI_COMM_WORLD_RANK"])


def say(text):
    os.write(1, f"{text}\n".encode())


def tells():
    names = (
        "RANK",
        "LOCAL_RANK",
        "NODE_RANK",
        "WORLD_SIZE",
        "CUDA_VISIBLE_DEVICES",
        "OMP_NUM_THREADS",
        "WHO",
    )
    # Rank 0 must be able to listen where the others look for it.
    if rank == 0:
        socket.create_server((os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))).close()
    told = {name: os.environ.get(name) for name in (*names, "MASTER_ADDR", "TF_CONFIG")}
    say(
        json.dumps(told | {"rank": rank, "host": socket.gethostname(), "cores": len(os.sched_getaffinity(0))})
    )


def fails():
    from mpi4py import MPI

    MPI.COMM_WORLD.barrier()
    if rank == MPI.COMM_WORLD.size - 1:
        os._exit(7)
    MPI.COMM_WORLD.barrier()


def saves():
    """The other ranks leave at once, and rank 0 takes longer than the two seconds that mpirun would allow."""
    signals = []
    signal.signal(signal.SIGTERM, lambda *_: signals.append(1))
    say("ready")
    while not signals:
        time.sleep(0.05)
    time.sleep(3 * (rank == 0))
    say(f"{rank} saved after {len(signals)}")
    sys.exit(143)


globals()[sys.argv[1]]()
