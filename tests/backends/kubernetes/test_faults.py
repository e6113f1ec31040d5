"""Each thing that goes wrong with a pod gets a plain reason and the right retry."""

import json
import sqlite3
from contextlib import closing, contextmanager
from datetime import UTC, datetime

import pytest

from tests.support.cluster import apply, kubectl
from tests.support.site import finished, output, printed, reaches, reaches_reason
from tests.support.waiting import eventually

pytestmark = pytest.mark.cluster

FIRST_ATTEMPT_WAITS = """
trap 'echo saved; touch $ROTA_OUTPUT_DIR/f; exit 1' TERM
echo try $ROTA_ATTEMPT
[ $ROTA_ATTEMPT = 2 ] || { sleep 600 & wait; }
"""


@contextmanager
def refusing(site, operation):
    """An admission policy that refuses this for the site's pods."""
    name, version = site.namespace, "admissionregistration.k8s.io/v1"
    rule = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "operations": [operation],
        "resources": ["pods", "configmaps"],
    }
    within = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}}
    policy = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "false", "message": "not today"}],
    }
    binding = {"policyName": name, "validationActions": ["Deny"], "matchResources": within}
    site.kubectl("create", "configmap", "probe")
    apply(
        {
            "apiVersion": version,
            "kind": "ValidatingAdmissionPolicy",
            "metadata": {"name": name},
            "spec": policy,
        },
        {
            "apiVersion": version,
            "kind": "ValidatingAdmissionPolicyBinding",
            "metadata": {"name": name},
            "spec": binding,
        },
    )
    probe = ["create", "configmap", "other"] if operation == "CREATE" else ["delete", "configmap", "probe"]
    try:
        eventually(lambda: not site.kubectl(*probe, "--dry-run=server", check=False))
        yield
    finally:
        kubectl("delete", "validatingadmissionpolicy,validatingadmissionpolicybinding", name)
        eventually(lambda: site.kubectl(*probe, "--dry-run=server", check=False))
        site.kubectl("delete", "configmap", "probe")


def evict(site, pod):
    eviction = json.dumps({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}})
    kubectl(
        "create",
        "--raw",
        f"/api/v1/namespaces/{site.namespace}/pods/{pod}/eviction",
        "-f",
        "-",
        input=eviction,
    )


def delete(site, pod):
    site.kubectl("delete", "pod", pod, "--wait=false")


@pytest.mark.parametrize(("end", "words"), [(delete, "its pod was deleted"), (evict, "its pod was evicted")])
def test_a_pod_ended_from_outside_costs_no_retry_and_loses_nothing(kubernetes, end, words):
    job = kubernetes.submit(FIRST_ATTEMPT_WAITS, grace=300)
    printed(job, "try 1")
    end(kubernetes, reaches(job, "running").info()["tasks"][0]["pod"])
    assert words in finished(job)["tasks"][0]["reason"]
    assert output(job) == "try 1\nsaved\ntry 2\n"
    assert [file["path"] for file in job.files()] == ["f"]


def test_the_peers_of_an_evicted_pod_save_while_it_does(kubernetes):
    # As with a sharded checkpoint, no rank can finish its save before all have begun theirs.
    marks = kubernetes.shared / "saving-$ROTA_JOB_ID"
    save = (
        f"touch {marks}-$RANK; until [ -e {marks}-0 -a -e {marks}-1 ]; do sleep 0.1; done; echo saved; exit 1"
    )
    command = f"[ $ROTA_ATTEMPT = 1 ] || exit 0; trap '{save}' TERM; echo up; sleep 600 & wait"
    job = kubernetes.submit(command, replicas=2, grace=30, resources={"cpu": 0.05})
    for task in ("main-0", "main-1"):
        printed(job, "up", task=task)
    evict(kubernetes, reaches(job, "running").info()["tasks"][1]["pod"])
    info = finished(job)
    assert [output(job, task=task) for task in ("main-0", "main-1")] == ["up\nsaved\n"] * 2
    assert any("evicted" in each["message"] and "at no cost" in each["message"] for each in info["events"])


def test_a_pod_that_vanished_while_the_server_was_down_leaves_a_marked_gap(own):
    jobs = [own.submit(FIRST_ATTEMPT_WAITS) for _ in range(2)]
    for job in jobs:
        printed(reaches(job, "running"), "try 1")
    own.kill_server()
    # As if the server had died before it could store that the second had started.
    with closing(sqlite3.connect(own.home.database)) as database, database:
        database.execute("UPDATE jobs SET state = 'starting' WHERE seq = 2")
        assert database.execute("UPDATE tasks SET state = 'starting' WHERE job = 2").rowcount == 1
    killed_at = datetime.now(UTC)
    own.kubectl("delete", "pods", "-l", "rota/attempt", "--grace-period=1")
    gap = "[rota: gap: output may be missing here, because its pod was deleted]"
    assert [(finished(job)["attempt"], output(job)) for job in jobs] == [(2, f"try 1\n{gap}\ntry 2\n")] * 2
    # The time that nobody saw it run is not charged.
    assert all(datetime.fromisoformat(job.info()["tasks"][0]["ended_at"]) < killed_at for job in jobs)


