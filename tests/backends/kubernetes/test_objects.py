"""Jobs that are a Kubernetes object."""

import json
from copy import deepcopy
from dataclasses import replace

import pytest

from rota.errors import InvalidInput
from rota.scheduler.constraints import Taint
from rota.spec.objects import KubernetesObject, holds
from rota.spec.references.data_args import program_references
from tests.support.cluster import GPU, apply, custom_kinds
from tests.support.jobs import job_of
from tests.support.people import Person
from tests.support.plans import errors_of, node, plan_of
from tests.support.site import finished, output, printed, reaches, reaches_reason
from tests.support.waiting import eventually

KINDS = {
    "PyTorchJob": {"api_version": "kubeflow.org/v1"},
    "FLApp": {"api_version": "fedlearner.k8s.io/v1alpha1"},
    "SparkApplication": {"api_version": "sparkoperator.k8s.io/v1beta2", "service_accounts": ["spark"]},
    "Job": {"api_version": "batch/v1"},
}


def template(image="image", script="true", container=(), **pod):
    main = {
        "name": "main",
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": ["sh", "-c", script],
    }
    main["resources"] = {"requests": {"cpu": "100m"}, "limits": {"nvidia.com/gpu": 1}}
    return {"spec": {"restartPolicy": "Never", "containers": [main | dict(container)], **pod}}


def template_on(site, script):
    return template(site.image, script, {"resources": {"limits": {GPU: 1}}})


def job_keys(kind, spec, **keys):
    return {
        "object": {"manifest": {"apiVersion": KINDS[kind]["api_version"], "kind": kind, "spec": spec}},
        **keys,
    }


def pytorch(**changes):
    replicas = {
        "Master": {"template": template(**changes)},
        "Worker": {"replicas": 3, "template": template()},
    }
    return job_keys("PyTorchJob", {"pytorchReplicaSpecs": replicas})


def spark(driver=(), **spec):
    parts = {
        "driver": {"cores": 2, "memory": "4g", "serviceAccount": "spark", **dict(driver)},
        "executor": {"memory": "512m"},
        "mainApplicationFile": "local:///app.py",
    }
    return job_keys(
        "SparkApplication", {"dynamicAllocation": {"enabled": True, "maxExecutors": 5}, **parts, **spec}
    )


def sizes(keys):
    roles = job_of(keys).spec.roles
    return {
        name: (role.replicas, role.resources.cpu, role.resources.memory, role.resources.devices)
        for name, role in roles.items()
    }


