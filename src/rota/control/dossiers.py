"""What a reviewer is shown: all that the approval covers, and what has changed since the last one."""

import difflib
import json
import time
from collections.abc import Collection, Iterator, Mapping
from io import StringIO
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import SafeRepresenter
from sqlalchemy import Connection

from rota import wire
from rota.control import privacy, views
from rota.control.access import Caller, Permission
from rota.control.engine import Engine
from rota.control.federation import confining
from rota.errors import Conflict, NotFound
from rota.lifecycle.model import Job
from rota.snapshot.tree import Entry
from rota.spec.references import scope_of
from rota.spec.referring import references_in
from rota.spec.workflows import JOB_REFERENCE
from rota.store import projects, queries, record
from rota.store.jobs import load_jobs
from rota.store.trees import TreeStore
from rota.text import format_bytes, plural, quote

_LARGEST_FILE, _MOST_LINES, _MOST_SHOWN = 256 * 1024, 5000, 4 * 1024**2
_SECONDS_TO_COMPARE = 3.0
_NOT_SHOWN = "(not shown"
_PRIVATE = "(private: it may hold a secret, so only its owner can read it)"


def dossier(engine: Engine, caller: Caller, reference: str) -> wire.Dossier:
    with engine.stores.database.read() as connection:
        (job,) = load_jobs(connection, [queries.find(connection, reference).id])
        before = next(
            iter(load_jobs(connection, filter(None, [queries.last_approved(connection, job)]))), None
        )
    if job.approval is None:
        raise Conflict(f"job {job.id} needs no review")
    job.require_its_code()
    trees, covered = engine.stores.trees, _covered(job)
    old, new = (_files(trees, each) for each in (before, job))
    was_hidden, hidden = _hidden(engine, caller, before, old), _hidden(engine, caller, job, new)
    # A file that was approved unread counts as new once the reviewer may read it.
    revealed = was_hidden.intersection(new.values()) - hidden
    old, was_hidden = (
        {path: each for path, each in old.items() if each not in revealed},
        was_hidden - revealed,
    )
    due = time.monotonic() + _SECONDS_TO_COMPARE
    lines = _lines(_covered(before), covered, due) if before else []
    of_the_code = list(_code_changes(trees, old, new, was_hidden | hidden, due))
    unseen = [each["path"] for each in of_the_code if each["kind"] != "removed" and _is_unseen(each)]
    of_the_spec = [wire.Change(path="", kind="spec", lines=lines)] if lines else []
    reach, warnings = confining.for_a_reviewer(engine, job)
    if job.spec.code_paths and not (job.code or job.is_cleared):
        warnings.append("It ended without an approval, so its code was deleted.")
    if unseen:
        warnings.append(_about_the_unseen(job, unseen))
    if hidden:
        warnings.append(_about_the_private({entry.path for entry in hidden}))
    if (not job.pact or job.pact.leads) and (givers := _givers(job)):
        warnings.append(f"The approval does not cover what {privacy.listed(givers)} will hand on to it.")
    return wire.Dossier(
        job=views.summary(job),
        approval=job.approval,
        covered=covered,
        free={
            name: wire.OpenValue(value=_value(job, name), bounds=each) for name, each in _free(job).items()
        },
        files=[wire.FileInfo(path=e.path, kind=e.kind, size=e.size) for e in new.values()],
        since=before.id if before else None,
        changes=[*of_the_spec, *of_the_code],
        reach=reach,
        warnings=warnings,
    )


def make_standing(connection: Connection, caller: Caller, job: Job) -> None:
    if not (job.pact and job.approval) or job.pact.leads:
        raise Conflict(f"job {job.id} is this site's own; a standing approval is for other sites' jobs")
    project, digest = projects.load(connection, job.pact.project).name, job.approval["digest"]
    row = {"digest": digest, "job": job.id, "name": job.name, "reviewer": caller.name, "at": time.time()}
    projects.add_approval(connection, row | {"project": project})
    record.append(
        connection,
        [record.Entry("standing", job.pact.coordinator, job.id, f"digest {digest}; by {caller.name}")],
    )
    caller.did(connection, "approval.standing", job.id, digest)


def end_standing(engine: Engine, caller: Caller, project: str, start: str) -> None:
    with engine.stores.database.write() as connection:
        caller.require(Permission.REVIEW_JOB, projects.load(connection, project).queue)
        rows = [
            row
            for row in projects.approvals(connection, project)
            if row.digest.startswith(start) or row.job == start
        ]
        if not rows:
            raise NotFound(
                f"{project} has no standing approval {quote(start)}; see `rota project show {project}`"
            )
        for row in rows:
            projects.remove_approval(connection, project, row.digest)
            record.append(
                connection,
                [record.Entry("unapproved", "", row.job, f"digest {row.digest}; by {caller.name}")],
            )
            caller.did(connection, "approval.end", row.job, row.digest)


def _givers(job: Job) -> set[str]:
    """Returns the names of the earlier jobs whose outputs or values it takes. They may have had no review."""
    matches = filter(None, map(JOB_REFERENCE.fullmatch, references_in(job.spec)))
    taken = (match[1] for match in matches if match[2].startswith(("outputs", "values.")))
    return {*taken, *job.spec.inputs_from_needs.values()}


def _free(job: Job) -> Mapping[str, Any]:
    return job.pact.free if job.pact else {}


def _value(job: Job, reference: str) -> Any:
    return scope_of(job.spec, job, job.inputs.get("values")).get(reference)


