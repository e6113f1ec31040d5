"""Stores checked submissions. One commit may hold those of several people."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from rota.control import code, inputs, secrets, services, supplies, terms, views
from rota.control.desk import Desk
from rota.control.drafts import Draft
from rota.control.engine import Engine
from rota.control.federation import completing
from rota.errors import Conflict, NotFound
from rota.lifecycle.model import Job
from rota.spec.problems import Problem, refuse
from rota.store import audit, queries, trees
from rota.store.inputs import hold, require_stored
from rota.store.jobs import Changes, changing
from rota.text import plural, quote
from rota.wire import Receipt


@dataclass
class Parcel:
    """The jobs of one submission."""

    desk: Desk
    drafts: list[Draft]
    environment: dict[str, str] | None


def store(parcel: Parcel) -> list[Receipt]:
    complete(parcel)
    return commit([parcel])[0]


def complete(parcel: Parcel) -> None:
    """Does what takes too long for a transaction that others wait for."""
    desk, drafts = parcel.desk, parcel.drafts
    engine, user = desk.engine, desk.caller.name
    specs = (each.loaded.spec for draft in drafts for each in (draft, *draft.steps))
    if any(spec.code_paths or spec.inputs for spec in specs):
        # Their trees may be read here, and knowing a digest is not enough for that.
        with engine.stores.database.read() as connection:
            supplies.require(connection, user, drafts)
            # A disabled job's code is never asked for, so its digest may be anybody's.
            for job in (step.job for draft in drafts for step in draft.steps if step.job.is_final):
                if job.code and not trees.owns(connection, user, job.code):
                    job.code = None
    for each in (each for d in drafts for each in d.runnable if each.codes and each.loaded.spec.role_code):
        each.job.code = code.tree_for(
            engine.stores, user, each.loaded.spec, each.codes, within=each.is_one_tree
        )
        each.codes = {}
    for each in (each for draft in drafts for each in draft.runnable):
        inputs.complete(engine.stores, each)
    for draft in filter(_is_federated, drafts):
        workflow = draft.job.id if draft.steps else None
        draft.warn(completing.complete(engine.stores.trees, draft.by_name, draft.submission.source, workflow))
    terms.require_storage(engine, desk.caller, desk.queues, [each.job for d in drafts for each in d.runnable])


def commit(parcels: Sequence[Parcel]) -> list[list[Receipt]]:
    """All are stored, or none. They were checked against the same queues."""
    engine, queues = parcels[0].desk.engine, parcels[0].desk.queues
    with changing(engine.stores.database) as changes:
        connection = changes.connection
        for parcel in parcels:
            for draft in parcel.drafts:
                for each in draft.runnable:
                    require_secrets(engine, connection, each, draft.secrets)
                    require_stored(connection, each.job)
            supplies.require(connection, parcel.desk.caller.name, parcel.drafts)
        ids = _answering_ids(connection, [draft for parcel in parcels for draft in parcel.drafts])
        news = [
            Parcel(each.desk, [d for d in each.drafts if ids[d.job.id] == d.job.id], each.environment)
            for each in parcels
        ]
        new = [draft for parcel in news for draft in parcel.drafts]
        services.require_names(connection, new)
        terms.hold_for_review(engine, connection, queues, [each.job for d in new for each in d.runnable])
        for parcel in parcels:
            # A job that is now held for a review cannot read its inputs in place.
            if any(each.job.approval for draft in parcel.drafts for each in draft.runnable):
                supplies.require(connection, parcel.desk.caller.name, parcel.drafts)
        for draft in new:
            _warn_of_a_live_folder(draft)
            if any(each.job.approval and "stdin" in each.job.inputs for each in draft.runnable):
                draft.warn(["its reviewers can read its piped input; give a password with `secrets` instead"])
        for draft in filter(_is_federated, new):
            completing.hold_back(draft.by_name)
        _keep_privately(connection, news)
        own = [(each.job, _own_values(draft, each)) for draft in new for each in draft.steps or [draft]]
        _add(changes, new)
        for job, values in own:
            hold(connection, job)
            if values:
                engine.stores.vault.keep_variables(connection, job.seq, job.owner, values)
        audit.append(connection, [row for parcel in news for row in _audit_rows(parcel)])
        changes.load(ids.values())
    jobs = changes.jobs
    # A job that waits for others is woken by their end.
    engine.changed(
        [id for id, job in jobs.items() if job.pact or job.state != "waiting" or not job.spec.needs]
    )
    return [[_receipt(draft, jobs[ids[draft.job.id]]) for draft in parcel.drafts] for parcel in parcels]


def require_secrets(engine: Engine, connection: Connection, draft: Draft, coming: Collection[str]) -> None:
    job = draft.job
    names = [name for name in job.spec.secret_names if job.pact or name not in coming]
    try:
        engine.stores.vault.secrets(connection, job.keeper, names if job.spec.roles else [])
    except NotFound as error:
        refuse(draft.loaded.document, [Problem(("secrets",), f"{error}{secrets.whose(job)}")])
    if unused := secrets.unused_of_project(connection, job, names):
        where = draft.loaded.document.where(("secrets",))
        warning = f"{where}: the project's {', '.join(unused)} is not used{secrets.whose(job)}"
        draft.warn([warning] if warning not in draft.warnings else [])


def _own_values(draft: Draft, part: Draft) -> dict[str, str]:
    """Its env file, and a copy of the secrets in its job file, which a later file may replace."""
    job = part.job
    names = [] if job.pact else [name for name in job.spec.secret_names if name in draft.secrets]
    if names:
        job.inputs = job.inputs | {"own_secrets": names}
    return (part.variables or {}) | {name: draft.secrets[name] for name in names}


def _is_federated(draft: Draft) -> bool:
    return any(job.pact for job in draft.by_name.values())


def _warn_of_a_live_folder(draft: Draft) -> None:
    """A job without `code` runs in the submitter's own folder, which surprises in a sweep and in a clone."""
    jobs = [each.job for each in draft.runnable if each.job.workdir]
    if jobs and (original := draft.submission.cloned_from):
        draft.warn(
            [
                f"job {original} has no `code`, so its clone runs the folder {jobs[0].workdir} as it is now, "
                "and not as it was; submit with `code: .` to keep a snapshot"
            ]
        )
    if sweep := next((job for job in jobs if job.kind == "sweep"), None):
        draft.warn(
            [
                f"the sweep {sweep.name} has no `code`, so its trials share one folder, {sweep.workdir}, and "
                "can overwrite each other's files; add `code: .` to give each its own"
            ]
        )


