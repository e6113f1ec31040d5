"""Detection, with a stand-in for NVIDIA's library, and the paths that Linux does not take."""

import subprocess

import pynvml
import pytest

from rota.backends.local import processes
from rota.backends.local.machine import LocalSettings, detect


@pytest.mark.parametrize(
    ("visible", "setting", "devices"),
    [
        (None, None, ["0", "1", "2"]),
        ("2,0", None, ["2", "0"]),
        ("", None, []),
        ("-1", None, []),
        ("GPU-ab12", None, ["GPU-ab12"]),
        ("2,1", 1, ["2"]),
        ("1", 3, ["1", "0", "2"]),
    ],
)
def test_devices(monkeypatch, visible, setting, devices):
    for name, value in {"nvmlInit": None, "nvmlShutdown": None, "nvmlDeviceGetCount": 3}.items():
        monkeypatch.setattr(pynvml, name, lambda value=value: value)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    machine = detect(LocalSettings(gpu=setting))
    assert (machine.devices, machine.node.gpus) == (devices, len(devices))


@pytest.mark.parametrize("kernel_lists_children", [processes._KERNEL_LISTS_CHILDREN, False])
def test_descendants_include_grandchildren(monkeypatch, kernel_lists_children):
    monkeypatch.setattr(processes, "_KERNEL_LISTS_CHILDREN", kernel_lists_children)
    script = "exec 3<&0; cat <&3 & echo $!; wait"
    with subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert {child.pid, int(child.stdout.readline())} <= set(processes.descendants())
