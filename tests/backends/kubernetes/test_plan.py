"""What jobs are rendered to, and what is refused. These need no cluster."""

import base64
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rota.backends.kubernetes.render import names, pods, secrets
from rota.errors import InvalidInput
from tests.support.plans import NODES, errors_of, node, plan_of, task_of, variables_of

DATA = {"claim": "data", "mount": "/data", "read_only": True}
HOME = {"nfs": {"server": "nas", "path": "/export/home/{user}"}, "mount": "/home/{user}"}
BLOB = {
    "driver": "blob.csi.azure.com",
    "attributes": {"containerName": "c"},
    "secret": {"azurestorageaccountkey": "KEY"},
}


def mounted(plan):
    """Each mount's path, with its source and the rest."""
    (pod, *_) = plan["pods"]
    sources = {volume.pop("name"): volume for volume in map(dict, pod["spec"]["volumes"])}
    mounts = {mount.pop("mountPath"): mount for mount in map(dict, task_of(pod)["volumeMounts"])}
    return {
        path: sources[mount.pop("name")] | mount
        for path, mount in mounts.items()
        if path not in ("/rota", "/dev/shm", "/etc/passwd")
    }


@pytest.mark.slow
@given(st.text(min_size=1), st.text(min_size=1))
def test_any_two_names_make_valid_and_different_ones(one, other):
    assert re.fullmatch(r"[a-z]([-a-z0-9]{0,22}[a-z0-9])?", names.slug(one))
    assert (names.slug(one) == names.slug(other)) == (one == other)
    assert names.slug(names.slug(one + "!")) != names.slug(one + "!")


@given(st.text("$()x"))
def test_kubernetes_gives_back_the_very_text(text):
    expanded = re.sub(
        r"\$\$|\$\(x\)", lambda match: "$" if match[0] == "$$" else "EXPANDED", pods.literal(text)
    )
    assert expanded == text


def test_a_pod_runs_as_its_owner_with_no_token():
    users = {"alice": {"uid": 1200, "gid": 50, "groups": [7], "organisation": "St. Mary's"}}
    plan = plan_of({"queue": "Vision"}, users=users, namespace="ml-{user}")
    (pod,) = plan["pods"]
    assert pod["metadata"]["namespace"] == "ml-alice"
    assert pod["metadata"]["labels"]["rota/owner"] == "alice"
    assert pod["metadata"]["labels"]["rota/organisation"].startswith("st-mary-s-")
    assert pod["spec"]["securityContext"] == {"runAsUser": 1200, "runAsGroup": 50, "supplementalGroups": [7]}
    assert pod["spec"]["automountServiceAccountToken"] is False
    assert [each["kind"] for each in plan["shared"]] == ["Secret", "NetworkPolicy"]


def test_named_volumes_go_to_all_queues_to_some_or_on_request():
    volumes = {
        "home": HOME,
        "data": DATA | {"queues": ["vision"]},
        "job": {"claim": "data", "sub_path": "jobs/{queue}/{job}", "mount": "/job", "on_request": True},
    }
    home = {"/home/alice": {"nfs": {"server": "nas", "path": "/export/home"}, "subPath": "alice"}}
    claim = {"persistentVolumeClaim": {"claimName": "data"}}
    assert mounted(plan_of({}, volumes=volumes)) == home
    plan = plan_of({"queue": "vision", "volumes": ["job", "home"]}, volumes=volumes)
    assert mounted(plan) == home | {
        "/data": claim | {"readOnly": True},
        "/job": claim | {"subPath": "jobs/vision/j1"},
    }
    assert len(plan["pods"][0]["spec"]["volumes"]) == 4
    assert mounted(plan_of({}, volumes=volumes, checkpoints="home", queues_without_volumes=["default"])) == {}


def test_a_folder_of_a_users_volume_replaces_it_where_allowed_and_changes_no_owner():
    keys = {"volumes": [{"name": "home", "sub_path": "runs"}]}
    settings = {"volumes": {"home": HOME | {"sub_paths": True}}, "users": {"alice": {"uid": 5, "gid": 5}}}
    plan = plan_of(keys, **settings)
    # The kubelet keeps a link within the source, which therefore must hold nobody else's folder.
    source = {"server": "nas", "path": "/export/home/alice"}
    assert mounted(plan) == {"/home/alice": {"nfs": source, "subPath": "runs"}}
    assert [len(each["pods"][0]["spec"]["containers"]) for each in (plan, plan_of({}, **settings))] == [2, 3]


@pytest.mark.parametrize(
    "source",
    [
        {"claim": "disk", "sub_path": "work/{user}"},
        {"host_path": "/disk/{user}", "sub_path": "work"},
        {"host_path": "/disk/{queue}/{user}"},
        {"host_path": "/disk/{job}"},
    ],
)
def test_sub_paths_are_refused_where_a_link_could_leave_the_users_folder(source):
    with pytest.raises(InvalidInput, match="another's folder"):
        plan_of({}, volumes={"work": source | {"mount": "/work", "sub_paths": True}})


