"""Stores checked submissions, all or none. One commit may hold those of several users.

What another writer could change is checked here, in the transaction that stores each job: idempotency keys,
secrets, uploads, service names and the need for a review. A large submission takes many short transactions,
whose rows are staged: they reserve keys, names and GPUs, but become jobs only with the last transaction.
"""

import time
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection

from rota.control.context import Context
from rota.control.identity import secrets
from rota.control.jobs import views
from rota.control.submission import queue_policy, services, uploads
from rota.control.submission.federated import offer_contents
from rota.control.submission.models import NewJob
from rota.control.submission.validation import ValidatedSubmission
from rota.errors import Conflict, NotFound
from rota.lifecycle.model import Job
from rota.lifecycle.status import SweepStatus
from rota.spec.yaml.problems import Problem, refuse
from rota.store import audit
from rota.store.db.batches import in_batches
from rota.store.files import trees
from rota.store.jobs import inputs, queries, staging
from rota.store.jobs.unit_of_work import UnitOfWork, job_transaction, load_jobs
from rota.text import plural, quote
from rota.wire import SubmitResult

MAX_JOBS_PER_TRANSACTION = 100
_MAX_NEEDS_PER_TRANSACTION = 500
_KEY_POLL_SECONDS = 0.2

_Step = Callable[[UnitOfWork], None]


class _Entry(NamedTuple):
    """`top` is the job's workflow, or the job itself."""

    submission: ValidatedSubmission
    top: NewJob
    new: NewJob


class _KeyIsStaged(Exception):
    """An idempotency key belongs to a submission that is still being stored."""


def commit(context: Context, submissions: Sequence[ValidatedSubmission]) -> list[list[SubmitResult]]:
    """Stores submissions that were checked against the same queues."""
    database, work = context.stores.database, _Commit(context, submissions)

    def run(transaction: Callable[[], AbstractContextManager[UnitOfWork]], *steps: _Step) -> None:
        while True:
            try:
                with transaction() as changes:
                    for step in steps:
                        step(changes)
                return
            except _KeyIsStaged:
                staging.clear_abandoned(database)
                time.sleep(_KEY_POLL_SECONDS)

    steps = work.steps()
    with staging.Staging(database) as staged:
        if work.is_large:
            for step in steps:
                run(staged.transaction, step)
            steps = [staged.publish]
        run(partial(job_transaction, database), *steps, work.finish)
    # A job that waits for others is woken by their end.
    jobs = work.stored.values()
    context.changed([j.id for j in jobs if j.federation_spec or j.state != "waiting" or not j.spec.needs])
    return [[_result(top, work.repeated.get(top.job.id)) for top in each.new_jobs] for each in submissions]


def require_secrets(context: Context, connection: Connection, new: NewJob, coming: Collection[str]) -> None:
    """Refuses a job whose secrets are neither stored nor `coming` with its job file."""
    job = new.job
    names = [name for name in job.spec.secret_names if job.federation_spec or name not in coming]
    try:
        context.stores.vault.secrets(connection, job.secrets_owner, names if job.spec.roles else [])
    except NotFound as error:
        refuse(new.loaded.document, [Problem(("secrets",), f"{error}{secrets.whose(job)}")])
    if unused := secrets.unused_of_project(connection, job, names):
        where = new.loaded.document.where(("secrets",))
        warning = f"{where}: the project's {', '.join(unused)} is not used{secrets.whose(job)}"
        if warning not in new.warnings:
            new.warn([warning])


