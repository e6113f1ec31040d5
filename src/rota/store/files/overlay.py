"""Merges what several tasks and attempts wrote into one tree."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import IO, Literal

from rota.snapshot.tree import Entry, parents
from rota.store.files.holes import are_equal, content_of
from rota.text import quote

EARLIER, OTHER_TASKS, WORKING_FOLDER = "earlier-attempts", "other-tasks", "working-folder"
_MAX_WARNINGS = 20
_MAX_MOVES = 3


class Source:
    """A source is one folder of one task, wherever its files are now."""

    task = ""
    attempt = 0
    area: Literal["outputs", "work"] = "outputs"

    def walk(self, merged: "FileOverlay") -> Iterator[Entry]:
        """Yields the entries, each folder before what it holds."""
        raise NotImplementedError

    def open(self, entry: Entry) -> IO[bytes]:
        raise NotImplementedError

    def link(self, entry: Entry, target: str, *, permanent: bool) -> bool:
        """Hard-links the file if it can and, with `permanent`, only if nobody can change it later."""
        return False


class DerivedSource(Source):
    """Lists some files of another source or of an overlay, which opens and links them."""

    def __init__(self, origin: "Source | FileOverlay") -> None:
        self._origin = origin
        self._moved: dict[str, tuple[Source | FileOverlay, Entry]] = {}
        """Each path that a subclass makes up maps to where its file is, and to its entry there."""

    def open(self, entry: Entry) -> IO[bytes]:
        origin, original = self._moved.get(entry.path, (self._origin, entry))
        return origin.open(original)

    def link(self, entry: Entry, target: str, *, permanent: bool) -> bool:
        origin, original = self._moved.get(entry.path, (self._origin, entry))
        return origin.link(original, target, permanent=permanent)


class FileOverlay:
    """Where two sources hold the same path, the earlier wins, and the later's file is kept in a subfolder."""

    def __init__(self, sources: Iterable[Source], *, is_final: bool = False) -> None:
        """Without `is_final`, files of one path and size count as the same without being read."""
        self._entries: dict[str, Entry] = {}
        self._sources: dict[str, Source] = {}
        self._moved: dict[str, Entry] = {}
        self.is_final = is_final
        self.warnings: list[str] = []
        self.permanent_warnings: list[str] = []
        """These warnings are about what a task did, and so still hold after a later attempt."""
        self.unread: str | None = None
        """The text names the first file that could not be read, and the reason."""
        for source in sources:
            self.include(source)

    def include(self, source: Source) -> None:
        for entry in source.walk(self):
            self._add(entry, source, entry, _MAX_MOVES)

    @property
    def by_path(self) -> Mapping[str, Entry]:
        return self._entries

    @property
    def entries(self) -> list[Entry]:
        return [self._entries[path] for path in sorted(self._entries)]

    def take_entries(self) -> list[Entry]:
        """Removes and returns the entries, so that a caller that replaces each never holds the list twice."""
        entries, self._entries = self.entries, {}
        return entries

    def source_of(self, entry: Entry) -> Source:
        return self._sources[entry.path]

    def open(self, entry: Entry) -> IO[bytes]:
        return self._sources[entry.path].open(self._moved.get(entry.path, entry))

    def link(self, entry: Entry, target: str, *, permanent: bool = False) -> bool:
        return self._sources[entry.path].link(self._moved.get(entry.path, entry), target, permanent=permanent)

    def warn(self, message: str) -> None:
        if len(self.warnings) < _MAX_WARNINGS:
            self.warnings.append(message)
        elif len(self.warnings) == _MAX_WARNINGS:
            self.warnings.append("there are more warnings of these kinds")

    def warn_permanently(self, message: str) -> None:
        if message not in self.permanent_warnings:
            self.warn(message)
            if len(self.permanent_warnings) < _MAX_WARNINGS:
                self.permanent_warnings.append(message)

    def leave_out(self, path: str, why: str | None) -> None:
        """Records a loss, after which the job must not succeed."""
        self.unread = self.unread or f"{quote(path)}: {why}"
        self.warn(f"{quote(path)} is left out: {why}")

    def _add(self, entry: Entry, source: Source, original: Entry, moves_left: int) -> None:
        kept = self._conflicting(entry)
        if kept is None:
            self._put(entry, source, original)
        elif entry.kind == "folder":
            pass  # The folder's content is moved file by file.
        elif kept.path == entry.path and self._are_same(kept, source, original):
            if kept.work_path is None and self._sources[kept.path].area != source.area:
                self._entries[kept.path] = kept._replace(work_path=entry.work_path)
        elif moves_left:
            moved = self._relocated(entry, source, self._sources[kept.path])
            self._add(moved, source, original, moves_left - 1)
        else:
            self.leave_out(original.path, f"{quote(kept.path)} is in its way")

    def _conflicting(self, entry: Entry) -> Entry | None:
        if kept := self._entries.get(entry.path):
            return None if kept.kind == entry.kind == "folder" else kept
        path = entry.path
        while path := path.rpartition("/")[0]:
            if kept := self._entries.get(path):
                return None if kept.kind == "folder" else kept
        return None

    def _put(self, entry: Entry, source: Source, original: Entry) -> None:
        if kept := self._entries.get(entry.path):
            # A folder that two sources hold has the first one's time, unless that had none.
            self._entries[entry.path] = kept if kept.mtime else entry._replace(is_unnamed=kept.is_unnamed)
            return
        if "/" in entry.path and entry.path.rpartition("/")[0] not in self._entries:
            for folder in parents(entry.path):
                self._entries.setdefault(folder, Entry(folder, "folder", is_unnamed=entry.is_unnamed))
                self._sources.setdefault(folder, source)
        self._entries[entry.path], self._sources[entry.path] = entry, source
        if entry is not original:
            self._moved[entry.path] = original

    def _relocated(self, entry: Entry, source: Source, winner: Source) -> Entry:
        path, work_path = quote(entry.path), None
        if winner.area != source.area:
            folder, work_path = WORKING_FOLDER, entry.path if entry.work_path == "" else entry.work_path
            self.warn(f"{path} is in ROTA_OUTPUT_DIR too; the working folder's is in {folder}")
        elif winner.attempt != source.attempt:
            # What an earlier attempt wrote may be the first half of the work.
            folder = f"{EARLIER}/{source.attempt}"
            self.warn(f"{path} was written again; attempt {source.attempt}'s is in {EARLIER}")
        else:
            folder = f"{OTHER_TASKS}/{source.task}"
            self.warn(f"{winner.task} and {source.task} both wrote {path}; {source.task}'s is in {folder}")
        return entry._replace(path=f"{folder}/{entry.path}", work_path=work_path)

    def _are_same(self, kept: Entry, source: Source, entry: Entry) -> bool:
        if (kept.is_file, kept.size) != (entry.is_file, entry.size) or kept.kind == "folder":
            return False
        if kept.content and entry.content:
            return (kept.content, kept.extents) == (entry.content, entry.extents)
        return not self.is_final or self.has_same_bytes(kept, source, entry)

    def has_same_bytes(self, own: Entry, source: Source, entry: Entry) -> bool:
        with suppress(OSError, EOFError), self.open(own) as first, source.open(entry) as second:
            return are_equal(content_of(first, own), content_of(second, entry))
        return False
