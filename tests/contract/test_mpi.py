"""Real Open MPI, with a launcher and workers that wait, and with a worker that launches."""

import json
import os
import shutil

import pytest

from tests.support.images import mpi4py_folder, mpi_image
from tests.support.site import REPOSITORY, finished, output, printed

pytestmark = pytest.mark.slow

WAITS = {"command": "sleep 600", "helper": True, "replicas": 2}
ENDLESS = 3600
"""A test fails by its patience if a task takes all of this grace."""


@pytest.fixture(scope="session")
def _image(tmp_path_factory):
    return mpi_image(tmp_path_factory.mktemp("layer"))


@pytest.fixture(params=["local", pytest.param("kubernetes", marks=pytest.mark.cluster)])
def backend(request):
    return request.param


@pytest.fixture
def site(request, backend, tmp_path, monkeypatch):
    site = request.getfixturevalue(backend)
    if backend == "local":
        (tmp_path / "packages").mkdir()
        (tmp_path / "packages/mpi4py").symlink_to(mpi4py_folder())
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "packages"))
    else:
        monkeypatch.setattr(site, "job_defaults", {"image": request.getfixturevalue("_image")})
    (tmp_path / "code").mkdir()
    shutil.copy(REPOSITORY / "tests/support/mpi_rank.py", tmp_path / "code/rank.py")
    return site


def launched(site, command, worker=(), others=(), **keys):
    roles = {
        "launcher": {"command": command, "resources": {"cpu": 0.1}},
        "worker": WAITS | {"resources": {"cpu": 0.1}} | dict(worker),
        **dict(others),
    }
    return site.submit(roles=roles, ssh=True, code="code", **keys)


def told(job, *names):
    """The values of these variables, for each rank."""
    finished(job)
    ranks = [json.loads(line) for line in output(job).splitlines() if line.startswith("{")]
    return [tuple(map(each.get, names)) for each in sorted(ranks, key=lambda each: each["rank"])]


def test_the_example_trains_on_its_workers(site, tmp_path):
    job = site.client.submit(REPOSITORY / "examples/mpi/job.yaml", overrides=site.job_defaults)
    assert finished(job)["values"]["accuracy"] > 0.95
    assert ["rank 0 of 2" in output(job), "rank 1 of 2" in output(job)] == [True, True]
    assert job.download(tmp_path / "out") == [tmp_path / "out/weights.npy"]


def test_ranks_get_the_workers_gpus_and_ranks_of_their_own(site, backend):
    worker = {"resources": {"cpu": 0.1, "gpu": 2}, "env": {"WHO": "it's me"}}
    server = {"tensorboard": {"command": "sleep 600", "helper": True, "resources": {"cpu": 0.1}}}
    # As horovodrun does, it passes on the launcher's own GPUs, which are none.
    job = launched(site, "mpirun -x CUDA_VISIBLE_DEVICES python rank.py tells", worker, server)
    cores = len(os.sched_getaffinity(0))
    assert told(job, "RANK", "WORLD_SIZE", "WHO", "TF_CONFIG") == [
        (rank, "4", "it's me", None) for rank in "0123"
    ]
    assert len(set(told(job, "MASTER_ADDR"))) == 1
    places = told(job, "NODE_RANK", "LOCAL_RANK", "CUDA_VISIBLE_DEVICES")
    if backend == "local":
        assert [(node, rank, sorted(gpus.split(","))) for node, rank, gpus in places] == [
            ("0", rank, list("0123")) for rank in "0123"
        ]
        assert told(job, "cores") == [(cores,)] * 4
    else:
        assert places == [(node, rank, "0,1") for node in "01" for rank in "01"]
        assert told(job, "host") == [(f"worker-{node}",) for node in "0011"]


@pytest.mark.filterwarnings("ignore:.*NVLink")
def test_a_worker_can_launch_and_mpirun_waits_for_the_others_setup(site, backend):
    job = site.submit(
        'if [ "$ROTA_INDEX" = 0 ]; then mpirun -np 4 python rank.py tells; else sleep 600; fi',
        setup='sleep "$((2 * ROTA_INDEX))"; export WHO=set-up',
        replicas=2,
        succeed_after=1,
        resources={"cpu": 0.1, "gpu": 1},
        ssh=True,
        code="code",
    )
    assert told(job, "RANK", "WHO") == [(rank, "set-up") for rank in "0123"]
    gpus = {len(gpus.split(",")) for (gpus,) in told(job, "CUDA_VISIBLE_DEVICES")}
    assert (gpus, len(set(told(job, "host")))) == (({2}, 1) if backend == "local" else ({1}, 2))


def test_a_failing_rank_fails_the_job_with_its_code(site):
    assert finished(launched(site, "mpirun python rank.py fails", grace=ENDLESS), "failed")["exit_code"] == 7


def test_each_rank_gets_one_sigterm_and_the_slowest_has_time_to_save(site):
    job = launched(site, "mpirun -np 3 python rank.py saves; echo went on", grace=ENDLESS)
    printed(job, "ready\n" * 3)
    job.cancel()
    finished(job, "cancelled")
    said = sorted(line for line in output(job).splitlines() if "saved" in line or "went on" in line)
    assert said == [f"{rank} saved after 1" for rank in range(3)]