def test_its_templates_give_the_resources_that_it_is_queued_by():
    one_gpu = (0.1, None, {"nvidia.com/gpu": 1})
    assert sizes(pytorch()) == {"master": (1, *one_gpu), "worker": (3, *one_gpu)}
    assert sizes(spark()) == {"driver": (1, 2, int(1.1 * 2**32), {}), "executor": (5, 1, 896 * 2**20, {})}
    assert job_of(job_of(pytorch()).spec.model_dump(mode="json")).spec == job_of(pytorch()).spec


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (pytorch() | {"command": "x"}, "cannot be used with `object`"),
        (pytorch() | {"roles": {"master": {"command": "x"}}}, "its pod templates are the roles"),
        (job_keys("FLApp", {}), "no pod template"),
        (job_keys("Job", {"parallelism": 5000, "template": template()}), "1,024"),
        (job_keys("Job", {"parallelism": -1, "template": template()}), "whole number"),
        (pytorch(script="${{ params.a }}"), r"command\[2\]: unknown reference 'params.a'"),
        (pytorch(container={"${{ job.id }}": "x"}), "a key cannot hold a reference"),
        (pytorch(container={"resources": {"limits": {"cpu": "${{ job.id }}"}}}), "expected an amount"),
        ({"object": pytorch()["object"] | {"template": "theirs"}}, "needs `sites`"),
        (pytorch(container={"resources": {"limits": {"cpu": "lots"}}}), "'lots'"),
        (pytorch(container={"resources": []}) | {"object": {"manifest": {"kind": "X"}}}, "apiVersion"),
        (
            {"object": {"manifest": {"apiVersion": "a/v1", "kind": "X", "spec": {"t": template()}}}},
            "needs a `succeeded` rule",
        ),
        (spark(dynamicAllocation={"enabled": True}), "maxExecutors"),
    ],
)
def test_what_a_job_file_may_not_say(keys, words):
    with pytest.raises(InvalidInput, match=words):
        job_of(keys)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (pytorch(hostNetwork=True), "allow.host_network"),
        (job_keys("Job", {"manualSelector": True, "template": template()}), "pods of other jobs"),
        (pytorch(securityContext={"fsGroup": 1}), "allow.privileged"),
        (pytorch(tolerations=[{"operator": "Exists"}]), "allow.privileged"),
        (spark(mainApplicationFile="--conf"), "expected a URI"),
        (spark(sparkConf={"spark.executorEnv.NVIDIA_VISIBLE_DEVICES": "all"}), "not allowed here"),
        (pytorch(hostPID=True), "hostPID: is not allowed"),
        (pytorch(nodeName="n"), "nodeName: is not allowed"),
        (pytorch(serviceAccountName="spark"), "service_accounts"),
        (pytorch(securityContext={"runAsUser": 5}), "run as their owner"),
        (pytorch(container={"securityContext": {"privileged": True}}), "allow.privileged"),
        (
            pytorch(container={"securityContext": {"capabilities": {"add": ["SYS_ADMIN"]}}}),
            "allow.privileged",
        ),
        (pytorch(initContainers=[{"name": "i", "securityContext": {"runAsUser": 5}}]), "run as their owner"),
        (pytorch(container={"ports": [{"hostPort": 22}]}), "allow.host_network"),
        (pytorch(container={"env": [{"name": "A", "valueFrom": {"secretKeyRef": {}}}]}), "another's Secret"),
        (pytorch(container={"volumeMounts": [{"name": "rota-volume-0", "mountPath": "/all"}]}), "clashes"),
        (pytorch(volumes=[{"name": "v", "hostPath": {"path": "/"}}]), "use the job's `volumes`"),
        (pytorch(volumes=[{"name": "v", "projected": {}}]), "not allowed in a template"),
        (pytorch(volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}]), "allow.claims"),
        (pytorch(volumes=["v"]), "not laid out"),
        (spark(volumes=[{"name": "v", "hostPath": {"path": "/"}}]), "use the job's `volumes`"),
        (spark(sparkConf={"spark.kubernetes.driver.podTemplateFile": "x"}), "not allowed here"),
        (spark(driver={"sidecars": []}), "sidecars: is not allowed"),
        (spark(driver={"serviceAccount": "admin"}), "service_accounts"),
        (spark(mainApplicationFile="", arguments=["--conf"]), "expected a URI"),
        (spark(mainApplicationFile="${{ params.a }}") | {"params": {"a": "--conf"}}, "expected a URI"),
        (
            pytorch(container={"env": [{"name": "${{ params.a }}"}]})
            | {"params": {"a": "NVIDIA_VISIBLE_DEVICES"}},
            "is set by Kubernetes",
        ),
        (
            spark(driver={"gpu": {"name": "${{ params.a }}", "quantity": 8}})
            | {"params": {"a": "nvidia.com/gpu"}},
            "that it is queued by",
        ),
    ],
)
def test_its_pods_obey_the_sites_rules(keys, words):
    assert words in errors_of(keys, kinds=KINDS)


def test_it_is_queued_for_the_nodes_that_its_templates_choose():
    keys = pytorch(nodeSelector={"rack": "b"}, tolerations=[{"key": "team", "operator": "Exists"}])
    assert plan_of(keys, kinds=KINDS) is None
    tainted = replace(node("b", rack="b"), taints=(Taint("team", "x"),))
    assert plan_of(keys, nodes=[node("a"), tainted], kinds=KINDS)["job"].tasks[0].node == "b"


def test_it_keeps_no_time_to_live_and_a_container_with_no_gpu_sees_none():
    pod = template(container={"resources": {"limits": {"rdma/hca": 1}}})
    made = plan_of(job_keys("Job", {"ttlSecondsAfterFinished": 0, "template": pod}), kinds=KINDS)["object"][
        "spec"
    ]
    assert list(made) == ["template"]
    assert {"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"} in made["template"]["spec"]["containers"][0][
        "env"
    ]


def test_references_in_it_arrive_as_data():
    given = {"args": ["${{ params.a }}", "$(HOME) ${{ '${{' }}"], "workingDir": "/${{ params.a }}"}
    keys = job_keys("Job", {"template": template("${{ job.name }}:1", container=given)}, name="n")
    made = plan_of(keys | {"params": {"a": "$(S) ${{ job.id }}"}}, kinds=KINDS)["object"]
    (main,) = made["spec"]["template"]["spec"]["containers"]
    assert (main["image"], main["workingDir"]) == ("n:1", "/$(S) ${{ job.id }}")
    assert main["args"] == ["$$(S) ${{ job.id }}", "$(HOME) ${{"]


