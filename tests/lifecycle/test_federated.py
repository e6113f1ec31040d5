"""The start protocol, with letters that are late and sites that are cut off, fail and withdraw."""

import random

import pytest

from rota.lifecycle import attempts, requests
from rota.lifecycle.facts import Ended, Started
from rota.lifecycle.federated import closing, participant, pending_reviews
from rota.lifecycle.federated.coordinator import Coordinator
from rota.lifecycle.federated.messages import messages_of
from rota.lifecycle.federated_model import (
    CoordinatorOrder,
    FederationSpec,
    FederationStatus,
    Offer,
    RoleSummary,
    Terms,
)
from rota.lifecycle.model import Job, Placement
from rota.spec.models import NativeSpec

HERE, SITES = "a", ["a", "b", "c", "d"]


class World:
    def __init__(self, seed):
        self.random, self.now, self.cut_off = random.Random(seed), 1.0, set()
        working = SITES[self.random.randrange(2) :]
        self.terms = Terms(
            roles={"main": RoleSummary(sites=working, replicas=1, ports={}, helper=False)},
            min_sites=self.random.randint(1, len(working)),
            required_sites=self.random.sample(working, self.random.randrange(2)),
            retries=self.random.randrange(3),
            site_timeout=10,
            may_end_early=False,
        )
        offers = dict.fromkeys(SITES[1:], Offer(project="p", terms=self.terms, spec={}))
        self.jobs, self.ran, self.final, self.unbidden = {}, [], {}, set()
        for site in SITES:
            spec = NativeSpec(roles={"main": {"command": "x"}} if site in working else {})
            job = self.jobs[site] = Job("id", "job", "me", "default", 0, {}, spec, 0, state="waiting")
            job.federation_spec = FederationSpec(
                project="p", here=site, coordinator=HERE, terms=self.terms, offers=offers
            )
            job.federation_status = FederationStatus()

    def pass_at(self, site, facts=()):
        job, away = self.jobs[site], self.cut_off if site == HERE else [HERE] * (site in self.cut_off)
        attempts.observe(job, facts, self.now)
        attempts.advance(job, self.now, close=closing.close_attempt)
        for _ in range(4):
            participant.follow(job, self.now)
            if participant.may_begin(job):
                assert self.terms.can_run_at(job.federation_status.order.sites)
                self.ran.append((site, job.federation_status.round))
                attempts.begin(job, job.reservation, self.now)
                attempts.observe(job, [Started(job.key_of(job.tasks[0]), self.now)], self.now)
            if site == HERE:
                Coordinator(job, away, self.now).decide()
        participant.explain(job, away)
        if job.is_ending and job.federation_status.order.step != "end":
            self.unbidden.add(site)
        assert (attempts.next_deadline(job) or self.now + 1) > self.now, "an alarm would ring for ever"
        assert self.final.setdefault(site, job.state) == job.state if job.is_final else site not in self.final

    def deliver(self, site):
        if site != HERE and site not in self.cut_off:
            lead, job = self.jobs[HERE], self.jobs[site]
            if self.random.random() < 0.5:
                lead.federation_status.reports = lead.federation_status.reports | {
                    site: messages_of(job)[HERE, "report/id"]
                }
                self.pass_at(HERE)
            elif participant.supersedes(
                order := messages_of(lead)[site, "order/id"], job.federation_status.order
            ):
                job.federation_status.order = order
                self.pass_at(site)

    def work(self, site, **ending):
        job = self.jobs[site]
        if job.state == "queued":
            participant.reserve(job, [Placement("node")], self.now)
        live = [job.key_of(task) for task in job.tasks if task.is_live]
        ending = {"stopped": True} if job.state == "stopping" else ending
        self.pass_at(site, [Ended(key, self.now, **ending) for key in live if ending])

    def trouble(self, site):
        job, roll = self.jobs[site], self.random.random()
        if roll < 0.4:
            self.cut_off ^= {site} - {HERE}
        elif roll < 0.55:
            self.now += self.random.choice([6, 12, 40])
        elif roll < 0.78:
            self.work(site, lost="its node")
        elif roll < 0.8:
            requests.cancel(job, "someone", self.now)
        elif roll < 0.9 and not (job.is_ending or job.federation_status.order.step == "end"):
            requests.pause(job, "someone", self.now)
        elif job.reservation:
            attempts.release_reservation(job, self.now)
        else:
            attempts.preempt(job, "preempted", self.now)
        self.pass_at(site)

    def step(self, *, is_calm):
        site, roll = self.random.choice(SITES), self.random.random()
        self.now += 0.2 if is_calm else 0.01
        if roll < 0.6:
            self.deliver(site)
        elif roll < 0.92 or is_calm:
            if is_calm and self.jobs[site].state == "paused":
                requests.resume(self.jobs[site], "someone", self.now)
            self.work(site, **{"exit_code": int(roll > 0.85)} if self.random.random() < 0.1 else {})
        else:
            self.trouble(site)


