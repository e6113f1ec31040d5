"""Jobs train under the real nvflare package."""

import json
import shutil
import time

import numpy as np
import psutil
import pytest

import rota
from tests.support.nvflare import EXAMPLE, export, job_folder, path_with_nvflare, zipped
from tests.support.site import finished, output, printed, reaches, reaches_reason
from tests.support.sites import PROJECT, Sites, agreed, approve, bind, part_at
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

APPS = {"averager": "averager", "of-east": "trainer", "of-south": "trainer"}
STATS, KILL = "server/simulate_job/stats.json", "import os; os.kill(os.getpid(), 9)"
DEPLOY_MAP = {"averager": ["server"], "of-east": ["east"], "of-south": ["site-2"]}


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    programs = path_with_nvflare().partition(":")[0]
    sites = Sites(tmp_path_factory.mktemp("sites"), "north", "east", "south")
    for site in sites:
        site.client.grant_to_project(PROJECT, read=programs)
    yield sites
    sites.close()


@pytest.fixture(scope="module")
def _exported(tmp_path_factory, sites):
    folder = tmp_path_factory.mktemp("exported")
    (folder / "data").mkdir()
    for site in sites:
        bind(site, "data", str(folder / "data"))
    export(folder, folder / "data", "east", "south")
    return folder


@pytest.fixture
def exported(_exported):
    """Has jobs that NVFlare's own recipes exported, and the empty folder `data` that their clients read."""
    yield _exported
    for path in (_exported / "data").iterdir():
        path.unlink()


def submit(site, job, params=None, **overrides):
    return site.client.submit(
        job, params=params, overrides={"env": {"PATH": path_with_nvflare()}} | overrides
    )


def files_of(job, folder, area="outputs"):
    return {str(path.relative_to(folder)) for path in job.download(folder, area)}


def check_the_fit(job, folder, clients):
    job.download(folder)
    assert np.load(folder / "server/simulate_job/weights.npy") == pytest.approx([2, -3, 1], abs=0.05)
    assert [each["values"] for each in job.metrics("clients")] == [[clients] * 5]


def run_first(folder, app, statement):
    script = folder / app / "custom/train.py"
    script.write_text(f"{statement}\n{script.read_text()}")


def test_it_trains_on_one_site_and_listens_only_on_loopback(local, tmp_path):
    folder, gate = job_folder(tmp_path / "fit"), local.gate()
    run_first(folder, "trainer", f"import os; print(f'parent {{os.getppid()}}.'); os.system({gate.wait!r})")
    job = submit(local, zipped(folder))
    task = psutil.Process(int(printed(job, "parent ").split("parent ")[1].split(".")[0]))
    sockets = [each for process in task.children() for each in process.net_connections()]
    assert [each.laddr.ip for each in sockets if each.status == "LISTEN"] == ["127.0.0.1"]
    assert {each.raddr.ip for each in sockets if each.raddr} == {"127.0.0.1"}
    gate.open()
    finished(job)
    check_the_fit(job, tmp_path / "out", clients=2)
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"server", "site-1", "site-2"}


@pytest.mark.parametrize(
    ("path", "old", "new", "cause"),
    [
        ("averager/custom/averager.py", "np.zeros(3)", "1 / 0", "ZeroDivisionError"),
        ("trainer/config/config_fed_client.json", "steps", "unheard_of", "unheard_of"),
    ],
    ids=["server", "client"],
)
def test_a_failure_in_an_app_fails_the_job(local, tmp_path, path, old, new, cause):
    broken = job_folder(tmp_path / "fit") / path
    broken.write_text(broken.read_text().replace(old, new))
    finished(job := submit(local, tmp_path / "fit"), "failed")
    assert cause in output(job)


def test_across_three_sites_each_gets_only_its_own_app(sites, tmp_path):
    north, east, south = sites
    folder = job_folder(tmp_path / "fit", APPS, deploy_map=DEPLOY_MAP, resource_spec={"site-2": {"gpu": 2}})
    for app in APPS:
        (folder / app / f"{app}.txt").touch()
    run_first(folder, "of-south", "import os; print('GPUs', os.environ['CUDA_VISIBLE_DEVICES'])")
    job = approve(submit(north, zipped(folder), {"site-2": "south"}, project=PROJECT), east, south)
    agreed(job, sites)
    check_the_fit(job, tmp_path / "out", clients=2)
    assert "GPUs 0,1\n" in output(part_at(south, job))
    for site, role, app in [(east, "east", "of-east"), (south, "site-2", "of-south")]:
        own = {"config/config_fed_client.json", "custom/train.py", f"{app}.txt"}
        assert files_of(part_at(site, job), tmp_path / app, "code") == {f"{role}/{path}" for path in own}
        workspace = files_of(part_at(site, job), tmp_path / role)
        assert {path.split(f"/app_{role}/")[1] for path in workspace if "/app_" in path} == own


