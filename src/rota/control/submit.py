"""Submitting. A submission is checked whole before any of it is stored."""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import Connection

from rota.control import code, secrets, services, terms, views
from rota.control.access import Caller
from rota.control.drafts import Desk, Draft, JobRequest, Origin
from rota.control.engine import Engine
from rota.control.federation import offering
from rota.errors import CodeRequired, Conflict, Forbidden, InvalidInput, NotFound
from rota.lifecycle.model import Job
from rota.spec.problems import Problem, refuse
from rota.store import queries, templates, trees
from rota.store.jobs import Changes, Submission, changing
from rota.text import plural, quote
from rota.wire import Findings, Git, Receipt


def submit(engine: Engine, caller: Caller, requests: Sequence[JobRequest], origin: Origin) -> list[Receipt]:
    """All the jobs are stored, or none."""
    with within_rate(engine, caller, len(requests)):
        desk = Desk(engine, caller)
        drafts = [_draft_of(desk, request, origin, position) for position, request in enumerate(requests)]
        return store(desk, drafts, origin.environment if desk.inherits else None)


@contextmanager
def within_rate(engine: Engine, caller: Caller, count: int) -> Iterator[None]:
    """A submission that is only asked for its code will come again, so it counts as one."""
    if not caller.is_owner:
        engine.submissions.spend(caller.name, count)
    try:
        yield
    except CodeRequired:
        engine.submissions.spend(caller.name, 1 - count)
        raise


def checked_draft(
    engine: Engine, caller: Caller, request: JobRequest, origin: Origin
) -> tuple[Job, list[str]]:
    """The job that a submission would store, and its warnings."""
    with within_rate(engine, caller, 1):
        desk = Desk(engine, caller)
        draft = _draft_of(desk, request, origin)
    if draft.steps:
        raise InvalidInput(
            "a workflow's jobs are rendered only as they start; `rota check --json` prints them"
        )
    if draft.job.pact:
        draft.warn(["this is only this site's part, without the tunnel's addresses"])
        if not draft.job.spec.roles:
            raise InvalidInput("no role runs at this site, and each site renders its own")
    with engine.stores.database.read() as connection:
        _require_secrets(engine, connection, draft, draft.secrets)
        terms.hold_for_review(engine, connection, desk.queues, [draft.job])
    return draft.job, draft.warnings


def check(engine: Engine, caller: Caller, request: JobRequest) -> Findings:
    """What a submission would be refused for, but for its code."""
    try:
        with within_rate(engine, caller, 1):
            draft = _draft_of(Desk(engine, caller), request, Origin())
        with engine.stores.database.read() as connection:
            for each in draft.runnable:
                _require_secrets(engine, connection, each, draft.secrets)
    except (InvalidInput, NotFound, Conflict, Forbidden) as error:
        return Findings(problems=str(error).splitlines(), warnings=[], code=[])
    code = {path for each in (draft, *draft.steps) for path in each.loaded.spec.code_paths}
    return Findings(problems=[], warnings=draft.warnings, code=sorted(code))


