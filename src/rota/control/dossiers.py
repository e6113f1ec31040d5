"""What a reviewer is shown: all that the approval covers, and what has changed since the last one."""

import json
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from io import StringIO
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import SafeRepresenter
from sqlalchemy import Connection

from rota import wire
from rota.control import diffs, given, given_changes, privacy, resumed, views
from rota.control.access import Caller, Permission
from rota.control.engine import Engine
from rota.control.federation import confining
from rota.control.given_changes import Side
from rota.errors import Conflict, NotFound
from rota.lifecycle.model import Job
from rota.lifecycle.values import holds_a_secret
from rota.snapshot.tree import Entry
from rota.spec.references import scope_of
from rota.spec.referring import references_in
from rota.spec.workflows import JOB_REFERENCE
from rota.store import projects, queries, record
from rota.store.jobs import load_jobs
from rota.store.trees import TreeStore
from rota.text import plural, quote

_MOST_SHOWN = 4 * 1024**2
_SECONDS_TO_COMPARE = 3.0
_UNENDED = "(it has not ended, so what it will hand on cannot be compared)"


def dossier(engine: Engine, caller: Caller, reference: str) -> wire.Dossier:
    with engine.stores.database.read() as connection:
        (job,) = load_jobs(connection, [queries.find(connection, reference).id])
        before = next(
            iter(load_jobs(connection, filter(None, [queries.last_approved(connection, job)]))), None
        )
    if job.approval is None:
        raise Conflict(f"job {job.id} needs no review")
    job.require_its_code()
    stores, trees = engine.stores, engine.stores.trees
    earlier = given.earlier_jobs(stores, job)
    # Only what was reused had certainly ended, and so was shown, when the last job was approved.
    was_earlier = (
        [e for e in given.earlier_jobs(stores, before) if e.reason_code == "reused"] if before else []
    )
    covered = _covered(caller, job, earlier)
    old, new = (_files(trees, each) for each in (before, job))
    was_hidden, hidden = _hidden(engine, caller, before, old), _hidden(engine, caller, job, new)
    # A file that was approved unread counts as new once the reviewer may read it.
    revealed = was_hidden.intersection(new.values()) - hidden
    old, was_hidden = (
        {path: each for path, each in old.items() if each not in revealed},
        was_hidden - revealed,
    )
    due = time.monotonic() + _SECONDS_TO_COMPARE
    lines = diffs.between(_covered(caller, before, was_earlier), covered, due) if before else []
    of_the_spec = [wire.Change(part="spec", path="", kind="spec", lines=lines)] if lines else []
    of_the_code = list(_code_changes(trees, old, new, was_hidden | hidden, due))
    if before and before.code != job.code and not of_the_code:
        of_the_code = [
            wire.Change(part="code", path=".", kind="changed", lines=["(only empty folders differ)"])
        ]
    side = Side(stores, caller, job, earlier)
    of_the_given = list(given_changes.of_files(stores, Side(stores, caller, before, was_earlier), side, due))
    unended = [each.name for each in earlier if not each.is_final]
    if before:
        of_the_given += given_changes.of_variables(stores, before, job)
        of_the_given += [
            wire.Change(part="earlier_job", path=f"jobs/{name}", kind="unknown", lines=[_UNENDED])
            for name in unended
        ]
    reach, warnings = confining.for_a_reviewer(engine, job)
    if job.spec.code_paths and not (job.code or job.is_cleared):
        warnings.append("It ended without an approval, so its code was deleted.")
    if unseen := _unseen(of_the_code):
        warnings.append(_about_the_unseen(job, unseen))
    warnings += _about_the_given(job, side, of_the_given, new)
    if private := {entry.path for entry in hidden} | side.known_private_paths():
        warnings.append(_about_the_private(private))
    if unended:
        warnings.append(f"The approval does not cover what {privacy.listed(unended)} will hand on to it.")
    return wire.Dossier(
        job=views.summary(job),
        approval=job.approval,
        covered=covered,
        free={
            name: wire.OpenValue(value=_value(job, name), bounds=each) for name, each in _free(job).items()
        },
        files=[wire.FileInfo(path=e.path, kind=e.kind, size=e.size) for e in new.values()],
        given=side.summaries(),
        since=before.id if before else None,
        changes=[*of_the_spec, *of_the_code, *of_the_given],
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


def _taken_from(job: Job, earlier: Iterable[Job]) -> dict[str, Any]:
    """Returns the values that it refers to, of those earlier jobs that have ended."""
    ended = {each.name: each for each in earlier if each.is_final}
    return {
        match[0]: "(it holds a secret)" if holds_a_secret(source, name) else source.values.get(name)
        for match in filter(None, map(JOB_REFERENCE.fullmatch, references_in(job.spec)))
        if (source := ended.get(match[1])) and match[2].startswith("values.")
        for name in [match[2].partition(".")[2]]
    }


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


def _covered(caller: Caller, job: Job, earlier: Iterable[Job]) -> str:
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
        "values of earlier jobs": _taken_from(job, earlier) if given.may_read(caller, job) else {},
        "names in the env file": sorted(job.inputs.get("variables", ())) or {},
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
        if (before := old.get(path)) != (after := new.get(path)):
            room -= diffs.cost_of(before, after)
            yield diffs.change(trees, "code", path, before, after, hidden, room >= 0, due)


def _unseen(changes: Iterable[wire.Change]) -> list[str]:
    kept = (each for each in changes if each["kind"] != "removed")
    return [each["path"] for each in kept if each["lines"][0].startswith(diffs.NOT_SHOWN)]


def _about_the_unseen(job: Job, paths: list[str]) -> str:
    named = privacy.listed(paths)
    return (
        f"The approval covers {plural(len(paths), 'file')} too large or too binary to show: {named}. "
        f"Get the code with `rota download {job.id} FOLDER --code`."
    )


def _about_the_given(
    job: Job, side: Side, changes: list[wire.Change], code: Collection[str]
) -> Iterator[str]:
    if "resumed" in job.inputs:
        files = side.files.get(resumed.WORK, ()) if side.is_readable else ()
        replaced = {path.removeprefix(f"{resumed.WORK}/") for path in files}.intersection(code)
        effect = f", which take the place of {privacy.listed(replaced)} in its code" if replaced else ""
        yield f"It resumes from job {job.inputs['resumed']['job']}, and starts with that job's files{effect}."
    if paths := _unseen(changes):
        yield (
            f"The job starts with files that are too many, too large or too binary to show, in "
            f"{privacy.listed(paths)}. Get its inputs with `rota download {job.id} FOLDER --inputs`."
        )


def _about_the_private(paths: Collection[str]) -> str:
    return (
        f"The approval covers {plural(len(paths), 'private file')} that you cannot read: "
        f"{privacy.listed(paths)}. The job can read or run them; if that matters, reject it and ask for "
        "`secrets` in their place."
    )