def test_it_starts_with_enough_clients_but_not_without_a_mandatory_one(sites, tmp_path):
    north, east, south = sites
    meta = {"deploy_map": DEPLOY_MAP, "min_clients": 1, "mandatory_clients": ["site-2"]}
    folder = job_folder(tmp_path / "fit", APPS, **meta)
    job = approve(submit(north, folder, {"site-2": "south"}, project=PROJECT, site_timeout=2), east)
    reaches_reason(job, "waiting for south (waiting for its review)")
    part_at(east, job).cancel()
    eventually(lambda: "cancelled" in json.dumps(job.info()["sites"]), "east to withdraw")
    assert (
        agreed(approve(job, south), [north, south])[0]["reason"]
        == "it succeeded at 2 sites, without east (it withdrew)"
    )
    check_the_fit(job, tmp_path / "out", clients=1)


def test_all_stands_for_every_site_though_one_has_resources_of_its_own(sites, tmp_path):
    north, east, south = sites
    meta = {"deploy_map": {"app": ["@ALL"]}, "resource_spec": {"south": {"num_of_cpus": 1}}}
    folder = job_folder(tmp_path / "fit", {"app": "trainer"}, **meta)
    for path in (EXAMPLE / "averager").glob("*/*.*"):
        (folder / "app" / path.parent.name / path.name).write_text(path.read_text())
    agreed(job := approve(submit(north, folder / "meta.json", project=PROJECT), east, south), sites)
    check_the_fit(job, tmp_path / "out", clients=3)
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"server", "north"}
    with pytest.raises(rota.InvalidInput, match=r"--param clients: nothing in job \w+ refers to it"):
        job.clone(params={"clients": "east,south"})


def test_a_client_needs_a_site_and_an_app_that_is_whole(sites, tmp_path):
    with pytest.raises(rota.InvalidInput, match=r"--param site-1=SITE\): there is no site site-1 in study"):
        submit(sites[0], EXAMPLE, project=PROJECT)
    folder = job_folder(tmp_path / "fit")
    (folder / "trainer/custom/shared.py").symlink_to("../../averager/custom/averager.py")
    with pytest.raises(rota.InvalidInput, match="links out of 'trainer'"):
        submit(sites[0], folder, {"site-1": "east", "site-2": "south"}, project=PROJECT)


def test_statistics_wait_for_every_review_and_fail_where_the_data_is_missing(sites, exported, tmp_path):
    north, east, south = sites
    (exported / "data/east").write_text("60 70 80")
    job = approve(submit(north, exported / "stats", project=PROJECT, site_timeout=0.5), east)
    reaches_reason(job, "waiting for south (waiting for its review)")
    eventually(lambda: "at south. To start as soon as enough" in north.cli("why", job.id).stdout)
    here, _, there = agreed(approve(job, south), sites, "failed")
    assert (here["reason"], here["attempt"]) == ("failed at south (a task failed)", 1)
    assert "data/south" in there["failure"]["last_lines"][-1]

    job = approve(submit(north, exported / "stats", project=PROJECT, site_timeout=2), east)
    assert "only north, which submitted" in east.cli("proceed", job.id, exits=2).stderr
    north.cli("proceed", job.id)
    info = finished(job)
    assert info["reason"] == "it succeeded at 2 sites, without south (waiting for its review)"
    assert (info["reason_code"], info["warnings"]) == (
        "complete_in_part",
        ["its result may lack the work of south"],
    )
    job.download(tmp_path)
    assert '"Global": {"train": 70.0}' in json.dumps(
        json.loads((tmp_path / STATS).read_text())["age"]["mean"]
    )


@pytest.mark.parametrize(
    ("name", "mishap"),
    [
        ("inside", "raise ValueError('no scans')"),
        ("inside", "sys.exit(3)"),
        ("outside", "raise ValueError('no scans')"),
        ("outside", "flare.is_running = lambda: sys.exit(3)"),
        ("outside", KILL),
    ],
    ids=["raises", "exits", "its process raises", "its process exits between tasks", "is killed"],
)
def test_a_script_that_dies_in_a_round_is_blamed_on_its_site(sites, exported, name, mishap):
    north, east, south = sites
    (exported / "data/south").write_text(f"if model.current_round == 1: {mishap}")
    job = approve(submit(north, exported / name, {"clients": "east,south"}, project=PROJECT), east, south)
    assert finished(job, "failed")["reason"] == "failed at south (a task failed)"
    assert "south failed: " in finished(part_at(south, job), "failed")["failure"]["last_lines"][-1]


