from collections.abc import Iterator, Mapping
from typing import Any

from sqlalchemy import Connection

from rota.control.context import Context
from rota.control.identity.permissions import Caller
from rota.control.jobs import files, privacy
from rota.control.submission import code
from rota.control.submission.models import NewJob, RunOptions, StoredInput
from rota.errors import Conflict, Forbidden, InvalidInput, NotFound
from rota.lifecycle.model import Job
from rota.snapshot.tree import is_within
from rota.spec.yaml.source import job_named_by
from rota.store.files import trees
from rota.store.jobs import queries
from rota.store.stores import Stores
from rota.text import quote
from rota.wire.contents import STDIN_FILE


def attach(
    context: Context, caller: Caller, new: NewJob, options: RunOptions, kept: Mapping[str, Any]
) -> None:
    """Places the inputs that are known. `kept` has, by source, those of a template or an original."""
    job = new.job
    for name, source in job.spec.inputs.items():
        given = options.inputs.get(source)
        if source in kept and kept[source] is None:
            advice = f"on the command line, give your own with `--input {name}=PATH`"
            raise Forbidden(f"the input {quote(name)} is another user's private file; {advice}")
        if source in kept:
            place(job, name, kept[source])
        elif reference := job_named_by(source):
            # A workflow hands a job the outputs of one that it needs when that has ended.
            if reference not in job.spec.needs:
                _pin(context, caller, new, name, reference)
        elif isinstance(given, StoredInput) or (given and new.may_use_paths):
            new.supplied.add(name)
            place(job, name, given.model_dump(exclude_none=True))
    if options.stdin and job.spec.object:
        why = "Rota does not make an `object`'s pods"
        new.warn([f"standard input is not given to {job.name}, because {why}"])
    elif options.stdin:
        job.inputs, new.has_new_stdin = job.inputs | {"stdin": options.stdin}, True
    if job.federation_spec and (job.spec.inputs or job.spec.env_file or "stdin" in job.inputs):
        _keep_at_this_site(new)


def placed_at(job: Job, name: str) -> dict[str, str] | None:
    found: dict[str, str] | None = job.inputs.get("placed", {}).get(job.spec.input_paths(name)[0])
    return found


def place(job: Job, name: str, source: Mapping[str, str]) -> None:
    placed = job.inputs.get("placed", {}) | dict.fromkeys(job.spec.input_paths(name), source)
    job.inputs = job.inputs | {"placed": placed}


def named_by_flags(options: RunOptions) -> list[Any]:
    """Returns the sources in the overrides. They are read afresh, whatever a template or an original has."""
    given = options.overrides.get("inputs")
    return list(given.values()) if isinstance(given, dict) else []


def missing(connection: Connection | None, new: NewJob) -> Iterator[dict[str, Any]]:
    """Lists the inputs that the client has yet to supply. With no connection, a digest is taken on trust."""
    job = new.job
    # The submitter could change a folder after its review, so a reviewed job needs a stored copy.
    in_place = new.may_use_paths and not job.approval
    for name, source in job.spec.inputs.items():
        if job_named_by(source):
            continue
        placed, where = placed_at(job, name), new.loaded.document.where(("inputs", name))
        if placed and "path" in placed:
            if job.approval and name not in new.supplied:
                advice = f"on the command line, send a copy with `--input {name}={placed['path']}`"
                raise Conflict(f"a job that needs a review cannot read {placed['path']} in place; {advice}")
            is_usable = not job.approval
        elif placed and connection and name in new.supplied:
            is_usable = trees.owns(connection, job.owner, placed["tree"])
        else:
            is_usable = bool(placed)
        if not is_usable:
            yield {"path": source, "where": where, "in_place": in_place}


def complete(stores: Stores, new: NewJob) -> None:
    """Checks the stored inputs against their trees, and takes out of the code what lies at their paths."""
    job = new.job
    for name in new.supplied:
        if (placed := placed_at(job, name)) and "file" in placed:
            require_file(stores, placed["tree"], placed["file"], new.loaded.document.where(("inputs", name)))
    if new.has_new_stdin:
        if not privacy.owns(stores, job.owner, job.inputs["stdin"]):
            raise InvalidInput("stdin: upload it to /api/v1/trees, and give that digest")
        require_file(stores, job.inputs["stdin"], STDIN_FILE, "stdin")
    if job.code and job.spec.inputs:
        _make_room_in_code(stores, new, job.code)


def shared(
    context: Context, caller: Caller, placed: dict[str, str], owner: str
) -> tuple[dict[str, str] | None, list[str]]:
    """Returns a stored input of `owner`'s without its private files, or None if it is itself such a file."""
    tree, warnings = privacy.tree_for(context.stores, placed["tree"], owner, caller.name)
    return (None, []) if warnings and "file" in placed else (placed | {"tree": tree}, warnings)


def outputs_of(context: Context, caller: Caller, reference: str, where: str) -> tuple[str, str, list[str]]:
    """Returns the id of the named job, the digest of its outputs for this caller, and any warnings."""
    with context.stores.database.read() as connection:
        try:
            # A clone names the job by id, and that job may have been removed since.
            source = queries.find(connection, reference, removed=None, visibility=caller.visibility)
        except (NotFound, InvalidInput) as error:
            raise type(error)(f"{where}: {error}") from None
    files.require_outputs(source, where)
    tree, warnings = privacy.outputs_for(context.stores, source.id, caller.name)
    return source.id, tree, [f"{where}: {warning}" for warning in warnings]


def _pin(context: Context, caller: Caller, new: NewJob, name: str, reference: str) -> None:
    job, where = new.job, new.loaded.document.where(("inputs", name))
    id, tree, warnings = outputs_of(context, caller, reference, where)
    new.warn(warnings)
    place(job, name, {"tree": tree})
    # The id is pinned, so that a review or a clone means this very job.
    job.spec = job.spec.model_copy(update={"inputs": job.spec.inputs | {name: f"job:{id}"}})


def _keep_at_this_site(new: NewJob) -> None:
    where, what = new.loaded.document.where(()), "`inputs`, `env_file` and piped input stay at this site"
    if not new.job.spec.roles:
        raise InvalidInput(f"{where}: {what}, and no role runs here; have each site name its own data")
    new.warn([f"{where}: {what}, so the tasks at other sites do not get them"])


def require_file(stores: Stores, digest: str, path: str, where: str) -> None:
    if not any(entry.is_file and entry.path == path for entry in stores.trees.entries(digest)):
        raise InvalidInput(f"{where}: its tree has no file {quote(path)}")


def _make_room_in_code(stores: Stores, new: NewJob, digest: str) -> None:
    job, entries = new.job, stores.trees.entries(digest)
    kept = entries
    for name in job.spec.inputs:
        where = new.loaded.document.where(("inputs", name))
        for path in job.spec.input_paths(name):
            for entry in kept:
                if entry.kind != "folder" and path.startswith(f"{entry.path}/"):
                    problem = f"{quote(entry.path)} in the code is not a folder"
                    raise InvalidInput(f"{where}: {problem}; choose another path")
            if any(entry.is_file and is_within(entry.path, path) for entry in kept):
                new.warn([f"{where}: takes the place of {quote(path)} in the code, which is left out"])
            kept = [entry for entry in kept if not is_within(entry.path, path)]
    if len(kept) < len(entries):
        job.code = code.store_entries(stores, job.owner, kept)
        new.codes = {}
