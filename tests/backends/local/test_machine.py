"""Detection, with a stand-in for NVIDIA's library, and the paths that Linux does not take."""

import subprocess
from types import SimpleNamespace

import pynvml
import pytest

from rota.backends.local import gpus, processes
from rota.backends.local.machine import detect
from rota.backends.local.settings import LocalSettings
from rota.scheduler.resources import NodeState, ResourceRequest


def stand_in(monkeypatch):
    """Three GPUs, of which the first and the last are joined by NVLink."""
    answers = {
        "nvmlInit": lambda: None,
        "nvmlShutdown": lambda: None,
        "nvmlDeviceGetCount": lambda: 3,
        "nvmlDeviceGetHandleByIndex": lambda index: index,
        "nvmlDeviceGetHandleByUUID": lambda uuid: uuid,
        "nvmlDeviceGetUUID": lambda index: ["GPU-ab12", "GPU-ab34", "GPU-cd56"][index],
        "nvmlDeviceGetUtilizationRates": lambda _: SimpleNamespace(gpu=40),
        "nvmlDeviceGetName": lambda _: "NVIDIA A100",
        "nvmlDeviceGetP2PStatus": lambda one, other, _: pynvml.NVML_P2P_STATUS_OK + ({one, other} != {0, 2}),
        "nvmlDeviceGetTopologyCommonAncestor": lambda *_: pynvml.NVML_TOPOLOGY_NODE,
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, name, answer)


def test_the_model_and_links_are_read(monkeypatch):
    stand_in(monkeypatch)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    node = detect(LocalSettings()).node
    assert (node.gpu_model, NodeState.empty(node).devices_for(ResourceRequest(1, gpu=2000))) == (
        "NVIDIA A100",
        (0, 2),
    )


@pytest.mark.parametrize(
    ("visible", "setting", "devices"),
    [
        (None, None, ["0", "1", "2"]),
        ("2,0", None, ["2", "0"]),
        ("", None, []),
        ("-1", None, []),
        ("GPU-ab12", None, ["GPU-ab12"]),
        ("GPU-c,GPU-ab3", None, ["GPU-cd56", "GPU-ab34"]),
        ("GPU-ab", None, []),
        ("GPU-ef78", None, []),
        ("0,GPU-ab12", None, ["0"]),
        ("2,-1,0", None, ["2"]),
        ("MIG-ef78", None, ["MIG-ef78"]),
        ("2,1", 1, ["2"]),
        ("1", 3, ["1", "0", "2"]),
    ],
)
def test_devices(monkeypatch, visible, setting, devices):
    stand_in(monkeypatch)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    machine = detect(LocalSettings(gpu=setting))
    assert (machine.devices, machine.node.gpus) == (devices, len(devices))


@pytest.mark.parametrize(("driver_is_old", "used"), [(False, 100), (True, 600)])
def test_memory_that_the_driver_reserves_is_left_out_if_it_can_tell(monkeypatch, driver_is_old, used):
    def memory(_, version=None):
        if version and driver_is_old:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_FUNCTION_NOT_FOUND)
        return SimpleNamespace(used=100 if version else 600)

    stand_in(monkeypatch)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetMemoryInfo", memory)
    assert gpus.use_of(["0"]) == {"0": (40, used)}


@pytest.mark.parametrize("kernel_lists_children", [processes._KERNEL_LISTS_CHILDREN, False])
def test_descendants_include_grandchildren(monkeypatch, kernel_lists_children):
    monkeypatch.setattr(processes, "_KERNEL_LISTS_CHILDREN", kernel_lists_children)
    script = "exec 3<&0; cat <&3 & echo $!; wait"
    with subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert {child.pid, int(child.stdout.readline())} <= set(processes.descendants())
