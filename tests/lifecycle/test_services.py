"""The rules of services, against a machine that holds four replicas."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rota.lifecycle import requests, services
from rota.lifecycle.endings import finish
from rota.lifecycle.reasons import Reason
from rota.lifecycle.status import ServiceStatus
from tests.support.jobs import job_of

ROOM = 4
WORKS, CRASHES, IS_SILENT = "works", "crashes", "is-silent"


class Machine:
    def __init__(self):
        self.now, self.replica_sets, self.fewest_ready, self.room = 1.0, [], ROOM, ROOM
        self.hung = set()

    @property
    def open(self):
        return [version for version in self.replica_sets if not version.service.is_final]

    @property
    def replicas(self):
        return [each for version in self.replica_sets for each in version.replicas if not each.is_final]

    @property
    def ready(self):
        return [each for each in self.replicas if services.is_ready(each)]

    def submit(self, behaviour, count):
        keys = {"command": behaviour, "replicas": count, "ports": ["web"], "backoff": 1}
        service = job_of(keys | {"name": "app", "service": {"drain": 1, "ready_timeout": 10}})
        service.state = "running"
        service.status = ServiceStatus(total=count)
        self.replica_sets.append(services.ReplicaSet(service, []))
        return service

    def run(self, seconds=70):
        for _ in range(seconds):
            self.now += 1
            for replica in self.replicas:
                self._move_on(replica)
            findings = {
                each.id: behaviour_of(each) == WORKS and each.id not in self.hung for each in self.replicas
            }
            services.step(self.open, findings, self.now)
            self.fewest_ready = min(self.fewest_ready, len(self.ready))

    def _move_on(self, replica):
        if replica.state == "queued" and sum(each.state != "queued" for each in self.replicas) < self.room:
            replica.state = "running"
            replica.started_at = replica.attempt_started_at = self.now
        elif replica.desired == "cancel":
            finish(replica, "cancelled", replica.why, 143, self.now)
        elif replica.state == "running" and behaviour_of(replica) == CRASHES:
            self.kill(replica)

    def kill(self, replica):
        finish(replica, "failed", Reason("task_failed", "exited with code 1"), 1, self.now)


def test_no_replica_is_given_up_on_for_time_in_which_nobody_could_ask_it():
    machine = Machine()
    service = machine.submit(IS_SILENT, 1)
    machine.run(3)
    (replica,) = machine.replicas
    services.step(machine.open, {}, 1000)
    services.step(machine.open, {replica.id: False}, 1001, watched_since=995)
    assert service.state == "running"
    services.step(machine.open, {replica.id: False}, 1005, watched_since=995)
    assert "was not ready within 10s" in service.reason


def behaviour_of(job):
    return next(iter(job.spec.roles.values())).command


COUNTS, BEHAVIOURS = st.integers(1, ROOM), st.sampled_from([WORKS, CRASHES, IS_SILENT])


@given(COUNTS, BEHAVIOURS, COUNTS)
@settings(max_examples=48)
def test_an_update_ends_with_one_version_whole_and_never_more_than_one_short(before, behaviour, after):
    machine = Machine()
    old = machine.submit(WORKS, before)
    machine.run(5)
    machine.fewest_ready = before
    new = machine.submit(behaviour, after)
    machine.run()
    winner, count = (new, after) if behaviour == WORKS else (old, before)
    assert (old.state, new.state) == (("succeeded", "running") if winner is new else ("running", "failed"))
    assert [each.parent for each in machine.ready] == [winner.id] * count
    assert machine.replicas == machine.ready
    is_full = ROOM in (before, after)
    assert machine.fewest_ready >= max(min(before, count) - is_full, 1)


def serving(count, room):
    machine = Machine()
    machine.room = room
    service = machine.submit(WORKS, count)
    machine.run(5)
    machine.fewest_ready = len(machine.ready)
    return machine, service


def test_an_update_goes_through_though_there_is_room_for_only_some():
    machine, old = serving(3, room=2)
    new = machine.submit(WORKS, 3)
    machine.run()
    assert (old.state, [each.parent for each in machine.ready]) == ("succeeded", [new.id] * 2)
    assert machine.fewest_ready == 1


def test_an_update_that_finds_no_room_rolls_back_and_says_so():
    machine, old = serving(1, room=1)
    new = machine.submit(WORKS, 1)
    machine.run()
    assert (old.state, new.state, machine.fewest_ready) == ("running", "failed", 1)
    assert "found no room within 10s (free some, or pause the service before you update it)" in new.reason


@pytest.mark.parametrize("seconds", range(1, 16))
def test_an_update_that_is_cancelled_at_any_moment_leaves_no_gap(seconds):
    machine, old = serving(2, room=2)
    new = machine.submit(WORKS, 2)
    machine.run(seconds)
    if old.state == "running":
        requests.cancel(new, "ada", machine.now)
    machine.run()
    assert (len(machine.open), len(machine.ready), machine.fewest_ready >= 1) == (1, 2, True)


def test_a_service_that_is_short_of_room_outlasts_a_replica_that_hangs():
    machine, service = serving(3, room=2)
    hung = machine.ready[0]
    machine.hung.add(hung.id)
    machine.run()
    assert (service.state, hung.state, len(machine.ready)) == ("running", "cancelled", 2)


def test_a_paused_version_ends_once_a_later_one_serves():
    machine, old = serving(1, room=2)
    old.state = machine.ready[0].state = "paused"
    new = machine.submit(WORKS, 1)
    machine.run()
    assert (old.state, [each.parent for each in machine.replicas]) == ("succeeded", [new.id])


STEPS = st.one_of(
    st.tuples(st.just("submit"), BEHAVIOURS, COUNTS),
    st.tuples(st.just("scale"), st.integers(0, ROOM)),
    st.tuples(st.sampled_from(["kill", "cancel"]), st.integers(0, 3)),
    st.tuples(st.just("wait"), st.integers(1, 12)),
)


@given(st.lists(STEPS, max_size=14))
@settings(max_examples=60)
def test_whatever_happens_one_version_at_most_remains_with_all_its_replicas(steps):
    machine = Machine()
    machine.submit(WORKS, 2)
    for step, *values in steps:
        versions = [version.service for version in machine.open if not version.service.is_ending]
        if step == "submit" and len(machine.open) < 2:
            machine.submit(*values)
        elif step == "scale" and len(versions) == 1:
            services.scale(versions[0], values[0], "ada", machine.now)
        elif step == "cancel" and versions:
            requests.cancel(versions[values[0] % len(versions)], "ada", machine.now)
        elif step == "kill" and machine.ready:
            machine.kill(machine.ready[values[0] % len(machine.ready)])
        machine.run(values[0] if step == "wait" else 1)
    machine.run()
    assert len(machine.open) <= 1
    wanted = [version.service.id for version in machine.open for _ in range(version.wanted)]
    assert [each.parent for each in machine.replicas] == wanted
    assert machine.replicas == machine.ready
