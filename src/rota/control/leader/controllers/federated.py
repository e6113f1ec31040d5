"""Moves federated jobs on: the coordinator decides, and each site follows its latest order."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from rota.control.leader.controllers.base import Controller, Pass
from rota.errors import Unavailable
from rota.lifecycle import attempts, workflows
from rota.lifecycle.federated import closing, participant
from rota.lifecycle.federated.coordinator import Coordinator
from rota.lifecycle.federated.messages import federation_of
from rota.lifecycle.model import Job, Placement
from rota.store.federation import peers
from rota.store.jobs import needs
from rota.store.jobs.unit_of_work import UnitOfWork

if TYPE_CHECKING:
    from rota.control.federation.runtime.service import FederationService


class FederatedController(Controller):
    def __init__(self, tunnel: Callable[[], "FederationService | None"]) -> None:
        """`tunnel` returns None until the connections to other sites are up."""
        self._tunnel = tunnel

    def close_attempt(self, job: Job, now: float) -> bool:
        if job.federation_status:
            closing.close_attempt(job, now)
        return job.federation_status is not None

    def reconcile(self, current: Pass, jobs: Sequence[Job]) -> None:
        _advance(current.changes, jobs, current.now)

    def reserve(self, job: Job, placements: list[Placement], now: float) -> bool:
        if job.federation_status:
            participant.reserve(job, placements, now)
        return job.federation_status is not None

    def start_reserved(self, current: Pass) -> None:
        for job in _advance(current.changes, list(current.changes.jobs.values()), current.now):
            if participant.may_begin(job) and not current.begin(job, job.reservation):
                attempts.release_reservation(job, current.now)
                current.enqueue([job.id])
            current.changed(job)

    def before_render(self, job: Job) -> None:
        if job.federation_status:
            self._require_tunnel().open_tunnel_ports(job)

    def before_sync(self, job: Job) -> None:
        if job.federation_spec and (job.desired == "cancel" or job.state == "cancelled"):
            self._require_tunnel().close_tunnel_ports(job)

    def notice(self, jobs: Sequence[Job]) -> None:
        if (tunnel := self._tunnel()) and (federated := [job for job in jobs if job.federation_spec]):
            tunnel.notice(federated)

    def _require_tunnel(self) -> "FederationService":
        if (tunnel := self._tunnel()) is None:
            raise Unavailable("the connections to other sites are not up yet")
        return tunnel


def _advance(changes: UnitOfWork, jobs: Iterable[Job], now: float) -> list[Job]:
    """Returns those of the jobs that are federated, and the ones that waited for them."""
    if not (found := [job for job in jobs if job.federation_spec]):
        return []
    away = peers.away(changes.connection)
    # The list grows, as a part that ends frees those after it.
    for job in found:
        federation, status = federation_of(job)
        is_released = job.inputs_pending and not federation.is_coordinator and status.order.is_released
        if is_released and job.state == "waiting":
            _take_inputs(changes, job, now)
        order = None
        while order != status.order:
            order = status.order
            participant.follow(job, now)
            if federation.is_coordinator and not participant.may_begin(job):
                Coordinator(job, away, now).decide()
        participant.explain(job, away)
        if job.is_final and not federation.is_coordinator:
            after = changes.load(needs.dependents(changes.connection, job.id))
            found += [each for each in after if not each.is_final]
    return found


def _take_inputs(changes: UnitOfWork, job: Job, now: float) -> None:
    federation, status = federation_of(job)
    sources = {each.name: each for each in changes.load(federation.sources.values())}
    if not (job.is_approved and status.has_code and all(each.is_final for each in sources.values())):
        return
    states = {name: sources[name].state if name in sources else "purged" for name in federation.sources}
    bad = [name for name, state in states.items() if state != "succeeded"]
    if bad and (job.spec.when != "always" or len(sources) < len(states)):
        why = f"{bad[0]} did not succeed at this site"
        participant.drop_out(job, "skipped", "dependency_failed", why, now)
    else:
        workflows.release(job, sources, now)
