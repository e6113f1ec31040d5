"""The terms on which a queue takes a job: who may submit, its bounds and defaults, storage, and review."""

from collections import Counter
from collections.abc import Mapping, Sequence

from sqlalchemy import Connection

from rota.backends.protocol import Review
from rota.control.access import Caller, Permission
from rota.control.engine import Engine
from rota.control.measuring import log_bytes
from rota.errors import Conflict, InvalidInput
from rota.lifecycle import reviews
from rota.lifecycle.model import Job
from rota.scheduler.resources import WHOLE
from rota.scheduler.rules import DEFAULT_QUEUE
from rota.spec.models import NativeSpec
from rota.spec.problems import Problem
from rota.spec.queues import QueueSpec, preemptible_by_default
from rota.store import queries, usage
from rota.store.jobs import changing, load_jobs
from rota.text import format_bytes, format_duration, plural, suggest

Queues = Mapping[str, QueueSpec]


def apply(engine: Engine, caller: Caller, queues: Queues, job: Job) -> Review:
    """Fills in what the queue decides. Raises Forbidden if the caller may not submit to it."""
    own = [name for name in caller.queues_for(Permission.SUBMIT) if name in queues or name == DEFAULT_QUEUE]
    is_open = job.queue == DEFAULT_QUEUE and not job.project
    if is_open and own and DEFAULT_QUEUE not in own and not caller.is_admin:
        if len(own) > 1:
            return Review(
                [Problem((), f"names no queue; give `queue` or --queue, as one of {', '.join(own)}")]
            )
        job.queue = own[0]
    if queues and job.queue not in (DEFAULT_QUEUE, *queues):
        advice = suggest(job.queue, own or [DEFAULT_QUEUE, *queues], "queues")
        return Review([Problem(("queue",), f"there is no queue {job.queue}; {advice}")])
    caller.require(Permission.SUBMIT, job.queue)
    queue, spec = queues.get(job.queue), job.spec
    job.organisation = caller.organisation or (queue.organisation if queue else None)
    job.unix_user = None if caller.is_owner else engine.backend.unix_user(caller.name, caller.unix_user)
    errors, warnings = [], []
    if queue:
        if not spec.priority:
            job.priority = max(queue.min_priority or 0, 0) or min(queue.max_priority or 0, 0)
        if spec.service and queue.max_time:
            told = f"never ends, and the queue {job.queue} has a `max_time`; choose a queue that has none"
            errors.append(Problem(("service",), told))
        job.timeout = spec.timeout or queue.max_time
        errors += [Problem(("priority",), each) for each in _against_priority(job.queue, queue, job.priority)]
        errors += [Problem(("timeout",), each) for each in _against_timeout(job.queue, queue, job.timeout)]
        if spec.grace > max(queue.max_grace, NativeSpec.model_fields["grace"].default):
            most = format_duration(queue.max_grace)
            warnings.append(
                Problem(("grace",), f"is cut to {most}, the most that the queue {job.queue} allows")
            )
        job.spec = spec.model_copy(update={"queue": job.queue, "grace": min(spec.grace, queue.max_grace)})
    job.preemptible = (
        preemptible_by_default(queues, job.queue) if spec.preemptible is None else spec.preemptible
    )
    if spec.service:
        job.preemptible = bool(spec.preemptible)
    elif job.preemptible and not engine.backend.keeps_checkpoints(job):
        job.preemptible = False
        message = "an `object` with no volume for checkpoints is never preempted, and never borrows"
        warnings += [Problem(("preemptible",), message)] * bool(spec.preemptible)
    return Review(errors, warnings)


def require_within_bounds(queue: QueueSpec | None, job: Job) -> None:
    if queue:
        for problem in _against_priority(job.queue, queue, job.priority):
            raise InvalidInput(f"priority: {problem}")


def require_short_enough(queue: QueueSpec | None, job: Job) -> None:
    if queue:
        for problem in _against_timeout(job.queue, queue, job.timeout):
            raise InvalidInput(f"timeout: {problem}")


def require_storage(engine: Engine, caller: Caller, queues: Queues, jobs: Sequence[Job]) -> None:
    for name in dict.fromkeys(job.queue for job in jobs):
        if name in queues and (limit := queues[name].user_storage):
            _measure(engine, caller.name, name)
            with engine.stores.database.read() as connection:
                used = usage.stored_bytes(connection, caller.name, name)
            if used >= limit:
                raise Conflict(
                    f"the jobs of {caller.name} in the queue {name} keep {format_bytes(used)} of code, "
                    f"logs and files, and the limit is {format_bytes(limit)}; free some with `rota rm`"
                )


def hold_for_review(engine: Engine, connection: Connection, queues: Queues, jobs: Sequence[Job]) -> None:
    """Call in the transaction that stores them, or two submissions could slip under a limit together."""
    cleared: Counter[tuple[str, str]] = Counter()
    for job in jobs:
        queue, why = queues.get(job.queue), None
        if queue and queue.review == "always":
            why = f"the queue {job.queue} reviews every job"
        elif queue and queue.review_above_gpus is not None and job.gpus:
            if (who := (job.owner, job.queue)) not in cleared:
                cleared[who] = queries.open_gpus(connection, *who)
            if (total := (cleared[who] + job.gpus) / WHOLE) > queue.review_above_gpus:
                why = (
                    f"it takes {job.owner} to {plural(total, 'GPU')} in the queue {job.queue}, "
                    f"which allows {queue.review_above_gpus:g} without one"
                )
            else:
                cleared[who] += job.gpus
        if why:
            # The submitter's folder could change what runs, and no reviewer sees it.
            job.workdir = None
            job.inputs = {key: value for key, value in job.inputs.items() if key != "code_origins"}
            job.spec = engine.backend.with_fixed_images(job)
            reviews.require(job, why, job.submitted_at)


def _against_priority(name: str, queue: QueueSpec, priority: int) -> list[str]:
    if queue.max_priority is not None and priority > queue.max_priority:
        return [f"{priority} is above {queue.max_priority}, the most that the queue {name} allows"]
    if queue.min_priority is not None and priority < queue.min_priority:
        return [f"{priority} is below {queue.min_priority}, the least that the queue {name} allows"]
    return []


def _against_timeout(name: str, queue: QueueSpec, timeout: float | None) -> list[str]:
    if queue.max_time and timeout and timeout > queue.max_time:
        return [f"the queue {name} runs a job for at most {format_duration(queue.max_time)}; ask for less"]
    return []


def _measure(engine: Engine, owner: str, queue: str) -> None:
    with engine.stores.database.read() as connection:
        jobs = load_jobs(connection, usage.unmeasured(connection, owner, queue))
    sizes = {job.id: log_bytes(engine.stores, job) + engine.backend.checkpoint_bytes(job) for job in jobs}
    if sizes:
        with changing(engine.stores.database) as changes:
            for job in changes.load(sizes):
                job.kept_bytes = sizes[job.id]
