"""Applies a peer's message. `parse` picks the handler by the message's topic, which is `KIND/SUBJECT`.

A handler raises `Refusal` for what the peer may not do. `inbox` calls it inside a transaction.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from pydantic import TypeAdapter

from rota.control.context import Context
from rota.control.federation.jobs.admission import Admission
from rota.control.federation.projects import membership
from rota.lifecycle.federated import participant
from rota.lifecycle.federated.messages import federation_of, report_of
from rota.lifecycle.federated_model import CoordinatorOrder, JobId, Message, Offer, SiteReport, SitesView
from rota.lifecycle.model import Job
from rota.peering.multiplexer import Refusal
from rota.store.jobs.unit_of_work import UnitOfWork

Apply = Callable[[UnitOfWork], None]

_JOB_ID: TypeAdapter[str] = TypeAdapter(JobId)


def handler_for(context: Context, peer: str, topic: str, body: str) -> tuple[Apply, str | None]:
    """Returns the function that applies the message, and the project that the message names, if any."""
    kind, _, subject = topic.partition("/")
    if kind == "offer":
        offer = Offer.model_validate_json(body)
        return Admission(context, peer, _JOB_ID.validate_python(subject), offer).store, offer.project
    if kind in PROJECT_HANDLERS:
        model, handle = PROJECT_HANDLERS[kind]
        message: Any = model.model_validate_json(body)
        return lambda changes: handle(changes, peer, message), message.project
    if kind in JOB_HANDLERS:
        message = JOB_HANDLERS[kind][0].model_validate_json(body)
        return partial(_apply_to_job, peer, kind, subject, message), None
    raise Refusal("malformed", f"this site knows no messages of the kind {kind}")


def _apply_to_job(peer: str, kind: str, job_id: str, message: Message, changes: UnitOfWork) -> None:
    # There is no job if its offer was refused outright, or if it has been purged.
    for job in changes.load([job_id]):
        federation = job.federation_spec
        if not (federation and peer in (federation.offers if kind == "report" else [federation.coordinator])):
            raise Refusal("not_in_job", f"it has no say in job {job_id}")
        JOB_HANDLERS[kind][1](job, peer, message)


def _apply_order(job: Job, peer: str, order: CoordinatorOrder) -> None:
    federation, status = federation_of(job)
    terms, here = federation.terms, federation.here
    if order.step == "start" and not (terms.can_run_at(order.sites) and set(order.sites) <= set(terms.sites)):
        raise Refusal("against_terms", f"it ordered job {job.id} to start at other sites than were approved")
    if not participant.supersedes(order, status.order):
        return
    status.order = order
    if (order.step, order.verdict) == ("end", "succeeded") and here in order.sites and not _is_done_here(job):
        # The order is kept without this site, so that dependent jobs do not run here on a false success.
        status.order = order.model_copy(update={"sites": [each for each in order.sites if each != here]})
        raise Refusal("against_terms", f"it said that job {job.id} succeeded here, where it is not done")


def _is_done_here(job: Job) -> bool:
    """Returns whether this site's part has done all that the terms ask of it."""
    federation, _ = federation_of(job)
    may_be_stopped = federation.terms.may_end_early or federation.terms.only_helps(federation.here)
    was_scheduled = job.attempt > 0 or bool(job.reservation)
    return job.is_ending or (was_scheduled if may_be_stopped else report_of(job).stage == "done")


def _apply_view(job: Job, peer: str, view: SitesView) -> None:
    federation, status = federation_of(job)
    others = {peer, *federation.terms.sites} - {federation.here}
    status.reports = {site: report for site, report in view.reports.items() if site in others}


def _apply_report(job: Job, peer: str, report: SiteReport) -> None:
    _, status = federation_of(job)
    before = status.reports.get(peer)
    if before is None or before.stage != "out" or report.stage == "out":
        status.reports = status.reports | {peer: report}


# The keys are those of version 1 of the peer protocol.
PROJECT_HANDLERS: dict[str, tuple[type[Message], Callable[[UnitOfWork, str, Any], None]]] = {
    "roster": (membership.MemberList, membership.receive_member_list),
    "membership": (membership.Membership, membership.receive_membership),
    "question": (membership.SyncRequest, membership.receive_sync_request),
    "answer": (membership.SyncReply, membership.receive_sync_reply),
    "write": (membership.VariableWrite, membership.receive_write),
}
JOB_HANDLERS: dict[str, tuple[type[Message], Callable[[Job, str, Any], None]]] = {
    "order": (CoordinatorOrder, _apply_order),
    "view": (SitesView, _apply_view),
    "report": (SiteReport, _apply_report),
}