def test_an_owners_name_cannot_lead_out_of_the_volume():
    (mount,) = mounted(plan_of({}, owner="../bob", volumes={"home": HOME})).values()
    assert re.fullmatch(r"bob-\w{8}", mount["subPath"])


def test_an_own_host_path_is_mounted_from_the_allowed_folder_down():
    plan = plan_of(
        {"volumes": [{"host_path": "/scratch/a/b", "mount": "/s"}]}, allow={"host_paths": ["/scratch"]}
    )
    assert mounted(plan) == {"/s": {"hostPath": {"path": "/scratch", "type": "Directory"}, "subPath": "a/b"}}


def test_an_own_blob_volume_gets_a_secret_and_the_sites_cache():
    plan = plan_of(
        {"volumes": [{"csi": BLOB, "mount": "/b"}]},
        allow={"csi_drivers": [BLOB["driver"]]},
        blob_cache="/nvme",
    )
    secret, csi = plan["shared"][1], mounted(plan)["/b"]["csi"]
    assert (
        csi["volumeAttributes"]["secretName"]
        == csi["nodePublishSecretRef"]["name"]
        == secret["metadata"]["name"]
    )
    assert csi["volumeAttributes"]["mountOptions"].startswith("--tmp-path=/nvme/j1-")
    assert secrets.revealed(secret, plan["job"], {"KEY": "value"})["stringData"] == {
        "azurestorageaccountkey": "value"
    }


def test_registry_credentials_become_a_pull_secret():
    plan = plan_of(
        {"registry": {"server": "r.example", "username": "me", "secret": "PASS"}}, image_pull_secrets=["site"]
    )
    login = secrets.revealed(plan["shared"][1], plan["job"], {"PASS": "p:w"})
    auth = json.loads(login["stringData"][".dockerconfigjson"])["auths"]["r.example"]["auth"]
    assert base64.b64decode(auth) == b"me:p:w"
    assert plan["pods"][0]["spec"]["imagePullSecrets"] == [
        {"name": "site"},
        {"name": login["metadata"]["name"]},
    ]
    assert "PASS" not in variables_of(plan["pods"][0])


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"image": None}, "needs an `image`"),
        ({"host_network": True}, "allow.host_network"),
        ({"privileged": True}, "allow.privileged"),
        ({"tolerations": ["node-role.kubernetes.io/control-plane"]}, "allow.privileged"),
        ({"volumes": [{"name": "kept", "mount": "/all"}]}, "has no volume kept"),
        ({"infiniband": True}, "this site has none"),
        ({"resources": {"gpu": 0.5}}, "does not share GPUs"),
        ({"resources": {"shm": "2Gi", "memory": "1Gi"}}, "counts as memory"),
        ({"volumes": ["dta"]}, "did you mean 'data'"),
        ({"volumes": [{"name": "home", "mount": "/data"}]}, "mounted at /data already"),
        ({"volumes": [{"name": "home", "sub_path": "link", "mount": "/x"}]}, "takes no `sub_path`"),
        ({"volumes": [{"name": "data", "mount": "/rota/outputs"}]}, "Rota's own"),
        ({"volumes": [{"host_path": "/scratch2", "mount": "/x"}]}, "allow.host_paths"),
        ({"volumes": [{"claim": "data", "mount": "/x"}]}, "allow.claims"),
        ({"volumes": [{"nfs": {"server": "nas", "path": "/"}, "mount": "/x"}]}, "allow.nfs_servers"),
        (
            {"volumes": [{"csi": BLOB | {"attributes": {"SecretName": "bobs"}}, "mount": "/x"}]},
            "administrator's volume",
        ),
    ],
)
def test_what_the_site_refuses(keys, words):
    allow = {"host_paths": ["/scratch"], "csi_drivers": [BLOB["driver"]]}
    assert words in errors_of(
        keys, volumes={"data": DATA, "home": HOME, "kept": {"claim": "k"}}, checkpoints="kept", allow=allow
    )


@pytest.mark.parametrize(
    "volume",
    [
        {"host_path": "/scratch/../etc", "mount": "/x"},
        {"name": "data", "sub_path": "../x"},
        {"name": "data", "sub_path": "/x"},
    ],
)
def test_no_path_climbs(volume):
    with pytest.raises(InvalidInput, match="volumes"):
        plan_of({"volumes": [volume]})


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"volumes": {"a": {"claim": "c", "mount": "/{usr}"}}}, "did you mean 'user'"),
        ({"volumes": {"a": {"mount": "/a"}}}, "needs one of"),
        ({"volumes": {"a": {"claim": "c", "mount": "/rota"}}}, "Rota's own"),
        ({"volumes": {"a": {"claim": "c"}}}, "has no `mount`"),
        ({"checkpoints": "nope"}, "names no volume"),
        ({"namespace": "Rota_{user}"}, "lower-case"),
    ],
)
def test_bad_settings(settings, words):
    with pytest.raises(InvalidInput, match=words):
        plan_of({}, **settings)