@pytest.mark.slow
@pytest.mark.alone
def test_more_than_the_kubelet_keeps_is_printed_while_the_server_is_down(own):
    gate, done = own.gate(), own.shared / "done"
    own.client.set_secret("S", "1234567")
    job = own.submit(
        f"seq 1500000; {gate.wait}; seq 1500001 6000000; sleep 11; echo end; touch {done}", secrets=["S"]
    )
    printed(job, "1500000\n", tail=1)
    own.client.set_secret("S", "changed meanwhile")
    own.kill_server()
    gate.open()
    eventually(done.exists)
    finished(job)
    expected = "".join(f"{number}\n" for number in range(1, 6000001)).replace("1234567", "***") + "end\n"
    assert output(job).partition(expected) == ("", expected, "")


def test_an_image_that_cannot_exist_fails_at_once(kubernetes):
    info = kubernetes.run("true", "failed", image="Not An Image", retries=3).info()
    assert (info["attempt"], info["failure"]["cause"]) == (1, "bad_image")
    assert "cannot pull the image Not An Image" in info["reason"]


def test_a_pull_that_keeps_failing_uses_a_retry_and_no_peer_starts(own):
    own.set(pull_timeout=1)
    roles = {
        "good": {"command": "echo ran"},
        "bad": {"command": "true", "image": "registry.invalid/a", "fail_after": "unlimited"},
    }
    job = own.run(state="failed", roles=roles, retries=1, backoff=0)
    assert (job.info()["attempt"], job.info()["failure"]["cause"], output(job)) == (2, "image_pull", "")


def test_a_gang_that_does_not_come_up_is_released_and_requeued(own):
    task = {"name": "task", "volumeMounts": [{"name": "late", "mountPath": "/late"}]}
    spec = {"volumes": [{"name": "late", "configMap": {"name": "late"}}], "containers": [task]}
    own.set(start_timeout=12, pod_patch={"spec": spec})
    job = own.submit("true", replicas=2)
    reaches_reason(job, 'configmap "late" not found')
    eventually(lambda: job.info()["attempt"] == 2)
    own.kubectl("create", "configmap", "late")
    assert any("did not come up within 12s" in task["reason"] for task in finished(job)["tasks"])


def test_a_pod_that_cannot_be_scheduled_gives_its_place_back(own):
    own.set(schedule_timeout=1, pod_patch={"spec": {"nodeSelector": {"no": "such"}}})
    job = own.submit("true")
    eventually(lambda: job.info()["attempt"] == 2)
    own.set(pod_patch={})
    assert "was lost: its pod cannot be scheduled: 0/2 nodes" in finished(job)["tasks"][0]["reason"]
    pinned = ["affinity" in each["rendering"]["pods"][0]["spec"] for each in job.record()["attempts"]]
    assert pinned[:2] == [True, False]


def test_a_task_whose_keeper_is_killed_starts_again_at_once(kubernetes):
    job = kubernetes.submit(FIRST_ATTEMPT_WAITS)
    printed(job, "try 1")
    pod = reaches(job, "running").info()["tasks"][0]["pod"]
    kubernetes.kubectl("exec", pod, "-c", "keeper", "--", "sh", "-c", "kill -USR1 1", check=False)
    assert "keeps its log was killed" in finished(job)["tasks"][0]["reason"]


def test_a_create_that_is_rejected_five_times_fails_the_job(kubernetes):
    with refusing(kubernetes, "CREATE"):
        info = kubernetes.run("true", "failed", retries=3).info()
    assert info["attempt"] == 1
    assert "rejected its pod 5 times" in info["reason"]
    assert "not today" in info["reason"]


def test_a_refused_delete_holds_up_only_that_job(kubernetes):
    job = reaches(kubernetes.submit("sleep 600"), "running")
    with refusing(kubernetes, "DELETE"):
        job.cancel()
        reaches_reason(job, "not today")
        printed(kubernetes.submit("echo others run; sleep 600"), "others run")
        assert job.state == "stopping"
    finished(job, "cancelled")


def test_a_pod_of_no_live_attempt_is_cleared_away_and_another_sites_is_not(kubernetes):
    job = kubernetes.run("true")
    (pod,) = job.record()["attempts"][0]["rendering"]["pods"]
    labels = pod["metadata"]["labels"] | {"rota/site": "another"}
    apply(
        pod,
        pod | {"metadata": pod["metadata"] | {"name": "theirs", "labels": labels}},
        namespace=kubernetes.namespace,
    )
    eventually(lambda: [each["metadata"]["name"] for each in kubernetes.get("pods")] == ["theirs"])
    kubernetes.kubectl("delete", "pod", "theirs", "--grace-period=1")
    assert output(job) == ""
