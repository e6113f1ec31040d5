"""What the two ways of confining a task have in common."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from rota.backends.local import processes
from rota.backends.local.conditions import Changes
from rota.backends.local.confinement import kernel
from rota.backends.local.confinement.plan import Plan
from rota.backends.local.confinement.view import View
from rota.backends.local.order import RUN_MARKER, Order
from rota.store.disk import remove_tree

SCRATCH = "scratch"
"""This folder of a task holds its temporary files and its home."""
OUTSIDE = "outside"
"""This link in it leads to what the task has in the machine's /dev/shm, if anything."""


class Sandbox(ABC):
    """The processes that it starts are the supervisor's children, as those of any task are."""

    def __init__(self, order: Order, plan: Plan) -> None:
        self._order, self._plan = order, plan
        self._scratch = os.path.realpath(f"{os.path.dirname(order.outputs)}/{SCRATCH}")
        self._is_built = False
        self.family = processes.Family(order.env.get(RUN_MARKER))

    def build(self) -> None:
        """Call it once the task's folders exist."""
        discard(self._scratch)
        os.mkdir(self._scratch)
        os.chmod(self._scratch, 0o711)
        for name in ("tmp", "home"):
            os.mkdir(f"{self._scratch}/{name}", 0o700)
            if self._order.user:
                os.chown(f"{self._scratch}/{name}", *self._order.user[:2])
        try:
            self._build(View(self._order, self._plan))
        except OSError as error:
            raise OSError(error.errno, kernel.describe(error), "its confinement") from None
        self._is_built = True

    def start(self, order: Order, changes: Changes, output: int) -> int:
        return self.spawn(order, changes, [None, output, output])

    def spawn(self, order: Order, changes: Changes, streams: Sequence[int | None], folder: str = ".") -> int:
        """Starts the task's command or a visitor's, and returns its pid. An input of None is /dev/null."""
        if not self._is_built:
            raise OSError(0, "the task could not be confined")
        return self._spawn(order, changes, streams, os.path.join(order.workdir, folder))

    def release(self) -> None:  # noqa: B027
        """Nothing more will be started in it."""

    def remove(self) -> None:
        """Call it once all its processes have ended."""
        discard(self._scratch)

    @abstractmethod
    def _build(self, view: View) -> None: ...

    @abstractmethod
    def _spawn(self, order: Order, changes: Changes, streams: Sequence[int | None], folder: str) -> int: ...


def discard(scratch: str | Path) -> None:
    """The server calls it too, for a task whose supervisor died."""
    if (link := Path(scratch, OUTSIDE)).is_symlink():
        remove_tree(link.readlink())
    remove_tree(Path(scratch))


def opened(streams: Sequence[int | None]) -> list[int]:
    """The supervisor's own /dev/null lies outside the sandbox, where root could change its mode."""
    return [os.dup2(os.open(os.devnull, os.O_RDONLY), 0) if each is None else each for each in streams]
