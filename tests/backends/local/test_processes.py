"""Process trees, devices and ports on one machine."""

import json
import os
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

import rota
from tests.support.site import Site, finished, is_alive, output, printed, reaches, reaches_reason
from tests.support.waiting import eventually

FAMILY = """
sleep 600 & echo $!
sh -c 'sleep 600 & echo $!; wait' &
setsid sh -c 'sleep 600 & echo $!'
sh -c 'trap "" TERM; echo $$; while :; do sleep 1; done' &
"""


def family_of(job):
    return eventually(lambda: len(pids := output(job).split()) >= 4 and list(map(int, pids[:4])))


def test_cancel_ends_the_whole_tree_before_its_gpus_are_reused(local):
    neighbour = local.submit("echo $$; exec sleep 600")
    job = local.submit(FAMILY + "wait", grace=0.3, resources={"gpu": 4})
    pids = family_of(job)
    survivors = f"import psutil; print([pid for pid in {pids} if psutil.pid_exists(pid)])"
    successor = local.submit([sys.executable, "-c", survivors], resources={"gpu": 4})
    job.cancel()
    finished(successor)
    assert output(successor) == "[]\n"
    assert is_alive(int(printed(neighbour, "\n")))


def test_what_a_finished_task_left_running_is_ended(local):
    gate = local.gate()
    job = local.submit(FAMILY + gate.wait, grace=0.1)
    pids = family_of(job)
    gate.open()
    finished(job)
    assert not any(map(is_alive, pids))


def test_a_task_over_its_memory_is_killed_and_uses_a_retry(local):
    hog = [sys.executable, "-c", "import time; x = b'x' * 200_000_000; time.sleep(600)"]
    info = local.run(hog, "failed", resources={"memory": "100Mi"}, retries=1, backoff=0).info()
    assert (info["attempt"], info["exit_code"], info["failure"]["cause"]) == (2, 137, "out_of_memory")
    assert "of the 100 MiB that it asked for" in info["reason"]


def test_tasks_get_the_submitters_environment_and_folder(local, tmp_path, monkeypatch):
    monkeypatch.setenv("ONLY_HERE", "private-value")
    monkeypatch.setenv("RANK", "9")
    job = local.run('echo "$ONLY_HERE $RANK"; pwd')
    assert output(job) == f"private-value 0\n{tmp_path}\n"
    assert "private-value" not in json.dumps([job.info(), job.record()])


def test_a_shared_server_inherits_nothing_and_warns_of_local_files(local, tmp_path, monkeypatch):
    monkeypatch.setenv("ONLY_HERE", "x")
    (tmp_path / "train.py").touch()
    with rota.Client(local.address.url, local.token) as client:
        with pytest.warns(match="add `code: .`"):
            job = client.submit({"command": 'echo "[$ONLY_HERE]" train.py; ls'})
        assert output(job.wait()) == "[] train.py\n"


def test_gpus_are_handed_out_by_device_and_fractions_share_one(local):
    def devices(gpu):
        job = local.submit('echo "[$CUDA_VISIBLE_DEVICES]"; sleep 600', resources={"gpu": gpu})
        return printed(job, "]").strip()

    assert [devices(gpu) for gpu in (0, 2, 0.5, 0.5, 0.25)] == ["[]", "[0,1]", "[2]", "[2]", "[3]"]
    reaches_reason(local.submit("true", resources={"gpu": 1}), "waiting for 1 GPU: 0.75 of 4 free")


def test_jobs_at_once_get_different_ports(local):
    tell = "echo $MASTER_PORT $ROTA_PORT_A $((ROTA_PORT_A + 1)); sleep 600"
    jobs = [local.submit(tell, ports={"a": {"count": 2}}, resources={"cpu": 0.1}) for _ in range(20)]
    assert len({port for job in jobs for port in printed(job, "\n").split()}) == 60


def test_a_fixed_port_is_held_by_one_job_at_a_time(local):
    with pytest.raises(rota.InvalidInput, match="2 tasks each need port 2222, but there is only one machine"):
        local.submit("true", replicas=2, ports={"ssh": 2222})
    holder = reaches(local.submit("sleep 600", ports={"ssh": 2222}), "running")
    waiter = local.submit("echo $ROTA_PORT_SSH", ports={"ssh": 2222})
    reaches_reason(waiter, "waiting for port 2222")
    holder.cancel()
    assert output(waiter.wait()) == "2222\n"


def test_the_queue_goes_by_priority_then_age(local, tmp_path):
    whole = {"resources": {"cpu": 16}}
    holder = reaches(local.submit("sleep 600", **whole), "running")
    jobs = [
        local.submit(f"echo {name} >>order", priority=priority, **whole)
        for name, priority in [("old", 0), ("low", -1), ("high", 5), ("young", 0)]
    ]
    holder.cancel()
    for job in jobs:
        finished(job)
    assert (tmp_path / "order").read_text().split() == ["high", "old", "young", "low"]


