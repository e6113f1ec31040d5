"""Lists the folders of a task's pod. The task controls what is printed, so none of it is trusted."""

import os
import re
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from rota.backends.kubernetes.link.api import Unreachable
from rota.backends.kubernetes.link.streams import Keeper, Output
from rota.backends.kubernetes.plan import scripts
from rota.backends.kubernetes.plan.areas import WORK
from rota.snapshot.tree import Entry, is_safe_path
from rota.store.merging import Merged
from rota.store.selection import CACHE_NAMES, Selection
from rota.store.working import SHARED
from rota.store.written import MAX_DEPTH, entry_for

MAX_FILES = 5_000_000
_LONGEST_CHUNK = 1024**2
_RECORD = re.compile(
    rb"([0-9a-f]{1,8}) (\d{1,19}) (\d{1,19}) (-?\d{1,12}) "
    rb"\S+ [\d:]+(?:\.(\d{9}))?(?: [-+]\d{4})? \./(.*?)//\n",
    re.DOTALL,
)


@dataclass
class Listing:
    areas: dict[str, dict[str, Entry]] = field(default_factory=dict)
    has_gnu_tar: bool = False
    on_disk: dict[tuple[str, str], int] = field(default_factory=dict)
    """The space that each file with holes takes, by its area and path."""
    notes: Merged = field(default_factory=lambda: Merged(()))
    """It holds the warnings, and what could not be read."""

    def bytes_to_fetch(self, area: str, entry: Entry) -> int:
        return self.on_disk.get((area, entry.path), entry.size) if self.has_gnu_tar else entry.size


def list_folders(keeper: Keeper, roots: Mapping[str, str], gate: str, selection: Selection) -> Listing | None:
    """None if the pod has yet to be given its files."""
    lists = [
        "".join(f"\n{each}" for each in sorted(items)) + "\n" for items in (CACHE_NAMES, selection.spared)
    ]
    folders = (word for area, root in roots.items() for word in (area, root, "yes" if _narrows(area) else ""))
    listing = Listing({area: {} for area in roots})
    with keeper.run(scripts.LIST, [gate, *lists, *folders]) as output:
        for count, (area, path, mode, size, mtime, target) in enumerate(_records(output, listing)):
            if count > MAX_FILES:
                listing.notes.leave_out(path, f"a task may leave {MAX_FILES:,} files at most")
                return listing
            is_folder, is_link = stat.S_ISDIR(mode), stat.S_ISLNK(mode)
            is_chosen = not _narrows(area) or (
                selection.keeps(path, is_folder=is_folder) and not selection.is_rotas(path, is_link=is_link)
            )
            if area not in roots or not is_safe_path(path) or path.count("/") > MAX_DEPTH or not is_chosen:
                continue
            seen_under = [
                roots[each] for each in roots if each == area or (_narrows(area) and _narrows(each))
            ]
            if entry := entry_for(path, mode, size, mtime, target, seen_under, listing.notes):
                listing.areas[area][path] = entry
        assert output.result is not None
    if output.result.code == scripts.NOTHING_THERE:
        return None
    if output.result.code:
        raise Unreachable(f"listing them ended with code {output.result.code}: {output.result.said}")
    return listing


def _narrows(area: str) -> bool:
    """Whether `outputs`, and the rule for caches, apply to it."""
    return area in (WORK, SHARED)


def _records(output: Output, listing: Listing) -> Iterator[tuple[str, str, int, int, int, str]]:
    """Each one's area, path, mode, size, time and target."""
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
            yield area, text.removeprefix("./"), stat.S_IFLNK, 0, 0, target
        elif kind == b"S":
            at = 1
            while record := _RECORD.match(chunk, at):
                mode, size, blocks, seconds, fraction, name = record.groups()
                at, path = record.end(), os.fsdecode(name)
                if int(blocks) * 512 < int(size):
                    listing.on_disk[area, path] = int(blocks) * 512
                yield area, path, int(mode, 16), int(size), int(seconds) * 10**9 + int(fraction or 0), ""
            if at < len(chunk):
                raise Unreachable("its image's `stat` prints what Rota cannot read")


def _chunks(output: Output) -> Iterator[bytes]:
    rest = b""
    while data := output.read(_LONGEST_CHUNK):
        *whole, rest = (rest + data).split(b"\0")
        yield from whole
        if len(rest) > _LONGEST_CHUNK:
            raise Unreachable("the list of its files makes no sense")