def test_a_client_that_is_always_passed_over_fails_the_job_unless_that_is_allowed(local, tmp_path):
    folder = job_folder(tmp_path / "fit")
    server, trainer = folder / "averager/custom/averager.py", folder / "trainer/custom/train.py"
    quick = "data=model, min_responses=1)"
    server.write_text(server.read_text().replace("data=model)", quick).replace("range(self.rounds)", "[0]"))
    stall = "import time\n        while fl_ctx.get_identity_name() == 'site-2' and not abort_signal.triggered"
    stall += ": time.sleep(0.1)"
    trainer.write_text(trainer.read_text().replace("        random =", f"        {stall}\n        random ="))
    strict, lenient = submit(local, folder), submit(local, folder, {"partial_results": "allow"})
    assert "site-2 failed: the server went on without its result" in output(
        finished(strict, "failed") and strict
    )
    assert finished(lenient)["values"] == {"results_missed_from_site_2": 1}


def test_it_outlasts_the_coordinators_server_and_a_site_that_withdraws(sites, exported, tmp_path):
    north, east, south = sites
    meta = shutil.copytree(exported / "outside", tmp_path / "outside") / "meta.json"
    meta.write_text(json.dumps(json.loads(meta.read_text()) | {"min_clients": 1}))
    # The outage is longer than a client would wait for its script to confirm a task.
    config = meta.parent / "app/config/config_fed_client.json"
    client = json.loads(config.read_text())
    client["executors"][0]["executor"]["args"] |= {"peer_read_timeout": 10, "max_resends": 0}
    config.write_text(json.dumps(client))
    # South's script confirms its tasks late, so that the outage begins while its client waits for that.
    (exported / "data/south").write_text(
        "import time; from nvflare.fuel.utils.pipe import cell_pipe\n"
        "if model.current_round == 0:\n"
        "    cell_pipe.make_reply = lambda code, make=cell_pipe.make_reply: time.sleep(2) or make(code)\n"
        "time.sleep([0, 2, 600][model.current_round])"
    )
    # NVFlare would take a minute and a half to accept that a client is dead.
    env = {"PATH": path_with_nvflare(), "NVFLARE_DEAD_CLIENT_GRACE_PERIOD": "0"}
    job = approve(submit(north, meta, {"clients": "east,south"}, project=PROJECT, env=env), east, south)
    printed(part_at(south, job), "round 1")
    north.kill_server()
    time.sleep(12)  # The outage, in which south's script tries to send its result.
    job = reaches(north.client.job(job.id), "running")
    assert "Timeout inconsistency" not in printed(part_at(south, job), "round 2")
    part_at(south, job).cancel()
    info = finished(job)
    assert (info["reason"], info["attempt"]) == ("it succeeded at 2 sites, without south (it withdrew)", 1)


@pytest.mark.parametrize("is_sampled", [True, False], ids=["sampled", "named"])
def test_no_round_falls_short_in_silence_when_a_site_withdraws(sites, exported, tmp_path, is_sampled):
    north, east, south = sites
    folder = shutil.copytree(exported / "inside", tmp_path / "inside")
    # South is in every round that it can be in, and never answers.
    choice = "import random; random.shuffle = lambda names: names.sort(reverse=True)"
    if not is_sampled:
        choice = "FedAvg.sample_clients = lambda *_: ['south', 'north']"
    (folder / "app/custom/biased.py").write_text(
        f"from nvflare.app_common.workflows.fedavg import FedAvg\n{choice}\nclass Biased(FedAvg): pass"
    )
    config = folder / "app/config/config_fed_server.json"
    config.write_text(
        config.read_text().replace("nvflare.app_common.workflows.fedavg.FedAvg", "biased.Biased")
    )
    (exported / "data/south").write_text("import time; time.sleep(600)")
    (exported / "data/east").write_text("model.params = {k: v + 10 for k, v in model.params.items()}")
    job = approve(submit(north, folder, project=PROJECT), east, south)
    printed(part_at(south, job), "round 0")
    part_at(south, job).cancel()
    if is_sampled:
        assert finished(job)["reason"] == "it succeeded at 2 sites, without south (it withdrew)"
        job.download(tmp_path / "out")
        assert np.load(tmp_path / "out/server/simulate_job/models/server.npy") == [3 * (1 + 11) / 2]
        assert output(job, task="server-0").count("south has left, so its task train goes to east") == 1
    else:
        last_line = finished(job, "failed")["failure"]["last_lines"][-1]
        assert "south left, so the task train had 1 of the 2 results that min_clients asks for" in last_line
