"""A job with `wait_for_reviews` starts only once every linked site has decided, or its submitter says so."""

from collections.abc import Collection

from rota.errors import Conflict
from rota.lifecycle.federated.letters import parts_of
from rota.lifecycle.model import Job

_UNDECIDED = ("receiving_code", "review")


def awaited_reviews(job: Job, away: Collection[str]) -> list[str]:
    """Returns the sites that it waits for although it could run without them."""
    pact, accord = parts_of(job)
    if not _waits(job) or accord.order.step not in ("wait", "reserve"):
        return []
    left = {
        site for site in pact.terms.sites if site not in accord.reports or accord.reports[site].stage != "out"
    }
    return [
        site
        for site in pact.offers
        if site not in away and pact.terms.can_run_at(left - {site})
        if (report := accord.reports.get(site)) is None
        or (report.stage == "held" and report.code in _UNDECIDED)
    ]


def proceed(job: Job, parts: Collection[Job], user: str, now: float) -> None:
    """`parts` are the open jobs of a workflow."""
    if job.pact and not job.pact.leads:
        raise Conflict(f"only {job.pact.coordinator}, which submitted job {job.id}, decides when it starts")
    able = [each for each in (job, *parts) if each.pact and each.spec.wait_for_reviews and not each.is_ending]
    if not (able := [each for each in able if parts_of(each)[0].terms.can_spare_a_site]):
        raise Conflict(f"job {job.id} waits for no site that it can do without; see `rota why {job.id}`")
    for each in filter(_waits, able):
        parts_of(each)[1].proceeds = True
        for noted in {each.id: each, job.id: job}.values():
            noted.note(
                now, "sites", f"{user} let {each.name} start without the sites that are still reviewing"
            )


def _waits(job: Job) -> bool:
    pact, accord = parts_of(job)
    return pact.leads and job.spec.wait_for_reviews and not (accord.proceeds or job.is_ending)
