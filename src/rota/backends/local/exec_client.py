"""Runs `rota exec` in the server, which makes the terminal or pipes. The supervisor makes the process."""

import asyncio
import json
import os
import socket
import termios
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress

from rota.backends.exec import CHUNK, ERR, OUT, Terminal
from rota.backends.local import sockets
from rota.backends.local.exec_server import socket_path
from rota.backends.local.journal import holder
from rota.errors import Conflict, Unavailable


class _Process:
    def __init__(self, stack: ExitStack, caller: socket.socket, terminal: Terminal | None) -> None:
        self._caller, self._has_terminal = caller, bool(terminal)
        self._input: int | None
        if terminal:
            near, far = os.openpty()
            termios.tcsetwinsize(near, terminal[:2])
            self.theirs = [far, os.dup(far), os.dup(far)]
            self._input, self._outputs = os.dup(near), {near: OUT}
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
                await sockets.ready([self._input], writing=True)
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
        """The output ends with the command, even if something that it started still holds it open."""
        outputs, has_exited, left = dict(self._outputs), False, 4 * CHUNK
        while outputs:
            is_drained = True
            for descriptor, channel in list(outputs.items()):
                try:
                    data = os.read(descriptor, CHUNK)
                except BlockingIOError:
                    continue
                except OSError:
                    data = b""
                is_drained, left = False, left - len(data) if has_exited else left
                if data:
                    yield channel, data
                else:
                    del outputs[descriptor]
            if has_exited and (is_drained or left < 0):
                return
            if outputs and not has_exited:
                has_exited = self._caller.fileno() in await sockets.ready([*outputs, self._caller.fileno()])

    async def exit_code(self) -> int:
        with suppress(OSError, ValueError):
            return int(await asyncio.get_running_loop().sock_recv(self._caller, 16))
        raise Unavailable("the task ended, and the command with it")

    def _close_input(self) -> None:
        if self._input is not None:
            os.close(self._input)
            self._input = None


@asynccontextmanager
async def open_session(
    journal: str, argv: Sequence[str], folder: str, terminal: Terminal | None
) -> AsyncIterator[_Process]:
    """Starts a command in the task. Leaving the context hangs up on it."""
    # A supervisor makes its socket a moment after it has started the task.
    for _ in range(100):
        if os.path.exists(socket_path(journal)) or holder(journal) is None:
            break
        await asyncio.sleep(0.01)
    with ExitStack() as stack:
        caller = stack.enter_context(socket.socket(socket.AF_UNIX))
        caller.setblocking(False)
        process = _Process(stack, caller, terminal)
        request = {"argv": list(argv), "folder": folder, "env": {"TERM": terminal.kind} if terminal else {}}
        try:
            sockets.connect(caller, socket_path(journal))
            socket.send_fds(caller, [b"!"], process.theirs)
            await asyncio.get_running_loop().sock_sendall(caller, json.dumps(request).encode() + b"\n")
        except OSError:
            raise Conflict("the task is ending, or has ended; `rota show` tells which") from None
        finally:
            for each in process.theirs:
                os.close(each)
        yield process