@pytest.mark.slow
def test_all_sites_agree_once_the_trouble_is_over():
    seen = set()
    for seed in range(120):
        world = World(seed)
        for _ in range(world.random.randrange(300)):
            world.step(is_calm=False)
        world.cut_off = set()
        for _ in range(5000):
            if len(world.final) < len(SITES):
                world.step(is_calm=True)
        jobs, verdict = world.jobs, world.jobs[HERE].state
        assert len(world.final) == len(SITES), (seed, {site: job.reason for site, job in jobs.items()})
        assert len(world.ran) == len(set(world.ran)), seed
        counted = jobs[HERE].federation_status.order.sites if verdict == "succeeded" else ()
        assert verdict != "succeeded" or world.terms.can_run_at(counted), seed
        for site, job in jobs.items():
            has_gone_its_own_way = site in world.unbidden
            if site in counted and not has_gone_its_own_way:
                assert (job.state, job.tasks[0].state) == ("succeeded", "succeeded"), seed
            elif not has_gone_its_own_way:
                assert job.state == ("skipped" if verdict == "succeeded" and site != HERE else verdict), seed
            else:
                assert job.state in ("cancelled", "failed"), seed
        seen.add(verdict)
    assert seen == {"succeeded", "failed", "cancelled"}


def test_an_order_that_is_heard_after_the_reservation_expired_starts_nothing():
    world = World(0)
    job = world.jobs["b"]
    job.federation_status.order = CoordinatorOrder(step="reserve")
    world.pass_at("b")
    world.work("b")
    job.federation_status.order, world.now = (
        CoordinatorOrder(step="start", sites=world.terms.sites),
        job.federation_status.expires_at,
    )
    world.pass_at("b")
    assert (world.ran, job.federation_status.code, job.reservation) == ([], "reservation_expired", [])


def test_an_order_has_no_verdict_before_the_end():
    world = World(0)
    world.pass_at(HERE)
    assert messages_of(world.jobs[HERE])["b", "order/id"].model_dump()["verdict"] is None


def served_by_a(*, helper=False, **keys):
    """A server with a port, and clients of which it needs only one."""
    world = World(0)
    roles = {
        "main": RoleSummary(sites=[HERE], replicas=1, ports={"rpc": 1}, helper=False),
        "client": RoleSummary(sites=SITES[1:], replicas=1, ports={}, helper=helper, optional=True),
    }
    world.terms = Terms(
        roles=roles, min_sites=1, required_sites=[], retries=0, site_timeout=10, may_end_early=False
    )
    for site, job in world.jobs.items():
        job.federation_spec = job.federation_spec.model_copy(update={"terms": world.terms})
        job.spec = NativeSpec(roles={"main": {"command": "x", "helper": helper and site != HERE}}, **keys)
    return world


def settle(world, seconds=0):
    world.now += seconds
    for site in SITES * 30:
        world.deliver(site)
        world.work(site)
    return world.jobs[HERE]


def test_it_waits_for_the_review_of_a_linked_site_and_holds_no_room_meanwhile():
    world = served_by_a(wait_for_reviews=True)
    world.jobs["d"].approval = {"verdict": "pending", "why": "", "note": None}
    job = settle(world)
    assert (settle(world, 1e6).reason_code, job.federation_status.round, world.ran) == (
        "waiting_for_reviews",
        0,
        [],
    )
    world.cut_off = {"d"}
    assert settle(world).reservation
    world.cut_off = set()
    assert (settle(world).reservation, settle(world, 1e6).reason_code) == ([], "waiting_for_reviews")
    pending_reviews.proceed(job, [], "me", world.now)
    settle(world)
    assert settle(world, 10).federation_status.started_with == ["a", "b", "c"]


RESET = b"Traceback (most recent call last):\nConnectionResetError: [Errno 104] Connection reset by peer\n"


@pytest.mark.parametrize(
    ("tail", "reason"),
    [
        (RESET, "failed at c (a task failed)"),
        (b"EOFError\n", "main-0 exited with code 1; it also failed at c (a task failed)"),
    ],
)
def test_the_blame_waits_for_the_failure_that_caused_the_servers(tail, reason):
    world = served_by_a()
    settle(world)
    world.work("c", exit_code=1)
    world.work(HERE, exit_code=1, tail=tail)
    settle(world)
    assert (settle(world, 2).state, world.jobs[HERE].reason) == ("failed", reason)


def test_a_server_that_fails_because_a_client_was_lost_starts_again():
    world = served_by_a()
    settle(world)
    world.work("c", lost="its node")
    world.work(HERE, exit_code=1, tail=RESET)
    settle(world)
    assert (settle(world, 5).attempt, world.jobs[HERE].retries_used) == (2, 0)


def test_a_success_names_the_helpers_that_failed_at_the_last_moment_or_cannot_be_reached():
    world = served_by_a(helper=True)
    settle(world)
    world.cut_off = {"d"}
    world.work("c", exit_code=1)
    world.work(HERE, exit_code=0)
    settle(world)
    job = settle(world, 2)
    assert (job.state, job.reason_code) == ("succeeded", "complete_in_part")
    assert job.reason.endswith("cannot vouch for the tasks at c (a task failed), d (cannot be reached)")
