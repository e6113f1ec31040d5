"""Placement, identity, volumes and peers, on a real cluster."""

import json
import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import rota
from tests.support import needs
from tests.support.cluster import apply, await_kind, control, kubectl, node_names
from tests.support.http import request
from tests.support.site import REPOSITORY, finished, output, printed, reaches, reaches_reason
from tests.support.waiting import eventually

pytestmark = pytest.mark.cluster

SMALL = {"cpu": 0.1}
ACROSS_NODES = {"replicas": 2, "resources": {"cpu": 0.1, "gpu": 3}}


@contextmanager
def changed(do, undo):
    kubectl(*do)
    try:
        yield
    finally:
        kubectl(*undo, check=False)


def labelled(node, label):
    return changed(["label", "node", node, label], ["label", "node", node, label.split("=")[0] + "-"])


def nodes_of(job):
    return [task["node"] for task in finished(job)["tasks"]]


def sees(site, condition):
    eventually(lambda: condition({node["name"]: node for node in site.client.status()["nodes"]}))


@pytest.mark.alone
def test_a_dry_run_prints_what_is_then_created_and_that_stays_readable(kubernetes, tmp_path):
    (tmp_path / "job.yaml").write_text(
        f"{{command: echo, image: '{kubernetes.image}', replicas: 2, env: {{A: 'no'}}}}"
    )
    # The nodes are in the manifests, and an earlier test's last pod would sway the choice of them.
    eventually(lambda: kubernetes.in_use() == 0, "the cluster to be empty")
    before = kubernetes.client.jobs()["total"]
    text = kubernetes.cli("run", "--dry-run", tmp_path / "job.yaml").stdout
    assert kubernetes.client.jobs()["total"] == before
    kubernetes.kubectl("create", "--dry-run=server", "-f", "-", input=text)
    job = kubernetes.client.submit(tmp_path / "job.yaml")
    info, (attempt,) = finished(job), job.record()["attempts"]
    shown = list(YAML(typ="safe").load_all(text.replace(re.search(r"rota/job: (\w+)", text)[1], job.id)))
    assert shown == attempt["rendering"]["shared"] + attempt["rendering"]["pods"]
    assert [task["pod"] for task in info["tasks"]] == [pod["metadata"]["name"] for pod in shown[-2:]]
    assert attempt["statuses"]["main-1"]["containerStatuses"][1]["state"]["terminated"]["exitCode"] == 0


def test_nothing_is_inherited_and_a_local_file_gets_a_warning(kubernetes, tmp_path, monkeypatch):
    monkeypatch.setenv("ONLY_HERE", "x")
    (tmp_path / "train.py").touch()
    with pytest.warns(match="add `code: .`"):
        job = kubernetes.run('echo "[$ONLY_HERE]" train.py; ls /var/run/secrets 2>/dev/null; true')
    assert output(job) == "[] train.py\n"


@pytest.mark.alone
def test_other_workloads_and_cordons_count_and_a_gang_waits_whole(kubernetes):
    first, second = node_names()
    container = {
        "name": "c",
        "image": kubernetes.image,
        "imagePullPolicy": "IfNotPresent",
        "command": ["sleep", "600"],
    }
    spec = {"nodeName": first, "containers": [container | {"resources": {"limits": {"nvidia.com/gpu": 3}}}]}
    apply(
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "other"}, "spec": spec},
        namespace=kubernetes.namespace,
    )
    try:
        sees(kubernetes, lambda nodes: nodes[first]["gpu_used"] == 3)
        gang = kubernetes.submit("true", **ACROSS_NODES)
        reaches_reason(gang, "waiting for 6 GPUs: 5 of 8 free, and other workloads hold 3")
        assert nodes_of(kubernetes.submit("true", resources={"gpu": 4})) == [second]
        with changed(["cordon", second], ["uncordon", second]):
            kubernetes.kubectl("delete", "pod", "other", "--grace-period=1")
            reaches_reason(gang, "4 of 4 free (1 node is cordoned)")
            assert kubernetes.get("pods") == []
        assert sorted(nodes_of(gang)) == [first, second]
    finally:
        kubernetes.kubectl("delete", "pod", "other", "--grace-period=1", "--ignore-not-found")


