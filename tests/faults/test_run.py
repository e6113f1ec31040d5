"""Short fault runs, in which each kind of fault strikes once."""

import pytest

from tests.faults import checks
from tests.faults.rigs import RIGS, Rig
from tests.faults.runs import run
from tests.faults.strikes import DECKS, freeze_leader, kill_server, restart_postgres
from tests.faults.users import Record
from tests.support.cluster import NO_REQUESTS, apply
from tests.support.site import finished

pytestmark = pytest.mark.slow


def run_briefly(rig, faults, **more):
    result = run(rig, dict.fromkeys(faults, 1), len(faults), seed=1, seconds=300, **more)
    print(result)
    assert not result.problems
    assert len(result.struck) == len(faults)


@pytest.mark.parametrize("on", ["sqlite", "postgres"])
def test_local_tasks_come_through_each_fault(on, tmp_path):
    with RIGS[on](tmp_path, small_disk=True) as rig:
        run_briefly(rig, DECKS[on])


@pytest.mark.cluster
def test_pods_and_two_replicas_come_through_and_a_pod_that_is_left_is_found(tmp_path):
    with RIGS["cluster"](tmp_path, small_disk=True) as rig:
        # Each takeover waits out a lease, so there is only one.
        slow = (freeze_leader, kill_server, restart_postgres)
        run_briefly(rig, [fault for fault in DECKS["cluster"] if fault not in slow], most_open=2)
        container = {"name": "task", "image": rig.site.image, "resources": NO_REQUESTS}
        spec = {"containers": [container], "schedulingGates": [{"name": "rota.test/never"}]}
        metadata = {"name": "stray", "labels": {"rota/site": "planted"}}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
        apply(pod, namespace=rig.site.namespace)
        assert list(checks.no_pod_is_left(checks.Evidence(rig, Record(), 0))) == ["Pod stray is left"]


def test_a_step_of_the_clock_is_not_taken_for_a_restart_of_the_machine(tmp_path):
    with Rig(tmp_path) as rig:
        rig.client.submit({"command": "true"}).wait()
        rig.clock.step(-10 * 365 * 86400)
        assert finished(rig.client.submit({"command": "true"}))["attempt"] == 1
