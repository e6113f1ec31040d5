"""Lists the folders of a task's pod. The task controls what is printed, so none of it is trusted."""

import os
import re
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from rota.backends.kubernetes.client.api import Unreachable
from rota.backends.kubernetes.client.sidecar import Output, Sidecar
from rota.backends.kubernetes.render import names, scripts
from rota.backends.kubernetes.render.areas import WORK
from rota.snapshot.tree import Entry, is_safe_path
from rota.store.files.overlay import FileOverlay
from rota.store.files.selection import CACHE_NAMES, Selection
from rota.store.files.task_files import MAX_DEPTH, entry_for
from rota.store.files.working_folders import PARENT, SHARED

MAX_FILES = 5_000_000
_MAX_CHUNK = 1024**2
_RECORD = re.compile(
    rb"([0-9a-f]{1,8}) (\d{1,19}) (\d{1,19}) (-?\d{1,12}) "
    rb"\S+ [\d:]+(?:\.(\d{9}))?(?: [-+]\d{4})? \./(.*?)//\n",
    re.DOTALL,
)


class _Record(NamedTuple):
    area: str
    path: str
    mode: int
    size: int
    mtime: int
    target: str


@dataclass
class Listing:
    areas: dict[str, dict[str, Entry]] = field(default_factory=dict)
    has_gnu_tar: bool = False
    on_disk: dict[tuple[str, str], int] = field(default_factory=dict)
    """Each file with holes maps, by its area and path, to the space that it takes."""
    above: set[str] = field(default_factory=set)
    """These paths of the working folder's area lie in `..` in the pod."""
    notes: FileOverlay = field(default_factory=lambda: FileOverlay(()))
    """This overlay holds only the warnings, and what could not be read."""


def list_folders(
    sidecar: Sidecar, roots: Mapping[str, str], gate: str, selection: Selection
) -> Listing | None:
    """Lists the folders. Returns None if the pod has yet to be given its files."""
    lists = map(scripts.as_list, (CACHE_NAMES, selection.spared, names.OWN_NAMES))
    listing = Listing({area: {} for area in roots})
    if roots.get(WORK) == names.WORK:
        roots = {**roots, PARENT: names.HOME}
    folders = (word for area, root in roots.items() for word in (area, root, "yes" if _narrows(area) else ""))
    with sidecar.run(scripts.LIST, [gate, *lists, *folders]) as output:
        for count, record in enumerate(_records(output, listing)):
            if count > MAX_FILES:
                listing.notes.leave_out(record.path, f"a task may leave {MAX_FILES:,} files at most")
                return listing
            if record.area in roots and is_safe_path(record.path) and record.path.count("/") <= MAX_DEPTH:
                _add(listing, record, roots, selection)
        assert output.result is not None
    if output.result.code == scripts.NOTHING_THERE:
        return None
    if output.result.code:
        raise Unreachable(f"listing them ended with code {output.result.code}: {output.result.output}")
    return listing


def _add(listing: Listing, record: _Record, roots: Mapping[str, str], selection: Selection) -> None:
    area, path, mode, size, mtime, target = record
    kept_area, kept_path = _place_of(area, path)
    if _narrows(area) and (
        not selection.keeps(kept_path, is_folder=stat.S_ISDIR(mode))
        or selection.is_rotas(kept_path, is_link=stat.S_ISLNK(mode))
    ):
        return
    seen_under = [roots[each] for each in roots if each == area or {each, area} == {WORK, SHARED}]
    if entry := entry_for(path, mode, size, mtime, target, seen_under, listing.notes):
        listing.areas[kept_area][kept_path] = entry._replace(path=kept_path)
        if area == PARENT:
            listing.above.add(kept_path)


def _place_of(area: str, path: str) -> tuple[str, str]:
    """Returns the area and the path under which a file is saved."""
    return (WORK, f"{PARENT}/{path}") if area == PARENT else (area, path)


def _narrows(area: str) -> bool:
    """Returns whether `outputs`, and the rule for caches, apply to an area."""
    return area in (WORK, SHARED, PARENT)


def _records(output: Output, listing: Listing) -> Iterator[_Record]:
    area, chunks = "", _chunks(output)
    for chunk in chunks:
        kind, text = chunk[:1], os.fsdecode(chunk[1:])
        if kind == b"G":
            listing.has_gnu_tar = True
        elif kind == b"A":
            area = text
        elif kind == b"U":
            listing.notes.leave_out(text.removeprefix("./"), "it cannot be read")
        elif kind == b"L":
            target = os.fsdecode(next(chunks, b"")).removesuffix("\n")
            yield _Record(area, text.removeprefix("./"), stat.S_IFLNK, 0, 0, target)
        elif kind == b"S":
            at = 1
            while record := _RECORD.match(chunk, at):
                mode, size, blocks, seconds, fraction, name = record.groups()
                at, path = record.end(), os.fsdecode(name)
                if int(blocks) * 512 < int(size):
                    listing.on_disk[_place_of(area, path)] = int(blocks) * 512
                mtime = int(seconds) * 10**9 + int(fraction or 0)
                yield _Record(area, path, int(mode, 16), int(size), mtime, "")
            if at < len(chunk):
                raise Unreachable("its image's `stat` prints what Rota cannot read")


def _chunks(output: Output) -> Iterator[bytes]:
    rest = b""
    while data := output.read(_MAX_CHUNK):
        *whole, rest = (rest + data).split(b"\0")
        yield from whole
        if len(rest) > _MAX_CHUNK:
            raise Unreachable("the list of its files makes no sense")
