"""Works out what the tasks of an attempt have made of their working folders.

Each task starts with the code and, over that, the base: what the earlier attempts left. The result is the
base with every task's changes applied. So a file that one task deleted is gone, though others have a copy.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from functools import cache
from types import MappingProxyType
from typing import NamedTuple

from rota.snapshot.tree import Entry, parents
from rota.store.files.overlay import EARLIER, DerivedSource, FileOverlay, Source
from rota.store.files.selection import Selection
from rota.text import quote

SHARED = "shared"
"""This name stands for the shared folders in place of a task's name, which always ends in a number."""
PARENT = "parent-folder"
"""Among a job's outputs, this folder holds what its tasks wrote in `..`."""
Stamps = Mapping[str, tuple[int, int, str]]
"""Maps paths to the sizes and times of files, and to the targets of links."""
_Ambiguous = Callable[[], Container[tuple[int, int]]]
_SECOND = 10**9


class Code:
    """Describes the files that a task gets as its code. A change to one shows in its size or time."""

    def __init__(self, entries: Sequence[Entry], folder: str, time: int) -> None:
        """`folder` is a role's own within the job's code, or empty. `time` is in seconds."""
        prefix, times = f"{folder}/" if folder else "", _times_of(entries, time)
        self.entries = {
            path: each._replace(path=path, mtime=times[each.size][each.content] if each.is_file else 0)
            for each in entries
            if each.path.startswith(prefix) and (path := each.path.removeprefix(prefix))
        }
        self.entries |= {parent: Entry(parent, "folder") for path in self.entries for parent in parents(path)}

    def holds(self, entry: Entry) -> bool:
        if (own := self.entries.get(entry.path)) is None or own.kind != entry.kind:
            return False
        # A power cut can leave a fresh copy empty, and that is no change by the task.
        is_emptied = entry.is_file and (entry.size, entry.mtime) == (0, own.mtime)
        return own.kind == "folder" or is_emptied or is_unchanged(entry, own)


def _times_of(code: Iterable[Entry], latest: int) -> dict[int, dict[str, int]]:
    """Gives each content a time. Files of one size get different times, so that `mv a b` changes `b`."""
    times: dict[int, dict[str, int]] = {}
    for entry in code:
        if entry.is_file:
            of_its_size = times.setdefault(entry.size, {})
            of_its_size.setdefault(entry.content, (latest - 2 * len(of_its_size)) * _SECOND)
    return times


def shared_stamps(entries: Iterable[Entry]) -> set[tuple[int, int]]:
    """Returns the sizes and times that several files share, so that one could replace another unnoticed."""
    first: dict[tuple[int, int], str] = {}
    shared: set[tuple[int, int]] = set()
    for entry in entries:
        identity = entry.content or entry.path
        shared |= {stamp for stamp in stamps_of(entry) if first.setdefault(stamp, identity) != identity}
    return shared


def stamps_of(entry: Entry) -> set[tuple[int, int]]:
    """Returns the sizes and times with which a copy of a file counts as unchanged. Only files have any."""
    times = (entry.mtime, entry.mtime - entry.mtime % _SECOND) if entry.is_file and entry.size else ()
    return {(entry.size, mtime) for mtime in times}


class View(NamedTuple):
    """A view is one task's working folder, or the shared folders."""

    source: Source
    code: Code
    borrowed: Stamps = MappingProxyType({})
    """The task got these files of other tasks when it restarted alone."""


def is_unchanged(entry: Entry, original: Entry) -> bool:
    """Compares by size and time, allowing for tars and file systems that keep only whole seconds."""
    if entry.kind != original.kind or entry.size != original.size:
        return False
    if entry.kind == "link":
        return entry.content == original.content
    return entry.mtime in (original.mtime, original.mtime - original.mtime % _SECOND)


def is_borrowed(entry: Entry, borrowed: Stamps) -> bool:
    if (stamp := borrowed.get(entry.path)) is None:
        return False
    return is_unchanged(entry, entry._replace(size=stamp[0], mtime=stamp[1], content=stamp[2]))


def work_sources(selection: Selection, views: Sequence[View], base: FileOverlay) -> list[Source]:
    """`views` are in the order of their ranks. The sources must be read in the order of the result."""
    replaced: set[str] = set()
    ambiguous = cache(lambda: shared_stamps(base.by_path.values()))
    changes = [_Changes(view, selection, base, replaced, ambiguous) for view in views]
    attempt = views[0].source.attempt if views else 0
    return [*changes, _Rest(base, selection, replaced, attempt)]


def borrowed_from(merged: FileOverlay, task: str) -> Stamps:
    return {
        entry.path: (entry.size, entry.mtime, entry.content if entry.kind == "link" else "")
        for entry in merged.by_path.values()
        if entry.work_path == "" and merged.source_of(entry).task not in ("", task)
    }


def resumable(merged: FileOverlay) -> dict[str, Entry]:
    return {entry.path: entry for entry in merged.entries if entry.work_path is not None}


