"""When a node is to blame for the jobs that are lost on it."""

from dataclasses import dataclass, field

from rota.lifecycle.model import Job

STRIKES = 3
WINDOW = 3600.0


@dataclass
class NodeMark:
    name: str
    drained: str | None = None
    """Who drained it, and why."""
    set_aside_until: float | None = None
    losses: list[tuple[float, str, str]] = field(default_factory=list)
    """When, which job, and what sets that job apart from unrelated ones."""

    def suspects(self, now: float) -> list[str]:
        """The unrelated jobs that were lost on it lately, if they are enough to blame it."""
        since = now - WINDOW if (self.set_aside_until or 0) <= now else 0
        recent = [job_id for at, job_id, _ in self.losses if at > since]
        return recent if len(recent) >= STRIKES else []


def strike(mark: NodeMark, job: Job, now: float) -> bool:
    """Counts a loss, unless the fault may be the job's or was counted already. Says whether it did."""
    kinship = f"{job.owner} {job.name}"
    recent = [loss for loss in mark.losses if loss[0] > now - WINDOW]
    # One restart of a node loses every job on it.
    if any(at >= (job.placed_at or 0) or its == kinship for at, _, its in recent):
        return False
    mark.losses = [*recent, (now, job.id, kinship)]
    return True
