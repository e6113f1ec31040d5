"""What becomes of open jobs when a site is revoked, or leaves a project."""

import time

from rota.lifecycle import requests
from rota.lifecycle.federated.letters import parts_of
from rota.lifecycle.federated.model import Report
from rota.lifecycle.reasons import Reason
from rota.store import queries
from rota.store.jobs import Changes


def sever(changes: Changes, site: str | None, project: str | None, code: str, reason: str) -> None:
    """With no `site`, it is this one that leaves. With no `project`, all are meant."""
    for job in changes.load(queries.open_federated(changes.connection)):
        pact, accord = parts_of(job)
        if project not in (None, pact.project):
            continue
        if site in (None, pact.coordinator):
            requests.end_early(job, Reason("link_ended", f"cancelled: {reason}"), time.time())
        elif site and site in pact.offers:
            accord.reports = accord.reports | {site: Report(stage="out", state="cancelled", code=code)}
        # The coordinator hears of a site that leaves, but not of one that another has revoked.
        elif code == "revoked" and not pact.terms.can_run_at(set(pact.terms.sites) - {site}):
            requests.end_early(job, Reason("link_ended", f"cancelled: {reason}"), time.time())