def take_parent(resumed: dict[str, Entry], taken: Container[str]) -> list[tuple[str, Entry]]:
    """Removes and returns the entries that belong in `..`, each with its path there.

    If one has a name that is `taken` by Rota there, all stay where they are.
    """
    inside = [path for path in resumed if path.startswith(f"{PARENT}/")]
    if not inside or any(path.split("/")[1] in taken for path in inside):
        return []
    resumed.pop(PARENT, None)
    return [(path.removeprefix(f"{PARENT}/"), resumed.pop(path)) for path in inside]


def beneath(lower: Mapping[str, Entry], upper: Mapping[str, Entry]) -> list[Entry]:
    """Returns the entries of `lower` that `upper` neither replaces nor needs as a folder."""
    if not upper:
        return list(lower.values())
    taken = {each for path in upper for each in (path, *parents(path))}
    covers = {path for path, entry in upper.items() if entry.kind != "folder"}
    uncovered = ((path, entry) for path, entry in lower.items() if covers.isdisjoint((path, *parents(path))))
    return [entry for path, entry in uncovered if entry.kind == "folder" or path not in taken]


def layers(
    whole: Code, own: Code, within: str, resumed: Mapping[str, Entry], links: Mapping[str, str]
) -> tuple[list[tuple[str, Entry]], list[tuple[str, Entry]]]:
    """Returns what a new working folder gets from the code, and what goes over that, each with its path.

    `own` is the part of the `whole` code that lies `within` the role's folder. `links` go over everything.
    """
    top = {path: Entry(path, "link", content=target) for path, target in links.items()}
    top |= {entry.path: entry for entry in beneath(resumed, top)}
    prefix = f"{within}/" if within else ""
    others = [(path, each) for path, each in whole.entries.items() if not path.startswith(prefix)]
    code = [(prefix + entry.path, entry) for entry in beneath(own.entries, top)]
    return others + code, [(prefix + path, entry) for path, entry in top.items()]


def as_earlier(path: str, attempt: int) -> str:
    """Returns where a file that lost a conflict between tasks is kept once its attempt is over."""
    return path if path.startswith(f"{EARLIER}/") else f"{EARLIER}/{attempt}/{path}"


def to_resume_from(entries: Sequence[Entry]) -> Iterator[tuple[str, Entry]]:
    """Yields the outputs that came from the job's working folder, each with its path there."""
    return ((each.work_path or each.path, each) for each in entries if each.work_path is not None)


class _Changes(DerivedSource):
    area = "work"

    def __init__(
        self, view: View, selection: Selection, base: FileOverlay, replaced: set[str], ambiguous: _Ambiguous
    ) -> None:
        super().__init__(view.source)
        self._view, self._selection, self._base, self._replaced = view, selection, base, replaced
        self._ambiguous = ambiguous
        self.task, self.attempt = view.source.task, view.source.attempt

    def walk(self, merged: FileOverlay) -> Iterator[Entry]:
        (source, code, borrowed), selection = self._view, self._selection
        resumed = (path for path, original in self._base.by_path.items() if original.work_path is not None)
        unseen = {path for path in resumed if selection.is_shared(path) == (self.task == SHARED)}
        ambiguous = self._ambiguous() if merged.is_final else ()
        for entry in source.walk(merged):
            if entry.path in unseen and self._is_untouched(entry, ambiguous):
                unseen.remove(entry.path)
            elif not (code.holds(entry) or is_borrowed(entry, borrowed)):
                yield entry._replace(is_unnamed=not selection.named, work_path="")
            for folder in selection.shared if self.task != SHARED else ():
                if entry.path.startswith(f"{folder}/"):
                    merged.warn_permanently(
                        f"{self.task} replaced the shared folder {quote(folder)} with one of its own, which "
                        f"deleted no file and which no other task saw; to empty it, use `rm -r {folder}/*`"
                    )
        self._replaced |= unseen

    def _is_untouched(self, entry: Entry, ambiguous: Container[tuple[int, int]]) -> bool:
        if not is_unchanged(entry, original := self._base.by_path[entry.path]):
            return False
        if entry.content and original.content:
            return entry.content == original.content
        is_ambiguous = (entry.size, entry.mtime) in ambiguous
        return not is_ambiguous or self._base.has_same_bytes(original, self._view.source, entry)


class _Rest(DerivedSource):
    """Yields the entries of the base that no task has changed or deleted."""

    area = "work"

    def __init__(self, base: FileOverlay, selection: Selection, replaced: set[str], attempt: int) -> None:
        super().__init__(base)
        self._base, self._selection, self._replaced, self.attempt = base, selection, replaced, attempt

    def walk(self, merged: FileOverlay) -> Iterator[Entry]:
        merged.unread = merged.unread or self._base.unread
        for entry in self._base.entries:
            is_folder = entry.kind == "folder"
            if entry.work_path is None:
                stays = not is_folder
            else:
                # A folder with no time only stands above other entries, and goes with them.
                stays = entry.path not in self._replaced and bool(entry.mtime or not is_folder)
                stays = stays and self._selection.keeps(entry.path, is_folder=is_folder)
            if stays:
                yield entry._replace(is_unnamed=not self._selection.named)
