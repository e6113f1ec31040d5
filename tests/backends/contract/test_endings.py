"""How jobs end, and when they are tried again."""

import pytest

import rota
from tests.support.site import finished, output, printed
from tests.support.waiting import eventually

SMALL = {"cpu": 0.1}


def states(info):
    return {(task["name"], task["attempt"]): (task["state"], task["exit_code"]) for task in info["tasks"]}


def test_a_finished_job_keeps_its_history(site):
    info = site.run("echo hi").info()
    assert [event["kind"] for event in info["events"]] == ["submitted", "starting", "running", "succeeded"]
    assert info["submitted_at"] <= info["ended_at"] >= info["started_at"]
    assert info["duration"] >= 0
    assert (info["exit_code"], states(info)) == (0, {("main-0", 1): ("succeeded", 0)})


def test_two_failures_and_a_success_leave_three_logs(site):
    job = site.run('echo "try $ROTA_ATTEMPT"; exit $((3 - ROTA_ATTEMPT))', retries=5, backoff=0.01)
    assert [output(job, attempt=n) for n in (1, 2, 3)] == ["try 1\n", "try 2\n", "try 3\n"]
    assert [task["exit_code"] for task in job.info()["tasks"]] == [2, 1, 0]


def test_retries_run_out_with_a_doubling_wait(site):
    info = site.run("exit 3", "failed", retries=2, backoff=0.05).info()
    waits = [event["message"] for event in info["events"] if event["kind"] == "queued"]
    assert [wait.rpartition("; ")[2] for wait in waits] == ["retry 1 after 0.05s", "retry 2 after 0.1s"]
    assert (info["attempt"], info["exit_code"]) == (3, 3)


def test_a_job_that_repeats_starts_again_after_a_success_until_it_fails(site):
    info = site.run("exit $((ROTA_ATTEMPT / 2))", "failed", repeat=True, backoff=0.01).info()
    assert [task["exit_code"] for task in info["tasks"]] == [0, 1]


def test_a_signal_uses_a_retry(site):
    info = site.run("kill -SEGV $$", "failed", retries=1, backoff=0).info()
    assert (info["attempt"], info["exit_code"], info["failure"]["signal"]) == (2, 139, "SIGSEGV")


def test_the_worker_that_failed_is_named_and_the_master_stopped(site):
    job = site.run(
        state="failed",
        roles={
            "master": {"command": "sleep 600", "resources": SMALL},
            "worker": {"command": "echo last words; exit 1", "resources": SMALL},
        },
    )
    info = job.info()
    assert (info["failure"]["task"], info["failure"]["last_lines"]) == ("worker-0", ["last words"])
    assert states(info)["master-0", 1][0] == "cancelled"
    assert site.in_use() == 0


@pytest.mark.parametrize(
    ("command", "cause", "words"),
    [
        ("python3 -c 'import no_such_module'", "missing_module", "no_such_module"),
        ("no-such-program --help", "missing_command", "no-such-program"),
        (["no-such-program"], "missing_command", "no-such-program"),
        ("echo 'torch.OutOfMemoryError: CUDA out of memory.'; exit 1", "cuda_out_of_memory", "batch size"),
        ("python3 -c 'bytes(2**60)'", "out_of_memory", "out of memory"),
    ],
)
def test_known_causes_are_named(site, command, cause, words):
    info = site.run(command, "failed").info()
    assert info["failure"]["cause"] == cause
    assert words in info["reason"]


def test_succeed_after_stops_the_rest(site):
    job = site.run('[ "$RANK" -lt 2 ] || sleep 600', replicas=6, succeed_after=2, resources=SMALL)
    assert [task["state"] for task in job.info()["tasks"]] == ["succeeded"] * 2 + ["cancelled"] * 4


@pytest.mark.parametrize(("failing", "state"), [(1, "succeeded"), (2, "failed")])
def test_fail_after_tolerates_fewer_failures(site, failing, state):
    job = site.run(f'[ "$RANK" -ge {failing} ]', state, replicas=3, fail_after=2, resources=SMALL)
    assert sum(task["state"] == "failed" for task in job.info()["tasks"]) == failing


def test_a_helper_can_fail_a_job_but_not_complete_it(site):
    def roles(helper, worker):
        return {
            "helper": {"command": helper, "helper": True, "resources": SMALL},
            "worker": {"command": worker, "resources": SMALL},
        }

    assert site.run(state="failed", roles=roles("exit 4", "sleep 600")).exit_code == 4
    gate = site.gate()
    job = site.submit(roles=roles("true", gate.wait))
    eventually(lambda: [task["state"] for task in job.info()["tasks"]] == ["succeeded", "running"])
    assert job.state == "running"
    gate.open()
    finished(job)


