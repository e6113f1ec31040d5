"""A trainer that knows nothing of Rota, and saves on SIGTERM. Its argument says which helpers it has."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor

signals = []


def listen():
    signal.signal(signal.SIGTERM, lambda *_: signals.append(1))


def train(step=lambda: time.sleep(0.02)):
    step()
    listen()
    os.write(1, b"ready\n")
    while not signals:
        step()
    # Its helpers must last while it saves, and a second signal must have time to arrive.
    for _ in range(4):
        time.sleep(0.05)
        step()
    os.write(1, b"saved after %d\n" % len(signals))


def with_pool():
    with ProcessPoolExecutor(1) as pool:
        train(lambda: pool.submit(time.sleep, 0.02).result())


def with_loader(method):
    from torch.utils.data import DataLoader

    batches = iter(DataLoader(range(10**8), num_workers=1, multiprocessing_context=method))
    train(lambda: (next(batches), time.sleep(0.02)))


def as_rank():
    """Rank 0 is still saving when the other has failed."""
    with_loader("fork")
    sys.exit(int(os.environ["RANK"]))


def in_a_child():
    child = multiprocessing.Process(target=train)
    child.start()
    child.join()
    print("went on", flush=True)


def under_a_deaf_parent():
    listen()
    subprocess.run([sys.executable, __file__, "train"])


def under_a_forwarding_parent():
    signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    child = subprocess.Popen([sys.executable, __file__, "train"])
    child.wait()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