@pytest.mark.alone
def test_placement_by_taint_model_label_and_rack(kubernetes):
    first, second = node_names()
    with (
        labelled(second, "nvidia.com/gpu.product=NVIDIA-A100-SXM4-80GB"),
        labelled(first, "rack=a"),
        labelled(second, "rack=b"),
        changed(["taint", "node", second, "team=x:NoSchedule"], ["taint", "node", second, "team-"]),
    ):
        kubernetes.cli("server", "restart")
        barred = kubernetes.submit("true", node_labels={"rack": "b"})
        reaches_reason(barred, "1 node is not labelled rack=b, 1 node is tainted team")
        tolerant = {"tolerations": ["team=x"]}
        assert nodes_of(
            kubernetes.submit("true", resources={"gpu": 1, "gpu_model": "H100|A100"}, **tolerant)
        ) == [second]
        assert (
            len(
                set(
                    nodes_of(
                        kubernetes.submit("true", replicas=3, resources=SMALL, together="rack", **tolerant)
                    )
                )
            )
            == 1
        )
        with pytest.raises(rota.InvalidInput, match="no nodes with one value of rack"):
            kubernetes.submit("true", together="rack", **ACROSS_NODES)
        with pytest.raises(rota.InvalidInput, match="fitted with NVIDIA-A100"):
            kubernetes.submit("true", resources={"gpu": 1, "gpu_model": "A10"})
        barred.cancel()


def test_every_peer_resolves_before_any_command_starts(kubernetes):
    look_up = "getent hosts $(cut -d' ' -f1 $ROTA_HOSTFILE) main-0 main-3 && echo found && sleep 600"
    job = kubernetes.submit(look_up, replicas=4, resources={"cpu": 0.1, "gpu": 2})
    for rank in range(4):
        lines = printed(job, "found", task=f"main-{rank}").splitlines()[:-1]
        assert len({line.split()[0] for line in lines}) == 4


def test_writing_to_dev_stderr_does_not_empty_the_log(kubernetes):
    assert output(kubernetes.run("echo 1; echo 2 >/dev/stderr; echo 3 >/dev/stdout")) == "1\n2\n3\n"


@pytest.mark.parametrize("uid", [0, 1234])
def test_tasks_reach_each_other_by_ssh_with_their_environment(own, uid):
    own.configure(owner="alice")
    own.set(users={"alice": {"uid": uid, "gid": uid}})
    launch = """
        ssh worker-0 'echo $WHO $(id -u)'
        ssh $(tail -n1 $ROTA_HOSTFILE | cut -d' ' -f1) hostname
        cat /rota/ssh/key
    """
    roles = {
        "launcher": {"command": launch},
        "worker": {"command": "sleep 600", "helper": True, "env": {"WHO": "worker"}},
    }
    assert output(own.run(roles=roles, ssh=True), task="launcher") == f"worker {uid}\nworker-0\n***"


def test_files_belong_to_the_user_in_a_namespace_of_their_own(own, tmp_path):
    home = {"host_path": f"{own.disk}/kept/homes/{{user}}", "mount": "/home/{user}"}
    (own.disk / "kept/homes").mkdir()
    own.configure(owner="alice")
    own.set(
        users={"alice": {"uid": 1234, "gid": 99}},
        namespace=f"{own.namespace}-{{user}}",
        volumes=own.kubernetes["volumes"]
        | {"home": home, "data": {"host_path": str(own.disk), "mount": "/data", "read_only": True}},
    )
    (tmp_path / "code").mkdir()
    (tmp_path / "code/run").write_text(
        "touch new ~/x /home/alice/f $ROTA_CHECKPOINT_DIR/c $ROTA_OUTPUT_DIR/o && ! touch /data/x"
    )
    try:
        job = own.run("sh run", code="code")
        assert job.record()["attempts"][0]["rendering"]["namespace"] == f"{own.namespace}-alice"
        assert "Read-only file system" in output(job)
        written = (own.disk / "kept/homes/alice/f").stat()
        assert (written.st_uid, written.st_gid) == (1234, 99)
        clone = job.clone(resume=True)
        finished(clone)
        assert (own.disk / f"kept/checkpoints/{clone.id}/c").stat().st_uid == 1234
    finally:
        kubectl("delete", "namespace", f"{own.namespace}-alice", "--wait=false", check=False)


