"""Real Open MPI, with a launcher and workers that wait, and with a worker that launches."""

import fcntl
import json
import os
import shutil
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.cluster import WORKER
from tests.support.groups import one_group, ranks_of
from tests.support.images import mpi4py_folder, mpi_image
from tests.support.site import REPOSITORY, finished, output, printed
from tests.support.stock import PATIENCE

pytestmark = pytest.mark.slow
only_local = pytest.mark.parametrize("backend", ["local"])
only_pods = pytest.mark.parametrize("backend", [pytest.param("kubernetes", marks=pytest.mark.cluster)])

WAITS = {"command": "sleep 600", "helper": True, "replicas": 2}
ENDLESS = 3600
"""A test fails by its patience if a task takes all of this grace."""


@pytest.fixture(scope="session")
def with_mpi(tmp_path_factory):
    """The image, which only the first of a run's workers builds."""
    own = tmp_path_factory.getbasetemp()
    with open((own.parent if WORKER else own) / "mpi-image", "a+") as built:
        fcntl.flock(built, fcntl.LOCK_EX)
        built.seek(0)
        if not (image := built.read()):
            built.write(image := mpi_image(tmp_path_factory.mktemp("layer")))
    return image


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
        monkeypatch.setattr(site, "job_defaults", {"image": request.getfixturevalue("with_mpi")})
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


@pytest.mark.filterwarnings("ignore:.*NVLink")
@pytest.mark.parametrize("layout", ["roles", "replicas"])
def test_a_scripts_mpirun_without_ssh_takes_all_the_workers_or_fails(site, backend, layout):
    Path("code/run.sh").write_text("mpirun --allow-run-as-root python rank.py tells")
    gpu = {"resources": {"cpu": 0.1, "gpu": 1}}
    if layout == "roles":
        launcher = {"command": "sh run.sh", "resources": {"cpu": 0.1}}
        job = site.submit(roles={"launcher": launcher, "worker": WAITS | gpu}, code="code")
    else:
        command = 'if [ "$ROTA_INDEX" = 0 ]; then sh run.sh; else sleep infinity; fi'
        job = site.submit(command, replicas=2, succeed_after=1, code="code", **gpu)
    if backend == "local":
        assert [len(gpus.split(",")) for (gpus,) in told(job, "CUDA_VISIBLE_DEVICES")] == [2, 2]
    else:
        assert finished(job, "failed")["failure"]["cause"] == "mpi_unreachable", output(job)


def test_a_failing_rank_fails_the_job_with_its_code(site):
    assert finished(launched(site, "mpirun python rank.py fails", grace=ENDLESS), "failed")["exit_code"] == 7


def test_each_rank_gets_one_sigterm_and_the_slowest_has_time_to_save(site):
    job = launched(site, "mpirun -np 3 python rank.py saves; echo went on", grace=ENDLESS)
    printed(job, "ready\n" * 3)
    job.cancel()
    finished(job, "cancelled")
    said = sorted(line for line in output(job).splitlines() if "saved" in line or "went on" in line)
    assert said == [f"{rank} saved after 1" for rank in range(3)]


@only_pods
def test_ranks_that_miss_a_file_of_the_launchers_are_told_so(site):
    job = launched(site, """echo {} >cfg.json; mpirun python -c 'open("cfg.json")'""")
    info = finished(job, "failed")
    assert info["failure"]["cause"] == "file_of_another_task"
    assert "no 'cfg.json', which launcher-0 wrote" in info["reason"]


@only_pods
def test_an_evicted_worker_saves_without_waiting_for_its_grace_and_the_job_starts_again(site):
    job = launched(site, '[ "$ROTA_ATTEMPT" = 2 ] || mpirun python rank.py saves', grace=ENDLESS)
    printed(job, "ready\n" * 2)
    site.kubectl("delete", "pod", job.info()["tasks"][2]["pod"], "--wait=false")
    assert finished(job)["attempt"] == 2
    assert "1 saved after 1" in output(job, attempt=1)


@pytest.mark.cluster
def test_workers_on_the_hosts_network_keep_their_own_ranks_and_ssh_gives_no_rank(own, with_mpi):
    own.set(allow={"host_network": True})
    command = """
        [ "$ROTA_INDEX" = 0 ] || sleep 600
        mpirun printenv ROTA_INDEX | sort
        ssh main-1 'echo "[$RANK$LOCAL_RANK$WORLD_SIZE]" $PET_NODE_RANK'
    """
    keys = {
        "replicas": 2,
        "succeed_after": 1,
        "resources": {"cpu": 0.1},
        "together": "kubernetes.io/hostname",
    }
    job = own.run(command, image=with_mpi, ssh=True, host_network=True, **keys)
    assert output(job, task="main-0") == "0\n1\n[] 1\n"


@only_local
def test_local_ranks_have_the_workers_cpus_and_memory(site):
    hold = "import os, time; held = b'x' * (150 << 20); time.sleep(1); os.system('printenv OMP_NUM_THREADS')"
    roles = {
        "launcher": {"command": ["mpirun", "python", "-c", hold], "resources": {"memory": "100Mi"}},
        "worker": WAITS | {"resources": {"cpu": 3, "memory": "1Gi"}},
    }
    assert output(site.run(roles=roles)) == "3\n3\n"


@only_local
def test_torch_forms_a_group_under_an_mpirun_that_a_script_calls(site):
    needs.module("torch")
    shutil.copy(REPOSITORY / "tests/support/stock_scripts/groups/plain.py", "code")
    Path("code/run.sh").write_text("mpirun --allow-run-as-root --oversubscribe -np 2 python plain.py")
    said = output(site.run("sh run.sh", code="code"))
    assert all(f"rank {rank} of 2, local rank {rank}, gradient 1.5" in said for rank in (0, 1))


@only_local
@pytest.mark.parametrize("mpi4py", [True, False])
def test_lightning_forms_one_group_on_cpus_or_says_what_to_write(site, monkeypatch, tmp_path, mpi4py):
    needs.module("lightning")
    shutil.copy(REPOSITORY / "tests/support/stock_scripts/groups/with_lightning.py", "code/train.py")
    if mpi4py:
        # Lightning looks for the package's metadata.
        (tmp_path / "packages/mpi4py-3.dist-info").mkdir()
        (tmp_path / "packages/mpi4py-3.dist-info/METADATA").write_text("Name: mpi4py\nVersion: 3\n")
    else:
        monkeypatch.delenv("PYTHONPATH")
    assert ranks_of(launched(site, "mpirun python train.py --devices auto")) == one_group(1, 2)
    job = launched(site, f"mpirun python train.py --devices {3 if mpi4py else 1}")
    finished(job.wait(PATIENCE), "failed")
    assert "2 of them on this host; set devices=2 and num_nodes=1" in output(job)


@only_local
def test_mpirun_still_finds_programs_in_its_folder_and_starts_them_on_other_machines(site):
    # In place of ssh, this runs the command here, with none of the task's variables.
    programs = {"remote": 'shift; exec env -i PATH="$PATH" sh -c "$*"', "a.out": 'echo "[$RANK]" "$1"'}
    for name, line in programs.items():
        Path("code", name).write_text(f"#!/bin/sh\n{line}\n")
        Path("code", name).chmod(0o755)
    command = (
        """mpirun -np 2 a.out '$a  b' | sort; mpirun --mca plm_rsh_agent ./remote -H far ./a.out '$a  b'"""
    )
    assert output(site.run(command, code="code")) == "[0] $a  b\n[1] $a  b\n[] $a  b\n"
