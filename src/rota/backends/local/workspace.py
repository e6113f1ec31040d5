"""The folders of one run: made before its command, and tidied after it."""

import fcntl
import json
import os
import shutil
from contextlib import suppress

from rota.backends.local.order import Order


class Workspace:
    def __init__(self, order: Order) -> None:
        self._order = order
        self._mode = 0o700 if order.user else 0o777
        self._copied: dict[str, tuple[int, int]] = {}
        self.is_slow = bool(order.code or order.inputs)
        self.has_own_mounts = False

    def prepare(self) -> None:
        order = self._order
        if order.user:
            os.umask(0o022)
        for folder in (order.outputs, order.checkpoints):
            os.makedirs(folder, self._mode, exist_ok=True)
        for path, text in order.listings.items():
            with open(path, "wb", buffering=0) as listing:
                listing.write(text.encode())
        if order.owns_workdir:
            # A restart gets the submitted code again, whatever the last run did to it.
            shutil.rmtree(order.workdir, ignore_errors=True)
            os.mkdir(order.workdir, self._mode)
        if order.code:
            self._copied = {path: _stamp(path) for path in self._check_out(order.code, order.workdir)}
        self._lay_out_inputs()
        if order.user:
            for folder in (order.outputs, order.checkpoints, *[order.workdir] * order.owns_workdir):
                _hand_over(folder, *order.user[:2])
        os.chdir(order.workdir)

    def tidy(self) -> bool:
        self._tidy()
        try:
            os.rmdir(self._order.outputs)
        except OSError:
            return os.path.lexists(self._order.outputs)
        return False

    def _tidy(self) -> list[str]:
        """Deletes the copy of the code. What the task itself wrote there stays, and is returned."""
        self._drop_inputs()
        # The folder may be gone, if the task removed it or a full disk kept it from being made.
        with suppress(OSError):
            return self._delete_copies() if self._order.owns_workdir else []
        return []

    def _delete_copies(self) -> list[str]:
        kept = []
        for folder, folders, names, descriptor in os.fwalk(self._order.workdir, topdown=False):
            for name in folders:
                with suppress(OSError):
                    os.rmdir(name, dir_fd=descriptor)
            for name in names:
                path = os.path.join(folder, name)
                with suppress(OSError):
                    if name.endswith(".pyc") or self._copied.get(path) == _stamp(name, descriptor):
                        os.unlink(name, dir_fd=descriptor)
                    else:
                        kept.append(os.path.relpath(path, self._order.workdir))
        with suppress(OSError):
            os.rmdir(self._order.workdir)
        return kept

    def _lay_out_inputs(self) -> None:
        """Each task has a copy, so that not even root can change what the others get."""
        if not (inputs := self._order.inputs):
            return
        self._drop_inputs()
        os.mkdir(top := os.path.dirname(next(iter(inputs))), 0o700)
        for folder, digest in inputs.items():
            os.mkdir(folder)
            if digest:
                self._check_out(digest, folder)
        for parent, folders, files in os.walk(top):
            for path in (os.path.join(parent, name) for name in folders + files):
                if not os.path.islink(path):
                    os.chmod(path, 0o555 if os.stat(path).st_mode & 0o100 else 0o444)
        if self._order.user:
            # Its mode keeps other users out, and what is in it stays root's.
            os.chown(top, *self._order.user[:2])
        os.chmod(top, 0o500)

    def _drop_inputs(self) -> None:
        for top in {os.path.dirname(folder) for folder in self._order.inputs}:
            # Root needs no permission, and must not follow what the task has put there.
            for folder, _, _ in os.walk(top) if os.geteuid() else ():
                with suppress(OSError):
                    os.chmod(folder, 0o700)
            shutil.rmtree(top, ignore_errors=True)

    def _check_out(self, digest: str, folder: str) -> list[str]:
        with open(self._blob(digest), "rb") as manifest:
            entries = json.load(manifest)
        for name, kind, _, content in entries:
            path = os.path.join(folder, name)
            os.makedirs(path if kind == "folder" else os.path.dirname(path), exist_ok=True)
            if kind == "link":
                os.symlink(content, path)
            elif kind != "folder":
                shutil.copyfile(self._blob(content), path)
                if kind == "executable":
                    os.chmod(path, 0o755)
                # Dated a moment back, so that any write by the task shows, however coarse the clock.
                written = os.stat(path).st_mtime - 2
                os.utime(path, (written, written))
        return [os.path.join(folder, name) for name, *_ in entries]

    def _blob(self, digest: str) -> str:
        return os.path.join(self._order.blobs, digest[:2], digest)


def _hand_over(folder: str, uid: int, gid: int) -> None:
    """Nobody else can enter it meanwhile. It is done once, since later the user may put links in it."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        if os.fstat(descriptor).st_uid == os.geteuid():
            for parent, folders, files in os.walk(folder):
                for name in folders + files:
                    os.lchown(os.path.join(parent, name), uid, gid)
            os.fchown(descriptor, uid, gid)
    finally:
        os.close(descriptor)


def _stamp(path: str, folder: int | None = None) -> tuple[int, int]:
    status = os.lstat(path, dir_fd=folder)
    return status.st_size, status.st_mtime_ns
