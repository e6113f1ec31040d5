"""Decides when a node is to blame for the jobs that are lost on it."""

from dataclasses import dataclass, field

from rota.lifecycle.model import Job

LOSSES_TO_QUARANTINE = 3
WINDOW = 3600.0


@dataclass
class NodeStatus:
    name: str
    drained: str | None = None
    """The text says who drained the node, and why."""
    quarantined_until: float | None = None
    losses: list[tuple[float, str, str]] = field(default_factory=list)
    """Each loss has a time, a job's id, and the owner and name by which jobs count as related."""

    def suspects(self, now: float) -> list[str]:
        """Returns the unrelated jobs that were lost on the node lately, if they are enough to blame it."""
        since = now - WINDOW if (self.quarantined_until or 0) <= now else 0
        recent = [job_id for at, job_id, _ in self.losses if at > since]
        return recent if len(recent) >= LOSSES_TO_QUARANTINE else []


def record_loss(status: NodeStatus, job: Job, now: float) -> bool:
    """Counts a loss, unless the fault may be the job's or was counted already. Returns whether it did."""
    owner_and_name = f"{job.owner} {job.name}"
    recent = [loss for loss in status.losses if loss[0] > now - WINDOW]
    # One restart of a node loses every job on it.
    if any(at >= (job.placed_at or 0) or other == owner_and_name for at, _, other in recent):
        return False
    status.losses = [*recent, (now, job.id, owner_and_name)]
    return True
