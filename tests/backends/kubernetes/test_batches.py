"""Jobs of one pod that start together share a Secret and a NetworkPolicy, and still never run twice."""

import json
import sqlite3
from contextlib import closing

import pytest

from rota.backends.kubernetes.render import batches
from tests.support.cluster import JOB_KINDS, apply
from tests.support.plans import plan_of, task_of
from tests.support.site import finished, output, printed, reaches
from tests.support.waiting import eventually

UNLISTED = {"users": {"alice": {"uid": 65532, "gid": 65532}}}


def test_a_member_has_no_object_of_its_own_and_its_pod_needs_only_the_batchs():
    plan = plan_of({}, batch="b", **UNLISTED)
    (pod,), (secret, policy) = plan["pods"], plan["batch"]
    references = [each["valueFrom"]["secretKeyRef"] for each in task_of(pod)["env"] if "valueFrom" in each]
    needed = {(each["name"], each["key"]) for each in references if not each.get("optional")}
    for volume in (each["secret"] for each in pod["spec"]["volumes"] if "secret" in each):
        needed |= {(volume["secretName"], item["key"]) for item in volume["items"]}
    assert (plan["shared"], needed) == ([], {("b", key) for key in secret["stringData"]})
    assert policy["spec"]["podSelector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
    assert policy["spec"]["ingress"] == []


@pytest.mark.parametrize("keys", [{"replicas": 2}, {"secrets": ["KEY"]}, {"ssh": True}, {"restarts": 1}])
def test_a_job_with_peers_secrets_or_restarts_joins_no_batch(keys):
    assert batches.may_join(plan_of({})["job"])
    assert not batches.may_join(plan_of(keys)["job"])


def start_together(site, commands):
    """Returns all but the first job, which joins no batch."""
    keys = site.job_defaults | {"resources": {"cpu": 0.05}}
    first, *members = site.client.submit_many([keys | {"command": each} for each in ["true", *commands]])
    finished(first)
    for job in members:
        printed(reaches(job, "running"), "up")
    assert len({json.dumps(rendering_of(job)["batch"]) for job in members}) == 1
    return members


def rendering_of(job):
    return job.record()["attempts"][0]["rendering"]


@pytest.mark.cluster
def test_members_share_one_secret_which_goes_with_the_last(kubernetes):
    gate = kubernetes.gate()
    first, last = start_together(
        kubernetes, ["echo up; sleep 600", f"echo up; {gate.wait}; cat $ROTA_HOSTFILE"]
    )
    first.cancel()
    finished(first, "cancelled")
    assert sorted(each["kind"] for each in kubernetes.get(JOB_KINDS)) == ["NetworkPolicy", "Pod", "Secret"]
    gate.open()
    finished(last)
    assert output(last).startswith("up\n127.0.0.1")
    kubernetes.check_nothing_is_left()


@pytest.mark.cluster
def test_a_pod_that_a_former_leader_creates_late_does_not_run_again(own):
    runs = own.shared / "runs"
    ended, other = start_together(own, [f"echo ran >>{runs}; echo up; sleep 600", "echo up; sleep 600"])
    (pod,) = rendering_of(ended)["pods"]
    own.kill_server()
    ended.cancel()
    finished(ended, "cancelled")
    # With no server, nothing deletes the pod before it can start.
    own.kill_server()
    apply(pod, namespace=own.namespace)
    exit_code = 'jsonpath={.status.containerStatuses[?(@.name=="task")].state.terminated.exitCode}'
    eventually(lambda: own.kubectl("get", "pod", pod["metadata"]["name"], "-o", exit_code) == "143")
    assert runs.read_text() == "ran\n"
    other.cancel()
    finished(other, "cancelled")
    eventually(lambda: not own.get(JOB_KINDS), "the pods, the batch and the tombstone to go")


@pytest.mark.cluster
def test_a_new_leader_does_not_remake_a_members_missing_pod(own):
    (job,) = start_together(own, ["echo up $ROTA_ATTEMPT; [ $ROTA_ATTEMPT = 2 ] || sleep 600"])
    own.kill_server()
    # This is the state if the server had died before it could store the start.
    with closing(sqlite3.connect(own.home.database)) as database, database:
        database.execute("UPDATE jobs SET state = 'starting' WHERE seq = 2")
        assert database.execute("UPDATE tasks SET state = 'starting' WHERE job = 2").rowcount == 1
    own.kubectl("delete", "pods", "-l", "rota/attempt", "--grace-period=1")
    assert (finished(job)["attempt"], output(job).count("up 1")) == (2, 1)
    eventually(lambda: not own.get(JOB_KINDS))
