"""Updates open federated jobs when a site is revoked, or leaves a project."""

import time

from rota.lifecycle import requests
from rota.lifecycle.federated.messages import federation_of
from rota.lifecycle.federated_model import SiteReport
from rota.lifecycle.reasons import Reason
from rota.store.jobs import queries
from rota.store.jobs.unit_of_work import UnitOfWork


def apply_to_jobs(changes: UnitOfWork, site: str | None, project: str | None, code: str, reason: str) -> None:
    """Cancels the open jobs that need `site`, or marks it as out of those that this site coordinates.

    A `site` of None means this one, and a `project` of None means every project.
    """
    for job in changes.load(queries.open_federated(changes.connection)):
        federation, status = federation_of(job)
        if project not in (None, federation.project):
            continue
        if site in (None, federation.coordinator):
            requests.end_early(job, Reason("link_ended", f"cancelled: {reason}"), time.time())
        elif site and site in federation.offers:
            status.reports = status.reports | {site: SiteReport(stage="out", state="cancelled", code=code)}
        # The coordinator hears of a site that leaves, but not of one that another has revoked.
        elif code == "revoked" and not federation.terms.can_run_at(set(federation.terms.sites) - {site}):
            requests.end_early(job, Reason("link_ended", f"cancelled: {reason}"), time.time())
