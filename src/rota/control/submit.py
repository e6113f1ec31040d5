"""Submitting and cloning. A submission is checked whole before any of it is stored."""

import hashlib
import json
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection

from rota.control import terms, views
from rota.control.access import Caller
from rota.control.engine import Engine
from rota.errors import CodeRequired, Conflict, InvalidInput, NotFound
from rota.lifecycle.attempts import IN_LINE
from rota.lifecycle.model import Job, task_slots
from rota.scheduler.admission import never_starts
from rota.scheduler.ledger import request_of, roles_of
from rota.spec.document import Document, document_of, parse_document
from rota.spec.fields import Line
from rota.spec.loading import LoadedJob, load_job
from rota.spec.problems import Problem, refuse
from rota.spec.source import check_size
from rota.store import queries, queues, trees
from rota.store.jobs import Submission, changing, load_jobs
from rota.store.layout import job_key
from rota.text import quote
from rota.wire import Git, Receipt

_ID_LETTERS = "abcdefghjkmnpqrstuvwxyz"
_ID_CHARACTERS = _ID_LETTERS + "23456789"
_ID_LENGTH = 11

NoNul = Annotated[str, Field(pattern=r"^[^\x00]*$")]


class GitState(BaseModel):
    commit: Line
    branch: Line | None = None
    dirty: bool = False


class Variation(BaseModel):
    """What a submission or a clone sets beside the job itself."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    params: dict[str, Any] = {}
    param_texts: dict[str, str] = {}
    """Params as typed on a command line. Their types are read from their spelling."""
    overrides: dict[str, Any] = {}
    """Top-level keys of the job file, and `cpu`, `memory` and `gpu`."""
    idempotency_key: Line | None = None
    """A second submission with the same key returns the first job."""


class JobRequest(Variation):
    source: str | None = None
    """The text of a job file. Give this or `spec`."""
    spec: dict[str, Any] | None = None
    filename: Annotated[NoNul, Field(max_length=4096)] = "job"
    """What messages call the file."""
    code: Annotated[str, Field(pattern="^[0-9a-f]{64}$")] | None = None
    """The digest of the uploaded code, if the job has `code`."""
    git: GitState | None = None


class CloneRequest(Variation):
    resume: bool = False
    """Start with a copy of the original's checkpoints."""


class Origin(BaseModel):
    """Where the submitter stands. Only the personal server's own client sends it."""

    model_config = ConfigDict(extra="forbid")

    workdir: Annotated[str, Field(pattern=r"^/[^\x00]*$", max_length=4096)] | None = None
    environment: dict[Annotated[str, Field(pattern=r"^[^\x00=]+$")], NoNul] | None = None


class _Desk:
    """What all the jobs of one submission are checked against."""

    def __init__(self, engine: Engine, caller: Caller) -> None:
        self.engine, self.caller = engine, caller
        self.inherits = engine.backend.inherits and caller.is_owner
        with engine.stores.database.read() as connection:
            self.queues = queues.load(connection)


@dataclass
class _Draft:
    loaded: LoadedJob
    job: Job
    submission: Submission
    key: str | None

    @cached_property
    def fingerprint(self) -> str:
        what = [
            self.job.spec.model_dump(mode="json"),
            self.job.code,
            self.job.workdir,
            self.submission.cloned_from,
        ]
        return hashlib.sha256(json.dumps(what).encode()).hexdigest()


def submit(engine: Engine, caller: Caller, requests: Sequence[JobRequest], origin: Origin) -> list[Receipt]:
    """All the jobs are stored, or none."""
    with within_rate(engine, caller, len(requests)):
        desk = _Desk(engine, caller)
        drafts = [_draft_of(desk, request, origin) for request in requests]
        return _store(desk, drafts, origin.environment if desk.inherits else None)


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
        desk = _Desk(engine, caller)
        draft = _draft_of(desk, request, origin)
    with engine.stores.database.read() as connection:
        _require_secrets(engine, connection, draft)
        terms.hold_for_review(engine, connection, desk.queues, [draft.job])
    return draft.job, draft.loaded.warnings