def test_devices_infiniband_and_the_sites_variables():
    plan = plan_of(
        {
            "infiniband": True,
            "env": {"A": "job"},
            "resources": {"gpu": 2, "devices": {"example.org/fpga": 1}},
        },
        env={"NCCL_IB_DISABLE": "1", "A": "site", "B": "site"},
        infiniband={
            "devices": {"rdma/hca": 1},
            "mounts": ["/dev/infiniband"],
            "env": {"NCCL_IB_DISABLE": "0"},
        },
    )
    (pod,) = plan["pods"]
    assert task_of(pod)["resources"]["limits"] == {
        "nvidia.com/gpu": "2",
        "example.org/fpga": "1",
        "rdma/hca": "1",
    }
    assert task_of(pod)["securityContext"]["capabilities"] == {"add": ["IPC_LOCK"]}
    assert mounted(plan) == {
        "/dev/infiniband": {"hostPath": {"path": "/dev/infiniband"}},
    }
    variables = variables_of(pod)
    assert [variables[name] for name in ("NCCL_IB_DISABLE", "A", "B", "CUDA_VISIBLE_DEVICES")] == [
        "0",
        "job",
        "site",
        "0,1",
    ]


def test_a_toleration_may_be_written_as_kubectl_or_a_manifest_has_it():
    written = ["a=1:noschedule", {"key": "b", "operator": "Exists"}]
    assert plan_of({"tolerations": written})["pods"][0]["spec"]["tolerations"] == [
        {"key": "a", "operator": "Equal", "value": "1", "effect": "NoSchedule"},
        {"key": "b", "operator": "Exists"},
    ]


def test_a_task_with_no_gpu_cannot_name_the_nodes():
    assert (
        variables_of(plan_of({"env": {"NVIDIA_VISIBLE_DEVICES": "all"}})["pods"][0])["NVIDIA_VISIBLE_DEVICES"]
        == "void"
    )


def test_a_fraction_becomes_slices_where_gpus_are_shared():
    (pod,) = plan_of(
        {"resources": {"gpu": 0.3}}, gpu_sharing={"resource": "nvidia.com/gpu.shared", "slices": 10}
    )["pods"]
    assert task_of(pod)["resources"]["limits"] == {"nvidia.com/gpu.shared": "3"}


def test_the_pod_patch_merges_by_name():
    patch = {
        "spec": {
            "priorityClassName": "low",
            "containers": [{"name": "task", "env": [{"name": "X", "value": "1"}]}],
        }
    }
    (pod,) = plan_of({}, pod_patch=patch)["pods"]
    assert (pod["spec"]["priorityClassName"], len(pod["spec"]["containers"])) == ("low", 2)
    assert {"X", "NODE_RANK"} <= variables_of(pod).keys()


def test_a_named_scheduler_is_left_to_pick_among_the_right_nodes():
    nodes = [node("a", model="NVIDIA-A100-SXM4-80GB", rack="1"), node("b", model="NVIDIA-A10", rack="1")]
    (pod,) = plan_of(
        {"together": "rack", "resources": {"gpu": 1, "gpu_model": "a100"}}, nodes=nodes, scheduler="other"
    )["pods"]
    assert (pod["spec"]["schedulerName"], pod["spec"]["nodeSelector"]) == ("other", {"rack": "1"})
    (term,) = pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"][
        "nodeSelectorTerms"
    ]
    assert term["matchExpressions"][0]["values"] == ["NVIDIA-A100-SXM4-80GB"]


def test_a_pool_counts_as_capacity_and_its_pods_wait_for_it():
    pools = {"big": {"max_nodes": 2, "labels": {"pool": "big"}, "cpu": 8, "memory": "64Gi", "gpu": 8}}
    plan = plan_of({"replicas": 2, "resources": {"gpu": 8}}, pools=pools)
    assert [(pod["spec"]["nodeSelector"], "affinity" in pod["spec"]) for pod in plan["pods"]] == [
        ({"pool": "big"}, False)
    ] * 2
    assert "affinity" in plan_of({"resources": {"gpu": 1}}, pools=pools)["pods"][0]["spec"]
    assert (
        plan_of({"replicas": 2, "resources": {"gpu": 8}}, pools=pools, nodes=[*NODES, node("c", pool="big")])
        is None
    )
