"""Reading, thinning, drawing and exporting metrics, and what tasks use."""

import math
import shutil
import sqlite3
import sys
from array import array
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rota.backends.capabilities import Sample
from rota.backends.kubernetes.client.usage import samples_in
from rota.backends.kubernetes.render.names import pod_name
from rota.lifecycle import attempts
from rota.lifecycle.model import Placement
from rota.metrics.points import Points, downsample
from tests.support.event_files import event_file
from tests.support.jobs import job_of
from tests.support.site import Site, finished, printed
from tests.support.waiting import eventually


@given(st.lists(st.floats(), min_size=1, max_size=300), st.integers(5, 50))
def test_thinning_keeps_the_ends_the_extremes_and_a_sign_of_nan(values, most):
    thin = downsample(Points(array("d", range(len(values))), array("d", values)), most)
    before, after = ([each for each in series if math.isfinite(each)] for series in (values, thin.values))
    assert (len(thin.values) <= most, thin.steps[0], thin.steps[-1]) == (True, 0, len(values) - 1)
    assert (min(after, default=0), max(after, default=0)) == (min(before, default=0), max(before, default=0))
    assert (len(after) < len(thin.values)) == (len(before) < len(values))


def test_a_long_series_is_stored_once_and_read_while_it_grows(local):
    gate, count = local.gate(), "seq {} {} | sed 's/^/::metric n=/'"
    before, after = count.format(1, 30_000), count.format(30_002, 60_000)
    job = local.submit(f"{before}; printf '::metric n=300'; {gate.wait}; echo 01; {after}")
    printed(job, "30000\n::metric n=300", tail=2)
    assert job.metrics(points=10)[0]["count"] == 30_000
    gate.open()
    finished(job)
    for _ in range(2):
        (series,) = job.metrics("n")
        assert series["steps"] == series["values"] == list(range(1, 60_001))
    with closing(sqlite3.connect(local.home.database)) as database:
        assert database.execute(
            "SELECT sum(length(steps)) / 8 FROM metric_points WHERE name LIKE 'reported_n_%'"
        ).fetchone() == (60_000,)


def test_a_curve_goes_on_from_where_a_later_attempt_resumed(local):
    job = local.run(
        "if [ $ROTA_ATTEMPT = 1 ]; then for n in 1 2 3; do echo ::metric step=$n loss=$n; done; "
        "echo ::metric counted=1; printf '::metric step=4 loss=0.'; exit 1; fi; "
        "echo ::metric step=3 loss=30; echo ::metric step=4 loss=40; echo ::metric counted=2",
        retries=1,
        backoff=0.01,
    )
    assert local.cli("metrics", job.id, "--csv").stdout.splitlines()[1:] == [
        *(f"counted,main-0,{point}" for point in ("1,1,1.0", "2,2,2.0")),
        *(f"loss,main-0,{point}" for point in ("1,1,1.0", "1,2,2.0", "2,3,30.0", "2,4,40.0")),
    ]
    assert "(main-0, attempts 1 to 2): 4 points, last 40" in local.cli("metrics", job.id).stdout
    assert job.metrics("loss", attempt=1)[0]["values"] == [1, 2, 3]


def test_in_the_submitters_folder_a_job_takes_only_the_files_that_are_its_own(local, tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "old/metrics.csv").write_text("step,stale\n1,1\n")
    for value in (1, 2):
        (tmp_path / f"{value}.bytes").write_bytes(event_file([("loss", 5, value)]))
    gate = local.gate()

    def start(value):
        events = "runs/events.out.tfevents.1.$(uname -n).$$.0"
        table = f"mkdir v{value}; printf 'step,acc\\n7,{value}\\n' >v{value}/metrics.csv"
        script = f"echo up; {gate.wait}; mkdir -p runs; cp {value}.bytes {events}; {table}"
        started = local.cli("run", "-d", "--cpu", "0.1", "--", "sh", "-c", script, cwd=tmp_path)
        printed(job := local.client.job(started.stdout.strip()), "up")
        return job

    def curves(job):
        warnings = " ".join(finished(job)["warnings"])
        return {each["name"]: each["values"] for each in job.metrics()}, "another job" in warnings

    together = start(1), start(2)
    gate.open()
    assert [curves(job) for job in together] == [({"loss": [1]}, True), ({"loss": [2]}, True)]
    shutil.rmtree(tmp_path / "v1")
    assert curves(start(1)) == ({"acc": [1], "loss": [1]}, False)


