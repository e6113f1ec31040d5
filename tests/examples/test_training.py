"""The examples, and the frameworks' own launchers, train for real."""

import pytest

from tests.support import needs
from tests.support.site import REPOSITORY, finished, output, printed

pytestmark = pytest.mark.slow

DIGITS = REPOSITORY / "examples/digits/job.yaml"
ALL_REDUCE = """
import torch, torch.distributed as dist
dist.init_process_group("gloo")
total = torch.tensor(dist.get_rank() + 1)
dist.all_reduce(total)
print(f"total={total.item()}")
dist.barrier()
dist.destroy_process_group()
"""
TENSORFLOW = """
import tensorflow as tf
strategy = tf.distribute.MultiWorkerMirroredStrategy()
print(f"total={strategy.reduce('SUM', strategy.run(lambda: tf.constant(1.5)), None).numpy():g}")
"""


@pytest.fixture(autouse=True)
def _torch():
    needs.module("torch")
    needs.module("sklearn")


def test_digits_finishes_after_the_server_is_killed(fresh, tmp_path):
    job = fresh.client.submit(DIGITS, params={"epochs": 60})
    printed(job, "epoch 2:")
    fresh.kill_server()
    info = finished(job)
    assert info["values"]["test_accuracy"] > 0.95
    # Gloo now and then aborts as Python exits, so a retry may follow the attempt that outlived the server.
    assert [line.split()[1] for line in output(job, attempt=1).splitlines() if line.startswith("epoch")] == [
        f"{epoch}:" for epoch in range(1, 61)
    ]
    assert job.download(tmp_path / "out") == [tmp_path / "out/model.pt"]


def test_the_parameter_server_example_trains(local):
    info = finished(local.client.submit(REPOSITORY / "examples/parameter-server/job.yaml"))
    assert info["values"]["test_accuracy"] > 0.9
    assert [task["state"] for task in info["tasks"]] == ["cancelled", "succeeded", "succeeded"]


def test_plain_torch_and_torchrun_jobs_run_side_by_side(local, tmp_path):
    (tmp_path / "reduce.py").write_text(ALL_REDUCE)
    jobs = [
        local.submit("python reduce.py", replicas=2),
        local.submit("python reduce.py", replicas=2),
        local.submit("torchrun reduce.py", replicas=2),
        local.submit("torchrun reduce.py", resources={"gpu": 2}),
    ]
    for job in jobs:
        finished(job)
        assert output(job).count("total=3") == 2


def test_tf_config_jobs_run_side_by_side(local):
    needs.module("tensorflow")
    for job in [local.submit(["python", "-c", TENSORFLOW], replicas=2) for _ in range(2)]:
        finished(job)
        assert output(job).count("total=3") == 2
