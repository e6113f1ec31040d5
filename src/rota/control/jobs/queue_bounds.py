"""Checks a job's priority and timeout against its queue's bounds, at submission and when they change."""

from rota.spec.queues import QueueSpec
from rota.text import format_duration


def priority_problem(name: str, queue: QueueSpec, priority: int) -> str | None:
    if queue.max_priority is not None and priority > queue.max_priority:
        return f"{priority} is above {queue.max_priority}, the most that the queue {name} allows"
    if queue.min_priority is not None and priority < queue.min_priority:
        return f"{priority} is below {queue.min_priority}, the least that the queue {name} allows"
    return None


def timeout_problem(name: str, queue: QueueSpec, timeout: float | None) -> str | None:
    if queue.max_time and timeout and timeout > queue.max_time:
        return f"the queue {name} runs a job for at most {format_duration(queue.max_time)}; ask for less"
    return None
