"""A pod's GPUs, other devices and shared memory."""

import os
import subprocess

import pytest

from rota.backends.kubernetes.render.scripts import FIND_GPUS, WRAPPER
from tests.support import needs
from tests.support.plans import errors_of, node, plan_of, replica_plans, task_of, variables_of
from tests.support.site import output

GPU_VARIABLES = ("CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES", "ROTA_FIND_GPUS")
MOUNTED = "/var/run/nvidia-container-devices"
FILL_SHM = """
import os
from multiprocessing.shared_memory import SharedMemory
batch = SharedMemory(create=True, size=200 << 20)
batch.buf[:] = bytes(batch.size)
size = os.statvfs("/dev/shm")
print(size.f_blocks * size.f_frsize >> 20)
batch.unlink()
"""


def shm_of(spec):
    mounts = [each for each in spec["containers"][0]["volumeMounts"] if each["mountPath"] == "/dev/shm"]
    return [volume for volume in spec["volumes"] for mount in mounts if volume["name"] == mount["name"]]


def test_shm_follows_memory_and_hides_none_of_the_sites():
    def shm(resources, **settings):
        found = shm_of(plan_of({"resources": resources}, **settings)["pods"][0]["spec"])
        return [volume.get("emptyDir", volume["name"]) for volume in found]

    unbounded = [{"medium": "Memory"}]
    assert shm({}) == unbounded
    assert shm({"memory": "2G"}) == [{"medium": "Memory", "sizeLimit": "2000000000"}]
    assert shm({"memory": "2G", "shm": "1G"}) == [{"medium": "Memory", "sizeLimit": "1000000000"}]
    mps = [node("a", **{"nvidia.com/mps.capable": "true"})]
    assert (shm({"gpu": 1}, nodes=mps), shm({}, nodes=mps)) == ([], unbounded)
    assert shm({}, pod_patch={"spec": {"hostIPC": True}}) == []
    sites = {
        "volumes": [{"name": "sites", "hostPath": {"path": "/dev/shm"}}],
        "containers": [{"name": "task", "volumeMounts": [{"name": "sites", "mountPath": "/dev/shm"}]}],
    }
    assert shm({}, pod_patch={"spec": sites}) == ["sites"]
    assert "`resources.shm`" in errors_of({"volumes": [{"claim": "c", "mount": "/dev/shm"}]})
    first, second = (each["object"] for each in replica_plans({}))
    assert first == second
    assert shm_of(first["spec"]["template"]["spec"])


@pytest.mark.cluster
def test_a_task_can_fill_more_shared_memory_than_the_runtime_gives(kubernetes):
    sizes = {"plain": {}, "bounded": {"memory": "900Mi"}, "sized": {"shm": "300Mi"}}
    job = kubernetes.run(
        roles={
            name: {"command": ["python3", "-c", FILL_SHM], "resources": {"cpu": 0.1} | resources}
            for name, resources in sizes.items()
        }
    )
    plain, *others = (int(output(job, task=f"{name}-0")) for name in sizes)
    assert (plain > 900, others) == (True, [900, 300])


@pytest.mark.parametrize(
    ("resources", "plain", "privileged"),
    [
        ({}, ("", "void", None), ("", "void", None)),
        ({"gpu": 2}, ("0,1", None, None), ("", None, "nvidia 2")),
        ({"devices": {"nvidia.com/gpu": 2}}, ("0,1", None, None), ("", None, "nvidia 2")),
        ({"gpu": 0.5}, ("0", None, None), ("", None, "nvidia part")),
        ({"devices": {"nvidia.com/mig-1g.10gb": 1}}, (None, None, None), ("", None, "nvidia part")),
        ({"devices": {"volcano.sh/vgpu-number": 1}}, (None, None, None), ("", None, "nvidia part")),
        ({"devices": {"amd.com/gpu": 2}}, (None, "void", None), ("", "void", "amd 2")),
        ({"devices": {"nvidia.com/hostdev": 1}}, (None, "void", None), ("", "void", None)),
        ({"gpu": 1, "devices": {"rdma/hca": 1}}, ("0", None, None), ("", None, "nvidia 1")),
    ],
)
def test_no_variable_hides_a_tasks_device_or_shows_it_anothers(resources, plain, privileged):
    only = node("a")
    only.others.update(dict.fromkeys(resources.get("devices", ()), 8))
    settings = {
        "allow": {"privileged": True},
        "gpu_sharing": {"resource": "nvidia.com/gpu.shared", "slices": 2},
    }
    for is_privileged, expected in ((False, plain), (True, privileged)):
        plan = plan_of({"resources": resources, "privileged": is_privileged}, nodes=[only], **settings)
        assert tuple(map(variables_of(plan["pods"][0]).get, GPU_VARIABLES)) == expected
        assert task_of(plan["pods"][0])["securityContext"].get("privileged", False) == is_privileged