def test_in_the_submitters_folder_each_python_tells_of_its_own_files_wherever_they_are(local, tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "train.py").write_text(
        "import pathlib, sys\n"
        "for folder, name in ((f'v{sys.argv[1]}', 'loss'), (f'../elsewhere{sys.argv[1]}', 'acc')):\n"
        "    pathlib.Path(folder).mkdir()\n"
        "    pathlib.Path(folder, 'metrics.csv').write_text(f'step,{name}\\n1,{sys.argv[1]}\\n')\n"
    )
    gate, jobs = local.gate(), []
    for value in (1, 2):
        script = f"{sys.executable} train.py {value}; echo written; {gate.wait}"
        started = local.cli("run", "-d", "--cpu", "0.1", "--", "sh", "-c", script, cwd=project)
        jobs.append(local.client.job(started.stdout.strip()))
        printed(jobs[-1], "written")
    gate.open()
    for value, job in enumerate(jobs, 1):
        assert finished(job)["warnings"] == []
        assert {each["name"]: each["values"] for each in job.metrics()} == {"acc": [value], "loss": [value]}


def test_a_job_in_a_folder_that_holds_rotas_home_reads_no_other_jobs_files(local):
    gate, report = local.gate(), "printf 'step,n\\n1,1\\n' >metrics.csv; echo written"
    started = local.cli("run", "-d", "--cpu", "0.1", "--", "sh", "-c", f"echo up; {gate.wait}")
    printed(above := local.client.job(started.stdout.strip()), "up")
    printed(local.submit(f"{report}; sleep 600", outputs=[], resources={"cpu": 0.1}), "written")
    gate.open()
    assert (finished(above)["warnings"], above.metrics()) == ([], [])


@pytest.mark.slow
def test_files_are_read_while_no_server_runs_and_are_in_a_backup(fresh, tmp_path):
    (fresh.shared / "bytes").write_bytes(event_file([("loss", step, step) for step in range(5000)]))
    gate, done = fresh.gate(), fresh.shared / "done"
    job = fresh.submit(
        f"echo up; {gate.wait}; cp {fresh.shared}/bytes a.tfevents.1; touch {done}", outputs=[]
    )
    printed(job, "up")
    fresh.kill_server()
    gate.open()
    eventually(done.exists)
    finished(job)
    fresh.cli("admin", "backup", tmp_path / "backup")
    with closing(Site(tmp_path / "restored", {})) as restored:
        restored.cli("admin", "restore", tmp_path / "backup")
        assert restored.client.job(job.id).metrics()[0]["values"] == list(range(5000))


def test_the_command_draws_and_exports(local):
    job = local.run(
        "echo ::metric step=1 loss=-1e-9 -x=1; echo ::metric step=2 loss=nan; echo ::metric step=3 loss=2"
    )
    assert local.cli("metrics", job.id, "--csv").stdout.splitlines() == [
        "name,task,attempt,step,value",
        "'-x,main-0,1,1,1.0",
        *(f"loss,main-0,1,{point}" for point in ("1,-1e-09", "2,nan", "3,2.0")),
    ]
    assert local.json("metrics", job.id, "--name", "loss")[0]["values"] == [-1e-9, "NaN", 2]
    drawn = local.cli("metrics", job.id).stdout
    assert ("3 points, last 2" in drawn, "-1e-09 │" in drawn, "─x─" in drawn) == (True, True, True)


@pytest.mark.slow
def test_use_is_recorded_and_an_idle_gpu_is_pointed_out(fresh, tmp_path, monkeypatch):
    """With a stand-in for NVIDIA's library, in which no GPU is ever busy."""
    (tmp_path / "pynvml.py").write_text(
        "from types import SimpleNamespace\n"
        "class NVMLError(Exception): pass\n"
        "def __getattr__(name):\n"
        "    return lambda *_: 0 if name.endswith('Count') else SimpleNamespace(gpu=0, used=2**30)\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    fresh.configure(monitoring={"every": "0.2s", "gpu_idle_after": "0.5s"})
    job = fresh.submit([sys.executable, "-c", "held = b'x' * 10**8\nwhile True: pass"], resources={"gpu": 1})

    def peaks():
        return {series["name"]: max(series["values"]) for series in job.metrics(system=True)}

    eventually(lambda: peaks().get("system/memory", 0) > 10**8 and peaks()["system/cpu"] > 0.1)
    assert (peaks()["system/gpu"], peaks()["system/gpu_memory"]) == (0, 2**30)
    assert "holds 1 GPU, and has left that idle" in eventually(lambda: job.info()["warnings"])[0]
    assert "left that idle" in fresh.cli("why", job.id).stdout


def test_a_pods_use_is_that_of_its_tasks_container():
    attempts.begin(job := job_of({"command": "true"}), [Placement("node")], 0)
    key = job.key_of(job.tasks[0])
    containers = [
        {"name": name, "usage": {"cpu": "249500000n", "memory": size}}
        for name, size in (("task", "4Ki"), ("keeper", "9Ki"))
    ]
    items = [{"metadata": {"name": name}, "containers": containers} for name in (pod_name(key), "another")]
    assert samples_in(items, [job]) == {key: Sample(0.25, 4096)}
