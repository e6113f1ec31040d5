"""Cancel, pause, resume, clone and extend."""

import pytest

import rota
from tests.support.site import REPOSITORY, finished, output, printed, reaches, reaches_reason

COUNT_RUNS = 'echo x >>"$ROTA_CHECKPOINT_DIR/runs"; echo "run $(wc -l <"$ROTA_CHECKPOINT_DIR/runs")"'


def test_pause_frees_the_resources_and_keeps_the_checkpoints(site):
    gate = site.gate()
    job = site.submit(f"{COUNT_RUNS}; {gate.wait}", resources={"gpu": 1})
    printed(job, "run 1")
    job.pause()
    reaches(job, "paused")
    assert site.in_use() == 0
    gate.open()
    job.resume()
    finished(job)
    assert output(job, attempt=2) == "run 2\n"


def test_a_paused_trainer_saves_behind_tee_with_its_pool(site):
    trainer = (REPOSITORY / "tests/backends/local/trainer.py").read_text()
    command = 'python3 -c "$TRAINER" with_pool 2>&1 | tee /dev/null; echo went on'
    job = site.submit(command, env={"TRAINER": trainer}, grace=300)
    printed(job, "ready")
    job.pause()
    assert output(reaches(job, "paused")) == "ready\nsaved after 1\n"


def test_a_clone_starts_empty_unless_it_resumes(site):
    job = site.run(COUNT_RUNS)
    assert output(job.clone().wait()) == "run 1\n"
    assert output(job.clone(resume=True).wait()) == "run 2\n"
    assert output(job.clone(resume=True).wait()) == "run 2\n"


def test_a_clone_takes_new_params(site):
    job = site.run("echo ${{ params.a }} ${{ params.b }}", params={"a": 1, "b": "x"})
    clone = job.clone(params={"a": 2})
    assert finished(clone)["cloned_from"] == job.id
    assert output(clone) == "2 x\n"


def test_resuming_from_no_checkpoint_is_refused(site):
    with pytest.raises(rota.Conflict, match="without resuming"):
        site.run("true").clone(resume=True)


def test_a_running_job_can_be_given_longer(site):
    job = reaches(site.submit("sleep 600", timeout="1h"), "running")
    job.extend("2h")
    assert job.info()["timeout"] == 7200
    with pytest.raises(rota.InvalidInput, match="longer"):
        job.extend("1m")
    assert job.clone().info()["timeout"] == 7200


def test_what_has_ended_stays_so(site):
    job = site.run("true")
    job.cancel()
    for action in (job.pause, job.resume):
        with pytest.raises(rota.Conflict, match="rota clone"):
            action()
    assert job.info()["state"] == "succeeded"


def test_a_job_cancelled_at_once_leaves_nothing(site):
    job = site.submit("sleep 600", replicas=2, resources={"cpu": 0.1})
    job.cancel()
    finished(job, "cancelled")
    assert site.in_use() == 0


def test_a_waiting_job_says_why_and_starts_when_there_is_room(site):
    gpus = [node["gpu"] for node in site.client.status()["nodes"]]
    everything = {"replicas": len(gpus), "resources": {"cpu": 0.1, "gpu": gpus[0]}}
    holder = reaches(site.submit("sleep 600", **everything), "running")
    waiter = site.submit("true", resources={"cpu": 0.1, "gpu": 1})
    reaches_reason(waiter, f"waiting for 1 GPU: 0 of {sum(gpus)} free")
    assert holder.id in " ".join(waiter.why()["notes"])
    holder.cancel()
    finished(waiter)


def test_a_resuming_clone_finds_the_link_to_the_latest_checkpoint(site):
    keep = 'cd "$ROTA_CHECKPOINT_DIR"; cat latest || { echo step10 >10; ln -s "$PWD/10" latest; }'
    assert output(site.run(keep).clone(resume=True).wait()) == "step10\n"


def test_whoever_waits_for_a_job_sees_it_end_when_it_is_removed(site):
    job = reaches(site.submit("sleep 600", name="a/b"), "running")
    waiter = site.client.job("a/b")
    job.remove(force=True)
    assert waiter.wait().state == "cancelled"
