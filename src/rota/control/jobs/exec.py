"""Decides who may exec in a running task or reach its ports, and which task and port they mean."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from rota.control.context import Context
from rota.control.identity.permissions import Caller
from rota.control.jobs import lookup
from rota.errors import Conflict, Forbidden, NotFound
from rota.lifecycle.model import Job, Task, task_slots
from rota.store import queues
from rota.store.jobs.renderings import named_ports
from rota.store.jobs.unit_of_work import job_transaction
from rota.text import quote, suggest

_NOTE_EVERY = 30.0


class PortTarget(NamedTuple):
    job: Job
    task: Task
    port: int = 0
    port_name: str | None = None
    """The name is None if the job does not declare the port."""

    @property
    def label(self) -> str:
        port = f", port {self.port_name or self.port}" if self.port else ""
        return f"{self.task.name}{port}"


def exec_target(context: Context, reference: str, task: str | None) -> PortTarget:
    with context.stores.database.read() as connection:
        job = _running(connection, reference)
        _require_open_to_shells(connection, job)
    return PortTarget(job, _chosen(job, task, job.tasks))


def port_target(context: Context, reference: str, task: str | None, port: str | None) -> PortTarget:
    """`port` is a name or a number. With none, the job must declare only one name."""
    with context.stores.database.read() as connection:
        job = _running(connection, reference)
        numbers = named_ports(connection, job)
        tasks = _matching(job, task, job.tasks)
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
            return PortTarget(job, chosen, *declared[chosen.position])
        if not _is_number(port):
            raise NotFound(f"job {job.id} has no port {quote(port)}; {suggest(port, names, 'ports')}")
        _require_open_to_shells(connection, job)
    return PortTarget(job, _chosen(job, task, tasks), int(port))


def audit(context: Context, caller: Caller, action: str, target: PortTarget, detail: str = "") -> None:
    with context.stores.database.write() as connection:
        caller.audit(connection, action, target.job.id, f"{target.label}: {detail}".removesuffix(": "))


def should_note_use(job: Job) -> bool:
    """Returns whether `note_use` is due, and updates `used_at` so that it is due only once."""
    limit, now = job.spec.idle_timeout, time.time()
    if not limit or abs(now - (job.used_at or 0)) < min(limit / 10, _NOTE_EVERY):
        return False
    job.used_at = now
    return True


def note_use(context: Context, job_id: str) -> None:
    with job_transaction(context.stores.database) as changes:
        for job in changes.load([job_id]):
            job.used_at = time.time()


def _is_number(port: str) -> bool:
    return port.isascii() and port.isdigit() and len(port) <= 5 and 0 < int(port) < 65536


def _running(connection: Connection, reference: str) -> Job:
    job = lookup.load(connection, reference)
    if not job.has_tasks:
        raise Conflict(f"{job.id} is a {job.kind}; name one of its jobs, which `rota show {job.id}` lists")
    if job.is_final or job.pending_state:
        message = f"job {job.id} has ended; see `rota logs {job.id}` and `rota download {job.id} DIR`"
        if job.state == "failed":
            message += "; `debug: {hold: 30m}` in its file would keep a failed task open"
        raise Conflict(message)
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


def _matching(job: Job, name: str | None, among: Sequence[Task]) -> list[Task]:
    if not (matching := [each for each in among if name in (None, each.name, each.role)]):
        known = (f"{role}-{replica}" for role, replica in task_slots(job.spec))
        raise NotFound(f"job {job.id} has no task {quote(name)}; {suggest(str(name), known, 'tasks')}")
    return matching


def _chosen(job: Job, name: str | None, among: Sequence[Task]) -> Task:
    """Picks a running task, preferring one that is held after a failure, and then one that is no helper."""
    tasks, roles = _matching(job, name, among), job.spec.roles
    task = min(tasks, key=lambda each: (each.state != "running", not each.reason, roles[each.role].helper))
    if task.state != "running":
        advice = "try again in a moment" if task.is_live else "choose another task"
        state = "is starting" if task.is_live else "has ended"
        raise Conflict(f"{task.name} of job {job.id} {state}; {advice}")
    return task
