"""Shows a reviewer all that an approval covers, and what has changed since the last one."""

import json
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from io import StringIO
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import SafeRepresenter

from rota import wire
from rota.control import confinement
from rota.control.context import Context
from rota.control.identity.permissions import Caller
from rota.control.jobs import diffs, lookup, privacy, resumed, starting_files, views
from rota.control.reviews import starting_file_changes
from rota.control.reviews.starting_file_changes import Side
from rota.errors import Conflict
from rota.lifecycle.model import Job
from rota.lifecycle.values import holds_a_secret
from rota.snapshot.tree import Entry
from rota.spec.references.syntax import scope_of
from rota.spec.references.validation import references_in
from rota.spec.workflows import job_references
from rota.store.files.trees import TreeStore
from rota.store.jobs import queries
from rota.store.jobs.unit_of_work import load_jobs
from rota.text import plural

_MAX_SHOWN_BYTES = 4 * 1024**2
_DIFF_TIMEOUT = 3.0
_UNENDED = "(it has not ended, so what it will hand on cannot be compared)"


def details_of(context: Context, caller: Caller, reference: str) -> wire.ReviewDetails:
    with context.stores.database.read() as connection:
        job = lookup.load(connection, reference)
        last = queries.last_approved(connection, job)
        before = load_jobs(connection, [last])[0] if last else None
    if job.approval is None:
        raise Conflict(f"job {job.id} needs no review")
    job.require_its_code()
    stores, trees = context.stores, context.stores.trees
    earlier = starting_files.earlier_jobs(stores, job)
    # Only what was reused had certainly ended, and so was shown, when the last job was approved.
    was_earlier = starting_files.earlier_jobs(stores, before) if before else []
    was_earlier = [each for each in was_earlier if each.reason_code == "reused"]
    covered = _covered(caller, job, earlier)
    old, new = (_files(trees, each) for each in (before, job))
    was_hidden, hidden = _hidden(context, caller, before, old), _hidden(context, caller, job, new)
    # A file that was approved unread counts as new once the reviewer may read it.
    revealed = was_hidden.intersection(new.values()) - hidden
    old = {path: each for path, each in old.items() if each not in revealed}
    was_hidden -= revealed
    deadline = time.monotonic() + _DIFF_TIMEOUT
    lines = diffs.between(_covered(caller, before, was_earlier), covered, deadline) if before else []
    spec_changes = [wire.Change(part="spec", path="", kind="spec", lines=lines)] if lines else []
    code_changes = list(_code_changes(trees, old, new, was_hidden | hidden, deadline))
    if before and before.code != job.code and not code_changes:
        lines = ["(only empty folders differ)"]
        code_changes = [wire.Change(part="code", path=".", kind="changed", lines=lines)]
    old_side, side = Side(stores, caller, before, was_earlier), Side(stores, caller, job, earlier)
    input_changes = list(starting_file_changes.of_files(stores, old_side, side, deadline))
    unended = [each.name for each in earlier if not each.is_final]
    if before:
        input_changes += starting_file_changes.of_variables(stores, before, job)
        for path in (f"jobs/{name}" for name in unended):
            input_changes.append(wire.Change(part="earlier_job", path=path, kind="unknown", lines=[_UNENDED]))
    reach, warnings = confinement.for_a_reviewer(context, job)
    if job.spec.code_paths and not (job.code or job.is_approved):
        warnings.append("It ended without an approval, so its code was deleted.")
    if unseen := _unseen(code_changes):
        warnings.append(
            f"The approval covers {plural(len(unseen), 'file')} too large or too binary to show: "
            f"{privacy.listed(unseen)}. Get the code with `rota download {job.id} FOLDER --code`."
        )
    warnings += _input_warnings(job, side, input_changes, new)
    if private := {entry.path for entry in hidden} | side.known_private_paths():
        warnings.append(
            f"The approval covers {plural(len(private), 'private file')} that you cannot read: "
            f"{privacy.listed(private)}. The job can read or run them; if that matters, reject it and ask "
            "for `secrets` in their place."
        )
    if unended:
        warnings.append(f"The approval does not cover what {privacy.listed(unended)} will hand on to it.")
    scope = scope_of(job.spec, job, job.inputs.get("values"))
    return wire.ReviewDetails(
        job=views.summary(job),
        approval=job.approval,
        covered=covered,
        free={name: wire.OpenValue(value=scope.get(name), bounds=each) for name, each in _free(job).items()},
        files=[wire.FileInfo(path=e.path, kind=e.kind, size=e.size) for e in new.values()],
        given=side.summaries(),
        since=before.id if before else None,
        changes=[*spec_changes, *code_changes, *input_changes],
        reach=reach,
        warnings=warnings,
    )


