"""Letters from a peer. Each takes effect in the transaction that marks it as received, and so only once."""

import json
import logging
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

from pydantic import Field, TypeAdapter, ValidationError
from sqlalchemy import Connection

from rota.control.access import Caller
from rota.control.engine import PEERS_CHANGED, Engine
from rota.control.federation import rosters
from rota.control.federation.admission import Admission
from rota.control.rates import Rate
from rota.errors import RateLimited, Unavailable
from rota.federation.link import Refusal
from rota.lifecycle.federated import part
from rota.lifecycle.federated.letters import parts_of, report_of
from rota.lifecycle.federated.model import Digest, JobId, Message, Offer, Order, Report, View
from rota.lifecycle.model import Job
from rota.store import letters, peers, record
from rota.store.jobs import Changes, changing

_log = logging.getLogger(__name__)

MAX_BATCH = 100
_JOB_ID: TypeAdapter[str] = TypeAdapter(JobId)
_OFFER = re.compile(r"offer/(\w{1,64})")

_Effect = Callable[[Changes], None]


class _Read(NamedTuple):
    topic: str
    effect: _Effect
    mark: int
    """The number of the last letter that is received once this one is."""


class Letter(Message):
    seq: Annotated[int, Field(ge=1, lt=2**63)]
    topic: Annotated[str, Field(pattern=r"^[\w./-]+$", max_length=256)]
    body: str


class Batch(Message):
    letters: Annotated[list[Letter], Field(max_length=MAX_BATCH)] = []
    head: Digest | None = None
    """Of the sender's record, for this site to witness."""


class Mail:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._term = engine, engine.leadership.term
        self._refusals, self._from_anyone = Rate(60, "refusals"), Rate(600, "refusals")

    def refuse(self, who: str, subject: str, refusal: Refusal) -> None:
        if self._may_record(who):
            with self._engine.stores.database.write() as connection:
                _record(connection, who, subject, refusal)

    def receive(self, peer: str, batch: Batch) -> dict[str, object]:
        """Call for one batch of a peer at a time."""
        with self._engine.stores.database.read() as connection:
            row = peers.find(connection, peer)
        assert row is not None
        mark, read = row.received, list[_Read]()
        for letter in batch.letters:
            if letter.topic.startswith("offer/") and read:
                # It is checked outside the transaction, against what the letters before it have stored.
                self._commit(peer, read, None)
                read = []
            effect, mark = self._effect_of(peer, letter, mark), max(mark, letter.seq)
            read.append(_Read(letter.topic, effect, mark))
        if read or batch.head not in (None, row.their_head):
            self._commit(peer, read, batch.head)
        return {"received": mark, "witnessed": batch.head or row.their_head}

    def _commit(self, peer: str, read: Sequence[_Read], head: str | None) -> None:
        """The peer sends a letter until it is confirmed, so one that fails would hold up all after it."""
        try:
            changed = self._store(peer, read, head)
        except (Unavailable, Refusal):
            raise
        except Exception as error:
            if len(read) > 1:
                for each in read:
                    self._commit(peer, [each], head)
                return
            refusing = _refusing(_unforeseen(peer, error))
            changed = self._store(peer, [each._replace(effect=refusing) for each in read], head)
        of_projects = any(each.topic.partition("/")[0] in _OF_PROJECTS for each in read)
        self._engine.changed([*changed, *[PEERS_CHANGED] * of_projects])

    def _store(self, peer: str, read: Sequence[_Read], head: str | None) -> list[str]:
        with changing(self._engine.stores.database) as changes:
            connection = changes.connection
            self._term.fence(connection)
            if (row := peers.find(connection, peer)) is None or row.is_revoked:
                raise Refusal("revoked", f"{peer} has been revoked")
            for topic, effect, _ in read:
                try:
                    effect(changes)
                except Refusal as refusal:
                    self._turn_down(connection, peer, topic, refusal)
            mark = read[-1].mark if read else row.received
            peers.change(connection, peer, received=mark, their_head=head or row.their_head)
        return list(changes.jobs)

    def _turn_down(self, connection: Connection, peer: str, topic: str, refusal: Refusal) -> None:
        if self._may_record(peer):
            _record(connection, peer, topic, refusal)
        if (offer := _OFFER.fullmatch(topic)) and refusal.reason != "replayed":
            report = Report(stage="out", state="failed", code="refused")
            letters.post(connection, {(peer, f"report/{offer[1]}"): report})

    def _may_record(self, who: str) -> bool:
        """Or anybody who can reach the port could fill the disk."""
        with suppress(RateLimited):
            self._refusals.spend(who)
            self._from_anyone.spend(None)
            return True
        return False

    def _effect_of(self, peer: str, letter: Letter, mark: int) -> _Effect:
        try:
            if letter.seq <= mark:
                raise Refusal("replayed", f"its letter {letter.seq} has been received before")
            if len(letter.body) > letters.MAX_LETTER_BYTES:
                raise Refusal(
                    "too_large", f"a letter is above the limit of {letters.MAX_LETTER_BYTES:,} bytes"
                )
            return self._read(peer, letter)
        except Refusal as refusal:
            return _refusing(refusal)
        except ValidationError as error:
            first = error.errors()[0]
            return _refusing(Refusal("malformed", f"{json.dumps(first['loc'])[:200]}: {first['msg']}"))
        except Unavailable:
            raise
        except Exception as error:
            return _refusing(_unforeseen(peer, error))

    def _read(self, peer: str, letter: Letter) -> _Effect:
        kind, _, subject = letter.topic.partition("/")
        if kind == "offer":
            offer = Offer.model_validate_json(letter.body)
            admission = Admission(self._engine, peer, _JOB_ID.validate_python(subject), offer)
            # A refused offer is kept as a failed job, which is a record too.
            if admission.refusal and not self._may_record(peer):
                raise admission.refusal
            return admission.store
        if kind in _OF_PROJECTS:
            model, handle = _OF_PROJECTS[kind]
            body = model.model_validate_json(letter.body)
            return lambda changes: handle(changes, peer, body)
        if kind in _OF_JOBS:
            model, apply = _OF_JOBS[kind]
            body = model.model_validate_json(letter.body)

            def on_its_job(changes: Changes) -> None:
                # There is none if it was refused at the door, or has been purged.
                for job in changes.load([subject]):
                    if not (
                        job.pact
                        and (peer in job.pact.offers if kind == "report" else peer == job.pact.coordinator)
                    ):
                        raise Refusal("not_in_job", f"it has no say in job {subject}")
                    apply(job, peer, body)

            return on_its_job
        raise Refusal("malformed", f"this site knows no letters of the kind {kind}")


