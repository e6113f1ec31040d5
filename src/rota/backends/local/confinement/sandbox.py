"""What the two ways of confining a task have in common."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from rota.backends.local import processes
from rota.backends.local.conditions import Changes
from rota.backends.local.confinement import evidence, kernel, strays
from rota.backends.local.confinement.links import LinkSearch
from rota.backends.local.confinement.plan import Plan
from rota.backends.local.confinement.view import View
from rota.backends.local.order import RUN_MARKER, Order
from rota.store.disk import remove_tree

SCRATCH = "scratch"
"""This folder of a task holds its temporary files and its home."""
OUTSIDE = "outside"
"""This link in it leads to what the task has in the machine's /dev/shm, if anything."""
_SEARCH_FIRST = 0.5
"""After so many seconds the task starts, and the search for links goes on beside it."""
_TICK = 0.1


class Sandbox(ABC):
    """The processes that it starts are the supervisor's children, as those of any task are."""

    def __init__(self, order: Order, plan: Plan) -> None:
        self._order, self._plan = order, plan
        self._scratch = os.path.realpath(f"{os.path.dirname(order.outputs)}/{SCRATCH}")
        self._is_built = False
        self._view: View | None = None
        self._links: LinkSearch | None = None
        self._searching: threading.Thread | None = None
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
            self._view = view = View(self._plan)
            view.add_folders_of(self._order)
            self._links = LinkSearch(view, self._plan)
            self._links.advance(_SEARCH_FIRST)
            if self._links.found:
                raise OSError(0, "a link leads out of the project's folders")
            self._build(view)
        except OSError as error:
            raise OSError(error.errno, kernel.describe(error), "its confinement") from None
        self._is_built = True

    def start(self, order: Order, changes: Changes, output: int) -> int:
        pid = self.spawn(order, changes, [None, output, output])
        if self._links and not self._links.is_over:
            self._searching = threading.Thread(target=self._search_on, args=(self._links,), daemon=True)
            self._searching.start()
        return pid

    def conclude(
        self, ending: dict[str, Any], say: Callable[[bytes], None], is_stopped: Callable[[], bool]
    ) -> None:
        """Adds to the record of the task's end. No task succeeds before the search for links is over."""
        if not (self._view and self._links):
            return
        if self._searching and self._searching.is_alive() and ending.get("exit_code") == 0:
            say(b"rota: the task has ended, and waits for the search for links in the project's folders\n")
            while self._searching.is_alive() and not is_stopped():
                self._searching.join(_TICK)
            if not self._links.is_over:
                ending["stopped"] = True
        if problem := self._links.problem():
            ending |= {"exit_code": 1, "signal": None, "denied": f"is confined, and {problem}"}
        elif ending.get("exit_code"):
            ending["places"] = evidence.places_in(self._order.log, self._view)
        place = f"{os.path.dirname(self._scratch)}/stray-{self._order.restart}"
        ending["warnings"] = list(strays.keep(self._stand_ins(self._view), place, self._plan.project))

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

    def _search_on(self, links: LinkSearch) -> None:
        links.advance()
        if links.found:
            self.family.kill()

    def _stand_ins(self, view: View) -> dict[str, list[str]]:
        """Returns the folders that are deleted with the task, each with those that it takes them for."""
        return {f"{self._scratch}/home": [view.home]}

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
