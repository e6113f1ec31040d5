"""Publishing and showing templates. Everybody who is signed in can read and run them."""

import time
from typing import Any

from sqlalchemy import Connection, Row

from rota import wire
from rota.control import code, inputs, submit
from rota.control.access import Caller
from rota.control.desk import Desk
from rota.control.drafts import JobRequest, StoredInput
from rota.control.engine import Engine
from rota.control.views import timestamp
from rota.errors import Forbidden, InvalidInput
from rota.spec.loading import LoadedJob, load_job, param_types_of
from rota.spec.overrides import declared_params
from rota.spec.scalars import typed
from rota.store import templates, trees


def publish(engine: Engine, caller: Caller, name: str, request: JobRequest) -> wire.TemplateInfo:
    """What differs from the latest version becomes the next."""
    if request.template or request.params or request.param_texts or request.overrides:
        raise InvalidInput("a template is published as its file has it, with no params or overrides")
    if request.env_files or request.stdin:
        raise InvalidInput("everybody can run a template, so it holds no env file and no piped input")
    desk = Desk(engine, caller)
    with submit.within_rate(engine, caller, 1):
        reading = desk.read(request)
    if reading.system:
        advice = "publish what `rota convert` prints for it"
        raise InvalidInput(f"{request.filename} is a job of {reading.system}; {advice}")
    document, source = reading.document, reading.source
    types, defaults = (
        param_types_of(document),
        typed(declared_params(document)) if isinstance(document.value, dict) else {},
    )
    unset = [each for each in {**types, **defaults} if defaults.get(each) is None]
    examples = {each: types[each].example if each in types else 0 for each in unset}
    loaded = load_job(document, params=examples, constants=desk.constants)
    params = {
        each: (types[each].model_dump(exclude_none=True) if each in types else {})
        | {"default": defaults.get(each)}
        for each in {**types, **defaults}
    }
    about: dict[str, Any] = {
        "name": loaded.written.name or name,
        "description": loaded.spec.description,
        "params": params,
    }
    paths = {
        path: job.where_code(path) for job in (*loaded.jobs.values(), loaded) for path in job.spec.code_paths
    }
    codes = {path: digest or "" for path, digest in request.digests_of(paths).items()}
    about["inputs"] = stored = {
        path: given.model_dump(exclude_none=True)
        for path in loaded.local_inputs
        if isinstance(given := request.inputs.get(path), StoredInput)
    }
    wanted = [(0, path, codes[path], where) for path, where in paths.items()]
    with engine.stores.database.read() as connection:
        _own_versions(connection, caller, name)
        _require_trees(connection, caller, loaded, wanted, stored)
    for path, each in stored.items():
        if "file" in each:
            inputs.require_file(engine.stores, each["tree"], each["file"], loaded.local_inputs[path])
    with engine.stores.database.write() as connection:
        earlier = _own_versions(connection, caller, name)
        _require_trees(connection, caller, loaded, wanted, stored)
        latest = templates.find(connection, name) if earlier else None
        was = latest and (
            latest.source,
            templates.code_of(connection, latest),
            latest.about.get("inputs", {}),
        )
        if was != (source, codes, stored):
            row = {"name": name, "version": len(earlier) + 1, "owner": caller.name, "created_at": time.time()}
            templates.add(connection, row | {"source": source, "about": about}, codes)
            caller.did(connection, "template.publish", name, f"version {row['version']}")
        return _info(templates.find(connection, name))


def listing(engine: Engine) -> list[wire.TemplateInfo]:
    """The latest version of each."""
    with engine.stores.database.read() as connection:
        return list(map(_info, {row.name: row for row in templates.versions(connection)}.values()))


def describe(engine: Engine, reference: str) -> wire.TemplateDetails:
    with engine.stores.database.read() as connection:
        row = templates.find(connection, reference)
    return wire.TemplateDetails(**_info(row), source=row.source)


def remove(engine: Engine, caller: Caller, name: str) -> None:
    """With all its versions. Jobs that were made from it keep their code."""
    with engine.stores.database.write() as connection:
        templates.find(connection, name)
        _own_versions(connection, caller, name)
        templates.remove(connection, name, time.time())
        caller.did(connection, "template.remove", name)


def _require_trees(
    connection: Connection,
    caller: Caller,
    loaded: LoadedJob,
    codes: list[tuple[int, str, str, str]],
    stored: dict[str, dict[str, str]],
) -> None:
    """A template runs later and for others, so its inputs are stored even on the personal server."""
    code.ask_for(
        [item | loaded.beside_the_code for item in code.missing_code(connection, caller.name, codes)],
        [
            {
                "position": 0,
                "path": path,
                "where": where,
                "in_place": False,
                "private": list(loaded.env_files),
            }
            for path, where in loaded.local_inputs.items()
            if not (path in stored and trees.owns(connection, caller.name, stored[path]["tree"]))
        ],
    )


def _own_versions(connection: Connection, caller: Caller, name: str) -> list[Row[Any]]:
    versions = list(templates.versions(connection, name))
    if versions and versions[0].owner != caller.name and not caller.is_admin:
        raise Forbidden(
            f"the template {name} belongs to {versions[0].owner}; only they or an administrator change it"
        )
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