def store(desk: Desk, drafts: list[Draft], environment: dict[str, str] | None) -> list[Receipt]:
    engine, user = desk.engine, desk.caller.name
    federated = [draft for draft in drafts if any(job.pact for job in draft.by_name.values())]
    divided = [each for d in drafts for each in d.runnable if each.codes and each.loaded.spec.role_code]
    if federated or divided:
        # Their code is read here, and knowing a digest is not enough for that.
        with engine.stores.database.read() as connection:
            _require_code(connection, user, drafts)
    for each in divided:
        each.job.code = code.tree_for(
            engine.stores, user, each.loaded.spec, each.codes, within=each.is_one_tree
        )
        each.codes = {}
    for draft in federated:
        workflow = draft.job.id if draft.steps else None
        offering.complete(engine.stores.trees, draft.by_name, draft.submission.source, workflow)
    terms.require_storage(engine, desk.caller, desk.queues, [each.job for d in drafts for each in d.runnable])
    with changing(engine.stores.database) as changes:
        connection = changes.connection
        for draft in drafts:
            for each in draft.runnable:
                _require_secrets(engine, connection, each, draft.secrets)
        _require_code(connection, user, drafts)
        new, ids = _sort_out_repeats(connection, user, drafts)
        for name, value in (each for draft in new for each in draft.secrets.items()):
            secrets.put(engine, connection, desk.caller, name, value)
        services.require_names(connection, [draft.job for draft in new])
        terms.hold_for_review(engine, connection, desk.queues, [each.job for d in new for each in d.runnable])
        for draft in federated:
            offering.hold_back(draft.by_name)
        heirs = [each.job for draft in new for each in (draft, *draft.steps) if not each.job.approval]
        if environment is not None and heirs:
            stored = engine.stores.vault.keep_environment(connection, environment)
            for job in heirs:
                job.environment = stored
        _add(changes, desk.caller, new)
        jobs = changes.load(ids)
    # A job that waits for others is woken by their end.
    engine.changed(
        [
            job.id
            for job in changes.jobs.values()
            if job.pact or not (job.state == "waiting" and job.spec.needs)
        ]
    )
    return [
        Receipt(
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
        for draft, job in zip(drafts, jobs, strict=True)
    ]


def _draft_of(desk: Desk, request: JobRequest, origin: Origin, position: int = 0) -> Draft:
    if request.template:
        request = _from_template(desk, request, request.template)
    reading = request.read(desk, position)
    git = Git(**request.git.model_dump()) if request.git else None  # type: ignore[typeddict-item]
    submission = Submission(request.filename, reading.source, git)
    draft = desk.draft(reading.document, request.model_copy(update=vars(reading.given)), submission)
    draft.warn(reading.warnings)
    draft.secrets, draft.is_one_tree = reading.secrets, reading.folder is not None
    for each in (draft, *draft.steps):
        spec = each.loaded.spec
        each.codes = (
            dict.fromkeys(spec.code_paths, request.folder)
            if reading.folder
            else request.digests_of(spec.code_paths)
        )
        if spec.code is not None and not spec.role_code:
            each.job.code = each.codes[spec.code]
        elif desk.inherits and not spec.code_paths:
            each.job.workdir = origin.workdir
    return draft


def _from_template(desk: Desk, request: JobRequest, reference: str) -> JobRequest:
    if request.source is not None or request.spec is not None or "code" in request.overrides:
        raise InvalidInput("a template brings its own spec and code; give only params and overrides")
    with desk.engine.stores.database.write() as connection:
        template = templates.find(connection, reference)
        codes = templates.code_of(connection, template)
        for digest in codes.values():
            trees.share(connection, digest, template.owner, desk.caller.name)
    filename, labels = f"template:{template.name}", {"template": f"{template.name}@{template.version}"}
    overrides = {"name": template.about["name"]} | request.overrides
    overrides["labels"] = labels | own if isinstance(own := overrides.get("labels", {}), dict) else own
    given = {
        "source": template.source,
        "filename": filename,
        "codes": codes,
        "overrides": overrides,
        "git": None,
    }
    return request.model_copy(update=given)


def _add(changes: Changes, caller: Caller, drafts: list[Draft]) -> None:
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
    cloned_from = drafts[0].submission.cloned_from if drafts else None
    action = "job.clone" if cloned_from else "job.submit"
    caller.did(changes.connection, action, (draft.job.id for draft in drafts), cloned_from or "")
    keys = [
        {"owner": caller.name, "key": d.key, "fingerprint": d.fingerprint, "job": d.job.seq}
        for d in drafts
        if d.key
    ]
    changes.insert("idempotency_keys", keys)
    trees.claim(
        changes.connection,
        {tree for each in everything for tree in (each.job.code, each.job.outputs, each.job.model) if tree},
    )


def _require_secrets(engine: Engine, connection: Connection, draft: Draft, coming: Collection[str]) -> None:
    job = draft.job
    names = [name for name in job.spec.secret_names if job.pact or name not in coming]
    try:
        engine.stores.vault.secrets(connection, job.keeper, names if job.spec.roles else [])
    except NotFound as error:
        refuse(draft.loaded.document, [Problem(("secrets",), str(error))])


def _require_code(connection: Connection, user: str, drafts: list[Draft]) -> None:
    wanted = {
        (position, path): (each.codes.get(path, each.job.code), each.loaded.where_code(path))
        for position, draft in enumerate(drafts)
        for each in (*draft.steps, draft)
        for path in each.loaded.spec.code_paths
        if not each.job.is_final
    }
    code.require_code(
        connection, user, [(position, path, *rest) for (position, path), rest in wanted.items()]
    )


def _sort_out_repeats(
    connection: Connection, user: str, drafts: list[Draft]
) -> tuple[list[Draft], list[str]]:
    """The drafts that are new, and the job id that answers each draft."""
    known = queries.by_keys(connection, user, (draft.key for draft in drafts if draft.key))
    new, ids = [], []
    for draft in drafts:
        id = draft.job.id
        if draft.key:
            fingerprint, id = known.setdefault(draft.key, (own := draft.fingerprint, id))
            if fingerprint != own:
                raise Conflict(
                    f"the idempotency key {quote(draft.key)} belongs to job {id}, which has another spec, "
                    "code or folder; use a new key for a new job"
                )
        if id == draft.job.id:
            new.append(draft)
        ids.append(id)
    return new, ids