def test_one_task_restarts_within_the_attempt(site):
    once = (
        'f=$ROTA_CHECKPOINT_DIR/ran$RANK; echo run; [ "$RANK" = 0 ] || [ -e "$f" ] || { touch "$f"; exit 1; }'
    )
    job = site.run(once, replicas=2, restarts=1, backoff=0.01, resources=SMALL)
    info = job.info()
    assert (info["attempt"], [task["restarts"] for task in info["tasks"]]) == (1, [0, 1])
    assert (output(job, task="main-0"), output(job, task="main-1")) == ("run\n", "run\nrun\n")


def test_a_timeout_exits_124(site):
    job = site.run("sleep 600", "failed", timeout=0.3)
    assert (job.exit_code, job.reason) == (124, "timed out after 0.3s")


@pytest.mark.slow
def test_a_silent_job_is_restarted(site):
    job = site.run(
        'echo "try $ROTA_ATTEMPT"; [ $ROTA_ATTEMPT -gt 1 ] || sleep 600', stall_timeout=2, backoff=0
    )
    assert output(job) == "try 1\ntry 2\n"
    assert any("stalled" in event["message"] for event in job.info()["events"])


def test_a_stopped_task_gets_sigterm_and_time_to_act_on_it(site):
    job = site.submit("trap 'sleep 0.2; echo saved; exit' TERM; echo up; sleep 600 & wait", grace=60)
    printed(job, "up")
    job.cancel()
    assert finished(job, "cancelled")["exit_code"] == 130
    assert output(job) == "up\nsaved\n"


def test_a_task_that_ignores_sigterm_is_killed_after_its_grace(site):
    job = site.submit("trap '' TERM; echo up; sleep 600", grace=0.2)
    printed(job, "up")
    job.cancel()
    finished(job, "cancelled")


@pytest.mark.parametrize("resources", [{"cpu": 5000}, {"gpu": 64}, {"memory": "900Ti"}])
def test_what_can_never_fit_is_refused_at_once(site, resources):
    before = site.client.jobs()["total"]
    with pytest.raises(rota.InvalidInput, match=r"can never run: a task needs .* has \d"):
        site.submit("true", resources=resources)
    assert site.client.jobs()["total"] == before


def test_a_task_that_lost_its_peer_is_not_blamed_for_it(site):
    gate = site.gate()
    job = site.submit(
        roles={
            "master": {
                "command": "echo 'RuntimeError: Connection closed by peer'; exit 1",
                "resources": SMALL,
            },
            "worker": {"command": f"echo ValueError; {gate.wait}; exit 5", "resources": SMALL},
        }
    )
    eventually(lambda: [task["state"] for task in job.info()["tasks"]][:1] == ["failed"])
    gate.open()
    info = finished(job, "failed")
    assert (info["exit_code"], info["failure"]["last_lines"]) == (5, ["ValueError"])


def test_the_end_of_a_pipe_gets_to_finish(site):
    job = site.run('(sleep 0.3; echo late >"$ROTA_OUTPUT_DIR/f") &')
    assert [file["path"] for file in job.files()] == ["f"]


@pytest.mark.slow
def test_a_job_that_times_out_while_restarting_keeps_the_failure(site):
    info = site.run("echo boom; exit 3", "failed", restarts=5, backoff=600, timeout=6).info()
    assert (info["exit_code"], info["failure"]["exit_code"], info["failure"]["last_lines"]) == (
        124,
        3,
        ["boom"],
    )


def test_sigint_reaches_a_task(site):
    assert site.run("kill -INT $$; sleep 600", "failed").info()["failure"]["signal"] == "SIGINT"


@pytest.mark.parametrize(
    ("reads", "path"),
    [
        ("python3 -c 'import os; open(os.path.abspath(\"out/model.pt\"))'", "out/model.pt"),
        ("cat ./out/model.pt", "out/model.pt"),
        ("cat out/other.pt", None),
    ],
)
def test_a_file_that_only_another_task_has_is_named(site, tmp_path, reads, path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/train.py").touch()
    gate = site.gate()
    writes = "mkdir out; echo 1 >out/model.pt; echo saved; sleep 600"
    roles = {"writer": {"command": writes}, "reader": {"command": f"{gate.wait}; {reads}"}}
    job = site.submit(roles={name: role | {"resources": SMALL} for name, role in roles.items()}, code="code")
    printed(job, "saved")
    gate.open()
    info = finished(job, "failed")
    assert info["failure"]["cause"] == (path and "file_of_another_task")
    for reason in info["reason"], info["tasks"][1]["reason"]:
        assert (f"no {path!r}, which writer-0 wrote" in reason) == bool(path)
