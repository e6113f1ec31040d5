"""Letters from a peer. Each takes effect in the transaction that marks it as received, and so only once.

One that may be ahead of the host's roster is kept, with those that follow it, until the host has been asked.
"""

import json
import logging
import re
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

from pydantic import Field, TypeAdapter, ValidationError
from sqlalchemy import Connection, Row

from rota.control.engine import PEERS_CHANGED, Engine
from rota.control.federation import refusals, rosters
from rota.control.federation.absence import Absent
from rota.control.federation.admission import Admission
from rota.control.rates import Rate
from rota.errors import RateLimited, Unavailable
from rota.federation.link import Refusal
from rota.lifecycle.federated import part
from rota.lifecycle.federated.letters import parts_of, report_of
from rota.lifecycle.federated.model import Digest, JobId, Message, Offer, Order, Report, View
from rota.lifecycle.model import Job
from rota.store import early, letters, peers, projects
from rota.store.early import Pile
from rota.store.jobs import Changes, changing

_log = logging.getLogger(__name__)

MAX_BATCH = 100
_MAX_KEPT, _MAX_KEPT_BYTES, _MAX_KEPT_SECONDS = 1000, 16 * 1024**2, 3600
"""Past these, a peer's oldest letters are judged without the host, which may never answer."""
_MAX_UNCONFIRMED = 10_000
"""A peer that has left so many letters unconfirmed is not told of each offer that is turned down."""
_TOLD_OF_AN_OFFER = {"invalid", "no_template", "not_writable", "out_of_bounds", "unbound", "against_rules"}
_TOLD_OF_AN_OFFER |= {"dependency_failed", "too_many"}
_JOB_ID: TypeAdapter[str] = TypeAdapter(JobId)
_OFFER = re.compile(r"offer/(\w{1,64})")

_Effect = Callable[[Changes], None]


