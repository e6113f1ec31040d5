"""Makes bounded line diffs of stored files, for reviews and comparisons."""

import difflib
import time
from collections.abc import Collection

from rota import wire
from rota.snapshot.tree import Entry
from rota.store.files.trees import TreeStore
from rota.text import format_bytes

_MAX_FILE_BYTES, _MAX_LINES = 256 * 1024, 5000
NOT_SHOWN = "(not shown"
PRIVATE = "(private: it may hold a secret, so only its owner can read it)"


def kind_of(before: object, after: object) -> wire.ChangeKind:
    return "added" if before is None else "removed" if after is None else "changed"


def can_show(entry: Entry) -> bool:
    return entry.size <= _MAX_FILE_BYTES and bool(entry.content)


def cost_of(before: Entry | None, after: Entry | None) -> int:
    return sum(each.size for each in (before, after) if each and can_show(each))


def change(
    trees: TreeStore,
    part: wire.ReviewPart,
    path: str,
    before: Entry | None,
    after: Entry | None,
    hidden: Collection[Entry],
    fits: bool,
    deadline: float,
) -> wire.Change:
    old, new = (_text(trees, each) if fits and each not in hidden else None for each in (before, after))
    latest, kind = after or before, kind_of(before, after)
    assert latest is not None
    if latest in hidden:
        lines = [PRIVATE]
    elif new is None or (old is None and after is None):
        flag = " --code" if part == "code" else " --inputs"
        if not latest.content:
            kind = "unknown" if before == after else kind
            flag = " --checkpoints" if part == "checkpoints" else ""
        lines = [f"{NOT_SHOWN}: {format_bytes(latest.size)}; read it with `rota download{flag}`)"]
    else:
        lines = between(old or "", new, deadline) or [f"(now {after.kind if after else 'gone'})"]
    return wire.Change(part=part, path=path, kind=kind, lines=lines)


def _text(trees: TreeStore, entry: Entry | None) -> str | None:
    if entry is None or entry.kind == "link":
        return f"a link to {entry.content}" if entry else ""
    if not can_show(entry):
        return None
    with trees.open(entry) as file:
        data = file.read()
    is_text = b"\0" not in data and data.count(b"\n") <= _MAX_LINES
    return data.decode(errors="backslashreplace") if is_text else None


class _Matcher(difflib.SequenceMatcher[str]):
    """Matching can take cubic time, so after the deadline the rest shows as removed and added."""

    deadline = 0.0

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> difflib.Match:
        if time.monotonic() > self.deadline:
            return difflib.Match(alo, blo, 0)
        return super().find_longest_match(alo, ahi, blo, bhi)


def between(before: str, after: str, deadline: float) -> list[str]:
    """Returns a unified diff. Only a newline ends a line, so that no other character can hide one."""
    if before == after:
        return []
    old, new = (text.removesuffix("\n").split("\n") if text else [] for text in (before, after))
    matcher, lines = _Matcher(None, old, new), []
    matcher.deadline = deadline if max(len(old), len(new)) <= 2 * _MAX_LINES else 0
    for hunk in matcher.get_grouped_opcodes():
        (_, a, _, b, _), (_, _, a_end, _, b_end) = hunk[0], hunk[-1]
        lines.append(f"@@ -{_span(a, a_end)} +{_span(b, b_end)} @@")
        for tag, a, a_end, b, b_end in hunk:
            if tag == "equal":
                lines += [f" {line}" for line in old[a:a_end]]
            else:
                lines += [f"-{line}" for line in old[a:a_end]] + [f"+{line}" for line in new[b:b_end]]
    return lines


def _span(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"
