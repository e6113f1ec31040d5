"""Works out which of the machine's files a confined task sees, whichever way it is then confined."""

import glob
import os
import shutil
import stat
import subprocess
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Literal

from rota.backends.local.confinement import programs
from rota.backends.local.confinement.plan import Plan
from rota.backends.local.folders import FolderPlan
from rota.backends.local.launch_request import LaunchRequest
from rota.store.files.working_folders import SHARED

Access = Literal["read", "write", "list", "hidden"]
_STARTUP = os.path.normpath(f"{__file__}/../../../startup")
"""`python_startup` has the same path, but imports too much for a supervisor."""
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_GPU_DEVICES = ("nvidia*", "kfd", "dri/renderD*", "accel/*", "dxg")
_SETTINGS = ("/etc", "/usr/local/etc")
_MAX_LINKS = 40
_MAX_WRITES = 200


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


class View:
    """A view's paths hold no links. The rule of the nearest folder above a file decides for that file."""

    def __init__(self, plan: Plan) -> None:
        self.rules: dict[str, Access] = {}
        self.links: dict[str, str] = {}
        """The links that lead to the view's paths map to their targets."""
        self.own: list[str] = []
        self.written = deque[str](maxlen=_MAX_WRITES)
        """The task tried to change these paths and may not, which only its supervisor can tell."""
        self.home = os.path.realpath(plan.variables.get("HOME", "/"))
        self.devices = _devices(plan)
        self._secrets = [os.path.realpath(path) for path in plan.secrets]
        self._secret_prefixes = tuple(f"{path}/" for path in self._secrets)
        self._writable = [os.path.realpath(path) for path in plan.write]
        # Tasks may have changed what they can write, so its links are not followed.
        real = {path: os.path.realpath(path) for path in plan.read}
        fixed = [path for path in plan.read if not any(is_within(real[path], w) for w in self._writable)]
        read, listed = programs.needed(plan.variables, fixed)
        self._allow("write", plan.write)
        self._allow("read", [*plan.read, *read, *(["/etc/resolv.conf"] if plan.has_network else [])])
        self._allow("list", listed)
        self._hide([self.home] if self.home not in self.rules else [])
        self._hide([*self._secrets, *(path for folder in _SETTINGS for path in _not_public(folder))])
        resolve(plan.variables.get("HOME", "/"), self.links)

    def add_folders_of(self, request: LaunchRequest) -> None:
        # A write beside the task's own folders must fail, and not vanish with a private home above them.
        self._set("hidden", [os.path.dirname(os.path.dirname(request.outputs))])
        shared = [f"{FolderPlan(*request.folders).root}/kept/{SHARED}"] if request.folders else []
        self.own = self._set("write", [request.workdir, request.outputs, request.checkpoints, *shared])
        self._set("read", [*request.listings, *map(os.path.dirname, request.inputs), _STARTUP])
        self._set("list", [os.path.dirname(request.outputs)])

    def access_to(self, path: str) -> Access:
        while self.rules.get(path, "list") == "list" and path != "/":
            path = os.path.dirname(path)
        return self.rules.get(path, "hidden")

    def is_secret(self, path: str) -> bool:
        return f"{path}/".startswith(self._secret_prefixes)

    def _allow(self, access: Access, paths: Iterable[str]) -> None:
        for path in dict.fromkeys(paths):
            links: dict[str, str] = {}
            real = resolve(path, links)
            # A task could have made such a link, to open whatever it points to for the next.
            if any(is_within(link, folder) for link in links for folder in self._writable):
                continue
            is_closed = real in ("/", "/dev") or is_within(real, "/proc") or self.is_secret(real)
            if os.path.exists(real) and not is_closed:
                self.links |= links
                if self.access_to(real) == "hidden" or self._is_only_under_the_home(real):
                    self.rules.setdefault(real, access)

    def _is_only_under_the_home(self, path: str) -> bool:
        """The home is hidden even in a folder that is allowed, so what is in it needs a rule of its own."""
        return is_within(path, self.home) and not any(
            is_within(path, each) and is_within(each, self.home) and access != "list"
            for each, access in self.rules.items()
        )

    def _hide(self, paths: Iterable[str]) -> None:
        for path in paths:
            if os.path.lexists(path) and self.access_to(path) != "hidden":
                self.rules[path] = "hidden"

    def _set(self, access: Access, paths: Iterable[str]) -> list[str]:
        found = [resolve(path, self.links) for path in paths if os.path.exists(path)]
        self.rules |= dict.fromkeys(found, access)
        return found


def resolve(path: str, links: dict[str, str], folder: str = "/") -> str:
    """Returns the real path, and adds the links on the way to `links`. `folder` is a real path."""
    done, left, followed = folder, path.split("/")[::-1], 0
    while left:
        step = os.path.normpath(os.path.join(done, left.pop()))
        if not os.path.islink(step):
            done = step
        elif (followed := followed + 1) > _MAX_LINKS:
            return "/"
        else:
            target = links[step] = os.readlink(step)
            done = "/" if target.startswith("/") else done
            left += target.split("/")[::-1]
    return done


def _not_public(folder: str) -> Iterator[str]:
    """A task may have the server's uid, which may be root's, so the files' modes alone would not stop it."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                mode = entry.stat(follow_symlinks=False).st_mode
                if not mode & (stat.S_IXOTH if stat.S_ISDIR(mode) else stat.S_IROTH):
                    yield entry.path
                elif stat.S_ISDIR(mode):
                    yield from _not_public(entry.path)


def _devices(plan: Plan) -> list[str]:
    # CUDA would run this setuid program itself, which a confined task cannot.
    program = shutil.which("nvidia-modprobe", path=os.defpath)
    if program and plan.has_gpus and not os.path.exists("/dev/nvidia-uvm"):
        subprocess.run([program, "-u", "-c=0"], capture_output=True, check=False)
    gpus, network = _GPU_DEVICES if plan.has_gpus else (), ("infiniband/*",) if plan.has_network else ()
    return [path for name in (*_DEVICES, *gpus, *network) for path in glob.glob(f"/dev/{name}")]
