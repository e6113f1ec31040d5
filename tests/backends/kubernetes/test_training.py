"""The examples train on the cluster, through one fault after another."""

import shutil

import pytest

from tests.support import groups, stock
from tests.support.cluster import await_cluster, control, restore_gpus
from tests.support.images import mount_frameworks, mount_training
from tests.support.site import BIN, REPOSITORY, finished, output, reaches_reason
from tests.support.waiting import eventually

pytestmark = [pytest.mark.cluster, pytest.mark.slow]

EPOCHS = 200


@pytest.fixture
def image(own):
    mount_training(own)
    return own.image


def test_a_stock_script_keeps_its_work_with_no_volume(own, tmp_path):
    framework = "trainer"
    file = stock.write_project(tmp_path / "project", framework)
    own.kubernetes |= {"checkpoints": None, "volumes": {}, "env": {"HF_HUB_OFFLINE": "1"}}
    mount_frameworks(own, stock.PACKAGES[framework], stock.IMPORTS[framework])

    def kill(task):
        script = "for p in /proc/[0-9]*; do case $(cat $p/comm) in python*) kill -9 ${p#/proc/} ;; esac; done"
        own.kubectl("exec", task["pod"], "-c", "task", "--", "sh", "-c", script, check=False)

    job = own.client.submit(file, overrides={"image": own.image})
    stock.check_it_survives_a_killed_worker_and_a_pause(job, framework, kill, tmp_path / "out")


def test_the_recipes_form_one_group_of_pods(own, tmp_path):
    own.kubernetes |= {"env": groups.OFFLINE}
    packages = mount_frameworks(own, ["deepspeed", "jax", "lightning"], ["deepspeed", "jax", "lightning"])
    shutil.copy(BIN / "deepspeed", packages / "bin")

    def ranks_of(script, recipe, **keys):
        file = groups.write_project(tmp_path / script, script, recipe)
        return groups.ranks_of(own.client.submit(file, overrides={"image": own.image, **keys}))

    assert ranks_of("with_jax", "jax") == groups.one_group(2, 1)
    assert ranks_of("with_lightning", "lightning") == groups.one_group(2, 2)
    keys = {"command": "python /usr/local/bin/deepspeed train.py", "gpu": 1}
    assert ranks_of("with_deepspeed", "deepspeed", **keys) == groups.one_group(2, 1)


def epochs(job, **query):
    return [
        int(line.split()[1][:-1])
        for line in output(job, task="worker-0", **query).splitlines()
        if line.startswith("epoch ")
    ]


def goes_on(job, attempt):
    """Waits until that attempt has trained some more, and returns its tasks."""
    eventually(lambda: job.info()["attempt"] >= attempt, patience=240)
    seen = len(epochs(job, attempt=attempt))
    eventually(lambda: len(epochs(job, attempt=attempt)) > seen + 1, patience=240)
    return [task for task in job.info()["tasks"] if task["attempt"] == attempt]


@pytest.mark.alone
def test_digits_survives_a_deleted_pod_a_stopped_node_a_stopped_control_plane_and_a_killed_server(
    own, image, tmp_path
):
    own.set(node_timeout=3)
    keys = {"image": image, "gpu": 3, "retries": 0, "timeout": "20m"}
    job = own.client.submit(
        REPOSITORY / "examples/digits/job.yaml", params={"epochs": EPOCHS}, overrides=keys
    )
    tasks = goes_on(job, 1)
    assert len({task["node"] for task in tasks}) == 2

    own.kubectl("delete", "pod", tasks[1]["pod"], "--wait=false")
    tasks = goes_on(job, 2)

    control("stop", tasks[1]["node"])
    try:
        eventually(lambda: job.state in ("queued", "failed"), patience=240)
        reaches_reason(job, "1 node is not ready")
    finally:
        control("start", tasks[1]["node"])
        restore_gpus(tasks[1]["node"])
    goes_on(job, 3)

    own.kill_server()
    goes_on(job, 3)

    control("stop", "control")
    try:
        reaches_reason(job, "Kubernetes does not answer")
        queued = own.submit("true", resources={"cpu": 0.1})
        reaches_reason(queued, "Kubernetes does not answer")
    finally:
        control("start", "control")
        await_cluster()

    finished(queued)
    job.wait(600)
    info = finished(job)
    assert (info["attempt"], info["values"]["test_accuracy"] > 0.95) == (3, True)
    assert job.download(tmp_path / "out") == [tmp_path / "out/model.pt"]
    for attempt in (1, 2, 3):
        seen = epochs(job, attempt=attempt)
        assert seen == list(range(seen[0], seen[-1] + 1))
        assert (
            seen[0] == 1
            if attempt == 1
            else f"resuming after epoch {seen[0] - 1}" in output(job, attempt=attempt)
        )
    assert seen[-1] == EPOCHS
    gaps = [(chunk.attempt, chunk.task) for chunk in job.logs() if b"[rota: gap" in chunk.data]
    assert gaps == [(2, "worker-1")]