def _taken_from(job: Job, earlier: Iterable[Job]) -> dict[str, Any]:
    """Returns the values that the job takes from those earlier jobs that have ended."""
    ended = {each.name: each for each in earlier if each.is_final}
    return {
        match[0]: "(it holds a secret)" if holds_a_secret(source, name) else source.values.get(name)
        for match in job_references(job.spec)
        if (source := ended.get(match[1])) and match[2].startswith("values.")
        for name in [match[2].partition(".")[2]]
    }


def _free(job: Job) -> Mapping[str, Any]:
    return job.federation_spec.free if job.federation_spec else {}


class _Representer(SafeRepresenter):
    def represent_data(self, data: Any) -> Any:
        """Writes a mapping with a command in block style, and keeps a script's lines."""
        if isinstance(data, dict) and "command" in data:
            return self.represent_mapping("tag:yaml.org,2002:map", data, flow_style=False)
        if isinstance(data, str) and "\n" in data and data.replace("\n", "").isprintable():
            return self.represent_scalar("tag:yaml.org,2002:str", data, style="|")
        return super().represent_data(data)


def _covered(caller: Caller, job: Job, earlier: Iterable[Job]) -> str:
    spec = job.spec.model_dump(mode="json", exclude_defaults=True)
    free, federation_spec = _free(job), job.federation_spec
    spec["params"] = {name: value for name, value in job.spec.params.items() if f"params.{name}" not in free}
    scope = scope_of(job.spec, job, job.inputs.get("values"))
    bound = (name for name in references_in(job.spec) if not name.startswith(("params.", "job", "'")))
    parts: dict[str, Any] = {
        "values here": {name: scope.get(name) for name in bound if name not in free},
        "values of earlier jobs": _taken_from(job, earlier) if starting_files.may_read(caller, job) else {},
        "names in the env file": sorted(job.inputs.get("variables", ())) or {},
        "open to peers": free,
    }
    if federation_spec:
        spec = federation_spec.whole or spec
        parts["earlier jobs"] = federation_spec.lineage
        terms = federation_spec.terms.model_dump()
        parts["across sites"] = {"coordinator": federation_spec.coordinator, **terms}
        parts["fingerprints"] = federation_spec.fingerprints
    parts |= {"unix user": job.unix_user} if job.unix_user else {}
    yaml = YAML(typ="safe", pure=True)
    yaml.Representer = _Representer
    yaml.default_flow_style, yaml.width, yaml.representer.sort_base_mapping_type_on_output = None, 500, False
    shown = {key: each for key, each in (spec | parts).items() if each != {}}
    # The round trip through JSON copies shared objects, so that nothing is written as an alias.
    yaml.dump(json.loads(json.dumps(shown)), text := StringIO())
    return text.getvalue()


def _files(trees: TreeStore, job: Job | None) -> dict[str, Entry]:
    if not (job and job.code) or (job.federation_status and not job.federation_status.has_code):
        return {}
    return {entry.path: entry for entry in trees.entries(job.code) if entry.kind != "folder"}


def _hidden(context: Context, caller: Caller, job: Job | None, files: Mapping[str, Entry]) -> set[Entry]:
    if job is None or privacy.may_read(context.stores, caller, job, "code"):
        return set()
    return {files[path] for path in privacy.private_paths(context.stores.trees, list(files.values()))}


def _code_changes(
    trees: TreeStore, old: dict[str, Entry], new: dict[str, Entry], hidden: set[Entry], deadline: float
) -> Iterator[wire.Change]:
    budget = _MAX_SHOWN_BYTES
    for path in sorted(old.keys() | new.keys()):
        if (before := old.get(path)) != (after := new.get(path)):
            budget -= diffs.cost_of(before, after)
            yield diffs.change(trees, "code", path, before, after, hidden, budget >= 0, deadline)


def _unseen(changes: Iterable[wire.Change]) -> list[str]:
    kept = (each for each in changes if each["kind"] != "removed")
    return [each["path"] for each in kept if each["lines"][0].startswith(diffs.NOT_SHOWN)]


def _input_warnings(job: Job, side: Side, changes: list[wire.Change], code: Collection[str]) -> Iterator[str]:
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