@pytest.mark.parametrize("shell", [["dash"], ["busybox", "sh"], ["bash"]], ids=lambda shell: shell[0])
def test_a_privileged_task_gets_the_gpus_that_the_plug_in_names_or_none(shell, tmp_path):
    """The folders stand for a node with four GPUs of either maker."""
    files = {f"dev/nvidia{name}": "" for name in (0, 1, 2, 3, "ctl", "-uvm")}
    files |= {f"{MOUNTED[1:]}/{name}": "" for name in ("GPU-a", "GPU-b", "imex/0")}
    files |= {
        f"sys/class/kfd/kfd/topology/nodes/{at}/gpu_id": f"{each}\n" for at, each in enumerate("005678")
    }
    for path, text in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    script = FIND_GPUS.replace(" in /", " in ./") + 'found=$(rota_find_gpus $1) && eval "$found" && env'

    def found(search, named):
        command = [needs.program(shell[0]), *shell[1:], "-c", script, "rota", search]
        lines = subprocess.run(command, env={"NVIDIA_VISIBLE_DEVICES": named}, capture_output=True).stdout
        return dict(line.split("=", 1) for line in lines.decode().splitlines()).get("CUDA_VISIBLE_DEVICES")

    assert found("nvidia 2", "GPU-c,GPU-d") == "GPU-c,GPU-d"
    assert found("nvidia 2", "2,3") == "2,3"
    assert found("nvidia part", "MIG-e") == "MIG-e"
    assert found("nvidia 2", MOUNTED) == "GPU-a,GPU-b"
    for unnamed in ("void", "all", "", "1:0"):
        assert [found(each, unnamed) for each in ("nvidia 2", "nvidia part", "amd 2")] == [None] * 3
        assert [found(each, unnamed) for each in ("nvidia 4", "amd 4")] == ["0,1,2,3"] * 2


def test_a_privileged_task_whose_gpus_are_unknown_says_so_and_does_not_start(tmp_path):
    (tmp_path / "dev").mkdir()
    for number in range(4):
        (tmp_path / f"dev/nvidia{number}").touch()
    script = WRAPPER.replace("/rota/", f"{tmp_path}/rota/").replace(" in /dev/", " in ./dev/")
    command = [
        "sh",
        "-c",
        script.replace("/dev/termination-log", "/dev/null"),
        "rota",
        "1",
        "1",
        "0",
        "0",
        "",
    ]
    variables = {"PATH": os.defpath, "ROTA_FIND_GPUS": "nvidia 2", "NVIDIA_VISIBLE_DEVICES": "void"}
    ended = subprocess.run([*command, "shell", "echo ran"], env=variables, capture_output=True, text=True)
    assert (ended.returncode, "ran\n" in ended.stdout) == (126, False)
    assert "remove `privileged`" in ended.stdout


def test_one_gpu_pods_are_warned_of_only_where_they_could_have_had_nvlink():
    def warning(replicas, *models, gpu=1, **keys):
        nodes = [node(name, model, name_is=name) for name, model in zip("ab", models, strict=False)]
        return plan_of({"replicas": replicas, "resources": {"gpu": gpu}} | keys, nodes=nodes)["warnings"]

    h100, t4 = "NVIDIA-H100-80GB-HBM3", "Tesla-T4"
    assert "`replicas: 2` and `gpu: 4`, with torchrun" in warning(8, h100, h100)
    assert "`replicas: 2` and `gpu: 3`" in warning(6, "", "")
    assert "2 pods of one GPU each cannot use NVLink" in warning(2, t4, h100)
    assert warning(2, t4, h100, node_labels={"name_is": "a"}) == ""
    assert warning(2, "NVIDIA-L40S", f"{h100}-MIG-1g.10gb") == ""
    assert warning(1, h100) == warning(2, h100, gpu=2) == warning(2, h100, gpu=0) == ""