def _refusing(refusal: Refusal) -> _Effect:
    def refuse(_: Changes) -> None:
        raise refusal

    return refuse


def _unforeseen(peer: str, error: Exception) -> Refusal:
    _log.error("cannot apply a letter from %s", peer, exc_info=error)
    return Refusal("malformed", f"its letter could not be applied ({type(error).__name__}); see the log")


def _record(connection: Connection, who: str, subject: str, refusal: Refusal) -> None:
    detail = f"{refusal.reason}: {refusal}"[:2000]
    _log.warning("refused %s: %a", who, detail)
    record.append(connection, [record.Entry("refused", who, subject, detail)])
    Caller(f"site:{who}").did(connection, "peer.refused", subject, ascii(detail)[1:-1], allowed=False)


def _take_order(job: Job, peer: str, order: Order) -> None:
    pact, accord = parts_of(job)
    if order.step == "start" and not (
        pact.terms.can_run_at(order.sites) and set(order.sites) <= set(pact.terms.sites)
    ):
        raise Refusal("against_terms", f"it ordered job {job.id} to start at other sites than were approved")
    if not part.is_news(order, accord.order):
        return
    accord.order = order
    if (order.step, order.verdict) == ("end", "succeeded") and pact.here in order.sites and not _counts(job):
        # Or the jobs after it would run as if this one had.
        accord.order = order.model_copy(update={"sites": [each for each in order.sites if each != pact.here]})
        raise Refusal("against_terms", f"it said that job {job.id} succeeded here, where it is not done")


def _counts(job: Job) -> bool:
    """Whether this site's part has done all that the terms ask of it."""
    pact, _ = parts_of(job)
    may_be_stopped = pact.terms.may_end_early or pact.terms.only_helps(pact.here)
    has_had_its_turn = job.attempt > 0 or bool(job.reservation)
    return job.is_ending or (has_had_its_turn if may_be_stopped else report_of(job).stage == "done")


def _take_view(job: Job, peer: str, view: View) -> None:
    pact, accord = parts_of(job)
    others = {peer, *pact.terms.sites} - {pact.here}
    accord.reports = {site: report for site, report in view.reports.items() if site in others}


def _take_report(job: Job, peer: str, report: Report) -> None:
    _, accord = parts_of(job)
    before = accord.reports.get(peer)
    if before is None or before.stage != "out" or report.stage == "out":
        accord.reports = accord.reports | {peer: report}


_OF_PROJECTS: dict[str, tuple[type[Message], Callable[[Changes, str, Any], None]]] = {
    "roster": (rosters.Roster, rosters.receive_roster),
    "membership": (rosters.Membership, rosters.receive_membership),
    "write": (rosters.Write, rosters.receive_write),
}
_OF_JOBS: dict[str, tuple[type[Message], Callable[[Job, str, Any], None]]] = {
    "order": (Order, _take_order),
    "view": (View, _take_view),
    "report": (Report, _take_report),
}