class _Representer(SafeRepresenter):
    def represent_data(self, data: Any) -> Any:
        """A command stands apart, and a script keeps its lines."""
        if isinstance(data, dict) and "command" in data:
            return self.represent_mapping("tag:yaml.org,2002:map", data, flow_style=False)
        if isinstance(data, str) and "\n" in data and data.replace("\n", "").isprintable():
            return self.represent_scalar("tag:yaml.org,2002:str", data, style="|")
        return super().represent_data(data)


def _covered(job: Job) -> str:
    spec = job.spec.model_dump(mode="json", exclude_defaults=True)
    free, pact = _free(job), job.pact
    spec["params"] = {name: value for name, value in job.spec.params.items() if f"params.{name}" not in free}
    bound = (
        name
        for name in references_in(job.spec)
        if not name.startswith(("params.", "job")) and name not in free
    )
    parts: dict[str, Any] = {
        "values here": {name: _value(job, name) for name in bound if not name.startswith("'")},
        "open to peers": free,
    }
    if pact:
        spec = pact.whole or spec
        terms = {"coordinator": pact.coordinator, **pact.terms.model_dump()}
        parts |= {"earlier jobs": pact.lineage, "across sites": terms, "fingerprints": pact.fingerprints}
        parts |= {"unix user": job.unix_user} if job.unix_user else {}
    yaml = YAML(typ="safe", pure=True)
    yaml.Representer = _Representer
    yaml.default_flow_style, yaml.width, yaml.representer.sort_base_mapping_type_on_output = None, 500, False
    # Through JSON, so that nothing is written as an alias.
    yaml.dump(
        json.loads(json.dumps({key: each for key, each in (spec | parts).items() if each != {}})),
        text := StringIO(),
    )
    return text.getvalue()


def _files(trees: TreeStore, job: Job | None) -> dict[str, Entry]:
    entries = trees.entries(job.code) if job and job.code and (not job.accord or job.accord.has_code) else []
    return {entry.path: entry for entry in entries if entry.kind != "folder"}


def _hidden(engine: Engine, caller: Caller, job: Job | None, files: Mapping[str, Entry]) -> set[Entry]:
    """Returns the private files of a job that the caller may not read."""
    if job is None or privacy.may_read(engine.stores, caller, job, "code"):
        return set()
    return {files[path] for path in privacy.private_paths(engine.stores.trees, list(files.values()))}


def _code_changes(
    trees: TreeStore,
    old: Mapping[str, Entry],
    new: Mapping[str, Entry],
    hidden: Collection[Entry],
    due: float,
) -> Iterator[wire.Change]:
    room = _MOST_SHOWN
    for path in sorted(old.keys() | new.keys()):
        if (before := old.get(path)) == (after := new.get(path)):
            continue
        sizes = [each.size for each in (before, after) if each]
        room -= sum(sizes) if max(sizes) <= _LARGEST_FILE else 0
        texts = [_text(trees, each) if room >= 0 and each not in hidden else None for each in (before, after)]
        kind: wire.ChangeKind = "added" if before is None else "removed" if after is None else "changed"
        if (after or before) in hidden:
            lines = [_PRIVATE]
        elif texts[1] is None or (texts[0] is None and after is None):
            lines = [f"{_NOT_SHOWN}: {format_bytes(sizes[-1])}; read it with `rota download --code`)"]
        else:
            lines = _lines(texts[0] or "", texts[1], due) or [f"(now {after.kind if after else 'gone'})"]
        yield wire.Change(path=path, kind=kind, lines=lines)


def _is_unseen(change: wire.Change) -> bool:
    return change["lines"][0].startswith(_NOT_SHOWN)


def _about_the_unseen(job: Job, paths: list[str]) -> str:
    named = privacy.listed(paths)
    return (
        f"The approval covers {plural(len(paths), 'file')} too large or too binary to show: {named}. "
        f"Get the code with `rota download {job.id} FOLDER --code`."
    )


def _about_the_private(paths: Collection[str]) -> str:
    return (
        f"The approval covers {plural(len(paths), 'private file')} that you cannot read: "
        f"{privacy.listed(paths)}. The job can read or run them; if that matters, reject it and ask for "
        "`secrets` in their place."
    )


def _text(trees: TreeStore, entry: Entry | None) -> str | None:
    if entry is None or entry.kind == "link":
        return f"a link to {entry.content}" if entry else ""
    if entry.size > _LARGEST_FILE:
        return None
    with trees.open(entry) as file:
        data = file.read()
    return (
        None if b"\0" in data or data.count(b"\n") > _MOST_LINES else data.decode(errors="backslashreplace")
    )


class _Matcher(difflib.SequenceMatcher[str]):
    """Matching can take cubic time. Once it is `due`, the rest shows as removed and added."""

    due = 0.0

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> difflib.Match:
        if time.monotonic() > self.due:
            return difflib.Match(alo, blo, 0)
        return super().find_longest_match(alo, ahi, blo, bhi)


def _lines(before: str, after: str, due: float) -> list[str]:
    """Only a newline ends a line, so that no other character can hide one."""
    if before == after:
        return []
    old, new = (text.removesuffix("\n").split("\n") if text else [] for text in (before, after))
    matcher, lines = _Matcher(None, old, new), []
    matcher.due = due if max(len(old), len(new)) <= 2 * _MOST_LINES else 0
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