def clone(engine: Engine, caller: Caller, reference: str, request: CloneRequest) -> Receipt:
    with within_rate(engine, caller, 1), engine.stores.database.read() as connection:
        row = queries.find(connection, reference)
        (original,) = load_jobs(connection, [row.id])
        kept = queries.submission_of(connection, row.seq)
        is_own = original.owner == caller.name
        inherits = original.environment if is_own else None
        environment = engine.stores.vault.environment(connection, inherits) if inherits else None
    if "code" in request.overrides:
        raise InvalidInput("a clone runs the original's exact code; submit a new job for other code")
    keys = original.spec.model_dump(mode="json") | (
        {"timeout": original.timeout} if original.spec.timeout else {}
    )
    submission = Submission(kept.filename, kept.source, kept.git, original.id)
    desk = _Desk(engine, caller)
    draft = _draft(desk, Document(f"job {original.id}", keys), request, submission)
    draft.job.code, draft.job.workdir = original.code, original.workdir if is_own else None
    if original.code and not is_own:
        with engine.stores.database.write() as connection:
            trees.share(connection, original.code, original.owner, caller.name)
    if not request.resume:
        return _store(desk, [draft], environment)[0]
    warnings, created = engine.backend.copy_checkpoints(original, draft.job), False
    try:
        _warn(draft, warnings)
        (receipt,) = _store(desk, [draft], environment)
        created = receipt["created"]
        return receipt
    finally:
        if not created:
            engine.backend.forget([draft.job])
            engine.stores.storage.delete_folder(job_key(draft.job.id))


def _draft_of(desk: _Desk, request: JobRequest, origin: Origin) -> _Draft:
    document, source = _read(request)
    git = Git(**request.git.model_dump()) if request.git else None  # type: ignore[typeddict-item]
    draft = _draft(desk, document, request, Submission(request.filename, source, git))
    if draft.job.spec.code is not None:
        draft.job.code = request.code
    elif desk.inherits:
        draft.job.workdir = origin.workdir
    return draft


def _read(request: JobRequest) -> tuple[Document, str]:
    if request.source is not None and request.spec is None:
        return parse_document(request.source, request.filename), request.source
    if request.spec is None or request.source is not None:
        raise InvalidInput("give either `source`, the text of a job file, or `spec`, the same as an object")
    document = document_of(request.spec, request.filename)
    source = json.dumps(request.spec)
    check_size(request.filename, len(source))
    return document, source


def _draft(desk: _Desk, document: Document, variation: Variation, submission: Submission) -> _Draft:
    engine, user = desk.engine, desk.caller.name
    loaded = load_job(
        document, params=variation.params, param_texts=variation.param_texts, overrides=variation.overrides
    )
    spec, now = loaded.spec, time.time()
    job = Job(_new_id(), str(spec.name), user, spec.queue, spec.priority, spec.labels, spec, now)
    job.reason, job.timeout = IN_LINE, spec.timeout
    origin = f", as a clone of {submission.cloned_from}" if submission.cloned_from else ""
    job.note(now, "submitted", f"submitted by {user}{origin}")
    for warning in loaded.warnings:
        job.note(now, "warning", warning)
    draft = _Draft(loaded, job, submission, variation.idempotency_key)
    of_queue = terms.apply(engine, desk.caller, desk.queues, job)
    refuse(document, of_queue.errors)
    of_backend = engine.backend.review(job, loaded)
    refuse(document, of_backend.errors)
    _require_room(desk, draft)
    warnings = (*of_queue.warnings, *of_backend.warnings)
    _warn(draft, [f"{document.where(path)}: {message}" for path, message in warnings])
    return draft


