"""Publishes and shows templates. Everybody who is signed in can read and run them."""

import time
from typing import Any

from sqlalchemy import Connection, Row

from rota import wire
from rota.control.context import Context
from rota.control.identity.permissions import Caller
from rota.control.submission import code, inputs, submit
from rota.control.submission.models import JobRequest, StoredInput
from rota.control.submission.validation import SubmissionValidator
from rota.errors import Forbidden, InvalidInput
from rota.spec.loading import LoadedJob, load_job, param_types_of
from rota.spec.overrides import declared_params
from rota.spec.yaml.scalars import typed
from rota.store import templates
from rota.store.files import trees
from rota.text import timestamp


def publish(context: Context, caller: Caller, name: str, request: JobRequest) -> wire.TemplateInfo:
    """Publishes a new version, unless the job file, code and inputs equal those of the latest."""
    if request.template or request.params or request.param_texts or request.overrides:
        raise InvalidInput("a template is published as its file has it, with no params or overrides")
    if request.env_files or request.stdin:
        raise InvalidInput("everybody can run a template, so it holds no env file and no piped input")
    validator = SubmissionValidator(context, caller)
    with submit.within_rate(context, caller, 1):
        reading = validator.read(request)
    if reading.system:
        advice = "publish what `rota convert` prints for it"
        raise InvalidInput(f"{request.filename} is a job of {reading.system}; {advice}")
    document, source = reading.document, reading.source
    types = param_types_of(document)
    defaults = typed(declared_params(document)) if isinstance(document.value, dict) else {}
    unset = [each for each in {**types, **defaults} if defaults.get(each) is None]
    examples = {each: types[each].example if each in types else 0 for each in unset}
    loaded = load_job(document, params=examples, constants=validator.constants)
    bounds = {each: declared.model_dump(exclude_none=True) for each, declared in types.items()}
    params = {each: bounds.get(each, {}) | {"default": defaults.get(each)} for each in {**types, **defaults}}
    jobs = *loaded.jobs.values(), loaded
    paths = {path: job.where_code(path) for job in jobs for path in job.spec.code_paths}
    codes = {path: digest or "" for path, digest in request.digests_of(paths).items()}
    stored = {
        path: given.model_dump(exclude_none=True)
        for path in loaded.local_inputs
        if isinstance(given := request.inputs.get(path), StoredInput)
    }
    job_name, description = loaded.written.name or name, loaded.spec.description
    about = {"name": job_name, "description": description, "params": params, "inputs": stored}
    wanted = [(0, path, codes[path], where) for path, where in paths.items()]
    with context.stores.database.read() as connection:
        _own_versions(connection, caller, name)
        _require_trees(connection, caller, loaded, wanted, stored)
    for path, each in stored.items():
        if "file" in each:
            inputs.require_file(context.stores, each["tree"], each["file"], loaded.local_inputs[path])
    with context.stores.database.write() as connection:
        earlier = _own_versions(connection, caller, name)
        _require_trees(connection, caller, loaded, wanted, stored)
        last = templates.find(connection, name) if earlier else None
        was = last and (last.source, templates.code_of(connection, last), last.about.get("inputs", {}))
        if was != (source, codes, stored):
            row = {"name": name, "version": len(earlier) + 1, "owner": caller.name, "created_at": time.time()}
            templates.add(connection, row | {"source": source, "about": about}, codes)
            caller.audit(connection, "template.publish", name, f"version {row['version']}")
        return _info(templates.find(connection, name))


def listing(context: Context) -> list[wire.TemplateInfo]:
    with context.stores.database.read() as connection:
        return list(map(_info, {row.name: row for row in templates.versions(connection)}.values()))


def describe(context: Context, reference: str) -> wire.TemplateDetails:
    with context.stores.database.read() as connection:
        row = templates.find(connection, reference)
    return wire.TemplateDetails(**_info(row), source=row.source)


def remove(context: Context, caller: Caller, name: str) -> None:
    """Removes all versions of a template. Jobs that were made from it keep their code."""
    with context.stores.database.write() as connection:
        templates.find(connection, name)
        _own_versions(connection, caller, name)
        templates.remove(connection, name, time.time())
        caller.audit(connection, "template.remove", name)


def _require_trees(
    connection: Connection,
    caller: Caller,
    loaded: LoadedJob,
    codes: list[tuple[int, str, str, str]],
    stored: dict[str, dict[str, str]],
) -> None:
    """Asks for missing uploads. A template runs later and for others, so no input is read in place."""
    missing_code = code.missing_code(connection, caller.name, codes)
    missing_inputs = [
        {"position": 0, "path": path, "where": where, "in_place": False, "private": list(loaded.env_files)}
        for path, where in loaded.local_inputs.items()
        if not (path in stored and trees.owns(connection, caller.name, stored[path]["tree"]))
    ]
    code.ask_for([item | loaded.snapshot_exclusions for item in missing_code], missing_inputs)


def _own_versions(connection: Connection, caller: Caller, name: str) -> list[Row[Any]]:
    versions = list(templates.versions(connection, name))
    if versions and versions[0].owner != caller.name and not caller.is_admin:
        rule = "only they or an administrator change it"
        raise Forbidden(f"the template {name} belongs to {versions[0].owner}; {rule}")
    return versions


def _info(row: Row[Any]) -> wire.TemplateInfo:
    return wire.TemplateInfo(
        name=row.name,
        version=row.version,
        owner=row.owner,
        created_at=timestamp(row.created_at),
        description=row.about["description"],
        params=row.about["params"],
    )