def test_a_purge_deletes_the_checkpoints(own):
    own.configure(retention=0)
    job = own.run("mkdir $ROTA_CHECKPOINT_DIR/d && touch $ROTA_CHECKPOINT_DIR/d/f $ROTA_CHECKPOINT_DIR/.g")
    assert len(os.listdir(own.disk / "kept/checkpoints" / job.id)) == 2
    job.remove()
    eventually(lambda: not os.listdir(own.disk / "kept/checkpoints" / job.id))


def test_jobs_on_the_host_network_get_ports_of_their_own(own):
    own.set(allow={"host_network": True})
    listen = (
        "import os, socket, time\n"
        "names = ['ROTA_PORT_A', 'MASTER_PORT'][: 2 - int(os.environ['RANK'])]\n"
        "held = [socket.create_server(('', int(os.environ[name]))) for name in names]\n"
        "print('on', socket.gethostname()); time.sleep(600)"
    )
    on_first = {"node_labels": {"kubernetes.io/hostname": node_names()[0]}, "resources": SMALL}
    jobs = [
        own.submit(["python3", "-c", listen], host_network=True, ports=["a"], replicas=2, **on_first)
        for _ in range(2)
    ]
    for job in jobs:
        for task in ("main-0", "main-1"):
            assert printed(job, "\n", task=task) == f"on {node_names()[0]}\n"


def test_a_busybox_image_is_enough(kubernetes, tmp_path):
    layer = tmp_path / "layer"
    (layer / "usr/bin").mkdir(parents=True)
    (layer / "usr/bin/.wh..wh..opq").touch()
    shutil.copy(needs.program("busybox"), layer / "usr/bin")
    (layer / "usr/sbin").mkdir()
    (layer / "usr/sbin/.wh.sshd").touch()
    for applet in "sh tar head tail tee cat ls sleep mkdir mkfifo mv date nslookup readlink stat awk".split():  # noqa: SIM905
        (layer / "usr/bin" / applet).symlink_to("busybox")
    control("image", "dev.local/busybox:latest", layer)
    (tmp_path / "code").mkdir()
    (tmp_path / "code/f").write_text("code\n")
    command = "printf 'step,n\\n1,2\\n' >$ROTA_CHECKPOINT_DIR/metrics.csv; "
    command += "ls /usr/bin/bash 2>/dev/null; echo $KEY; cat f | tee $ROTA_OUTPUT_DIR/$RANK; sleep 600"
    kubernetes.client.set_secret("KEY", "made/up")
    keys = {"replicas": 2, "resources": SMALL, "ssh": True, "secrets": ["KEY"]}
    job = kubernetes.submit(command, image="dev.local/busybox:latest", code="code", **keys)
    told = "rota: the image has no sshd, so ssh cannot reach this task; install OpenSSH in it\n"
    assert [printed(job, "code", task=f"main-{rank}") for rank in (0, 1)] == [f"{told}***\ncode\n"] * 2
    assert kubernetes.node_log(job, "code\n") == f"{told}***\ncode\n"
    job.cancel()
    finished(job, "cancelled")
    assert [file["path"] for file in job.files()] == ["0", "1"]
    assert job.metrics("n")[0]["values"] == [2]


