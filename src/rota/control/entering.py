"""Who may enter a running task or reach its ports, and which task and port they mean."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from rota.control.access import Caller, Permission
from rota.control.engine import Engine
from rota.errors import Conflict, Forbidden, NotFound
from rota.lifecycle.model import Job, Task, task_slots
from rota.store import queries, queues
from rota.store.jobs import changing, load_jobs, named_ports
from rota.text import quote, suggest

_NOTE_EVERY = 30.0


class Place(NamedTuple):
    job: Job
    task: Task
    port: int = 0
    port_name: str | None = None
    """None if the job does not declare it."""

    @property
    def label(self) -> str:
        port = f", port {self.port_name or self.port}" if self.port else ""
        return f"{self.task.name}{port}"


def task_to_enter(engine: Engine, reference: str, task: str | None) -> Place:
    with engine.stores.database.read() as connection:
        job = _running(connection, reference)
        _require_open_to_shells(connection, job)
    return Place(job, _chosen(job, task, job.tasks))


def port_to_reach(engine: Engine, reference: str, task: str | None, port: str | None) -> Place:
    """`port` is a name or a number. With none, the job must declare only one name."""
    with engine.stores.database.read() as connection:
        job = _running(connection, reference)
        numbers = named_ports(connection, job)
        tasks = [each for each in job.tasks if task in (None, each.name, each.role)] or [
            _chosen(job, task, ())
        ]
        names = list(dict.fromkeys(name for each in tasks for name in job.spec.roles[each.role].ports))
        if port is None and len(names) != 1:
            advice = f"name one of {', '.join(names)}" if names else "declare one, as in `ports: [web]`"
            raise NotFound(f"job {job.id} has {len(names) or 'no'} ports; {advice}")
        port = port or names[0]
        declared = {
            each.position: (first if name == port else int(port), name)
            for each in tasks
            for name, wanted in job.spec.roles[each.role].ports.items()
            for first in [numbers[each.position][name]]
            if name == port or (_is_number(port) and 0 <= int(port) - first < wanted.count)
        }
        if declared:
            chosen = _chosen(job, task, [each for each in tasks if each.position in declared])
            return Place(job, chosen, *declared[chosen.position])
        if not _is_number(port):
            raise NotFound(f"job {job.id} has no port {quote(port)}; {suggest(port, names, 'ports')}")
        _require_open_to_shells(connection, job)
    return Place(job, _chosen(job, task, tasks), int(port))


def require_permission(engine: Engine, caller: Caller, reference: str) -> str:
    """For what is served beside the routes. Returns the job's id."""
    with engine.stores.database.read() as connection:
        row = queries.find(connection, reference, sight=caller.sight)
    caller.require_on_job(Permission.ENTER_JOB, row)
    return str(row.id)


def audit(engine: Engine, caller: Caller, action: str, place: Place, detail: str = "") -> None:
    with engine.stores.database.write() as connection:
        caller.did(connection, action, place.job.id, f"{place.label}: {detail}".removesuffix(": "))


def is_use_news(job: Job) -> bool:
    """Whether `note_use` is due. It marks the job, so that it says so only once."""
    limit, now = job.spec.idle_timeout, time.time()
    if not limit or abs(now - (job.used_at or 0)) < min(limit / 10, _NOTE_EVERY):
        return False
    job.used_at = now
    return True


def note_use(engine: Engine, job_id: str) -> None:
    with changing(engine.stores.database) as changes:
        for job in changes.load([job_id]):
            job.used_at = time.time()


def _is_number(port: str) -> bool:
    return port.isascii() and port.isdigit() and len(port) <= 5 and 0 < int(port) < 65536


def _running(connection: Connection, reference: str) -> Job:
    (job,) = load_jobs(connection, [queries.find(connection, reference).id])
    if not job.runs:
        raise Conflict(f"{job.id} is a {job.kind}; name one of its jobs, which `rota show {job.id}` lists")
    if job.is_final or job.outcome:
        advice = "; `debug: {hold: 30m}` in its file would keep a failed task open" * (job.state == "failed")
        raise Conflict(
            f"job {job.id} has ended; see `rota logs {job.id}` and `rota download {job.id} DIR`{advice}"
        )
    if not job.has_live_attempt:
        raise Conflict(f"job {job.id} is {job.state}, and has no task here yet; see `rota why {job.id}`")
    if job.spec.object:
        raise Conflict(f"the pods of job {job.id} are its operator's; reach them with kubectl")
    return job


def _require_open_to_shells(connection: Connection, job: Job) -> None:
    queue = queues.load(connection).get(job.queue)
    if job.approval and not (queue and queue.shells_after_review):
        raise Forbidden(
            f"job {job.id} runs only as it was approved, so only its declared ports can be reached; "
            f"an administrator can allow more with `rota queues set {job.queue} shells_after_review=true`"
        )


def _chosen(job: Job, name: str | None, among: Sequence[Task]) -> Task:
    """By default the first that runs: one that is held after a failure, or else one that is no helper."""
    if not (matching := [each for each in among if name in (None, each.name, each.role)]):
        known = (f"{role}-{replica}" for role, replica in task_slots(job.spec))
        raise NotFound(f"job {job.id} has no task {quote(name)}; {suggest(str(name), known, 'tasks')}")
    task = min(
        matching,
        key=lambda each: (each.state != "running", not each.reason, job.spec.roles[each.role].helper),
    )
    if task.state != "running":
        advice = "try again in a moment" if task.is_live else "choose another with --task"
        raise Conflict(
            f"{task.name} of job {job.id} {'is starting' if task.is_live else 'has ended'}; {advice}"
        )
    return task
