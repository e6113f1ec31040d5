"""A small process that forks a supervisor for each order on its standard input, and ends with the server.

Forking from here takes a fraction of a millisecond, and the supervisors share its memory.
"""

import gc
import marshal
import os
import signal
import sys
import traceback
from contextlib import suppress

from rota.backends.local import journal, processes
from rota.backends.local.order import Order
from rota.backends.local.supervisor import supervise

LENGTH_BYTES = 4


def main() -> None:
    processes.name_this_process(b"rota-launcher")
    orders = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    children: dict[int, tuple[str, str]] = {}
    signal.signal(signal.SIGCHLD, lambda *_: _reap(children))
    gc.freeze()
    while header := orders.read(LENGTH_BYTES):
        length = int.from_bytes(header)
        if len(body := orders.read(length)) < length:
            return
        order = Order(*marshal.loads(body))
        try:
            pid = os.fork()
        except OSError:
            traceback.print_exc()  # The server orders an unclaimed run again.
            continue
        if pid == 0:
            os.close(orders.fileno())
            _become_supervisor(order)
        children[pid] = order.doorbell, order.journal


def _become_supervisor(order: Order) -> None:
    try:
        supervise(order)
    except BaseException:
        traceback.print_exc()
        sys.stderr.flush()
        os._exit(1)
    os._exit(0)


def _reap(children: dict[int, tuple[str, str]]) -> None:
    with suppress(ChildProcessError):
        while (child := os.waitpid(-1, os.WNOHANG))[0]:
            if (run := children.pop(child[0], None)) and os.WIFSIGNALED(child[1]):
                journal.poke(*run)


if __name__ == "__main__":
    main()
