"""A service keeps its replicas, which are ordinary jobs, at their number.

An update is another service of the same name. It takes over one replica at a time, and then ends the former.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from rota.errors import Conflict
from rota.lifecycle import groups, requests, reviews
from rota.lifecycle.endings import EXIT_CANCELLED, back_off, finish
from rota.lifecycle.model import Job, new_id
from rota.lifecycle.reasons import IN_LINE, Reason
from rota.text import format_duration, plural

_FALSE_STARTS = 3
"""This many replicas that end without ever being ready show that a new version does not work."""
_TIME_TO_BE_FORGOTTEN = 1.5
"""Every server has stopped sending it requests by then."""
_WAIT_FOR_ROOM = 5.0
_SCALED_DOWN = Reason("scaled_down", "scaled down")


@dataclass
class Fleet:
    service: Job
    replicas: list[Job]
    """Those that it has yet to count as ended, oldest first."""
    made: list[Job] = field(default_factory=list)
    watched_since: float = 0
    """No wait is counted from before this, since nobody was asking then."""

    @property
    def wanted(self) -> int:
        return int(self.service.progress["total"])

    @property
    def in_service(self) -> list[Job]:
        return [each for each in self.replicas if not (each.is_ending or is_draining(each))]

    @property
    def ready(self) -> list[Job]:
        return [each for each in self.in_service if is_ready(each)]


def replicas_of(service: Job) -> int:
    """As it was submitted."""
    (role,) = service.spec.roles.values()
    return role.replicas


def port_of(service: Job) -> str:
    (role,) = service.spec.roles.values()
    return (service.spec.service and service.spec.service.port) or next(iter(role.ports))


def is_ready(replica: Job) -> bool:
    """What was found of one attempt says nothing of the next."""
    is_up = replica.state == "running" and not is_draining(replica)
    return is_up and replica.progress.get("ready_in") == replica.attempt


def is_draining(replica: Job) -> bool:
    return "stop_at" in replica.progress


def being_updated(name: str, version: str) -> Conflict:
    return Conflict(f"{name} is being updated; wait for that, or roll it back with `rota cancel {version}`")


def scale(service: Job, count: int, user: str, now: float) -> None:
    if service.kind != "service":
        raise Conflict(f"job {service.id} is not a service; only a job with a `service` block scales")
    if service.is_ending:
        raise Conflict(f"the service {service.id} has ended; `rota services` lists those that run")
    if count != service.progress["total"]:
        groups.change(service, total=count)
        service.note(now, "scaled", f"scaled to {plural(count, 'replica')} by {user}")


def step(fleets: Sequence[Fleet], findings: Mapping[str, bool], now: float, watched_since: float = 0) -> None:
    """`fleets` have one name, the oldest first. `findings` say which replicas are ready or unready."""
    for fleet in fleets:
        fleet.watched_since = watched_since
        _observe(fleet, findings, now)
    active = [fleet for fleet in fleets if fleet.service.state == "running"]
    if len(active) == 1:
        _keep(active[0], active[0].wanted, now)
        if active[0].ready:
            groups.change(active[0].service, is_proven=True)
    elif active:
        _roll(active[0], active[-1], now)
    latest = active[-1] if active else None
    last_place = next((place for place, fleet in enumerate(fleets) if fleet is latest), 0)
    for place, fleet in enumerate(fleets):
        is_superseded = place < last_place
        if latest and is_superseded and latest.ready and fleet.service.state == "paused":
            _replace(fleet.service, latest.service, now)
        _conclude(fleet, latest, now, hands_back=not is_superseded)


def _observe(fleet: Fleet, findings: Mapping[str, bool], now: float) -> None:
    service, limit = fleet.service, _ready_timeout(fleet.service)
    for replica in list(fleet.replicas):
        if replica.is_final:
            fleet.replicas.remove(replica)
            replica.reports_to = None
            if service.state == "running" and not is_draining(replica):
                _count_a_loss(service, replica, now)
        elif is_draining(replica):
            if replica.progress["stop_at"] <= now:
                why = Reason(replica.progress.get("why_code", "unknown"), replica.progress["why"])
                requests.end_early(replica, why, now)
        elif replica.state == "running":
            if replica.id in findings and findings[replica.id] != is_ready(replica):
                _mark(service, replica, now, is_up=findings[replica.id])
            since = max(replica.progress.get("unready_at", 0), replica.attempt_started_at or now)
            # One that could not be asked may well be ready.
            if findings.get(replica.id) is False and max(since, fleet.watched_since) + limit <= now:
                _give_up_on(
                    fleet, replica, f"{replica.name} was not ready within {format_duration(limit)}", now
                )


def _mark(service: Job, replica: Job, now: float, *, is_up: bool) -> None:
    groups.change(replica, ready_in=replica.attempt if is_up else None, unready_at=0 if is_up else now)
    replica.why = Reason("ready", "ready") if is_up else Reason("not_ready", "no longer ready")
    replica.note(now, "ready" if is_up else "warning", replica.reason)
    if is_up:
        groups.change(replica, was_ready=True)
        groups.change(service, false_starts=0, resumes_at=0)


def _give_up_on(fleet: Fleet, replica: Job, why: str, now: float) -> None:
    if not fleet.service.progress.get("is_proven"):
        _fail(fleet.service, why, now)
    # What makes them all unready is seldom their own fault, so they restart one at a time.
    elif len(fleet.in_service) == len(fleet.replicas) and not any(
        each is not replica and not each.progress.get("was_ready") and _is_young(each, fleet, now)
        for each in fleet.replicas
    ):
        _retire(replica, Reason("not_ready", why), now)


def _is_young(replica: Job, fleet: Fleet, now: float) -> bool:
    ready_by = (replica.attempt_started_at or 0) + _ready_timeout(fleet.service)
    return replica.state == "starting" or ready_by > now


def _count_a_loss(service: Job, replica: Job, now: float) -> None:
    why = (
        f"{replica.name} {'exited' if replica.state == 'succeeded' else f'{replica.state}: {replica.reason}'}"
    )
    starts = service.progress.get("false_starts", 0) + (not replica.progress.get("was_ready"))
    service.failure = replica.failure
    service.note(now, "warning", why)
    groups.change(
        service, false_starts=starts, resumes_at=now + back_off(service, starts - 1) if starts else 0
    )
    if starts >= _FALSE_STARTS and not service.progress.get("is_proven"):
        _fail(service, why, now)


def _fail(service: Job, why: str, now: float) -> None:
    if service.state == "running":
        groups.change(service, verdict="failed")
        service.move(now, "stopping", Reason("never_ready", f"it never became ready: {why}"))


def _roll(old: Fleet, new: Fleet, now: float) -> None:
    """One replica more than is wanted, so that none is missing. With no room for that, one less."""
    ready, limit = len(new.ready), _ready_timeout(new.service)
    waiting = [each for each in new.in_service if each.state == "queued" and each.started_at is None]
    is_making_room = len(old.in_service) < len(old.replicas)
    waited = now - max(waiting[0].submitted_at, new.watched_since) if waiting and not is_making_room else 0
    if waited >= max(limit, 2 * _WAIT_FOR_ROOM):
        advice = f"free some, or cancel {old.service.id} first"
        _fail(new.service, f"{waiting[0].name} found no room within {format_duration(limit)} ({advice})", now)
        return
    if waited >= _WAIT_FOR_ROOM and "room" not in new.service.progress and len(old.ready) + ready > 1:
        # It is kept, so that room which was given up is not taken back.
        groups.change(new.service, room=len(old.ready) + ready)
    room = new.service.progress.get("room", old.wanted + new.wanted + 1)
    staying = min(old.wanted, room - ready - 1, new.wanted - ready if ready else old.wanted)
    _keep(old, max(staying, 0), now, Reason("replaced", f"replaced by {new.service.id}"))
    _keep(new, min(ready + 1, new.wanted), now)
    if ready >= min(new.wanted, room):
        _replace(old.service, new.service, now)


def _replace(old: Job, new: Job, now: float) -> None:
    groups.change(old, verdict="succeeded")
    old.move(now, "stopping", Reason("replaced", f"replaced by {new.id}"))


def _ready_timeout(service: Job) -> float:
    assert service.spec.service is not None
    return service.spec.service.ready_timeout


def _keep(fleet: Fleet, count: int, now: float, why: Reason = _SCALED_DOWN) -> None:
    service, serving = fleet.service, fleet.in_service
    # The unready go first, and of the others the youngest.
    for replica in sorted(serving, key=is_ready, reverse=True)[count:]:
        _retire(replica, why, now)
    if service.progress.get("resumes_at", 0) <= now:
        fleet.made = [make_replica(service, now) for _ in range(count - len(serving))]
        fleet.replicas += fleet.made
    if len(fleet.ready) >= fleet.wanted > 0:
        service.failure = None


def _retire(replica: Job, why: Reason, now: float) -> None:
    """It gets no new request, and has time to finish those that it has."""
    drain = replica.progress["drain"] + _TIME_TO_BE_FORGOTTEN if is_ready(replica) else 0
    groups.change(replica, stop_at=now + drain, why=why.text, why_code=why.code)
    if drain:
        replica.why = Reason("draining", f"finishing its requests: {why.text}")
    else:
        requests.end_early(replica, why, now)


def _conclude(fleet: Fleet, heir: Fleet | None, now: float, *, hands_back: bool) -> None:
    service, verdict = fleet.service, fleet.service.progress.get("verdict")
    latest = heir.service if heir else None
    if service.state == "running":
        waiting = next((each for each in fleet.in_service if each.state in ("queued", "starting")), None)
        told = f"{len(fleet.ready)} of {plural(fleet.wanted, 'replica')} ready"
        if latest and latest is not service:
            told += f"; {latest.id} is taking over"
        if waiting and waiting.state == "queued":
            told += f"; {waiting.name} is {waiting.obstacle or waiting.reason}"
        service.why = Reason("ready" if len(fleet.ready) >= fleet.wanted else "not_ready", told)
    elif verdict or service.request == "cancel":
        last = _stand_in(fleet, heir, now) if heir and hands_back else None
        for replica in fleet.in_service:
            if replica is not last:
                _retire(replica, service.why, now)
        if not fleet.replicas and service.request == "cancel":
            finish(service, "cancelled", service.why, EXIT_CANCELLED, now)
        elif not fleet.replicas:
            back = f"; rolled back to {latest.id}" if latest and verdict == "failed" else ""
            finish(
                service,
                "failed" if verdict == "failed" else "succeeded",
                Reason(service.reason_code, service.reason + back),
                int(verdict == "failed"),
                now,
            )


def _stand_in(fleet: Fleet, former: Fleet, now: float) -> Job | None:
    """The replica that goes on serving until the former version has one again."""
    since = fleet.service.progress.get("handed_back_at", now)
    groups.change(fleet.service, handed_back_at=since)
    is_needed = (
        former.wanted
        and not former.ready
        and now < max(since, fleet.watched_since) + _ready_timeout(former.service)
    )
    return fleet.ready[0] if is_needed and fleet.ready else None


def make_replica(service: Job, now: float) -> Job:
    assert service.spec.service is not None
    number = service.progress.get("made", 0)
    groups.change(service, made=number + 1)
    roles = {name: role.model_copy(update={"replicas": 1}) for name, role in service.spec.roles.items()}
    name = f"{service.name}-{number}"
    spec = service.spec.model_copy(update={"name": name, "roles": roles, "service": None, "notify": []})
    replica = replace(service, id=new_id(), name=name, spec=spec, kind="replica", new_events=[], tasks=[])
    replica.parent = replica.reports_to = service.id
    replica.params, replica.progress, replica.gpus = spec.params, {"drain": service.spec.service.drain}, 0
    served = {"name": service.name, "port": port_of(service), "ready": service.spec.service.ready}
    groups.change(replica, service=served | {"replicas": service.progress["total"]})
    replica.submitted_at, replica.state, replica.why = now, "queued", IN_LINE
    replica.started_at = replica.failure = None
    replica.approval = service.approval and service.approval | {"digest": reviews.digest_of(replica)}
    replica.note(now, "submitted", f"made by the service {service.id}")
    return replica
