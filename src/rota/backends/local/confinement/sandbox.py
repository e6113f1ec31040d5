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
from rota.backends.local.launch_request import RUN_MARKER, LaunchRequest
from rota.store.files.disk import remove_tree

SCRATCH = "scratch"
"""This folder of a task holds its temporary files and its home."""
OUTSIDE = "outside"
"""This link in the scratch folder leads to what the task has in the machine's /dev/shm, if anything."""
_SEARCH_FIRST = 0.5
"""After this many seconds the task starts, and the search for links continues beside it."""
_TICK = 0.1
Streams = Sequence[int | None]


class Sandbox(ABC):
    """The processes that a sandbox starts are the supervisor's children, as those of any task are."""

    def __init__(self, request: LaunchRequest, plan: Plan) -> None:
        self._request, self._plan = request, plan
        self._scratch = os.path.realpath(f"{os.path.dirname(request.outputs)}/{SCRATCH}")
        self._is_built = False
        self._view: View | None = None
        self._links: LinkSearch | None = None
        self._searching: threading.Thread | None = None
        self.family = processes.ProcessTree(request.env.get(RUN_MARKER))

    def build(self) -> None:
        """Call this once the task's folders exist."""
        discard(self._scratch)
        os.mkdir(self._scratch)
        os.chmod(self._scratch, 0o711)
        for name in ("tmp", "home"):
            os.mkdir(f"{self._scratch}/{name}", 0o700)
            if self._request.user:
                os.chown(f"{self._scratch}/{name}", *self._request.user[:2])
        try:
            self._view = view = View(self._plan)
            view.add_folders_of(self._request)
            self._links = LinkSearch(view, self._plan)
            self._links.advance(_SEARCH_FIRST)
            if self._links.found:
                raise OSError(0, "a link leads out of the project's folders")
            self._build(view)
        except OSError as error:
            raise OSError(error.errno, kernel.describe(error), "its confinement") from None
        self._is_built = True

    def start(self, request: LaunchRequest, changes: Changes, output: int) -> int:
        pid = self.spawn(request, changes, [None, output, output])
        if self._links and not self._links.is_over:
            self._searching = threading.Thread(target=self._finish_search, args=(self._links,), daemon=True)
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
            ending["places"] = evidence.places_in(self._request.log, self._view)
        place = f"{os.path.dirname(self._scratch)}/stray-{self._request.restart}"
        ending["warnings"] = list(strays.keep(self._private_folders(self._view), place, self._plan.project))

    def spawn(self, request: LaunchRequest, changes: Changes, streams: Streams, folder: str = ".") -> int:
        """Starts the task's or `rota exec`'s command, and returns its pid. An input of None is /dev/null."""
        if not self._is_built:
            raise OSError(0, "the task could not be confined")
        return self._spawn(request, changes, streams, os.path.join(request.workdir, folder))

    def release(self) -> None:  # noqa: B027
        """Tells the sandbox that nothing more will be started in it."""

    def remove(self) -> None:
        """Call this once all the sandbox's processes have ended."""
        discard(self._scratch)

    def _finish_search(self, links: LinkSearch) -> None:
        links.advance()
        if links.found:
            self.family.kill()

    def _private_folders(self, view: View) -> dict[str, list[str]]:
        """Returns the folders that are deleted with the task, each with the machine's that it replaces."""
        return {f"{self._scratch}/home": [view.home]}

    @abstractmethod
    def _build(self, view: View) -> None: ...

    @abstractmethod
    def _spawn(self, request: LaunchRequest, changes: Changes, streams: Streams, folder: str) -> int: ...


def discard(scratch: str | Path) -> None:
    """Removes a task's scratch folder. The server calls this too, for a task whose supervisor died."""
    if (link := Path(scratch, OUTSIDE)).is_symlink():
        remove_tree(link.readlink())
    remove_tree(Path(scratch))


def opened(streams: Streams) -> list[int]:
    """The supervisor's own /dev/null lies outside the sandbox, where root could change its mode."""
    return [os.dup2(os.open(os.devnull, os.O_RDONLY), 0) if each is None else each for each in streams]