def _answering_ids(connection: Connection, drafts: list[Draft]) -> dict[str, str]:
    """By the id of each draft: that again or, for a repeat, the id of the first job."""
    known = queries.by_keys(connection, ((draft.job.owner, draft.key) for draft in drafts if draft.key))
    ids = {}
    for draft in drafts:
        id = draft.job.id
        if draft.key:
            fingerprint, id = known.setdefault((draft.job.owner, draft.key), (own := draft.fingerprint, id))
            if fingerprint != own:
                key = quote(draft.key.partition("\n")[0])
                raise Conflict(
                    f"the idempotency key {key} belongs to job {id}, which has another spec, code or folder, "
                    "or came in a list of another length; use a new key for a new job"
                )
        ids[draft.job.id] = id
    return ids


def _keep_privately(connection: Connection, parcels: list[Parcel]) -> None:
    """The secrets that their files held, and the environment that their tasks inherit."""
    kept, stored = None, ""
    for parcel in parcels:
        engine, drafts = parcel.desk.engine, parcel.drafts
        for name, value in (each for draft in drafts for each in draft.secrets.items()):
            secrets.put(engine, connection, parcel.desk.caller, name, value)
        heirs = [each.job for draft in drafts for each in (draft, *draft.steps) if not each.job.approval]
        for job in heirs if parcel.environment is not None else ():
            if kept is not parcel.environment and kept != parcel.environment:
                stored = engine.stores.vault.keep_environment(connection, parcel.environment or {})
            kept, job.environment = parcel.environment, stored


def _add(changes: Changes, drafts: list[Draft]) -> None:
    for draft in drafts:
        if held := sum(step.job.state == "review" for step in draft.steps):
            draft.job.note(time.time(), "review", f"a review is needed for {plural(held, 'job')}")
    everything = [each for draft in drafts for each in (draft, *draft.steps)]
    changes.add([(each.job, each.submission) for each in everything])
    for draft in drafts:
        ids = {step.job.name: step.job.id for step in draft.steps}
        jobs = (step.job for step in draft.steps)
        changes.insert(
            "needs", [{"job": job.seq, "needed": ids[name]} for job in jobs for name in {*job.spec.needs}]
        )
    keys = [
        {"owner": d.job.owner, "key": d.key, "fingerprint": d.fingerprint, "job": d.job.seq}
        for d in drafts
        if d.key
    ]
    changes.insert("idempotency_keys", keys)
    trees.claim(
        changes.connection,
        {tree for each in everything for tree in (each.job.code, each.job.outputs, each.job.model) if tree},
    )


def _audit_rows(parcel: Parcel) -> list[dict[str, object]]:
    cloned_from = parcel.drafts[0].submission.cloned_from if parcel.drafts else None
    ids = (draft.job.id for draft in parcel.drafts)
    return parcel.desk.caller.entries("job.clone" if cloned_from else "job.submit", ids, cloned_from or "")


def _receipt(draft: Draft, job: Job) -> Receipt:
    return Receipt(
        job=views.summary(job),
        created=job is draft.job,
        warnings=draft.warnings,
        commands=[
            role.command
            for each in draft.runnable[:100]
            if not (each.job.code or each.job.workdir)
            for role in each.job.spec.roles.values()
        ],
    )