@pytest.mark.parametrize(
    ("given", "name"),
    [("rota-${{ job.id }}-train", "rota-j1-train"), ("train", "rota-j1-1"), ("${{ job.name }}", "rota-j1-1")],
)
def test_it_keeps_only_a_name_that_no_other_job_can_have(given, name):
    keys = pytorch()
    keys["object"]["manifest"]["metadata"] = {"name": given}
    assert plan_of(keys, kinds=KINDS)["object"]["metadata"]["name"] == name


def test_no_standing_approval_leaves_a_value_of_it_open():
    keys = pytorch(script="${{ params.a }}") | {"env": {"B": "${{ params.b }}"}, "params": {"a": 1, "b": 2}}
    assert program_references(job_of(keys).spec) == {"params.a", "params.b"}


def test_a_container_that_cannot_be_masked_gets_no_secret_unless_that_is_allowed():
    keys, secret = pytorch(container={"command": None}), {"secrets": ["S"]}
    for each in (keys | secret, spark() | secret):
        assert "allow.unmasked_logs" in errors_of(each, kinds=KINDS)
    assert "kubectl logs" in plan_of(keys | secret, kinds=KINDS, allow={"unmasked_logs": True})["warnings"]
    for each in (keys, pytorch() | {"secrets": ["S"]}):
        assert plan_of(each, kinds=KINDS)["warnings"] == ""


def test_only_allowed_kinds_run():
    assert "kubernetes.kinds" in errors_of(pytorch(), kinds={"Job": KINDS["Job"]})


def test_its_pods_get_the_user_the_volumes_and_the_variables():
    settings = {
        "kinds": KINDS,
        "users": {"alice": {"uid": 7, "gid": 8}},
        "volumes": {"d": {"claim": "d", "mount": "/d"}},
    }
    given = pytorch() | {"env": {"LR": "${{ params.lr }}"}, "params": {"lr": 0.1}}
    untouched = deepcopy(given)
    worker = plan_of(given, **settings)["object"]["spec"]["pytorchReplicaSpecs"]["Worker"]["template"]
    assert given == untouched
    assert worker["metadata"]["labels"]["rota/role"] == "worker"
    assert (
        worker["spec"]["securityContext"]["runAsUser"],
        worker["spec"]["automountServiceAccountToken"],
    ) == (7, False)
    assert {"name": "LR", "value": "0.1"} in worker["spec"]["containers"][0]["env"]
    mounts = [each["mountPath"] for each in worker["spec"]["containers"][0]["volumeMounts"]]
    assert mounts[1:] == ["/etc/passwd", "/rota/home", "/dev/shm"]
    assert worker["spec"]["initContainers"][-1]["command"][-1].startswith("alice:*:7:")
    with_own = pytorch(container={"volumeMounts": [{"name": "mine", "mountPath": "/dev/shm"}]})
    master = plan_of(with_own, **settings)["object"]["spec"]["pytorchReplicaSpecs"]["Master"]
    assert ("mine" in str(master), "rota-shm" in str(master)) == (True, False)
    made = plan_of(spark(), **settings)["object"]["spec"]
    assert (
        made["volumes"]
        == worker["spec"]["volumes"][2:3]
        == [{"name": "rota-volume-0", "persistentVolumeClaim": {"claimName": "d"}}]
    )
    assert (
        made["executor"]["podSecurityContext"]["runAsUser"],
        made["driver"]["volumeMounts"][0]["mountPath"],
    ) == (7, "/d")


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("status.conditions.Succeeded == True", True),
        ("status.conditions.Failed == True", False),
        ("status.a.n == 1|2", True),
        ("status.a.n.deeper == 2", False),
        ("status.absent == null", False),
    ],
)
def test_rules(rule, expected):
    conditions = [{"type": "Failed", "status": "False"}, {"type": "Succeeded", "status": "True"}]
    assert holds(rule, {"status": {"conditions": conditions, "a": {"n": 2}}}) is expected


