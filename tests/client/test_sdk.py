"""The SDK, against a real server."""

import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import rota
from rota.client.code import Code
from tests.support.site import finished, output, printed


def test_a_path_a_dict_and_a_spec_are_alike(local, tmp_path):
    keys = {"command": "echo ${{ params.lr }}", "params": {"lr": 1}}
    (tmp_path / "job.yaml").write_text(str(keys))
    for given in ("job.yaml", tmp_path / "job.yaml", keys, rota.JobSpec(**keys)):
        job = local.client.submit(given, params={"lr": 0.01})
        assert (job.wait().state, output(job)) == ("succeeded", "0.01\n")


def test_wait_can_time_out(local):
    with pytest.raises(TimeoutError):
        local.submit("sleep 600").wait(0.05)


def test_one_key_makes_one_job(local):
    def submit(_):
        return local.client.submit({"command": "true"}, idempotency_key="once").id

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(submit, range(16)))) == 1
    with pytest.raises(rota.Conflict, match="another spec"):
        local.client.submit({"command": "false"}, idempotency_key="once")


def test_a_key_stands_for_a_whole_list(local):
    one, other = {"command": "true"}, {"command": "false"}

    def submit(*jobs):
        return [job.id for job in local.client.submit_many(jobs, idempotency_key="list")]

    ids, total = submit(one, one), local.client.jobs()["total"]
    assert (submit(one, one), len(set(ids))) == (ids, 2)
    for jobs in ([one] * 3, [one], [one, other]):
        with pytest.raises(rota.Conflict, match="key 'list' belongs"):
            submit(*jobs)
    with pytest.raises(rota.Conflict):
        local.client.submit(one, idempotency_key="list")
    assert local.client.jobs()["total"] == total
    assert local.client.submit(one, idempotency_key="list/1").id not in ids


def test_a_batch_is_stored_whole_or_not_at_all(local):
    before = local.client.jobs()["total"]
    with pytest.raises(rota.InvalidInput, match=r"jobs\[1\]"):
        local.client.submit_many([{"command": "true"}, {"comand": "true"}])
    assert local.client.jobs()["total"] == before


def test_an_unchanged_folder_is_uploaded_once(local, tmp_path, monkeypatch):
    uploads = []
    upload = Code.upload
    monkeypatch.setattr(Code, "upload", lambda *arguments: uploads.append(1) or upload(*arguments))
    (tmp_path / "file").write_text(str(tmp_path))
    first, second = (local.run("true", code=".").info()["code"] for _ in range(2))
    assert (first, len(uploads)) == (second, 1)
    (tmp_path / "file").write_text(f"{tmp_path} changed")
    assert (local.run("true", code=".").info()["code"] != first, len(uploads)) == (True, 2)


def test_a_queued_job_keeps_the_code_it_was_submitted_with(local, tmp_path):
    holder = local.submit("sleep 600", resources={"cpu": 16})
    (tmp_path / "file").write_text("submitted")
    job = local.submit("cat file", code=".")
    (tmp_path / "file").write_text("edited")
    holder.cancel()
    assert output(job.wait()) == "submitted"


@pytest.mark.slow
def test_32_clients_submit_list_follow_and_cancel_2000_jobs(fresh):
    def use(number):
        with rota.Client(home=fresh.home.path) as client:
            job = client.submit({"command": "echo hi", "name": str(number)})
            if number % 3 == 0:
                job.cancel()
            elif number % 10 == 1:
                assert output(job, follow=True) == "hi\n"
            else:
                assert client.jobs(name=str(number))["total"] == 1
            return job.wait().state

    fresh.client.status()
    with ThreadPoolExecutor(32) as pool:
        states = list(pool.map(use, range(2000)))
    assert set(states) <= {"succeeded", "cancelled"}
    assert fresh.client.counts() == {state: states.count(state) for state in set(states)}
    assert fresh.in_use() == 0


@pytest.mark.slow
def test_a_gigabyte_of_log_is_tailed_followed_and_downloaded_in_flat_memory(fresh):
    fresh.run("true")
    server = psutil.Process(fresh.address.pid)
    at_rest = server.memory_info().rss
    line = "x" * 999
    half = f"yes {line} | head -n 500000"
    job = fresh.submit(f"{half}; head -c 20000000 /dev/zero; echo; {half}; echo END")
    done = threading.Event()

    def watch():
        readings = []
        while not done.wait(0.02):
            readings.append(server.memory_info().rss)
        return readings

    def size(**query):
        return sum(len(chunk.data) for chunk in job.logs(**query))

    with ThreadPoolExecutor(3) as pool:
        watched = pool.submit(watch)
        try:
            followed = pool.submit(size, follow=True)
            finished(job)
            downloaded = pool.submit(size)
            assert printed(job, "END", tail=2) == f"{line}\nEND\n"
            assert followed.result() == downloaded.result() == 1_020_000_005
        finally:
            done.set()
    assert max(watched.result()) - at_rest < 100 * 1024**2
    fresh.home.path.joinpath("jobs", job.id[:2], job.id, "1.main-0", "log").unlink()
