"""Renames and links files between a task's own folders, which in its namespace are separate mounts.

One mount cannot hold them: the folder above them also has the job's journals and the way into its network.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from rota.backends.local.confinement import kernel, seccomp
from rota.backends.local.confinement.calls import WORKING_FOLDER, Call
from rota.backends.local.confinement.view import View, is_within
from rota.store.files.disk import open_descriptor

_CALLS = "rename renameat renameat2 link linkat"
RULES = (seccomp.Rule(_CALLS, seccomp.ASK),)
_NO_REPLACE, _EXCHANGE = 1, 2


class _Entry(NamedTuple):
    mount: str
    folder: int
    name: bytes


class Renames:
    def __init__(self, view: View, folders: Mapping[str, str]) -> None:
        """`folders` are the task's own, as it names them, each with its path on the machine."""
        self._view, self._folders = view, folders
        self.handlers = dict.fromkeys(_CALLS.split(), self._carry_out)

    def _carry_out(self, call: Call) -> None:
        """Carries out a call between two mounts. Any other is allowed, and the kernel then checks it."""
        is_link, has_folders = call.name.startswith("link"), "at" in call.name
        flags = call.number(4) if call.name in ("renameat2", "linkat") else 0
        places = ((call.number(0), 1), (call.number(2), 3))
        if not has_folders:
            places = ((WORKING_FOLDER, 0), (WORKING_FOLDER, 1))
        with ExitStack() as stack:
            old = new = None
            with suppress(OSError):
                old, new = (stack.enter_context(self._entry(call, at, call.path(n))) for at, n in places)
            is_plain = flags in ((0,) if is_link else (0, _NO_REPLACE, _EXCHANGE))
            if not (old and new and is_plain) or old.mount == new.mount:
                return call.allow()
            number = seccomp.NUMBERS["linkat" if is_link else "renameat2"]
            kernel.call("syscall", number, old.folder, old.name, new.folder, new.name, flags)
        return call.succeed()

    @contextmanager
    def _entry(self, call: Call, start: int, path: str) -> Iterator[_Entry | None]:
        above, name = os.path.split(path.rstrip("/"))
        if path.startswith("/"):
            above = f"/proc/{call.thread}/root{above}"
        with call.pinned(start, above) as pin:
            seen, status = os.readlink(pin), os.stat(pin)
        mount = max((each for each in self._folders if is_within(seen, each)), key=len, default=None)
        # What is mounted in a folder must stay where it is.
        if mount is None or any(is_within(each, f"{seen}/{name}") for each in self._view.rules):
            yield None
            return
        place = self._folders[mount] + seen.removeprefix(mount)
        with open_descriptor(place, os.O_PATH | os.O_DIRECTORY) as folder:
            # The task may have swapped a folder on the way for a link.
            is_there = os.readlink(f"/proc/self/fd/{folder}") == place
            is_same = is_there and os.path.samestat(status, os.fstat(folder))
            name += "/" if path.endswith("/") else ""
            yield _Entry(mount, folder, os.fsencode(name)) if is_same else None
