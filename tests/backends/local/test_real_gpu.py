"""The local backend on a real NVIDIA GPU, checked against nvidia-smi and PyTorch.

These take one GPU that nobody is using. Without one they skip, in CI too.
"""

import fcntl
import shutil
import subprocess
import sys
from typing import NamedTuple

import pytest

from tests.support.site import Site, finished, output, printed, reaches_reason
from tests.support.waiting import eventually

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="needs an NVIDIA GPU"),
]

MIB, GIB = 2**20, 2**30
SLACK = 64 * MIB
LIST = """
from torch import cuda
print([str(cuda.get_device_properties(number).uuid) for number in range(cuda.device_count())])
"""
HOLD = """
import time, torch
held = torch.ones(2**30, dtype=torch.uint8, device="cuda")
print("holding", held[-1].item(), flush=True)
"""
REST = HOLD + "time.sleep(600)"
WORK = HOLD + "square = torch.rand(4096, 4096, device='cuda')\nwhile True: (square @ square).sum().item()"


class Gpu(NamedTuple):
    index: str
    uuid: str
    name: str

    def used(self):
        return int(ask("memory.used", f"--id={self.uuid}")[0][0]) * MIB


def ask(fields, *options):
    command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader,nounits", *options]
    answer = subprocess.run(command, capture_output=True, text=True)
    return [] if answer.returncode else [line.split(", ") for line in answer.stdout.splitlines()]


def python(script):
    return [sys.executable, "-c", script]


def latest(job, name):
    return next((each["values"][-1] for each in job.metrics(system=True) if each["name"] == name), None)


@pytest.fixture
def gpu(tmp_path_factory):
    # Tests that run side by side would see each other's work.
    with (tmp_path_factory.getbasetemp().parent / "gpu.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        whole = [Gpu(*row) for *row, mig in ask("index,uuid,name,mig.mode.current") if mig != "Enabled"]
        yield next((each for each in whole if each.used() < SLACK), None) or pytest.skip(
            "needs an NVIDIA GPU that is not in use"
        )


@pytest.fixture
def site(gpu, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", gpu.index)
    site = Site(tmp_path, {"local": {"cpu": 16}, "monitoring": {"every": "0.2s"}})
    yield site
    site.close()


@pytest.fixture(scope="session")
def _torch():
    if subprocess.run(python("import torch; assert torch.version.cuda"), capture_output=True).returncode:
        pytest.skip("needs a PyTorch that is built for CUDA")


with_torch = pytest.mark.usefixtures("_torch")


@pytest.mark.parametrize("named_by", ["index", "uuid", "start of uuid"])
def test_it_is_found_and_sampled(site, gpu, monkeypatch, named_by):
    name = {"index": gpu.index, "uuid": gpu.uuid, "start of uuid": gpu.uuid[:12]}[named_by]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", name)
    site.cli("server", "start")
    assert f"0 of 1 {gpu.name}" in site.cli("nodes").stdout
    assert "and 1 GPU" in site.cli("doctor").stdout
    job = site.submit("sleep 600", resources={"gpu": 1, "gpu_model": gpu.name})
    eventually(lambda: latest(job, "system/cpu") is not None, "a sample")
    assert latest(job, "system/gpu_memory") == pytest.approx(gpu.used(), abs=SLACK)


@with_torch
def test_only_a_job_that_asks_for_it_sees_it(site, gpu):
    seen = [site.cli("run", *options, "--", *python(LIST)).stdout for options in (["--gpu", 1], [])]
    assert (f"['{gpu.uuid.removeprefix('GPU-')}']" in seen[0], "[]" in seen[1]) == (True, True)


@with_torch
def test_two_halves_share_it_and_a_third_waits(site, gpu):
    first, second, third = (site.submit(python(REST), resources={"gpu": 0.5}) for _ in range(3))
    printed(first, "holding 1")
    printed(second, "holding 1")
    assert gpu.used() > 2 * GIB
    reaches_reason(third, "waiting for 0.5 GPUs: 0 of 1 free")
    assert "waiting for 0.5 GPU" in site.cli("why", third.id).stdout
    first.cancel()
    printed(third, "holding 1")
    assert second.state == "running"


@with_torch
def test_work_is_sampled_and_is_not_called_idle(site, gpu):
    job = site.submit(python(WORK), resources={"gpu": 1})
    printed(job, "holding 1")
    eventually(lambda: (latest(job, "system/gpu") or 0) > 50, "the GPU to be busy")
    # Starting PyTorch may take longer than this, so the limit is set only now.
    site.configure(monitoring={"every": "0.2s", "gpu_idle_after": "1s"})

    def samples():
        return max(len(each["values"]) for each in job.metrics(system=True))

    so_far = samples()
    eventually(lambda: samples() > so_far + 15, "more samples")
    assert job.info()["warnings"] == []
    assert GIB < latest(job, "system/gpu_memory") == pytest.approx(gpu.used(), abs=SLACK)
    assert "system/gpu_memory" in site.cli("metrics", job.id, "--system").stdout


@with_torch
def test_holding_memory_without_work_is_called_idle(site):
    job = site.submit(python(REST), resources={"gpu": 1})
    printed(job, "holding 1")
    site.configure(monitoring={"every": "0.2s", "gpu_idle_after": "1s"})
    eventually(lambda: job.info()["warnings"], "a warning")
    assert "holds 1 GPU, and has left that idle" in site.cli("why", job.id).stdout


@with_torch
def test_running_out_of_its_memory_is_diagnosed(site):
    job = site.run(python("import torch; torch.empty(2**40, device='cuda')"), "failed", resources={"gpu": 1})
    assert job.info()["failure"]["cause"] == "cuda_out_of_memory", output(job)
    assert "lower the batch size" in site.cli("why", job.id).stdout


@with_torch
def test_its_memory_is_free_once_a_job_is_cancelled(site, gpu):
    """Even if it is held by a detached child that ignores SIGTERM."""
    stubborn = "import os, signal\nsignal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
    detached = "if os.fork(): signal.pause()\nos.setsid()\n"
    job = site.submit(python(stubborn + detached + WORK), resources={"gpu": 1}, grace="1s")
    printed(job, "holding 1")
    assert gpu.used() > GIB
    site.cli("cancel", job.id)
    finished(job, "cancelled")
    assert gpu.used() < SLACK
