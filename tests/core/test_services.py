"""The rules of services, against a machine that holds four replicas."""

from hypothesis import given, settings
from hypothesis import strategies as st

from rota.lifecycle import requests, services
from rota.lifecycle.endings import finish
from tests.support.jobs import job_of

ROOM = 4
WORKS, CRASHES, IS_SILENT = "works", "crashes", "is-silent"


class Machine:
    def __init__(self):
        self.now, self.fleets, self.fewest_ready = 1.0, [], ROOM

    @property
    def open(self):
        return [fleet for fleet in self.fleets if not fleet.service.is_final]

    @property
    def replicas(self):
        return [each for fleet in self.fleets for each in fleet.replicas if not each.is_final]

    @property
    def ready(self):
        return [each for each in self.replicas if services.is_ready(each)]

    def submit(self, behaviour, count):
        keys = {"command": behaviour, "replicas": count, "ports": ["web"], "backoff": 1}
        service = job_of(keys | {"name": "app", "service": {"drain": 1, "ready_timeout": 10}})
        service.kind, service.state = "service", "running"
        service.progress = {"total": count, "gpus_each": 0}
        self.fleets.append(services.Fleet(service, []))
        return service

    def run(self, seconds=70):
        for _ in range(seconds):
            self.now += 1
            for replica in self.replicas:
                self._move_on(replica)
            findings = {each.id: behaviour_of(each) == WORKS for each in self.replicas}
            services.step(self.open, findings, self.now)
            self.fewest_ready = min(self.fewest_ready, len(self.ready))

    def _move_on(self, replica):
        if replica.state == "queued" and sum(each.state != "queued" for each in self.replicas) < ROOM:
            replica.state, replica.attempt_started_at = "running", self.now
        elif replica.request == "cancel":
            finish(replica, "cancelled", replica.reason, 143, self.now)
        elif replica.state == "running" and behaviour_of(replica) == CRASHES:
            self.kill(replica)

    def kill(self, replica):
        finish(replica, "failed", "exited with code 1", 1, self.now)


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
    assert machine.fewest_ready >= max(min(before, after) - is_full, 1)


STEPS = st.one_of(
    st.tuples(st.just("submit"), BEHAVIOURS, COUNTS),
    st.tuples(st.just("scale"), st.integers(0, 1), st.integers(0, ROOM)),
    st.tuples(st.sampled_from(["kill", "cancel"]), st.integers(0, 3)),
    st.tuples(st.just("wait"), st.integers(1, 12)),
)


@given(st.lists(STEPS, max_size=14))
@settings(max_examples=60)
def test_whatever_happens_one_version_at_most_remains_with_all_its_replicas(steps):
    machine = Machine()
    machine.submit(WORKS, 2)
    for step, *values in steps:
        versions = [fleet.service for fleet in machine.open if not fleet.service.is_ending]
        if step == "submit" and len(machine.open) < 2:
            machine.submit(*values)
        elif step == "scale" and versions:
            services.scale(versions[values[0] % len(versions)], values[1], "ada", machine.now)
        elif step == "cancel" and versions:
            requests.cancel(versions[values[0] % len(versions)], "ada", machine.now)
        elif step == "kill" and machine.ready:
            machine.kill(machine.ready[values[0] % len(machine.ready)])
        machine.run(values[0] if step == "wait" else 1)
    machine.run()
    assert len(machine.open) <= 1
    wanted = [fleet.service.id for fleet in machine.open for _ in range(fleet.wanted)]
    assert [each.parent for each in machine.replicas] == wanted
    assert machine.replicas == machine.ready