@pytest.mark.parametrize(
    ("kind", "status", "expected"),
    [
        ("FLApp", {"appState": "FLStateComplete"}, [True, False]),
        ("FLApp", {"appState": "FLStateFailing"}, [False, False]),
        ("FLApp", {"appState": "FLStateShutDown"}, [False, True]),
        ("FLApp", {"appState": "FLStateFailed"}, [False, True]),
        ("FedApp", {"conditions": [{"type": "succeeded", "status": "True"}]}, [True, False]),
        ("FedApp", {"conditions": [{"type": "succeeded", "status": "Unknown"}]}, [False, False]),
        ("FedApp", {"conditions": [{"type": "Succeeded", "status": "False"}]}, [False, True]),
        ("SparkApplication", {"applicationState": {"state": "COMPLETED"}}, [True, False]),
        ("SparkApplication", {"applicationState": {"state": "SUBMISSION_FAILED"}}, [False, False]),
        ("SparkApplication", {"applicationState": {"state": "FAILED"}}, [False, True]),
    ],
)
def test_the_rules_of_known_kinds(kind, status, expected):
    rules = KubernetesObject(manifest={"kind": kind}).rules()
    assert [holds(rule, {"status": status}) for rule in rules] == expected


@pytest.mark.cluster
def test_kubernetes_own_job_controller_runs_one_through_a_killed_server(own):
    own.set(kinds={"Job": KINDS["Job"]})
    own.client.set_secret("S", "hunter2")
    gate = own.gate()
    script = f"seq 300; echo $S; {gate.wait}; seq 301 600; echo ::value n=600"
    spec = {"parallelism": 2, "completions": 2, "template": template_on(own, script)}
    job = own.client.submit(job_keys("Job", spec, secrets=["S"]))
    for task in ("main-0", "main-1"):
        printed(job, "***", task=task)
    assert own.node_log(job, "***", "main").endswith("300\n***\n")
    assert sum(node["gpu_used"] for node in own.client.status()["nodes"]) == 2
    own.kill_server()
    gate.open()
    info = finished(job)
    lines = [*map(str, range(1, 301)), "***", *map(str, range(301, 601)), "::value n=600"]
    assert [output(job, task=task["name"]).splitlines() for task in info["tasks"]] == [lines] * 2
    assert (info["values"], len({task["pod"] for task in info["tasks"]})) == ({"n": 600}, 2)
    assert job.record()["attempts"][0]["statuses"]["main-0"]["object"]["status"]["succeeded"] == 2
    assert own.get("jobs,pods") == []

    # It runs as the default user, and leaves a process that holds its output open.
    script = "sleep 600 & echo $S >/dev/termination-log; touch ~/x && whoami; exit 4"
    spec = {"backoffLimit": 1, "template": template_on(own, script)}
    own.set(default_user={"uid": 65532, "gid": 65532})
    alice = Person(own, "alice", default="member").client
    alice.set_secret("S", "hunter2")
    failed = alice.submit(job_keys("Job", spec, secrets=["S"]))
    info = finished(failed, "failed")
    assert (info["exit_code"], output(failed)) == (4, "alice\nalice\n")
    assert "hunter2" not in json.dumps(own.client.job(failed.id).record())
    assert "backoff limit" in info["reason"]


@pytest.mark.cluster
def test_a_custom_resource_is_read_by_its_rules_and_snapshotted_and_deleted_on_stop(own):
    # Another test has a kind of the same name, in another group.
    flapps = "flapps.fedlearner.k8s.io"

    def operate(job):
        """What the operator would do."""
        (app,) = eventually(lambda: own.get(flapps, job))
        reaches_reason(job, "no operator has made pods")
        pod = {"apiVersion": "v1", "kind": "Pod", **app["spec"]["flReplicaSpecs"]["Worker"]["template"]}
        pod["metadata"]["name"] = f"{app['metadata']['name']}-worker"
        apply(pod, namespace=own.namespace)
        printed(reaches(job, "running"), "up")
        return lambda state: own.kubectl(
            "patch",
            flapps,
            app["metadata"]["name"],
            "--type=merge",
            "-p",
            json.dumps({"status": {"appState": state}}),
        )

    with custom_kinds(KINDS["FLApp"]["api_version"], "FLApp"):
        own.set(kinds={"FLApp": KINDS["FLApp"]})
        worker = template_on(own, "trap 'echo bye; exit' TERM; echo up; sleep 600 & wait")
        own.client.set_secret("S", "hunter2")
        spec = {"flReplicaSpecs": {"Worker": {"template": worker}}}
        first = own.client.submit(job_keys("FLApp", spec, secrets=["S"]))
        operate(first)("FLStateComplete")
        finished(first)
        second = first.clone()
        operate(second)("FLStateRunning")
        second.cancel()
        finished(second, "cancelled")
        assert second.record()["attempts"][0]["statuses"]["worker-0"]["object"]["status"] == {
            "appState": "FLStateRunning"
        }
        assert (output(second), own.get(f"{flapps},pods")) == ("up\nbye\n", [])
