"""The launcher hands each request on its standard input to a supervisor, and ends with the server.

Forking from here takes a fraction of a millisecond, and the supervisors share its memory. But each page
that a fork touches is copied, which costs more than a short task does. So a supervisor stays for a
moment after its task, and the server may name it for the next.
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
from rota.backends.local.launch_request import LaunchRequest
from rota.backends.local.supervisor import Supervisor
from rota.inherited import CONDITIONS_VARIABLE, read_limit

HEADER = struct.Struct("II")
"""A header holds the pid of a supervisor that stands by, or 0, and the length of the request."""
STAYS_FOR = 1.5
_MAX_PIPES = min(256, read_limit(resource.RLIMIT_NOFILE)[0] // 4)
"""Further supervisors get one request only, or the launcher would run out of descriptors."""


class _Launcher:
    def __init__(self, requests: BinaryIO) -> None:
        self._requests = requests
        self._runs: dict[int, tuple[str, str]] = {}
        self._pipes: dict[int, int] = {}
        self._gone: list[int] = []

    def run(self) -> None:
        signal.signal(signal.SIGCHLD, lambda *_: self._reap())
        gc.freeze()
        while message := _read(self._requests):
            pid, body = message
            request = LaunchRequest(*marshal.loads(body))
            while self._gone:
                self._close_pipe(self._gone.pop())
            # The supervisors that are forked from here then find the answer in the cache.
            changes_for(request.env.get(CONDITIONS_VARIABLE))
            try:
                pid = pid if self._hand_to(pid, body) else self._fork(request)
            except OSError as error:
                if not shortages.refuse(request, error):
                    traceback.print_exc()  # The server asks again for a run that is not claimed.
                continue
            self._runs[pid] = request.doorbell, request.journal

    def _hand_to(self, pid: int, body: bytes) -> bool:
        if pid not in self._pipes:
            return False
        message = HEADER.pack(0, len(body)) + body
        # The write never blocks, or one supervisor that is stuck would hold up every start.
        with suppress(BrokenPipeError, BlockingIOError):
            if os.write(self._pipes[pid], message) == len(message):
                return True
        self._close_pipe(pid)
        return False

    def _fork(self, request: LaunchRequest) -> int:
        reader, writer = os.pipe()
        try:
            if (pid := os.fork()) == 0:
                for descriptor in (writer, self._requests.fileno(), *self._pipes.values()):
                    os.close(descriptor)
                _become_supervisor(request, reader)
        except OSError:
            os.close(writer)
            raise
        finally:
            os.close(reader)
        os.set_blocking(writer, False)
        self._close_pipe(pid)
        self._pipes[pid] = writer
        if len(self._pipes) > _MAX_PIPES:
            self._close_pipe(next(iter(self._pipes)))
        return pid

    def _close_pipe(self, pid: int) -> None:
        if pid in self._pipes:
            os.close(self._pipes.pop(pid))

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                self._gone.append(child[0])
                if (run := self._runs.pop(child[0], None)) and os.WIFSIGNALED(child[1]):
                    journal.poke(*run)


def _read(requests: BinaryIO) -> tuple[int, bytes] | None:
    """Returns the next request's pid and body, or None once the sender has gone."""
    if len(header := requests.read(HEADER.size)) < HEADER.size:
        return None
    pid, length = HEADER.unpack(header)
    return (pid, body) if len(body := requests.read(length)) == length else None


def _become_supervisor(request: LaunchRequest, descriptor: int) -> NoReturn:
    try:
        os.setsid()
        requests, waiting = os.fdopen(descriptor, "rb"), select.poll()
        waiting.register(descriptor, select.POLLIN)
        supervise = Supervisor().supervise
        while supervise(request) and waiting.poll(STAYS_FOR * 1000) and (message := _read(requests)):
            request = LaunchRequest(*marshal.loads(message[1]))
    except BaseException as error:
        # This is one write, since on a full disk many supervisors fail at once.
        with suppress(OSError, MemoryError):
            shortages.refuse(request, error)
            os.write(2, traceback.format_exc().encode(errors="replace"))
        os._exit(1)
    os._exit(0)


def main() -> None:
    processes.name_this_process(b"rota-launcher")
    reset_signals()
    requests = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    _Launcher(requests).run()


if __name__ == "__main__":
    main()
