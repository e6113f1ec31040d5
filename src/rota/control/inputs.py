"""Gives new jobs their inputs, and their piped input."""

from collections.abc import Iterator, Mapping
from typing import Any

from sqlalchemy import Connection

from rota.control import code, files, privacy
from rota.control.desk import Desk
from rota.control.drafts import Draft, StoredInput, Variation
from rota.errors import Conflict, Forbidden, InvalidInput, NotFound
from rota.lifecycle.model import Job
from rota.snapshot.tree import is_within
from rota.spec.source import job_named_by
from rota.store import queries, trees
from rota.store.stores import Stores
from rota.text import quote
from rota.wire.contents import STDIN_FILE


def attach(
    desk: Desk, draft: Draft, variation: Variation, *, in_place: bool, kept: Mapping[str, Any] | None = None
) -> None:
    """Places the inputs that are known. `kept` has, by source, those of a template or an original."""
    job, kept = draft.job, kept or {}
    queue = desk.queues.get(job.queue)
    draft.may_use_paths = in_place = in_place and not (queue and queue.review == "always")
    for name, source in job.spec.inputs.items():
        given = variation.inputs.get(source)
        if source in kept and kept[source] is None:
            raise Forbidden(
                f"the input {quote(name)} is another user's private file; "
                f"give your own with `--input {name}=PATH`"
            )
        if source in kept:
            place(job, name, kept[source])
        elif reference := job_named_by(source):
            # A workflow gives it the outputs of a job that it needs when that has ended.
            if reference not in job.spec.needs:
                _pin(desk, draft, name, reference)
        elif isinstance(given, StoredInput) or (given and in_place):
            draft.supplied.add(name)
            place(job, name, given.model_dump(exclude_none=True))
    if variation.stdin and job.spec.object:
        draft.warn(
            [f"standard input is not given to {job.name}, because Rota does not make an `object`'s pods"]
        )
    elif variation.stdin:
        job.inputs, draft.has_new_stdin = job.inputs | {"stdin": variation.stdin}, True
    if job.pact and (job.spec.inputs or job.spec.env_file or "stdin" in job.inputs):
        _keep_at_this_site(draft)


def placed_at(job: Job, name: str) -> dict[str, str] | None:
    found: dict[str, str] | None = job.inputs.get("placed", {}).get(job.spec.input_paths(name)[0])
    return found


def place(job: Job, name: str, source: Mapping[str, str]) -> None:
    placed = job.inputs.get("placed", {}) | dict.fromkeys(job.spec.input_paths(name), source)
    job.inputs = job.inputs | {"placed": placed}


def named_by_flags(variation: Variation) -> list[Any]:
    """Returns the sources in the overrides. They are read afresh, whatever a template or an original has."""
    given = variation.overrides.get("inputs")
    return list(given.values()) if isinstance(given, dict) else []


def lacking(connection: Connection | None, draft: Draft) -> Iterator[dict[str, Any]]:
    """Lists the inputs that the client has yet to supply. With no connection, a digest is taken on trust."""
    job = draft.job
    # The submitter could change a folder after its review, so a reviewed job needs a stored copy.
    in_place = draft.may_use_paths and not job.approval
    for name, source in job.spec.inputs.items():
        if job_named_by(source):
            continue
        placed, where = placed_at(job, name), draft.loaded.document.where(("inputs", name))
        if placed and "path" in placed:
            if job.approval and name not in draft.supplied:
                raise Conflict(
                    f"a job that needs a review cannot read {placed['path']} in place; "
                    f"send a copy with `--input {name}={placed['path']}`"
                )
            is_usable = not job.approval
        elif placed and connection and name in draft.supplied:
            is_usable = trees.owns(connection, job.owner, placed["tree"])
        else:
            is_usable = bool(placed)
        if not is_usable:
            yield {"path": source, "where": where, "in_place": in_place}


def complete(stores: Stores, draft: Draft) -> None:
    """Checks the stored inputs against their trees, and takes out of the code what lies at their paths."""
    job = draft.job
    for name in draft.supplied:
        if (placed := placed_at(job, name)) and "file" in placed:
            require_file(
                stores, placed["tree"], placed["file"], draft.loaded.document.where(("inputs", name))
            )
    if draft.has_new_stdin:
        with stores.database.read() as connection:
            if not trees.owns(connection, job.owner, job.inputs["stdin"]):
                raise InvalidInput("stdin: upload it to /api/v1/trees, and give that digest")
        require_file(stores, job.inputs["stdin"], STDIN_FILE, "stdin")
    if job.code and job.spec.inputs:
        _make_room_in_code(stores, draft, job.code)


def shared(desk: Desk, placed: dict[str, str], owner: str) -> tuple[dict[str, str] | None, list[str]]:
    """Returns a stored input of `owner`'s without its private files, or None if it is itself such a file."""
    tree, warnings = privacy.tree_for(desk.engine.stores, placed["tree"], owner, desk.caller.name)
    return (None, []) if warnings and "file" in placed else (placed | {"tree": tree}, warnings)


def _pin(desk: Desk, draft: Draft, name: str, reference: str) -> None:
    job, where = draft.job, draft.loaded.document.where(("inputs", name))
    with desk.engine.stores.database.read() as connection:
        try:
            source = queries.find(connection, reference, removed=None, sight=desk.caller.sight)
        except (NotFound, InvalidInput) as error:
            raise type(error)(f"{where}: {error}") from None
    files.require_outputs(source, where)
    tree, warnings = privacy.outputs_for(desk.engine.stores, source.id, job.owner)
    draft.warn([f"{where}: {warning}" for warning in warnings])
    place(job, name, {"tree": tree})
    # A review, or a clone, then means this very job.
    job.spec = job.spec.model_copy(update={"inputs": job.spec.inputs | {name: f"job:{source.id}"}})


def _keep_at_this_site(draft: Draft) -> None:
    where, what = draft.loaded.document.where(()), "`inputs`, `env_file` and piped input stay at this site"
    if not draft.job.spec.roles:
        raise InvalidInput(f"{where}: {what}, and no role runs here; have each site name its own data")
    draft.warn([f"{where}: {what}, so the tasks at other sites do not get them"])


def require_file(stores: Stores, digest: str, path: str, where: str) -> None:
    if not any(entry.is_file and entry.path == path for entry in stores.trees.entries(digest)):
        raise InvalidInput(f"{where}: its tree has no file {quote(path)}")


def _make_room_in_code(stores: Stores, draft: Draft, digest: str) -> None:
    job, entries = draft.job, stores.trees.entries(digest)
    kept = entries
    for name in job.spec.inputs:
        where = draft.loaded.document.where(("inputs", name))
        for path in job.spec.input_paths(name):
            for entry in kept:
                if entry.kind != "folder" and path.startswith(f"{entry.path}/"):
                    raise InvalidInput(
                        f"{where}: {quote(entry.path)} in the code is not a folder; choose another path"
                    )
            if any(entry.is_file and is_within(entry.path, path) for entry in kept):
                draft.warn([f"{where}: takes the place of {quote(path)} in the code, which is left out"])
            kept = [entry for entry in kept if not is_within(entry.path, path)]
    if len(kept) < len(entries):
        job.code = code.store_entries(stores, job.owner, kept)
        draft.codes = {}
