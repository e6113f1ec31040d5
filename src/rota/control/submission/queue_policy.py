from collections import Counter
from collections.abc import Mapping, Sequence

from sqlalchemy import Connection

from rota.backends.capabilities import keeps_checkpoints, unix_user_on, with_pinned_images
from rota.backends.protocol import Validation
from rota.control.cluster.job_sizes import log_bytes
from rota.control.context import Context
from rota.control.identity.permissions import Caller, Permission
from rota.control.jobs import queue_bounds
from rota.errors import Conflict
from rota.lifecycle import reviews
from rota.lifecycle.model import Job
from rota.scheduler.resources import WHOLE
from rota.scheduler.rules import DEFAULT_QUEUE
from rota.spec.models import NativeSpec
from rota.spec.queues import QueueSpec, preemptible_by_default
from rota.spec.yaml.problems import Problem
from rota.store.jobs import queries, usage
from rota.store.jobs.unit_of_work import job_transaction, load_jobs
from rota.text import format_bytes, format_duration, plural, suggest

Queues = Mapping[str, QueueSpec]


def apply(context: Context, caller: Caller, queues: Queues, job: Job) -> Validation:
    """Fills in what the queue decides. Raises Forbidden if the caller may not submit to it."""
    own = [name for name in caller.queues_for(Permission.SUBMIT) if name in queues or name == DEFAULT_QUEUE]
    may_choose = job.queue == DEFAULT_QUEUE and not job.project
    if may_choose and own and DEFAULT_QUEUE not in own and not caller.is_admin:
        if len(own) > 1:
            advice = f"choose its `queue` from {', '.join(own)}"
            return Validation([Problem((), f"names no queue; {advice}")])
        job.queue = own[0]
    if queues and job.queue not in (DEFAULT_QUEUE, *queues):
        advice = suggest(job.queue, own or [DEFAULT_QUEUE, *queues], "queues")
        return Validation([Problem(("queue",), f"there is no queue {job.queue}; {advice}")])
    caller.require(Permission.SUBMIT, job.queue)
    queue, spec = queues.get(job.queue), job.spec
    job.organisation = caller.organisation or (queue.organisation if queue else None)
    job.unix_user = None if caller.is_owner else unix_user_on(context.backend, caller.name, caller.unix_user)
    errors, warnings = [], []
    if queue:
        if not spec.priority:
            job.priority = max(queue.min_priority or 0, 0) or min(queue.max_priority or 0, 0)
        if spec.service and queue.max_time:
            message = f"never ends, and the queue {job.queue} has a `max_time`; choose a queue that has none"
            errors.append(Problem(("service",), message))
        job.timeout = spec.timeout or queue.max_time
        if problem := queue_bounds.priority_problem(job.queue, queue, job.priority):
            errors.append(Problem(("priority",), problem))
        if problem := queue_bounds.timeout_problem(job.queue, queue, job.timeout):
            errors.append(Problem(("timeout",), problem))
        if spec.grace > max(queue.max_grace, NativeSpec.model_fields["grace"].default):
            limit = f"{format_duration(queue.max_grace)}, the most that the queue {job.queue} allows"
            warnings.append(Problem(("grace",), f"is cut to {limit}"))
        job.spec = spec.model_copy(update={"queue": job.queue, "grace": min(spec.grace, queue.max_grace)})
    uses_default = spec.preemptible is None and not spec.service
    job.preemptible = preemptible_by_default(queues, job.queue) if uses_default else bool(spec.preemptible)
    if job.preemptible and not spec.service and not keeps_checkpoints(context.backend, job):
        job.preemptible = False
        message = "an `object` with no volume for checkpoints is never preempted, and never borrows"
        if spec.preemptible:
            warnings.append(Problem(("preemptible",), message))
    return Validation(errors, warnings)


def require_storage(context: Context, caller: Caller, queues: Queues, jobs: Sequence[Job]) -> None:
    for name in dict.fromkeys(job.queue for job in jobs):
        if name in queues and (limit := queues[name].user_storage):
            _measure(context, caller.name, name)
            with context.stores.database.read() as connection:
                used = usage.stored_bytes(connection, caller.name, name)
            if used >= limit:
                raise Conflict(
                    f"the jobs of {caller.name} in the queue {name} keep {format_bytes(used)} of code, "
                    f"logs and files, and the limit is {format_bytes(limit)}; free some with `rota rm`"
                )


def hold_for_review(context: Context, connection: Connection, queues: Queues, jobs: Sequence[Job]) -> None:
    """Holds the jobs that need a review.

    Call it in the transaction that stores them, or two submissions could slip under a limit together.
    """
    gpus_in_use: Counter[tuple[str, str]] = Counter()
    for job in jobs:
        queue, why = queues.get(job.queue), None
        if queue and queue.review == "always":
            why = f"the queue {job.queue} reviews every job"
        elif queue and queue.review_above_gpus is not None and job.gpus:
            if (who := (job.owner, job.queue)) not in gpus_in_use:
                gpus_in_use[who] = queries.open_gpus(connection, *who)
            if (total := (gpus_in_use[who] + job.gpus) / WHOLE) > queue.review_above_gpus:
                why = f"it takes {job.owner} to {plural(total, 'GPU')} in the queue {job.queue}"
                why += f", which allows {queue.review_above_gpus:g} without one"
            else:
                gpus_in_use[who] += job.gpus
        if why:
            # The submitter's folder could change what runs, and no reviewer sees it.
            job.workdir = None
            job.inputs = {key: value for key, value in job.inputs.items() if key != "code_origins"}
            job.spec = with_pinned_images(context.backend, job)
            reviews.require(job, why, job.submitted_at)


def _measure(context: Context, owner: str, queue: str) -> None:
    with context.stores.database.read() as connection:
        jobs = load_jobs(connection, usage.unmeasured(connection, owner, queue))
    sizes = {job.id: log_bytes(context.stores, job) + context.backends.bytes_on_disk(job) for job in jobs}
    if sizes:
        with job_transaction(context.stores.database) as changes:
            for job in changes.load(sizes):
                job.kept_bytes = sizes[job.id]