def _warn(draft: _Draft, warnings: list[str]) -> None:
    for warning in warnings:
        draft.loaded.warnings.append(warning)
        draft.job.note(draft.job.submitted_at, "warning", warning)


def _new_id() -> str:
    number, rest = secrets.randbits(80), []
    for _ in range(_ID_LENGTH - 1):
        number, digit = divmod(number, len(_ID_CHARACTERS))
        rest.append(_ID_CHARACTERS[digit])
    return _ID_LETTERS[number % len(_ID_LETTERS)] + "".join(rest)


def _store(desk: _Desk, drafts: list[_Draft], environment: dict[str, str] | None) -> list[Receipt]:
    engine, user = desk.engine, desk.caller.name
    terms.require_storage(engine, desk.caller, desk.queues, [draft.job for draft in drafts])
    with changing(engine.stores.database) as changes:
        connection = changes.connection
        for draft in drafts:
            _require_secrets(engine, connection, draft)
        _require_code(connection, user, drafts)
        new, ids = _sort_out_repeats(connection, user, drafts)
        terms.hold_for_review(engine, connection, desk.queues, [draft.job for draft in new])
        if environment is not None and (heirs := [draft.job for draft in new if not draft.job.approval]):
            stored = engine.stores.vault.keep_environment(connection, environment)
            for job in heirs:
                job.environment = stored
        changes.add([(draft.job, draft.submission) for draft in new])
        cloned_from = drafts[0].submission.cloned_from if drafts else None
        action = "job.clone" if cloned_from else "job.submit"
        desk.caller.did(connection, action, (draft.job.id for draft in new), cloned_from or "")
        changes.insert(
            "idempotency_keys",
            [
                {"owner": user, "key": d.key, "fingerprint": d.fingerprint, "job": d.job.seq}
                for d in new
                if d.key
            ],
        )
        trees.claim(connection, {draft.job.code for draft in new if draft.job.code})
        jobs = changes.load(ids)
    engine.changed([draft.job.id for draft in new])
    return [
        Receipt(
            job=views.summary(job),
            created=job is draft.job,
            warnings=draft.loaded.warnings,
            commands=[] if job.code or job.workdir else [role.command for role in job.spec.roles.values()],
        )
        for draft, job in zip(drafts, jobs, strict=True)
    ]


def _require_room(desk: _Desk, draft: _Draft) -> None:
    job, spec = draft.job, draft.job.spec
    with desk.engine.idle_site(desk.queues) as idle:
        request = request_of(idle, job, roles_of(spec, desk.engine.backend.needs))
        misfit, job.gpus = never_starts(idle, request), request.shape.gpu
    if misfit:
        role = () if misfit.task is None else draft.loaded.role_path(task_slots(spec)[misfit.task][0])
        refuse(draft.loaded.document, [Problem((*role, *misfit.key), f"can never run: {misfit.message}")])


def _require_secrets(engine: Engine, connection: Connection, draft: _Draft) -> None:
    try:
        engine.stores.vault.secrets(connection, draft.job.owner, draft.job.spec.secret_names)
    except NotFound as error:
        refuse(draft.loaded.document, [Problem(("secrets",), str(error))])


def _require_code(connection: Connection, user: str, drafts: list[_Draft]) -> None:
    stored = {
        code for code in {draft.job.code for draft in drafts} if code and trees.owns(connection, user, code)
    }
    missing = [
        {"position": position, "path": draft.job.spec.code, "where": draft.loaded.document.where(("code",))}
        for position, draft in enumerate(drafts)
        if draft.job.spec.code is not None and draft.job.code not in stored
    ]
    if missing:
        message = f"{missing[0]['where']}: upload it to /api/v1/code, and give its digest as `code`"
        raise CodeRequired(message, {"missing": missing})


def _sort_out_repeats(
    connection: Connection, user: str, drafts: list[_Draft]
) -> tuple[list[_Draft], list[str]]:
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
