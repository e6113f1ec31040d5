from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

from rota import wire
from rota.control.identity.permissions import Caller
from rota.control.jobs import diffs, privacy, starting_files
from rota.control.jobs.starting_files import Source
from rota.errors import Conflict, NotFound
from rota.lifecycle.model import Job
from rota.snapshot.tree import Entry
from rota.store import vault
from rota.store.files.layout import blob_key
from rota.store.stores import Stores
from rota.text import format_bytes, plural

# A job's sources share these limits equally, so that a data set crowds out no script.
_MAX_FILES, _MAX_SHOWN_BYTES, _MAX_MANIFEST_BYTES = 200, 2 * 1024**2, 16 * 1024**2
_PROGRAMS = (".py", ".pth", ".pyc", ".sh", ".so", ".ipynb", ".r", ".jl", ".js", ".yaml", ".yml", ".toml")


class Side:
    """Holds the sources of one of the two jobs, with the files of those that are small enough to list."""

    def __init__(self, stores: Stores, caller: Caller, job: Job | None, earlier: Sequence[Job]) -> None:
        self.sources = {each.path: each for each in starting_files.sources_of(job, earlier)} if job else {}
        self.is_readable = job is None or starting_files.may_read(caller, job)
        self.files: dict[str, dict[str, Entry]] = {}
        named: list[Entry] = []
        for path, source in list(self.sources.items()):
            if _is_listable(stores, source, _MAX_MANIFEST_BYTES // len(self.sources)):
                entries, private = starting_files.entries_of(stores, source)
                self.files[path] = {entry.path: entry for entry in entries}
                named += private
                if not entries and source.part in ("resumed", "checkpoints"):
                    del self.sources[path]
        self._private = None
        if job and self.sources and not privacy.may_read(stores, caller, job, "inputs"):
            entries = [entry for each in self.files.values() for entry in each.values()]
            sources = list(self.sources.values())
            self._private = starting_files.private_among(stores, job, sources, entries, named)

    def is_known_private(self, entry: Entry) -> bool:
        return self._private is not None and self._private.is_known(entry)

    def is_private(self, entry: Entry) -> bool:
        """Reads the file, if it is one that could be shown."""
        if self._private is None or not diffs.can_show(entry):
            return self.is_known_private(entry)
        return self._private.includes(entry)

    def known_private_paths(self) -> set[str]:
        files = self.files.values() if self.is_readable else ()
        return {entry.path for each in files for entry in each.values() if self.is_known_private(entry)}

    def summaries(self) -> list[wire.GivenFiles]:
        return [
            wire.GivenFiles(
                part=source.part,
                path=path,
                job=source.job,
                count=None if files is None else len(files),
                size=None if files is None else sum(entry.size for entry in files.values()),
            )
            for path, source in self.sources.items()
            if self.is_readable or not source.job
            for files in [self.files.get(path)]
        ]


def of_files(stores: Stores, old: Side, new: Side, deadline: float) -> Iterator[wire.Change]:
    paths = {**new.sources, **old.sources}
    for path in paths:
        before, after = old.sources.get(path), new.sources.get(path)
        part = (after or old.sources[path]).part
        is_same = bool(before and after and (before.tree, before.file) == (after.tree, after.file))
        note = None
        if after is None:
            note = "(the job no longer gets it)"
        elif path not in new.files:
            note = None if is_same else f"{diffs.NOT_SHOWN}: it has too many files to list)"
        elif differing := _differing(old, new, path):
            if new.is_readable:
                yield from _shown(stores, old, new, after, differing, len(paths), deadline)
            else:
                note = "(only the job's owner and its reviewers can read it)"
        elif not is_same and part not in ("resumed", "checkpoints"):
            note = "(only file times, modes or empty folders differ)" if before else "(it is empty)"
        if note:
            yield wire.Change(part=part, path=path, kind=diffs.kind_of(before, after), lines=[note])


def of_variables(stores: Stores, before: Job, job: Job) -> Iterator[wire.Change]:
    """Yields which values of the env file and the secrets differ, without showing the values."""
    old, new = (_own_values(stores, each) for each in (before, job))
    with stores.database.read() as connection:
        stored_at = {row.name: row.updated_at for row in vault.list_secrets(connection, job.secrets_owner)}
    for name in sorted(_names(before) & _names(job)):
        kind: wire.ChangeKind
        if name in old and name in new:
            if old[name] == new[name]:
                continue
            kind, message = "changed", "its value differs"
        elif name in _own_names(before) | _own_names(job):
            kind, message = "unknown", "its two values cannot be compared"
        elif stored_at.get(name, 0) > before.submitted_at:
            kind, message = "unknown", "this secret has been stored again since, so its value may differ"
        else:
            continue
        note = f"({message}; values are never shown)"
        yield wire.Change(part="variable", path=name, kind=kind, lines=[note])


def _own_names(job: Job) -> set[str]:
    return {*job.inputs.get("variables", ()), *job.inputs.get("own_secrets", ())}


def _names(job: Job) -> set[str]:
    return {*_own_names(job), *job.spec.secret_names}


def _own_values(stores: Stores, job: Job) -> dict[str, str]:
    """Returns no values if they were lost with the server's key."""
    with stores.database.read() as connection, suppress(NotFound, Conflict):
        return stores.vault.variables(connection, job.seq, job.owner)
    return {}


def _is_listable(stores: Stores, source: Source, max_bytes: int) -> bool:
    with stores.storage.open(blob_key(source.tree)) as manifest:
        return len(manifest.read(max_bytes + 1)) <= max_bytes


def _differing(old: Side, new: Side, path: str) -> list[str]:
    """A file that was only listed may differ, and one that was approved unread is new once it can be read."""
    before, after = old.files.get(path, {}), new.files[path]
    changed = {name for name, entry in after.items() if before.get(name) != entry or not entry.content}
    revealed = {name for name, e in after.items() if old.is_known_private(e) and not new.is_known_private(e)}
    return [*(before.keys() - after.keys()), *(changed | revealed)]


def _shown(
    stores: Stores, old: Side, new: Side, source: Source, differing: list[str], shares: int, deadline: float
) -> Iterator[wire.Change]:
    """Programs come first. The files past the limit are counted in one last change."""
    before, after = old.files.get(source.path, {}), new.files[source.path]

    def rank(name: str) -> tuple[bool, bool, str]:
        is_program = name.lower().endswith(_PROGRAMS) or (name in after and after[name].kind == "executable")
        return name not in after, not is_program, name

    differing.sort(key=rank)
    shown, rest = differing[: (limit := max(_MAX_FILES // shares, 5))], differing[limit:]
    budget = _MAX_SHOWN_BYTES // shares
    for name in shown:
        was, now = before.get(name), after.get(name)
        hidden = {each for side, each in ((old, was), (new, now)) if each and side.is_private(each)}
        if was == now and now and now.content:
            was, hidden = None, {now} if new.is_private(now) else set()
        cost = diffs.cost_of(was, now)
        yield diffs.change(stores.trees, source.part, name, was, now, hidden, cost <= budget, deadline)
        budget -= cost if cost <= budget else 0
    if rest:
        counts = Counter(diffs.kind_of(before.get(name), after.get(name)) for name in rest)
        tally = ", ".join(f"{count:,} {kind}" for kind, count in sorted(counts.items()))
        size = format_bytes(sum(after[name].size for name in rest if name in after))
        more = plural(len(rest), "more file")
        note = f"{diffs.NOT_SHOWN}: {more} of {size} ({tally}): {privacy.listed(rest)})"
        kind = diffs.kind_of(old.sources.get(source.path), source)
        yield wire.Change(part=source.part, path=source.path, kind=kind, lines=[note])