def test_a_gang_starts_whole_and_small_jobs_cannot_starve_it(local):
    holder = reaches(local.submit("sleep 600"), "running")
    gang = local.submit("true", replicas=16)
    small = local.submit("true")
    reaches_reason(gang, "waiting for 16 CPUs: 15 of 16 free")
    assert f"Behind 1 job: {gang.id}" in small.why()["notes"][0]
    assert gang.info()["tasks"] == []
    holder.cancel()
    assert finished(gang)["started_at"] <= finished(small)["started_at"]


@pytest.mark.slow
def test_an_extended_job_outlives_its_first_timeout(local):
    gate = local.gate()
    job = local.submit(gate.wait, timeout=1)
    job.pause()
    job.extend("1h")
    job.resume()
    eventually(lambda: (job.info()["duration"] or 0) > 1.5)
    gate.open()
    finished(job)


@pytest.mark.slow
def test_jobs_cancelled_just_after_submission_leave_nothing(local):
    delays = random.Random(1)

    def submit_and_cancel(delay):
        job = local.submit(["sleep", "600.125"], resources={"cpu": 0.1})
        time.sleep(delay)  # The point is to land anywhere in the start.
        job.cancel()
        return job

    with ThreadPoolExecutor(20) as pool:
        jobs = list(pool.map(submit_and_cancel, [delays.uniform(0, 0.3) ** 2 / 0.3 for _ in range(200)]))
    for job in jobs:
        finished(job, "cancelled")
    assert local.in_use() == 0
    assert not [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", "600.125"]]


def test_a_failure_counts_from_its_exit_not_from_when_its_strays_are_gone(local):
    gate = local.gate()
    roles = {
        "a": {"command": f"(trap '' TERM; echo up; {gate.wait}) & sleep 0.1; echo $$; exit 3"},
        "b": {"command": "until [ -e go ]; do sleep 0.02; done", "succeed_after": 1},
    }
    job = local.submit(roles=roles, grace=60)
    leader = int(eventually(lambda: [word for word in output(job, task="a").split() if word.isdigit()])[0])
    eventually(lambda: not psutil.pid_exists(leader))
    open("go", "w").close()
    reaches(job, "stopping")
    gate.open()
    assert finished(job, "failed")["exit_code"] == 3


def test_tasks_get_the_submitters_umask(local):
    assert local.cli("run", "--", "sh", "-c", "umask", umask=0o027).stdout == "0027\n"


def test_a_supervisor_that_takes_another_run_keeps_nothing_of_the_last(local):
    look = "echo $PPID $(ls /proc/$PPID/fd | wc -l) $(ls /proc/self/fd | wc -l) ${FIRST-}"
    steps = {f"s{n}": {"command": look, "needs": [f"s{n - 1}"] * bool(n)} for n in range(6)}
    steps["s0"]["env"] = {"FIRST": "first"}
    steps["last"] = {"command": "echo began; sleep 600", "needs": "s5"}
    jobs = [local.client.job(each["id"]) for each in local.submit(jobs=steps).info()["jobs"]]
    printed(jobs[-1], "began")
    seen = [output(job).split() for job in jobs[:-1]]
    assert len({each[0] for each in seen}) < len(seen)
    assert [each[2:] for each in seen[1:]] == [seen[0][2:-1]] * 5
    # It has two more open for a moment as its task starts.
    assert int(seen[-1][1]) <= int(seen[0][1]) + 2
    jobs[-1].cancel()
    assert finished(jobs[-1], "cancelled")["attempt"] == 1
    eventually(lambda: not any(is_alive(int(each[0])) for each in seen), "the supervisors to leave")


@pytest.mark.slow
def test_a_task_is_not_charged_for_the_cpu_of_its_supervisors_last_task(fresh):
    fresh.configure(monitoring={"every": "0.5s"})
    burn = "import os, time\nwhile time.process_time() < 0.5: pass\nprint(os.getppid())"

    def usage_on_a_reused_supervisor():
        steps = {
            "busy": {"command": [sys.executable, "-c", burn]},
            "idle": {"command": "echo $PPID began; sleep 600", "needs": "busy"},
        }
        busy, idle = (fresh.client.job(each["id"]) for each in fresh.submit(jobs=steps).info()["jobs"])
        printed(idle, "began")
        series = eventually(lambda: idle.metrics(system=True), "a sample")
        idle.cancel()
        return output(busy).split() == output(idle).split()[:1] and series

    series = eventually(usage_on_a_reused_supervisor, "a supervisor to take both tasks")
    assert next(each["values"][0] for each in series if each["name"] == "system/cpu") < 0.3


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_job_runs_in_a_home_whose_path_is_not_utf8(tmp_path):
    (folder := tmp_path / os.fsdecode(b"caf\xe9")).mkdir()
    with closing(Site(folder, {})) as site:
        assert output(site.run("echo hi")) == "hi\n"
