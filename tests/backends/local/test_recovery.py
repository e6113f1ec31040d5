"""Whatever is killed, no job is lost and none runs twice."""

import json
import os
import shutil
import signal
import subprocess

import psutil
import pytest

from tests.support import needs
from tests.support.site import Site, finished, is_alive, output, pid_of, printed, reaches
from tests.support.waiting import eventually


def supervisor_of(job):
    return psutil.Process(pid_of(reaches(job, "running"), -1)).parent()


@pytest.mark.slow
def test_after_a_kill_one_runs_on_one_has_exited_and_one_starts(fresh):
    first, second = fresh.gate(), fresh.gate()
    running = fresh.submit(f"echo before; {first.wait}; echo after", resources={"cpu": 8})
    exiting = fresh.submit(f"{second.wait}; exit 3", resources={"cpu": 8})
    queued = fresh.submit(f"touch {fresh.shared}/third", resources={"cpu": 8})
    supervisor = supervisor_of(exiting)
    printed(running, "before")
    fresh.kill_server()
    second.open()
    eventually(lambda: not is_alive(supervisor.pid))
    fresh.cli("server", "start")
    eventually((fresh.shared / "third").exists)
    first.open()
    assert finished(exiting, "failed")["exit_code"] == 3
    assert (finished(running)["attempt"], output(running)) == (1, "before\nafter\n")
    assert finished(queued)["attempt"] == 1


@pytest.mark.slow
def test_an_adopted_task_can_be_cancelled_and_holds_its_gpus(fresh):
    job = fresh.submit("echo $$; exec sleep 600", resources={"gpu": 3})
    pid = int(printed(job, "\n"))
    fresh.cli("server", "restart")
    assert output(fresh.run("echo $CUDA_VISIBLE_DEVICES", resources={"gpu": 1})) == "3\n"
    job.cancel()
    finished(job, "cancelled")
    assert not is_alive(pid)


@pytest.mark.slow
def test_an_older_server_is_replaced_and_its_tasks_go_on(fresh):
    gate = fresh.gate()
    job = reaches(fresh.submit(gate.wait), "running")
    old = fresh.address
    fresh.home.server_lock.write_text(json.dumps(old._asdict() | {"version": "0.0.1"}) + "\n")
    fresh.cli("ls")
    assert fresh.address.pid != old.pid
    gate.open()
    assert finished(job)["attempt"] == 1


@pytest.mark.parametrize("server_is_down", [False, True])
def test_a_lost_supervisor_costs_no_retry_and_leaves_no_process(fresh, server_is_down):
    job = fresh.submit("[ $ROTA_ATTEMPT = 2 ] && exit; setsid sleep 600 & echo $$ $!; wait")
    pids = list(map(int, printed(job, "\n").split()))
    supervisor = supervisor_of(job)
    if server_is_down:
        fresh.kill_server()
    supervisor.kill()
    info = finished(job)
    assert "was lost" in info["tasks"][0]["reason"]
    assert not any(map(is_alive, pids))


def test_the_eleventh_loss_is_not_free(local):
    info = local.run("kill -9 $PPID; sleep 600", "failed").info()
    assert (info["attempt"], info["failure"]["cause"]) == (11, "lost")


def test_a_task_whose_folder_is_gone_is_not_lost(local, tmp_path):
    (tmp_path / "file").touch()
    assert local.run('rm -r "$PWD"', code=str(tmp_path)).info()["attempt"] == 1


def test_a_killed_launcher_is_replaced(fresh):
    fresh.run("true")
    (launcher,) = psutil.Process(fresh.address.pid).children()
    launcher.kill()
    assert finished(fresh.submit("true"))["attempt"] == 1


@pytest.mark.slow
def test_a_backend_that_cannot_start_is_tried_again(fresh):
    (in_the_way := fresh.home.path / "doorbell").mkdir()
    job = fresh.submit("true")
    eventually(lambda: "IsADirectoryError" in fresh.home.server_log.read_text())
    in_the_way.rmdir()
    finished(job)
    fresh.home.server_log.write_text("")


@pytest.mark.slow
def test_a_follower_rides_out_a_killed_server(fresh):
    gate = fresh.gate()
    follower = fresh.start_cli("run", "--", "sh", "-c", f"echo one; {gate.wait}; echo two; exit 5")
    assert follower.stdout.readline() == b"one\n"
    fresh.kill_server()
    gate.open()
    assert (follower.communicate()[0], follower.returncode) == (b"two\n", 5)


@pytest.mark.slow
def test_kills_at_any_moment_run_each_job_once(fresh):
    ran = fresh.shared / "ran"
    jobs = []

    def some_of_them_ran():
        return ran.exists() and len(ran.read_text().split()) > len(jobs) - 50

    for _ in range(4):
        jobs += fresh.client.submit_many([{"command": f"echo $ROTA_JOB_ID >>{ran}"}] * 60)
        eventually(some_of_them_ran)
        os.kill(fresh.address.pid, signal.SIGKILL)
    assert {finished(job)["attempt"] for job in jobs} == {1}
    assert sorted(ran.read_text().split()) == sorted(job.id for job in jobs)


@pytest.mark.slow
def test_a_full_disk_holds_the_task_up_and_loses_no_line(tmp_path):
    needs.root()
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk]).returncode:
        needs.missing("leave to mount a small disk")
    site = Site(disk, {}, shared=tmp_path / "shared")
    try:
        gate = site.gate()
        job = reaches(site.submit(f"{gate.wait}; seq 300000"), "running")
        with (disk / "filler").open("wb") as filler:
            filler.write(bytes(shutil.disk_usage(disk).free - 100_000))
        gate.open()
        eventually(lambda: shutil.disk_usage(disk).free == 0)
        assert "database or disk is full" in site.cli("run", "--", "true", exits=1).stderr
        (disk / "filler").unlink()
        finished(job)
        assert output(job).split() == [str(number) for number in range(1, 300001)]
        site.home.server_log.write_text("")
    finally:
        site.close()
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_server_whose_home_is_deleted_still_stops(fresh):
    fresh.run("true")
    server = psutil.Process(fresh.address.pid)
    eventually(lambda: fresh.in_use() == 0)
    shutil.rmtree(fresh.home.path)
    server.terminate()
    try:
        eventually(lambda: not is_alive(server.pid), "the server to stop", patience=20)
    finally:
        if is_alive(server.pid):
            server.kill()