@pytest.mark.alone
def test_volcano_gets_a_pod_group_that_its_schema_accepts(own):
    crd = REPOSITORY.parent / "shared/crds/scheduling.volcano.sh_podgroups.yaml"
    if not crd.exists():
        needs.missing("Volcano's CRD")
    own.set(scheduler="volcano")
    assert "the cluster has no podgroups" in own.cli("doctor", exits=1).stdout
    with changed(["apply", "-f", crd], ["delete", "-f", crd]):
        await_kind("podgroups.scheduling.volcano.sh")
        job = own.submit("true", replicas=2, resources={"gpu": 1, "memory": "1Gi"})
        pods = eventually(lambda: len(found := own.get("pods")) == 2 and found)
        (group,) = own.get("podgroups")
        resources = {"cpu": "2000m", "memory": str(2**31), "nvidia.com/gpu": "2"}
        assert group["spec"] == {"minMember": 2, "queue": "default", "minResources": resources}
        for pod in pods:
            assert pod["metadata"]["annotations"]["scheduling.k8s.io/group-name"] == group["metadata"]["name"]
            assert pod["spec"]["schedulerName"] == "volcano"
            # Volcano itself is not here, so the test binds the pods as it would.
            binding = {"apiVersion": "v1", "kind": "Binding", "metadata": {"name": pod["metadata"]["name"]}}
            own.kubectl(
                "create",
                "-f",
                "-",
                input=json.dumps(binding | {"target": {"kind": "Node", "name": node_names()[1]}}),
            )
        assert nodes_of(job) == [node_names()[1]] * 2
        assert own.get("podgroups") == []


def test_a_pod_for_a_pool_waits_until_a_node_joins_it(own):
    own.set(
        pools={"big": {"max_nodes": 1, "labels": {"pool": "big"}, "cpu": 2, "memory": "1Gi"}},
        schedule_timeout=0.1,
    )
    job = own.submit("true", node_labels={"pool": "big"})
    reaches_reason(job, "its pod cannot be scheduled")
    with labelled(node_names()[1], "pool=big"):
        assert nodes_of(job) == [node_names()[1]]


def test_running_jobs_cost_no_requests(kubernetes):
    def requests():
        lines = request(kubernetes, "GET", "/metrics")[1].splitlines()
        return sum(
            float(line.split()[1]) for line in lines if line.startswith("rota_kubernetes_requests_total")
        )

    jobs = [
        kubernetes.submit("for n in $(seq 9999); do echo $n; sleep 0.1; done", resources=SMALL)
        for _ in range(8)
    ]
    for job in jobs:
        printed(reaches(job, "running"), "1\n")

    def is_quiet():
        before, lines = requests(), len(output(jobs[-1]).split())
        printed(jobs[-1], f"\n{lines + 50}\n")
        # Each of the two watches is renewed now and then.
        return 0 < before <= requests() <= before + 2

    # Soon after its start, each pod gets one request that then waits for it to write event files.
    assert is_quiet() or is_quiet()


def test_the_doctor_names_what_is_missing(own, tmp_path):
    own.set(
        volumes={"d": {"claim": "absent", "mount": "/d"}},
        checkpoints=None,
        infiniband={"devices": {"rdma/hca": 1}},
    )
    report = own.cli("doctor", exits=1).stdout
    for words in (
        "there is no claim absent",
        "rdma/hca, but no node",
        "2 nodes can take tasks",
    ):
        assert words in report
    own.kubectl("create", "serviceaccount", "weak")
    config = json.loads(kubectl("config", "view", "--raw", "--minify", "--flatten", "-o", "json"))
    config["users"][0]["user"] = {"token": own.kubectl("create", "token", "weak").strip()}
    Path("weak").write_text(json.dumps(config))
    own.cli("server", "restart", env={"KUBECONFIG": str(tmp_path / "weak")})
    assert "Rota may not list nodes, watch nodes" in own.cli("doctor", exits=1).stdout
