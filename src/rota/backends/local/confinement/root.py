"""Builds the file system that a task sees in its mount namespace, and makes it the root."""

import os
import re
import stat
from contextlib import suppress

from rota.backends.local.confinement import seccomp
from rota.backends.local.confinement.kernel import call
from rota.backends.local.confinement.view import View

_READ_ONLY, _NO_SETUID, _NO_DEVICES, _NO_PROGRAMS, _REMOUNT = 1, 2, 4, 8, 32
_BIND, _RECURSIVE, _UNBINDABLE, _PRIVATE = 1 << 12, 1 << 14, 1 << 17, 1 << 18
_DETACH = 2
_HOSTS = "127.0.0.1 localhost {}\n::ffff:127.0.0.1 mapped-localhost\n::1 ip6-localhost\n"
_STREAM_LINKS = {name: f"/proc/self/fd/{place}" for place, name in enumerate(("stdin", "stdout", "stderr"))}
_DEVICE_LINKS = {"fd": "/proc/self/fd", "ptmx": "pts/ptmx", **_STREAM_LINKS}


def enter(view: View, scratch: str, *, has_network: bool) -> None:
    """`scratch` holds the task's private /tmp and home. Call this as the namespace's pid 1."""
    os.umask(0o022)
    _mount(None, "/", _RECURSIVE | _PRIVATE)
    root = _Root(scratch)
    root.add_devices(view.devices)
    root.add_processes()
    own = private_folders(view, scratch)
    paths = {*view.rules, *view.links, *own} - {"/"}
    closed = _leading_to(paths, [*own, "/dev/shm"], view.home) - paths
    for path in sorted(paths | closed, key=lambda path: path.split("/")):
        access = view.rules.get(path)
        if path in view.links:
            with suppress(FileExistsError):
                os.symlink(view.links[path], root.with_parents(path))
        elif access in ("read", "write"):
            root.bind(path, path, is_writable=access == "write")
        elif path in own:
            root.bind(own[path], path, is_writable=True)
        elif access == "hidden" or path in closed:
            root.hide(path)
    if not has_network:
        # With no name server, the machine's own name must still lead somewhere.
        root.replace("/etc/hosts", _HOSTS.format(os.uname().nodename))
    root.become_the_root()


def private_folders(view: View, scratch: str) -> dict[str, str]:
    """Maps each of the machine's folders that the task has a private one for to the path of that."""
    every = {view.home: f"{scratch}/home", "/tmp": f"{scratch}/tmp", "/var/tmp": f"{scratch}/tmp"}
    return {path: own for path, own in every.items() if view.rules.get(path) not in ("read", "write")}


def _leading_to(paths: set[str], own: list[str], home: str) -> set[str]:
    """Returns the folders in the private folders that are there only to hold such paths.

    They pass for the machine's, so a write in them must fail. Programs need those like ~/.local for caches.
    """
    pairs = ((top, path) for top in own for path in paths if path.startswith(f"{top}/"))
    names = {(top, path[len(top) + 1 :].split("/")[0]) for top, path in pairs}
    return {f"{top}/{name}" for top, name in names if not (top == home and name.startswith("."))}


class _Root:
    def __init__(self, scratch: str) -> None:
        self._scratch, self._top = scratch, f"{scratch}/root"
        self._is_writable = {"/": False}
        os.mkdir(self._top)
        _mount("tmpfs", self._top, _NO_SETUID, "tmpfs", "mode=755")
        _mount(None, self._top, _UNBINDABLE)
        os.close(os.open(f"{scratch}/hidden", os.O_CREAT, 0))

    def with_parents(self, path: str) -> str:
        os.makedirs(os.path.dirname(self._top + path), exist_ok=True)
        return self._top + path

    def bind(self, source: str, path: str, *, is_writable: bool = False) -> None:
        if not os.path.lexists(target := self.with_parents(path)):
            if os.path.isdir(source):
                os.mkdir(target)
            else:
                os.close(os.open(target, os.O_CREAT))
        _mount(source, target, _BIND | _RECURSIVE)
        self._is_writable[path] = is_writable

    def hide(self, path: str) -> None:
        if os.path.isdir(path):
            self._add("tmpfs", path, "mode=755", is_writable=False)
        elif os.path.lexists(self._top + path):
            self.bind(f"{self._scratch}/hidden", path)

    def replace(self, path: str, text: str) -> None:
        if os.path.isfile(self._top + path) and not os.path.islink(self._top + path):
            with open(source := f"{self._scratch}/{os.path.basename(path)}", "w") as file:
                file.write(text)
            self.bind(source, path)

    def add_devices(self, devices: list[str]) -> None:
        for path in devices:
            self.bind(path, path)
        for name, target in _DEVICE_LINKS.items():
            os.symlink(target, self.with_parents(f"/dev/{name}"))
        self._add("tmpfs", "/dev/shm", "mode=1777")
        self._add("devpts", "/dev/pts", "newinstance,ptmxmode=666,mode=620")

    def add_processes(self) -> None:
        """Root can change the kernel's settings through /proc even without capabilities."""
        self._add("proc", "/proc", "", flags=_NO_DEVICES | _NO_PROGRAMS)
        for entry in list(os.scandir(f"{self._top}/proc")):
            if not (entry.name.isdigit() or entry.is_symlink()):
                is_public = entry.stat().st_mode & stat.S_IROTH and entry.name != "keys"
                if is_public:
                    self.bind(entry.path, f"/proc/{entry.name}")
                else:
                    self.hide(f"/proc/{entry.name}")

    def become_the_root(self) -> None:
        os.chdir(self._top)
        call("syscall", seccomp.NUMBERS["pivot_root"], b".", b".", about="pivot_root")
        call("umount2", b".", _DETACH)
        os.chdir("/")
        with open("/proc/self/mountinfo", "rb") as lines:
            escaped = {line.split(b" ")[4] for line in lines}
        # A bind brings along the mounts beneath it, and each must be made read-only by itself.
        for each in escaped:
            above = path = os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), each))
            while above not in self._is_writable:
                above = os.path.dirname(above)
            if not self._is_writable[above]:
                _make_read_only(path)

    def _add(self, kind: str, path: str, options: str, *, is_writable: bool = True, flags: int = 0) -> None:
        os.makedirs(self._top + path, exist_ok=True)
        _mount(kind, self._top + path, _NO_SETUID | flags, kind, options)
        self._is_writable[path] = is_writable


def _make_read_only(path: str) -> None:
    try:
        kept = os.statvfs(path).f_flag & (_NO_DEVICES | _NO_PROGRAMS)
    except (FileNotFoundError, PermissionError):
        return  # The path lies under what is hidden, or in a folder that the task cannot enter either.
    try:
        _mount(None, path, _REMOUNT | _BIND | _READ_ONLY | _NO_SETUID | kept)
    except OSError:
        # Another mount may cover it, so that its path is now a plain folder of that one.
        if os.path.ismount(path) or not os.path.isdir(path):
            raise


def _mount(source: str | None, target: str, flags: int, kind: str = "", options: str = "") -> None:
    names = (os.fsencode(each) if each else None for each in (source, target, kind))
    call("mount", *names, flags, options.encode() or None, about=f"mounting {kind or source or target}")
