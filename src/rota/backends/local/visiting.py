"""The server's side of `rota exec`: it makes the terminal or the pipes, and the supervisor the process."""

import asyncio
import json
import os
import socket
import termios
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress

from rota.backends.local.visitors import door_of
from rota.backends.visits import ERR, OUT, PIECE, Terminal
from rota.errors import Conflict, Unavailable

_LONGEST_SOCKET_PATH = 100


class _Process:
    def __init__(self, stack: ExitStack, caller: socket.socket, terminal: Terminal | None) -> None:
        self._loop, self._caller, self._has_terminal = asyncio.get_running_loop(), caller, bool(terminal)
        self._input: int | None
        if terminal:
            near, far = os.openpty()
            termios.tcsetwinsize(near, terminal[:2])
            self.theirs, self._input, self._outputs = (
                [far, os.dup(far), os.dup(far)],
                os.dup(near),
                {near: OUT},
            )
        else:
            (their_in, self._input), (out, their_out), (err, their_err) = os.pipe(), os.pipe(), os.pipe()
            self.theirs, self._outputs = [their_in, their_out, their_err], {out: OUT, err: ERR}
        for each in (self._input, *self._outputs):
            os.set_blocking(each, False)
        for each in self._outputs:
            stack.callback(os.close, each)
        stack.callback(self._close_input)

    async def write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest and self._input is not None:
            try:
                rest = rest[os.write(self._input, rest) :]
            except BlockingIOError:
                await self._until([self._input], self._loop.add_writer, self._loop.remove_writer)
            except OSError:
                return

    async def end_input(self) -> None:
        if self._has_terminal:
            await self.write(b"\x04")
        else:
            self._close_input()

    async def resize(self, rows: int, columns: int) -> None:
        if self._has_terminal:
            termios.tcsetwinsize(next(iter(self._outputs)), (rows, columns))

    async def output(self) -> AsyncIterator[tuple[int, bytes]]:
        """It ends with the command, even if something that it started still holds the output."""
        outputs, has_exited, left = dict(self._outputs), False, 4 * PIECE
        while outputs:
            is_drained = True
            for descriptor, channel in list(outputs.items()):
                try:
                    data = os.read(descriptor, PIECE)
                except BlockingIOError:
                    continue
                except OSError:
                    data = b""
                is_drained, left = False, left - len(data) * has_exited
                if data:
                    yield channel, data
                else:
                    del outputs[descriptor]
            if has_exited and (is_drained or left < 0):
                return
            if outputs and not has_exited:
                watched = [*outputs, self._caller.fileno()]
                has_exited = watched[-1] in await self._until(
                    watched, self._loop.add_reader, self._loop.remove_reader
                )

    async def exit_code(self) -> int:
        with suppress(OSError, ValueError):
            return int(await self._loop.sock_recv(self._caller, 16))
        raise Unavailable("the task ended, and the command with it")

    def _close_input(self) -> None:
        if self._input is not None:
            os.close(self._input)
            self._input = None

    async def _until(
        self, descriptors: list[int], watch: Callable[..., object], drop: Callable[[int], object]
    ) -> set[int]:
        ready, woken = set[int](), asyncio.Event()
        for each in descriptors:
            watch(each, _mark, ready, woken, each)
        try:
            await woken.wait()
        finally:
            for each in descriptors:
                drop(each)
        return ready


def _mark(ready: set[int], woken: asyncio.Event, descriptor: int) -> None:
    ready.add(descriptor)
    woken.set()


@asynccontextmanager
async def visit(
    journal: str, argv: Sequence[str], folder: str, terminal: Terminal | None
) -> AsyncIterator[_Process]:
    """Leaving hangs up on the command."""
    with ExitStack() as stack:
        caller = stack.enter_context(socket.socket(socket.AF_UNIX))
        caller.setblocking(False)
        process = _Process(stack, caller, terminal)
        asked = {"argv": list(argv), "folder": folder, "env": {"TERM": terminal.kind} if terminal else {}}
        try:
            _knock(caller, door_of(journal))
            socket.send_fds(caller, [b"!"], process.theirs)
            await asyncio.get_running_loop().sock_sendall(caller, json.dumps(asked).encode() + b"\n")
        except OSError:
            raise Conflict("the task is ending, or has ended; `rota show` tells which") from None
        finally:
            for each in process.theirs:
                os.close(each)
        yield process


def _knock(caller: socket.socket, path: str) -> None:
    if len(os.fsencode(path)) <= _LONGEST_SOCKET_PATH:
        caller.connect(path)
        return
    folder = os.open(os.path.dirname(path), os.O_RDONLY)
    try:
        caller.connect(f"/proc/self/fd/{folder}/{os.path.basename(path)}")
    finally:
        os.close(folder)