class _Read(NamedTuple):
    topic: str
    body: str
    effect: _Effect
    project: str | None = None
    """That it names. A letter about a job names none."""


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
        self._questions = Rate(60, "questions")
        self._turns: dict[str, threading.Lock] = {}

    def receive(self, peer: str, batch: Batch) -> dict[str, object]:
        with self._turn_of(peer):
            receipt = self._receive(peer, batch)
        with self._engine.stores.database.read() as connection:
            piles = [pile for pile in early.piles(connection) if _has_a_say(connection, peer, pile)]
        self._take_up(piles)
        return receipt

    def take_up_all(self) -> None:
        """For what no letter brings about: a new leader, a parting at this site, and the passing of time."""
        with self._engine.stores.database.read() as connection:
            piles = early.piles(connection)
        self._take_up(piles)

    def _take_up(self, piles: Iterable[Pile]) -> None:
        for pile in piles:
            steps = 0
            with self._turn_of(pile.peer):
                while self._take_up_the_first(pile):
                    steps += 1
            if steps:
                self._engine.changed([PEERS_CHANGED])

    def _turn_of(self, peer: str) -> threading.Lock:
        return self._turns.setdefault(peer, threading.Lock())

    def _receive(self, peer: str, batch: Batch) -> dict[str, object]:
        with self._engine.stores.database.read() as connection:
            row = peers.find(connection, peer)
        assert row is not None
        mark, read = row.received, list[tuple[_Read, int]]()
        for letter in batch.letters:
            if letter.topic.startswith("offer/") and read:
                # It is checked outside the transaction, against what the letters before it have stored.
                self._commit(peer, read, None)
                read = []
            if letter.seq <= mark:
                refusal = Refusal("replayed", f"its letter {letter.seq} has been received before")
                read.append((_Read(letter.topic, "", _refusing(refusal)), mark))
            else:
                read.append((self._read(peer, letter.topic, letter.body), mark := letter.seq))
        if read or batch.head not in (None, row.their_head):
            self._commit(peer, read, batch.head)
        return {"received": mark, "witnessed": batch.head or row.their_head}

    def _commit(self, peer: str, read: Sequence[tuple[_Read, int]], head: str | None) -> None:
        """Each comes with the number of the last letter that is received once it is.

        The peer sends a letter until it is confirmed, so one that fails would hold up all after it.
        """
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
            changed = self._store(
                peer, [(_Read(each.topic, "", refusing), mark) for each, mark in read], head
            )
        of_projects = any(each.topic.partition("/")[0] in _OF_PROJECTS for each, _ in read)
        self._engine.changed([*changed, *[PEERS_CHANGED] * of_projects])

    def _store(self, peer: str, read: Sequence[tuple[_Read, int]], head: str | None) -> list[str]:
        with changing(self._engine.stores.database) as changes:
            connection = changes.connection
            self._term.fence(connection)
            if (row := peers.find(connection, peer)) is None or row.is_revoked:
                raise Refusal("revoked", f"{peer} has been revoked")
            kept = early.topics(connection, peer)
            for letter, _ in read:
                if pile := _pile_for(letter, kept) or self._apply(changes, peer, letter, may_wait=True):
                    early.add(connection, pile, letter.topic, letter.body)
                    kept.setdefault(pile, set()).add(letter.topic)
            mark = read[-1][1] if read else row.received
            peers.change(connection, peer, received=mark, their_head=head or row.their_head)
        return list(changes.jobs)

    def _apply(self, changes: Changes, peer: str, letter: _Read, *, may_wait: bool) -> Pile | None:
        """Returns where to keep it, if it is too soon to say."""
        try:
            letter.effect(changes)
        except Refusal as refusal:
            if may_wait and isinstance(refusal, Absent) and refusal.may_be_early:
                return Pile(peer, refusal.project)
            self._turn_down(changes.connection, peer, letter.topic, refusal)
        return None

    def _take_up_the_first(self, pile: Pile) -> bool:
        """Whether it has now been applied, turned down or asked about."""
        with self._engine.stores.database.read() as connection:
            if (kept := early.first(connection, pile)) is None:
                return False
            may_wait = _may_wait(connection, kept)

        def store(letter: _Read) -> bool:
            with changing(self._engine.stores.database) as changes:
                connection = changes.connection
                self._term.fence(connection)
                # Its sender may have been revoked meanwhile.
                if early.first(connection, pile) != kept:
                    return False
                if self._apply(changes, pile.peer, letter, may_wait=may_wait):
                    return self._ask_about(connection, pile, kept.number)
                early.remove(connection, pile, kept.number)
            self._engine.changed(list(changes.jobs))
            return True

        try:
            return store(self._read(pile.peer, kept.topic, kept.body))
        except Unavailable:
            raise
        except Exception as error:
            return store(_Read(kept.topic, "", _refusing(_unforeseen(pile.peer, error))))

    def _ask_about(self, connection: Connection, pile: Pile, number: int) -> bool:
        if early.asked(connection, pile.project) < number:
            with suppress(RateLimited):
                self._questions.spend(pile.peer)
                rosters.ask_the_host(connection, pile.project)
                return True
        return False

    def _turn_down(self, connection: Connection, peer: str, topic: str, refusal: Refusal) -> None:
        refusals.record(connection, refusals.repeat_of(peer, topic, refusal))
        is_answered = (offer := _OFFER.fullmatch(topic)) and refusal.reason != "replayed"
        if offer and is_answered and letters.count(connection, peer) < _MAX_UNCONFIRMED:
            code = refusal.reason if refusal.reason in _TOLD_OF_AN_OFFER else "refused"
            report = Report(stage="out", state="failed", code=code)
            letters.post(connection, {(peer, f"report/{offer[1]}"): report}, kind="refused offer")

    def _read(self, peer: str, topic: str, body: str) -> _Read:
        try:
            if len(body) > letters.MAX_LETTER_BYTES:
                raise Refusal(
                    "too_large", f"a letter is above the limit of {letters.MAX_LETTER_BYTES:,} bytes"
                )
            return _Read(topic, body, *self._effect_of(peer, topic, body))
        except Absent as absent:
            return _Read(topic, body, _refusing(absent), absent.project)
        except Refusal as error:
            refusal = error
        except ValidationError as error:
            first = error.errors()[0]
            refusal = Refusal("malformed", f"{json.dumps(first['loc'])[:200]}: {first['msg']}")
        except Unavailable:
            raise
        except Exception as error:
            refusal = _unforeseen(peer, error)
        return _Read(topic, "", _refusing(refusal))

    def _effect_of(self, peer: str, topic: str, text: str) -> tuple[_Effect, str | None]:
        """And the project that it names."""
        kind, _, subject = topic.partition("/")
        if kind == "offer":
            offer = Offer.model_validate_json(text)
            admission = Admission(self._engine, peer, _JOB_ID.validate_python(subject), offer)
            return admission.store, offer.project
        if kind in _OF_PROJECTS:
            model, handle = _OF_PROJECTS[kind]
            body: Any = model.model_validate_json(text)
            return lambda changes: handle(changes, peer, body), body.project
        if kind in _OF_JOBS:
            model, apply = _OF_JOBS[kind]
            body = model.model_validate_json(text)

            def on_its_job(changes: Changes) -> None:
                # There is none if it was refused at the door, or has been purged.
                for job in changes.load([subject]):
                    if not (
                        job.pact
                        and (peer in job.pact.offers if kind == "report" else peer == job.pact.coordinator)
                    ):
                        raise Refusal("not_in_job", f"it has no say in job {subject}")
                    apply(job, peer, body)

            return on_its_job, None
        raise Refusal("malformed", f"this site knows no letters of the kind {kind}")


def _pile_for(letter: _Read, kept: Mapping[Pile, Set[str]]) -> Pile | None:
    """That it must not overtake. One that is refused in any case has no body."""
    subject = letter.topic.partition("/")[2]
    for pile, topics in kept.items() if letter.body else ():
        if letter.project == pile.project or any(
            f"{kind}/{subject}" in topics for kind in ("offer", *_OF_JOBS)
        ):
            return pile
    return None


def _may_wait(connection: Connection, kept: Row[Any]) -> bool:
    count, size = early.amount(connection, kept.peer)
    is_within_limits = (
        count <= _MAX_KEPT and size <= _MAX_KEPT_BYTES and time.time() - kept.at < _MAX_KEPT_SECONDS
    )
    return is_within_limits and early.answered(connection, kept.project) < kept.number


def _has_a_say(connection: Connection, peer: str, pile: Pile) -> bool:
    project = projects.find(connection, pile.project)
    return peer in (pile.peer, project and project.host)


def _refusing(refusal: Refusal) -> _Effect:
    def refuse(_: Changes) -> None:
        raise refusal

    return refuse


def _unforeseen(peer: str, error: Exception) -> Refusal:
    _log.error("cannot apply a letter from %s", peer, exc_info=error)
    return Refusal("malformed", f"its letter could not be applied ({type(error).__name__}); see the log")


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
    "question": (rosters.Question, rosters.receive_question),
    "answer": (rosters.Answer, rosters.receive_answer),
    "write": (rosters.Write, rosters.receive_write),
}
_OF_JOBS: dict[str, tuple[type[Message], Callable[[Job, str, Any], None]]] = {
    "order": (Order, _take_order),
    "view": (View, _take_view),
    "report": (Report, _take_report),
}
