"""Federated jobs in the reconciler's pass."""

from collections.abc import Iterable

from rota.lifecycle import workflows
from rota.lifecycle.federated import part
from rota.lifecycle.federated.coordinator import Coordinator
from rota.lifecycle.federated.letters import parts_of
from rota.lifecycle.model import Job
from rota.store import groups, peers
from rota.store.jobs import Changes


def advance(changes: Changes, jobs: Iterable[Job], now: float) -> list[Job]:
    """Returns those of the jobs that are federated, and the ones that waited for them."""
    if not (found := [job for job in jobs if job.pact]):
        return []
    away = peers.away(changes.connection)
    # The list grows, as a part that ends frees those after it.
    for job in found:
        pact, accord = parts_of(job)
        if job.awaits and not pact.leads and accord.order.is_released and job.state == "waiting":
            _take_inputs(changes, job, now)
        order = None
        while order != accord.order:
            order = accord.order
            part.follow(job, now)
            if pact.leads and not part.may_begin(job):
                Coordinator(job, away, now).decide()
        part.explain(job, away)
        if job.is_final and not pact.leads:
            after = changes.load(id for id, _ in groups.dependents(changes.connection, [job.id]))
            found += [each for each in after if not each.is_final]
    return found


def _take_inputs(changes: Changes, job: Job, now: float) -> None:
    pact, accord = parts_of(job)
    sources = {each.name: each for each in changes.load(pact.sources.values())}
    if not (job.is_cleared and accord.has_code and all(each.is_final for each in sources.values())):
        return
    states = {name: sources[name].state if name in sources else "purged" for name in pact.sources}
    bad = [name for name, state in states.items() if state != "succeeded"]
    if bad and (job.spec.when != "always" or len(sources) < len(states)):
        part.drop_out(job, "skipped", "dependency_failed", f"{bad[0]} did not succeed at this site", now)
    else:
        workflows.release(job, sources, now)
