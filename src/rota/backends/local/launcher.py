"""A small process that hands each order on its standard input to a supervisor, and ends with the server.

Forking from here takes a fraction of a millisecond, and the supervisors share its memory. But each page
that a fork touches is copied, which costs more than a short task does. So after such a task a supervisor
stays for a moment, and the server may name it for the next.
"""

import gc
import marshal
import os
import resource
import select
import signal
import struct
import traceback
from contextlib import suppress
from typing import BinaryIO, NoReturn

from rota.backends.local import journal, processes, shortages
from rota.backends.local.conditions import changes_for, reset_signals
from rota.backends.local.order import Order
from rota.backends.local.supervisor import supervise
from rota.inherited import CONDITIONS_VARIABLE, read_limit

HEADER = struct.Struct("II")
"""The pid of a supervisor that has stayed, or 0, and the length of the order."""
STAYS_FOR = 1.5
_MOST_PIPES = min(256, read_limit(resource.RLIMIT_NOFILE)[0] // 4)
"""Others get one order only, or the launcher would run out of descriptors."""


class _Launcher:
    def __init__(self, orders: BinaryIO) -> None:
        self._orders = orders
        self._runs: dict[int, tuple[str, str]] = {}
        self._pipes: dict[int, int] = {}
        self._gone: list[int] = []

    def run(self) -> None:
        signal.signal(signal.SIGCHLD, lambda *_: self._reap())
        gc.freeze()
        while message := _read(self._orders):
            pid, body = message
            order = Order(*marshal.loads(body))
            while self._gone:
                self._hang_up(self._gone.pop())
            # The supervisors that are forked from here then find the answer in the cache.
            changes_for(order.env.get(CONDITIONS_VARIABLE))
            try:
                pid = pid if self._hand_to(pid, body) else self._fork(order)
            except OSError as error:
                if not shortages.refuse(order, error):
                    traceback.print_exc()  # The server orders an unclaimed run again.
                continue
            self._runs[pid] = order.doorbell, order.journal

    def _hand_to(self, pid: int, body: bytes) -> bool:
        if pid not in self._pipes:
            return False
        message = HEADER.pack(0, len(body)) + body
        # It never waits, or one supervisor that is stuck would hold up every start.
        with suppress(BrokenPipeError, BlockingIOError):
            if os.write(self._pipes[pid], message) == len(message):
                return True
        self._hang_up(pid)
        return False

    def _fork(self, order: Order) -> int:
        reader, writer = os.pipe()
        try:
            if (pid := os.fork()) == 0:
                for descriptor in (writer, self._orders.fileno(), *self._pipes.values()):
                    os.close(descriptor)
                _become_supervisor(order, reader)
        except OSError:
            os.close(writer)
            raise
        finally:
            os.close(reader)
        os.set_blocking(writer, False)
        self._hang_up(pid)
        self._pipes[pid] = writer
        if len(self._pipes) > _MOST_PIPES:
            self._hang_up(next(iter(self._pipes)))
        return pid

    def _hang_up(self, pid: int) -> None:
        if pid in self._pipes:
            os.close(self._pipes.pop(pid))

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                self._gone.append(child[0])
                if (run := self._runs.pop(child[0], None)) and os.WIFSIGNALED(child[1]):
                    journal.poke(*run)


def _read(orders: BinaryIO) -> tuple[int, bytes] | None:
    """None once the sender has gone."""
    if len(header := orders.read(HEADER.size)) < HEADER.size:
        return None
    pid, length = HEADER.unpack(header)
    return (pid, body) if len(body := orders.read(length)) == length else None


def _become_supervisor(order: Order, descriptor: int) -> NoReturn:
    try:
        os.setsid()
        orders, waiting = os.fdopen(descriptor, "rb"), select.poll()
        waiting.register(descriptor, select.POLLIN)
        while supervise(order) and waiting.poll(STAYS_FOR * 1000) and (message := _read(orders)):
            order = Order(*marshal.loads(message[1]))
    except BaseException as error:
        # In one write, since on a full disk many fail at once.
        with suppress(OSError, MemoryError):
            shortages.refuse(order, error)
            os.write(2, traceback.format_exc().encode(errors="replace"))
        os._exit(1)
    os._exit(0)


def main() -> None:
    processes.name_this_process(b"rota-launcher")
    reset_signals()
    orders = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    _Launcher(orders).run()


if __name__ == "__main__":
    main()
