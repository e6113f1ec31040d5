"""Holds a job with `wait_for_reviews` until every linked site has decided, or its submitter proceeds."""

from collections.abc import Collection

from rota.errors import Conflict
from rota.lifecycle.federated.messages import federation_of
from rota.lifecycle.model import Job

_UNDECIDED = ("receiving_code", "review")


def awaited_reviews(job: Job, away: Collection[str]) -> list[str]:
    """Returns the sites that the job waits for although it could run without them."""
    federation, status = federation_of(job)
    if not _waits(job) or status.order.step not in ("wait", "reserve"):
        return []
    out = {site for site, report in status.reports.items() if report.stage == "out"}
    remaining = set(federation.terms.sites) - out
    return [
        site
        for site in federation.offers
        if site not in away and federation.terms.can_run_at(remaining - {site})
        if (report := status.reports.get(site)) is None
        or (report.stage == "held" and report.code in _UNDECIDED)
    ]


def proceed(job: Job, children: Collection[Job], user: str, now: float) -> None:
    """Lets a job start without the pending reviews. For a workflow, `children` holds its open jobs."""
    if job.federation_spec and not job.federation_spec.is_coordinator:
        raise Conflict(
            f"only {job.federation_spec.coordinator}, which submitted job {job.id}, decides when it starts"
        )
    federated = (each for each in (job, *children) if each.federation_spec and not each.is_ending)
    waiting = (each for each in federated if each.spec.wait_for_reviews)
    if not (able := [each for each in waiting if federation_of(each)[0].terms.can_spare_a_site]):
        raise Conflict(f"job {job.id} waits for no site that it can do without; see `rota why {job.id}`")
    for each in filter(_waits, able):
        federation_of(each)[1].proceeds = True
        message = f"{user} let {each.name} start without the sites that are still reviewing"
        for noted in {each.id: each, job.id: job}.values():
            noted.note(now, "sites", message)


def _waits(job: Job) -> bool:
    federation, status = federation_of(job)
    return federation.is_coordinator and job.spec.wait_for_reviews and not (status.proceeds or job.is_ending)
