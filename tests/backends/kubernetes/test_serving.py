"""Services as Deployments and InferenceServices."""

import json
import subprocess

import pytest
from ruamel.yaml import YAML

from rota.backends.kubernetes.client import status
from rota.backends.kubernetes.render import scripts
from tests.support import kserve
from tests.support.cluster import apply
from tests.support.plans import replica_plans, task_of
from tests.support.services import calling, ready, serve, settles
from tests.support.site import finished, output, reaches_reason
from tests.support.visits import WEB_APP
from tests.support.waiting import PATIENCE, eventually

ON_ITS_ADDRESS = {"env": {"HOST": "0.0.0.0"}, "resources": {"cpu": 0.1}}
KEPT = {"volumes": {"kept": {"claim": "kept"}}, "checkpoints": "kept"}


def names_of(plans):
    return {plan["object"]["metadata"]["name"] for plan in plans}


@pytest.mark.parametrize(
    ("keys", "deployments"),
    [
        ({"secrets": ["KEY"], "registry": {"server": "r.example", "username": "u", "secret": "KEY"}}, 1),
        ({"command": "serve --id ${{ job.id }}", "node_labels": {"pool": "a"}}, 1),
        ({"command": "serve --name ${{ job.name }}"}, 2),
        ({"ports": {"web": {"token": True}}}, 2),
        ({"ssh": True}, 2),
        ({"host_network": True}, 2),
    ],
)
def test_replicas_share_a_deployment_unless_their_pods_must_differ(keys, deployments):
    plans = replica_plans(keys, **KEPT, allow={"host_network": True}, scheduler="volcano")
    assert len(names_of(plans)) == deployments
    assert len({plan["common"][-1]["metadata"]["name"] for plan in plans}) == 1
    for plan in plans:
        spec = plan["object"]["spec"]["template"]["spec"]
        used = {
            each["valueFrom"].get("secretKeyRef", {}).get("name")
            for each in task_of({"spec": spec})["env"]
            if "valueFrom" in each
        }
        used |= {each["name"] for each in spec.get("imagePullSecrets", ())}
        used |= {each["secret"]["secretName"] for each in spec["volumes"] if "secret" in each}
        assert used - {None} == {each["metadata"]["name"] for each in plan["common"][:-1]}


def test_kserve_is_left_no_resources_to_fill_in_and_makes_no_ingress():
    (plan, _) = replica_plans({"resources": {"cpu": 4}}, services="KServe")
    task = plan["object"]["spec"]["predictor"]["containers"][0]
    amounts = {"cpu": "4000m", "memory": "0"}
    assert (task["name"], task["resources"]) == ("kserve-container", {"requests": amounts, "limits": amounts})
    assert plan["object"]["metadata"]["labels"]["networking.kserve.io/visibility"] == "cluster-local"
    assert [each["kind"] for each in plan["common"]] == ["Secret"]


def test_a_container_that_was_restarted_has_ended():
    def ending(**told):
        containers = [{"name": "task", "state": {"running": {}}, **told}]
        pod = {
            "metadata": {},
            "spec": {"restartPolicy": "Always"},
            "status": {"containerStatuses": containers},
        }
        return status.ending(pod, stopping=False)

    killed = {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}
    assert ending(restartCount=0, lastState={}) is None
    assert "out_of_memory" in ending(restartCount=1, lastState=killed)
    assert ending(restartCount=1, lastState={})["lost"] == "its node restarted"


@pytest.mark.parametrize("steps", [("delete", "release"), ("release", "delete")])
def test_a_keeper_leaves_once_it_is_both_released_and_deleted(tmp_path, steps):
    def shell(script):
        return ["sh", "-c", script.replace("/rota", str(tmp_path))]

    keep = scripts.SIDECAR_MAIN.replace("sleep 86400 & wait", f": >{(turn := tmp_path / 'turn')}; sleep 0.02")
    with subprocess.Popen(shell(keep)) as keeper:
        try:
            for step in steps:
                # By its second turn from here it has handled what came before.
                for _ in range(2):
                    turn.unlink(missing_ok=True)
                    eventually(turn.exists, "the keeper to stay")
                if step == "delete":
                    keeper.terminate()
                else:
                    subprocess.run(shell(scripts.STOP_SIDECAR_ON_TERM), check=True)
            assert keeper.wait(PATIENCE) == 0
        finally:
            keeper.kill()


def pods_of(site, replicas):
    return {site.client.job(each).info()["tasks"][0]["pod"] for each in replicas}


def has_only(site, replicas):
    """Whether one Deployment owns the pods of these replicas, all ready, and there are no others."""
    (deployment,), pods = site.get("deployments"), site.get("pods")
    name = deployment["metadata"]["name"]
    assert {pod["metadata"]["ownerReferences"][0]["name"].rpartition("-")[0] for pod in pods} == {name}
    counts = deployment["spec"]["replicas"], deployment["status"].get("readyReplicas")
    return counts == (len(replicas),) * 2 and {pod["metadata"]["name"] for pod in pods} == pods_of(
        site, replicas
    )


def dry_run(site, **keys):
    keys = site.job_defaults | {"name": "app", "command": "true", "ports": ["web"], "service": {}} | keys
    (site.folder / "service.json").write_text(json.dumps(keys))
    text = site.cli("run", "--dry-run", "service.json").stdout
    site.kubectl("create", "--dry-run=server", "--validate=strict", "-f", "-", input=text)
    return {each["kind"]: each for each in YAML(typ="safe").load_all(text)}


