"""Shows a service as a whole: what is ready behind its URL, and its versions."""

from collections.abc import Sequence

from sqlalchemy import Connection

from rota import wire
from rota.control.context import Context
from rota.control.jobs import lookup, views
from rota.control.jobs.services import PATH
from rota.lifecycle import service_versions, services
from rota.lifecycle.model import Job
from rota.lifecycle.status import ServiceStatus
from rota.spec.descriptions import describe
from rota.store.jobs import children
from rota.store.jobs import service_versions as stored
from rota.store.jobs.unit_of_work import load_jobs
from rota.wire.services import Replica, ServiceDetails, ServiceVersion

_MAX_VERSIONS = 200
_MAX_ENDED_REPLICAS = 20


def details(context: Context, reference: str) -> ServiceDetails:
    """A removed version stands for the versions that were removed with it."""
    with context.stores.database.read() as connection:
        job = lookup.load(connection, reference, removed=None)
        services.require_service(job)
        ids = {
            *stored.newest(connection, job, job.removed_at, _MAX_VERSIONS),
            *stored.open_ids(connection, job),
        }
        loaded = (each for each in load_jobs(connection, ids) if each.removed_at == job.removed_at)
        versions = sorted(loaded, key=lambda each: each.seq)
        replicas = [
            Replica(**views.summary(replica), is_ready=services.is_ready(replica))
            for version in reversed(versions)
            if not version.is_final
            for replica in _open_replicas(connection, version)
        ]
        ended = [Replica(**each, is_ready=False) for each in _ended_replicas(connection, versions)]
    going, update = service_versions.going_on(versions), service_versions.update_among(versions)
    current = going[0] if going else max(versions, key=_how_late)
    # An update runs also if it was submitted to a paused service.
    leading = update if update and update.state == "running" else current
    described = zip(versions, describe([each.spec for each in versions]), strict=True)
    shown = [_version(each, about.detail, replicas) for each, about in described][::-1]
    return ServiceDetails(
        name=job.name,
        path=f"{PATH}{job.name}/",
        state=leading.state,
        current=current.id,
        update=update.id if update else None,
        wanted=ServiceStatus.of(leading).total,
        ready=sum(each["ready"] for each in shown),
        versions=shown,
        replicas=replicas + ended,
    )


def _how_late(version: Job) -> tuple[bool, float, int]:
    """Orders versions so that the last is the one that the service ended with."""
    has_handed_over = version.reason_code == "replaced" or _was_rolled_back(version)
    return not has_handed_over, version.ended_at or float("inf"), version.seq


def _was_rolled_back(version: Job) -> bool:
    return ServiceStatus.of(version).handed_back_at is not None


def _version(version: Job, detail: str | None, replicas: Sequence[Replica]) -> ServiceVersion:
    status = ServiceStatus.of(version)
    return ServiceVersion(
        **views.summary(version),
        replicas=status.total,
        ready=sum(each["is_ready"] for each in replicas if each["parent"] == version.id),
        detail=detail,
        has_served=status.is_proven,
        rolled_back=_was_rolled_back(version),
    )


def _open_replicas(connection: Connection, version: Job) -> list[Job]:
    return sorted(
        load_jobs(connection, children.uncounted(connection, version.id)), key=lambda each: each.seq
    )


def _ended_replicas(connection: Connection, versions: Sequence[Job]) -> list[wire.JobSummary]:
    found: list[wire.JobSummary] = []
    for version in reversed(versions):
        if left := _MAX_ENDED_REPLICAS - len(found):
            found += map(views.summary, stored.ended_replicas(connection, version.id, left))
    return found
