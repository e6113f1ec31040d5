"""Says what each version is to its service, and which versions a user's request reaches.

The lists of versions are of one service, oldest first.
"""

from collections.abc import Sequence

from rota.errors import Conflict
from rota.lifecycle import requests
from rota.lifecycle.model import Job
from rota.lifecycle.reasons import Reason
from rota.lifecycle.status import ServiceStatus
from rota.wire import BulkAction


def going_on(versions: Sequence[Job]) -> list[Job]:
    """Returns the version that the service has, followed by any update to it. The others are ending."""
    return [each for each in versions if not (each.is_ending or ServiceStatus.of(each).verdict)]


def update_among(versions: Sequence[Job]) -> Job | None:
    return next(iter(going_on(versions)[1:]), None)


def reached_by(action: BulkAction, versions: Sequence[Job]) -> list[Job]:
    """Returns the open versions that an action on the whole service applies to."""
    going = going_on(versions)
    if action == "cancel":
        # A second cancel stops the replicas that are draining.
        return going or [each for each in versions if each.desired == "cancel"]
    if action == "pause":
        # An update that waits for its review runs nothing, and must not keep the rest from pausing.
        return [each for each in going if each.state != "review"] or going
    return going


def reached_through(version: Job, action: BulkAction, versions: Sequence[Job]) -> list[Job]:
    """Returns the versions that an action on one of them applies to. See also `abandon_update`."""
    going = going_on(versions)
    if action == "cancel" and going and version.reason_code == "replaced":
        advice = f"stop the service with `rota cancel {version.name}`"
        raise Conflict(f"version {version.id} was replaced, and {going[0].id} serves in its place; {advice}")
    if all(each is not version for each in going):
        # A version that is handing over is left to end as it would.
        is_handing_over = ServiceStatus.of(version).verdict and not version.is_final
        return [] if is_handing_over and going and action != "remove" else [version]
    return [version] if action == "remove" and version is not going[0] else reached_by(action, versions)


def abandon_update(versions: Sequence[Job], user: str, now: float) -> None:
    """Cancels only the update. The former version returns to its full number of replicas."""
    if (update := update_among(versions)) is None:
        raise Conflict("the service is not being updated, so there is no update to abandon")
    reason = f"update abandoned by {user}; rolled back to {going_on(versions)[0].id}"
    ServiceStatus.of(update).handed_back_at = now
    requests.end_early(update, Reason("cancelled", reason), now)
