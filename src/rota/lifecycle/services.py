"""Keeps a service's replicas, which are ordinary jobs, at the wanted number.

An update is another service of the same name. It takes over one replica at a time, and then ends the former.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from rota.errors import Conflict
from rota.lifecycle import groups, requests
from rota.lifecycle.endings import EXIT_CANCELLED, back_off, finish
from rota.lifecycle.model import Job, new_id
from rota.lifecycle.reasons import Reason
from rota.lifecycle.status import ReplicaStatus, ServedAs, ServiceStatus
from rota.text import format_duration, plural

_MAX_FALSE_STARTS = 3
"""This many replicas that end without ever being ready show that a new version does not work."""
_DEREGISTRATION_SECONDS = 1.5
"""A draining replica gets no more requests from any server after this long."""
_SURGE_TIMEOUT = 5.0
_SCALED_DOWN = Reason("scaled_down", "scaled down")


@dataclass
class ReplicaSet:
    service: Job
    replicas: list[Job]
    """The service has yet to count these replicas as ended. The oldest comes first."""
    made: list[Job] = field(default_factory=list)
    watched_since: float = 0
    """No timeout counts from before this time, since no readiness check ran then."""

    @property
    def status(self) -> ServiceStatus:
        return ServiceStatus.of(self.service)

    @property
    def wanted(self) -> int:
        return self.status.total

    @property
    def in_service(self) -> list[Job]:
        return [each for each in self.replicas if not (each.is_ending or is_draining(each))]

    @property
    def ready(self) -> list[Job]:
        return [each for each in self.in_service if is_ready(each)]


def replicas_of(service: Job) -> int:
    (role,) = service.spec.roles.values()
    return role.replicas


def port_of(service: Job) -> str:
    (role,) = service.spec.roles.values()
    return (service.spec.service and service.spec.service.port) or next(iter(role.ports))


def served_as(replica: Job) -> ServedAs:
    served = ReplicaStatus.of(replica).service
    assert served is not None
    return served


def is_ready(replica: Job) -> bool:
    """A readiness check holds only for the attempt that it was made on."""
    is_up = replica.state == "running" and not is_draining(replica)
    return is_up and ReplicaStatus.of(replica).ready_in == replica.attempt


def is_draining(replica: Job) -> bool:
    return ReplicaStatus.of(replica).stop_at is not None


def being_updated(name: str, version: str) -> Conflict:
    return Conflict(f"{name} is being updated; wait for that, or roll it back with `rota cancel {version}`")


def require_service(job: Job) -> None:
    if not isinstance(job.status, ServiceStatus):
        raise Conflict(f"job {job.id} is not a service; only a job with a `service` block is one")


def scale(service: Job, count: int, user: str, now: float) -> None:
    if service.is_ending:
        raise Conflict(f"the service {service.name} has ended; `rota services` lists those that run")
    if count != (status := ServiceStatus.of(service)).total:
        status.total = count
        service.note(now, "scaled", f"scaled to {plural(count, 'replica')} by {user}")


def step(
    versions: Sequence[ReplicaSet], probes: Mapping[str, bool], now: float, watched_since: float = 0
) -> None:
    """Advances the versions of one service, oldest first. `probes` has the results of readiness checks."""
    for version in versions:
        version.watched_since = watched_since
        _observe(version, probes, now)
    active = [version for version in versions if version.service.state == "running"]
    if len(active) == 1:
        _scale_to(active[0], active[0].wanted, now)
        if active[0].ready:
            active[0].status.is_proven = True
    elif active:
        _roll(active[0], active[-1], now)
    latest = active[-1] if active else None
    latest_index = next((index for index, version in enumerate(versions) if version is latest), 0)
    for index, version in enumerate(versions):
        is_superseded = index < latest_index
        if latest and is_superseded and latest.ready and version.service.state == "paused":
            _replace(version.service, latest.service, now)
        _conclude(version, latest, now, may_roll_back=not is_superseded)


def _observe(version: ReplicaSet, probes: Mapping[str, bool], now: float) -> None:
    service, limit = version.service, _ready_timeout(version.service)
    for replica in list(version.replicas):
        status = ReplicaStatus.of(replica)
        if replica.is_final:
            version.replicas.remove(replica)
            replica.uncounted_by = None
            if service.state == "running" and not is_draining(replica):
                _count_failure(service, replica, now)
        elif status.stop_at is not None:
            if status.stop_at <= now:
                requests.end_early(replica, Reason(status.why_code, status.why), now)
        elif replica.state == "running":
            if replica.id in probes and probes[replica.id] != is_ready(replica):
                _mark(service, replica, now, is_up=probes[replica.id])
            since = max(status.unready_at, replica.attempt_started_at or now)
            # A replica that could not be checked may well be ready.
            if probes.get(replica.id) is False and max(since, version.watched_since) + limit <= now:
                why = f"{replica.name} was not ready within {format_duration(limit)}"
                _give_up_on(version, replica, why, now)


def _mark(service: Job, replica: Job, now: float, *, is_up: bool) -> None:
    status, service_status = ReplicaStatus.of(replica), ServiceStatus.of(service)
    status.ready_in, status.unready_at = (replica.attempt, 0) if is_up else (None, now)
    replica.why = Reason("ready", "ready") if is_up else Reason("not_ready", "no longer ready")
    replica.note(now, "ready" if is_up else "warning", replica.reason)
    if is_up:
        status.was_ready = True
        service_status.false_starts, service_status.resumes_at = 0, 0


def _give_up_on(version: ReplicaSet, replica: Job, why: str, now: float) -> None:
    if not version.status.is_proven:
        _fail(version.service, why, now)
        return
    # What makes them all unready is seldom their own fault, so they restart one at a time.
    is_another_starting = any(_is_starting_up(r, version, now) for r in version.replicas if r is not replica)
    if len(version.in_service) == len(version.replicas) and not is_another_starting:
        _drain(replica, Reason("not_ready", why), now)


def _is_starting_up(replica: Job, version: ReplicaSet, now: float) -> bool:
    ready_by = (replica.attempt_started_at or 0) + _ready_timeout(version.service)
    return not ReplicaStatus.of(replica).was_ready and (replica.state == "starting" or ready_by > now)


def _count_failure(service: Job, replica: Job, now: float) -> None:
    ending = "exited" if replica.state == "succeeded" else f"{replica.state}: {replica.reason}"
    why, status = f"{replica.name} {ending}", ServiceStatus.of(service)
    if not ReplicaStatus.of(replica).was_ready:
        status.false_starts += 1
    service.failure = groups.failure_of(replica)
    service.note(now, "warning", why)
    status.resumes_at = now + back_off(service, status.false_starts - 1) if status.false_starts else 0
    if status.false_starts >= _MAX_FALSE_STARTS and not status.is_proven:
        _fail(service, why, now)


def _fail(service: Job, why: str, now: float) -> None:
    if service.state == "running":
        ServiceStatus.of(service).verdict = "failed"
        service.move(now, "stopping", Reason("never_ready", f"it never became ready: {why}"))


def _roll(old: ReplicaSet, new: ReplicaSet, now: float) -> None:
    """Rolls an update with one extra replica, so that none is missing, or with one fewer if none fits."""
    ready, limit = len(new.ready), _ready_timeout(new.service)
    waiting = [each for each in new.in_service if each.state == "queued" and each.started_at is None]
    is_making_room = len(old.in_service) < len(old.replicas)
    waited = now - max(waiting[0].submitted_at, new.watched_since) if waiting and not is_making_room else 0
    if waited >= max(limit, 2 * _SURGE_TIMEOUT):
        advice = "free some, or pause the service before you update it"
        _fail(new.service, f"{waiting[0].name} found no room within {format_duration(limit)} ({advice})", now)
        return
    if waited >= _SURGE_TIMEOUT and new.status.room is None and len(old.ready) + ready > 1:
        # The capacity is recorded, so that the old version does not take back what it gave up.
        new.status.room = len(old.ready) + ready
    room = new.status.room or old.wanted + new.wanted + 1
    staying = min(old.wanted, room - ready - 1, new.wanted - ready if ready else old.wanted)
    _scale_to(old, max(staying, 0), now, Reason("replaced", f"replaced by {new.service.id}"))
    _scale_to(new, min(ready + 1, new.wanted), now)
    if ready >= min(new.wanted, room):
        _replace(old.service, new.service, now)


def _replace(old: Job, new: Job, now: float) -> None:
    ServiceStatus.of(old).verdict = "succeeded"
    old.move(now, "stopping", Reason("replaced", f"replaced by {new.id}"))


def _ready_timeout(service: Job) -> float:
    assert service.spec.service is not None
    return service.spec.service.ready_timeout


def _scale_to(version: ReplicaSet, count: int, now: float, why: Reason = _SCALED_DOWN) -> None:
    service, serving = version.service, version.in_service
    # The unready replicas go first, and of the others the youngest.
    for replica in sorted(serving, key=is_ready, reverse=True)[count:]:
        _drain(replica, why, now)
    if version.status.resumes_at <= now:
        version.made = [make_replica(service, now) for _ in range(count - len(serving))]
        version.replicas += version.made
    if len(version.ready) >= version.wanted > 0:
        service.failure = None


def _drain(replica: Job, why: Reason, now: float) -> None:
    """Sends the replica no new requests, and stops it once it has had time to finish the others."""
    status = ReplicaStatus.of(replica)
    drain = status.drain + _DEREGISTRATION_SECONDS if is_ready(replica) else 0
    status.stop_at, status.why, status.why_code = now + drain, why.text, why.code
    if drain:
        replica.why = Reason("draining", f"finishing its requests: {why.text}")
    else:
        requests.end_early(replica, why, now)


def _conclude(version: ReplicaSet, successor: ReplicaSet | None, now: float, *, may_roll_back: bool) -> None:
    service, verdict = version.service, version.status.verdict
    latest = successor.service if successor else None
    if service.state == "running":
        waiting = next((each for each in version.in_service if each.state in ("queued", "starting")), None)
        text = f"{len(version.ready)} of {plural(version.wanted, 'replica')} ready"
        if latest and latest is not service:
            text += f"; {latest.id} is taking over"
        if waiting and waiting.state == "queued":
            text += f"; {waiting.name} is {waiting.blocked_by or waiting.reason}"
        service.why = Reason("ready" if len(version.ready) >= version.wanted else "not_ready", text)
    elif verdict or service.desired == "cancel":
        last = _last_serving(version, successor, now) if successor and may_roll_back else None
        for replica in version.in_service:
            if replica is not last:
                _drain(replica, service.why, now)
        if not version.replicas and service.desired == "cancel":
            finish(service, "cancelled", service.why, EXIT_CANCELLED, now)
        elif not version.replicas:
            has_failed = verdict == "failed"
            back = f"; rolled back to {latest.id}" if latest and has_failed else ""
            reason = Reason(service.reason_code, service.reason + back)
            finish(service, "failed" if has_failed else "succeeded", reason, int(has_failed), now)


def _last_serving(version: ReplicaSet, former: ReplicaSet, now: float) -> Job | None:
    """Returns the replica that keeps serving until the former version has one again."""
    if (since := version.status.handed_back_at) is None:
        since = version.status.handed_back_at = now
    deadline = max(since, version.watched_since) + _ready_timeout(former.service)
    is_needed = former.wanted and not former.ready and now < deadline
    return version.ready[0] if is_needed and version.ready else None


def make_replica(service: Job, now: float) -> Job:
    assert service.spec.service is not None
    status, block = ServiceStatus.of(service), service.spec.service
    number, status.made = status.made, status.made + 1
    roles = {name: role.model_copy(update={"replicas": 1}) for name, role in service.spec.roles.items()}
    name = f"{service.name}-{number}"
    spec = service.spec.model_copy(update={"name": name, "roles": roles, "service": None, "notify": []})
    replica = replace(service, id=new_id(), name=name, spec=spec, new_events=[], tasks=[])
    served = ServedAs(name=service.name, port=port_of(service), ready=block.ready, replicas=status.total)
    replica.status = ReplicaStatus(service=served, drain=block.drain)
    groups.adopt(service, replica, now)
    return replica
