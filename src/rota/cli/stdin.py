"""Decides what becomes of the standard input of `rota run`, and stores it for the job."""

import fcntl
import os
import select
import stat
import sys
import termios
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from rota.cli.output.tables import say, warn
from rota.client.transport import Transport
from rota.errors import InvalidInput
from rota.text import format_bytes
from rota.wire.contents import STDIN_FILE

_SHELLS = frozenset({"sh", "bash", "dash", "ash", "zsh", "ksh", "mksh", "fish", "csh", "tcsh"})
_FIRST_DATA_TIMEOUT = 5
_PAUSE_TIMEOUT = 10
_MAX_IMPLICIT_BYTES = 1024**3
_CHUNK = 1024 * 1024
_CHOICE = "add --stdin to send all of it, or --no-stdin to leave it"


class StandardInput:
    """`wanted` is the value of --stdin, and `named` lists the files that are read by name."""

    def __init__(self, wanted: bool | None, named: Iterable[Path]) -> None:
        self._wanted = wanted
        self._is_file = self._is_pipe = self._is_settled = False
        # Python has no `sys.stdin` if the descriptor was closed, and another file may have taken its number.
        self._is_ignored = wanted is False or sys.stdin is None
        if not self._is_ignored:
            status = os.fstat(0)
            self._is_file = stat.S_ISREG(status.st_mode)
            self._is_pipe = stat.S_ISFIFO(status.st_mode) or stat.S_ISSOCK(status.st_mode)
            self._is_ignored = any(_is_same_file(path, status) for path in named)

    def store(self, transport: Transport, *, detach: bool) -> str | None:
        """Returns the digest of the data that the job is to read, if there is any."""
        if self._is_ignored or not (self._wanted or self._is_file or self._is_pipe):
            return None
        if not self._wanted and not self._is_for_the_job(detach):
            return None
        self._is_settled = True
        return self._upload(transport)

    def warn_of_late_data(self) -> None:
        if self._is_pipe and not (self._is_ignored or self._is_settled) and _unread_bytes():
            self._decline("its data came after the job was submitted")

    def _is_for_the_job(self, detach: bool) -> bool:
        if self._is_file:
            offset = os.lseek(0, 0, os.SEEK_CUR)
            if offset >= os.fstat(0).st_size:
                return False
            is_shared = offset > 0
        else:
            if _is_ready(0) and not _unread_bytes():
                return False
            is_shared, is_pipeline = _inspect_callers()
            # Only a pipeline is waited for, because programs often hand down a pipe that they never write to.
            if not _is_ready(_FIRST_DATA_TIMEOUT if is_pipeline and not detach else 0):
                if is_pipeline:
                    self._decline("no data has come yet")
                return False
            if not _unread_bytes():
                return False
        if detach:
            self._decline("--detach leaves it unread")
        elif is_shared:
            self._decline("a loop or script around this command may be reading it")
        return not self._is_settled

    def _decline(self, why: str) -> None:
        self._is_settled = True
        warn(f"standard input is not sent to the job: {why}; {_CHOICE}")

    def _upload(self, transport: Transport) -> str | None:
        import hashlib
        import tempfile

        from rota.client.uploads import upload_tree
        from rota.snapshot.listing import LIMITS
        from rota.snapshot.tree import Entry

        content, size = hashlib.sha256(), 0
        try:
            with tempfile.TemporaryFile() as copy:
                for chunk in self._chunks():
                    content.update(chunk)
                    size += copy.write(chunk)
                    if size > _MAX_IMPLICIT_BYTES and not self._wanted:
                        raise InvalidInput(f"holds more than {format_bytes(_MAX_IMPLICIT_BYTES)}; {_CHOICE}")
                    LIMITS["input"].check(1, size)
                if not size:
                    return None

                def reopen(_: str) -> IO[bytes]:
                    copy.flush()
                    os.lseek(copy.fileno(), 0, os.SEEK_SET)
                    return open(copy.fileno(), "rb", closefd=False)

                entry = Entry(STDIN_FILE, "file", size, content.hexdigest())
                digest = upload_tree(transport, [entry], "input", reopen)
        except OSError as error:
            raise InvalidInput(f"standard input: cannot be copied: {error.strerror}") from None
        except InvalidInput as error:
            raise type(error)(f"standard input: {error}") from None
        if not self._wanted:
            say(f"sent {format_bytes(size)} of standard input to the job; --no-stdin leaves it unread")
        return digest

    def _chunks(self) -> Iterator[bytes]:
        if self._is_file:
            # The file's position stays where it is, so a loop that reads the same file goes on.
            offset = os.lseek(0, 0, os.SEEK_CUR)
            while chunk := os.pread(0, _CHUNK, offset):
                offset += len(chunk)
                yield chunk
            return
        while _is_ready(None if self._wanted else _PAUSE_TIMEOUT):
            if not (chunk := os.read(0, _CHUNK)):
                return
            yield chunk
        problem = f"has paused for {_PAUSE_TIMEOUT} s without ending, so nothing was submitted"
        raise InvalidInput(f"{problem}; {_CHOICE}")


def _is_same_file(path: Path, status: os.stat_result) -> bool:
    with suppress(OSError):
        return os.path.samestat(path.stat(), status)
    return False


def _is_ready(timeout: float | None) -> bool:
    """Says whether standard input has data, or has ended."""
    return bool(select.select([0], [], [], timeout)[0])


def _unread_bytes() -> int:
    with suppress(OSError):
        return int.from_bytes(fcntl.ioctl(0, termios.FIONREAD, bytes(4)), sys.byteorder)
    return 0


def _inspect_callers() -> tuple[bool, bool]:
    """Says whether a caller may read this pipe too, and whether a shell made it for this command alone.

    Both are false on a system that has no /proc.
    """
    with suppress(OSError, ValueError):
        pid, own = os.getppid(), os.readlink("/proc/self/fd/0")
        while pid:
            process = Path(f"/proc/{pid}")
            is_shell = os.path.basename(os.readlink(process / "exe")) in _SHELLS
            if os.readlink(process / "fd/0") != own:
                return False, is_shell
            arguments = (process / "cmdline").read_bytes()
            # A wrapper such as `timeout` or `uv run` ends with this command's own arguments.
            is_wrapper = arguments.endswith(b"".join(os.fsencode(each) + b"\0" for each in sys.argv[1:]))
            # The text of `sh -c` shows whether it has a `read`. Any other program may read at any time.
            if not (is_wrapper or (is_shell and b"\0-c\0" in arguments and b"read" not in arguments)):
                return True, False
            pid = int((process / "stat").read_bytes().rpartition(b")")[2].split()[1])
    return False, False