class _Commit:
    def __init__(self, context: Context, submissions: Sequence[ValidatedSubmission]) -> None:
        self._context, self._submissions = context, submissions
        tops = [(submission, top) for submission in submissions for top in submission.new_jobs]
        self._entries = [_Entry(each, top, new) for each, top in tops for new in (top, *top.steps)]
        self._fingerprints = {top.job.id: top.fingerprint() for _, top in tops if top.key}
        self._needs: list[tuple[Job, str]] = []
        for by_name in (top.by_name for _, top in tops if top.steps):
            self._needs += [(job, by_name[name].id) for job in by_name.values() for name in {*job.spec.needs}]
        # Other sites hear of a federated job from the transaction that stores it, so it cannot be staged.
        self.is_large = not any(top.is_federated for _, top in tops) and (
            len(self._entries) > MAX_JOBS_PER_TRANSACTION or len(self._needs) > _MAX_NEEDS_PER_TRANSACTION
        )
        self.stored: dict[str, Job] = {}
        self.repeated: dict[str, Job] = {}
        """The id of each job that repeats a known idempotency key maps to the earlier job."""

    def steps(self) -> list[_Step]:
        size = MAX_JOBS_PER_TRANSACTION if self.is_large else len(self._entries) or 1
        jobs = [partial(self._add_jobs, batch) for batch in in_batches(self._entries, size)]
        needs = in_batches(self._needs, _MAX_NEEDS_PER_TRANSACTION)
        return [*jobs, *(partial(self._add_needs, batch) for batch in needs)]

    def finish(self, changes: UnitOfWork) -> None:
        """Stores what cannot be staged: the secrets from the job files, and the audit entries."""
        entries = []
        for caller, _, new_jobs, _ in self._submissions:
            if not (tops := [top for top in new_jobs if top.job.id in self.stored]):
                continue
            for name, value in dict(each for top in tops for each in top.secrets.items()).items():
                secrets.put(self._context, changes.connection, caller, name, value)
            original = tops[0].job_file.cloned_from
            action = "job.clone" if original else "job.submit"
            entries += caller.entries(action, (top.job.id for top in tops), original or "")
        audit.append(changes.connection, entries)

    def _add_jobs(self, batch: list[_Entry], changes: UnitOfWork) -> None:
        connection = changes.connection
        # This comes first, since the step is run again after _KeyIsStaged.
        self._find_repeats(connection, [new for _, top, new in batch if new is top])
        batch = [each for each in batch if each.top.job.id not in self.repeated]
        self._check(connection, batch)
        for top in (top for _, top, new in batch if new is (top.steps or [top])[-1]):
            _add_warnings(top)
            if top.is_federated:
                offer_contents.hold_back(top.by_name)
            if top.job.id in self.stored:
                # An earlier transaction has stored the workflow itself.
                changes.load([top.job.id])[0].new_events += top.job.new_events
        self._store(changes, batch)

    def _find_repeats(self, connection: Connection, tops: list[NewJob]) -> None:
        keyed = {top.job.id: (top.job.owner, top.key) for top in tops if top.key}
        known = queries.by_keys(connection, keyed.values())
        if any(each.is_staged and each.job not in self.stored for each in known.values()):
            raise _KeyIsStaged
        repeats = {}
        for id, key in keyed.items():
            first = known.setdefault(key, queries.KnownKey(id, self._fingerprints[id]))
            if first.fingerprint != self._fingerprints[id]:
                users_key = quote(key[1].partition("\n")[0])
                raise Conflict(
                    f"the idempotency key {users_key} belongs to job {first.job}, which has another spec, "
                    "code or folder, or came in a list of another length; use a new key for a new job",
                    {"first_job": first.job},
                )
            if first.job != id:
                repeats[id] = first.job
        jobs = {job.id: job for job in (*(top.job for top in tops), *load_jobs(connection, repeats.values()))}
        self.repeated |= {id: jobs[first] for id, first in repeats.items()}

    def _check(self, connection: Connection, batch: list[_Entry]) -> None:
        runnable = [each for each in batch if not (each.new.steps or each.new.job.is_final)]
        for _, top, new in runnable:
            require_secrets(self._context, connection, new, top.secrets)
            inputs.require_stored(connection, new.job)
        services.require_names(connection, [new for _, _, new in runnable])
        queues = self._submissions[0].queues
        queue_policy.hold_for_review(self._context, connection, queues, [new.job for _, _, new in runnable])
        # An upload may have been deleted by now, and a job that is held cannot read its inputs in place.
        if not uploads.are_supplied(connection, [new for _, _, new in runnable]):
            for each in self._submissions:
                uploads.require_supplied(connection, each.caller.name, each.new_jobs)

    def _store(self, changes: UnitOfWork, batch: list[_Entry]) -> None:
        connection, vault = changes.connection, self._context.stores.vault
        environment, environment_id = None, None
        for submission, _, new in batch:
            if submission.environment is not None and not new.job.approval:
                if submission.environment is not environment and submission.environment != environment:
                    environment_id = vault.keep_environment(connection, submission.environment)
                environment, new.job.environment = submission.environment, environment_id
        own_values = [(new.job, _own_values(top, new)) for _, top, new in batch if not new.steps]
        changes.add([(new.job, new.job_file) for _, _, new in batch])
        self.stored |= {new.job.id: new.job for _, _, new in batch}
        for job, values in own_values:
            inputs.hold(connection, job)
            if values:
                vault.keep_variables(connection, job.seq, job.owner, values)
        keys = [
            {"owner": job.owner, "key": new.key, "fingerprint": self._fingerprints[job.id], "job": job.seq}
            for _, _, new in batch
            if (job := new.job).id in self._fingerprints
        ]
        changes.insert("idempotency_keys", keys)
        used = ((new.job.code, new.job.outputs, new.job.model) for _, _, new in batch)
        trees.claim(connection, {tree for each in used for tree in each if tree})

    def _add_needs(self, batch: list[tuple[Job, str]], changes: UnitOfWork) -> None:
        rows = [{"job": job.seq, "needed": id} for job, id in batch if job.id in self.stored]
        changes.insert("needs", rows)


def _own_values(top: NewJob, new: NewJob) -> dict[str, str]:
    """Returns the env file, and a copy of the secrets in the job file, which a later file may replace."""
    job = new.job
    names = [] if job.federation_spec else [name for name in job.spec.secret_names if name in top.secrets]
    if names:
        job.inputs = job.inputs | {"own_secrets": names}
    return (new.variables or {}) | {name: top.secrets[name] for name in names}


def _add_warnings(top: NewJob) -> None:
    """Adds the warnings and the event that depend on which jobs are held for a review."""
    jobs = [each.job for each in top.runnable]
    in_own_folder = [job for job in jobs if job.workdir]
    if in_own_folder and (original := top.job_file.cloned_from):
        folder = f"the folder {in_own_folder[0].workdir} as it is now, and not as it was"
        advice = "submit with `code: .` to keep a snapshot"
        top.warn([f"job {original} has no `code`, so its clone runs {folder}; {advice}"])
    if sweep := next((job for job in in_own_folder if isinstance(job.status, SweepStatus)), None):
        effect = f"its trials share one folder, {sweep.workdir}, and can overwrite each other's files"
        top.warn([f"the sweep {sweep.name} has no `code`, so {effect}; add `code: .` to give each its own"])
    held = [job for job in jobs if job.approval]
    if any("stdin" in job.inputs for job in held):
        top.warn(["its reviewers can read its piped input; give a password with `secrets` instead"])
    if held and top.steps:
        top.job.note(time.time(), "review", f"a review is needed for {plural(len(held), 'job')}")


def _result(top: NewJob, earlier: Job | None) -> SubmitResult:
    without_code = (each.job for each in top.runnable[:100] if not (each.job.code or each.job.workdir))
    commands = [role.command for job in without_code for role in job.spec.roles.values()]
    summary = views.summary(earlier or top.job)
    return SubmitResult(job=summary, created=earlier is None, warnings=top.warnings, commands=commands)