@pytest.mark.cluster
@pytest.mark.slow
def test_a_deployment_owns_the_replicas_and_a_service_leads_to_them(own):
    own.configure(owner="alice")
    own.set(users={"alice": {"uid": 1200, "gid": 100}})
    own.cli("secret", "set", "KEY", input=b"first-value")
    script = 'echo "$KEY" >>$ROTA_CHECKPOINT_DIR/runs; echo "I am $ROTA_JOB_ID $KEY"; '
    script += 'echo $$ >/rota/work/pid; exec "$@"'
    keys = ON_ITS_ADDRESS | {"replicas": 3, "secrets": ["KEY"]}
    service = serve(own, ["sh", "-c", script, "sh", *WEB_APP], {"ready": "/", "drain": 2}, **keys)
    replicas = settles(service, 3)
    eventually(lambda: has_only(own, replicas))
    for pod in own.get("pods"):
        (term,) = pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"][
            "nodeSelectorTerms"
        ]
        assert term["matchFields"][0]["values"] == [pod["spec"]["nodeName"]]

    assert "first-value" not in own.node_log(own.client.job(min(replicas)), "***")

    def endpoints():
        slices = own.get("endpointslices")
        return {
            each["targetRef"]["name"]
            for one in slices
            for each in one["endpoints"] or ()
            if each["conditions"]["ready"]
        }

    eventually(lambda: endpoints() == pods_of(own, replicas))
    (name,) = (each["metadata"]["name"] for each in own.get("services"))
    fetch = f"import urllib.request as r; print(r.build_opener(r.ProxyHandler({{}})).open('http://{name}/x').read())"
    assert '"path": "/x"' in own.cli("exec", min(replicas), "--", "python3", "-c", fetch).stdout

    own.kill_server()
    service.scale(2)
    eventually(lambda: len(ready(service)) == 2)
    kept = set(ready(service))
    eventually(lambda: endpoints() == pods_of(own, kept))
    assert (settles(service, 2), kept < replicas) == (kept, True)
    eventually(lambda: has_only(own, kept))

    # Its container is restarted while no server is there to delete its pod.
    killed, survivor = map(own.client.job, sorted(kept))
    own.cli("secret", "set", "KEY", input=b"second-value")
    (pod,) = pods_of(own, [killed.id])
    own.kill_server()
    own.kubectl("exec", pod, "-c", "task", "--", "sh", "-c", "kill -KILL $(cat /rota/work/pid)", check=False)
    own.kubectl(
        "wait", f"pod/{pod}", '--for=jsonpath={.status.containerStatuses[?(@.name=="task")].restartCount}=1'
    )
    assert finished(killed, "failed")["tasks"][0]["signal"] == "SIGKILL"
    assert output(killed) == f"I am {killed.id} ***\nserving\n"
    (heir,) = settles(service, 2) - {survivor.id}
    runs = {each.parent.name: each.read_text() for each in own.disk.glob("kept/checkpoints/*/runs")}
    assert runs == dict.fromkeys(replicas, "first-value\n") | {heir: "second-value\n"}

    # As when its node is drained.
    own.kubectl("delete", "pod", *pods_of(own, [heir]), "--wait=false")
    with calling(own, "app/") as answers:
        eventually(lambda: answers and heir not in ready(service))
    assert {code for code, _ in answers} == {200}

    service.cancel()
    finished(service, "cancelled")
    own.check_nothing_is_left()


@pytest.mark.cluster
def test_a_deployment_that_no_replica_waits_for_runs_nothing_and_is_cleared(kubernetes):
    shown = dry_run(kubernetes, replicas=2)
    assert (set(shown), shown["Deployment"]["spec"]["replicas"]) == (
        {"NetworkPolicy", "Secret", "Service", "Deployment"},
        2,
    )
    apply(shown["Secret"], shown["Service"], shown["Deployment"], namespace=kubernetes.namespace)
    eventually(lambda: not kubernetes.get("deployments,services,secrets,pods"))


@pytest.mark.cluster
def test_a_replica_says_why_its_deployment_gets_no_pod(own):
    own.kubectl("label", "namespace", own.namespace, "pod-security.kubernetes.io/enforce=restricted")
    service = serve(own)
    (replica,) = eventually(lambda: service.info()["jobs"])
    reaches_reason(own.client.job(replica["id"]), "violates PodSecurity")


@pytest.mark.cluster
@pytest.mark.slow
def test_kserve_gets_an_inference_service_that_its_schema_accepts(own):
    own.set(services="kserve")
    assert "the cluster has no inferenceservices" in own.cli("doctor", exits=1).stdout
    with kserve.schema(), kserve.controller(own.namespace):
        assert set(dry_run(own)) == {"NetworkPolicy", "Secret", "InferenceService"}
        service = serve(own, replicas=2, **ON_ITS_ADDRESS)
        replicas = settles(service, 2)
        eventually(lambda: has_only(own, replicas))
        assert own.cli("exec", min(replicas), "--", "printenv", "ROTA_JOB_ID").stdout.strip() == min(replicas)
        with calling(own, "app/") as answers:
            service.scale(1)
            kept = settles(service, 1)
        assert ({code for code, _ in answers}, kept < replicas) == ({200}, True)
        assert own.get("inferenceservices")[0]["spec"]["predictor"]["minReplicas"] == 1
        service.cancel()
        finished(service, "cancelled")
        assert own.get("inferenceservices") == []
