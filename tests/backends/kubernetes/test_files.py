"""A pod's files outlast it: with no volume, past the site's limit, and when its node is lost."""

import sqlite3
from contextlib import closing

import pytest

from rota.backends.kubernetes.files.sending import Upload
from rota.backends.kubernetes.render.scripts import RECEIVE_FILES
from rota.snapshot.tree import Entry
from rota.store.files.tars import as_tar
from tests.support.cluster import cut_off
from tests.support.files import downloaded, with_code
from tests.support.site import finished, output, printed, reaches, reaches_reason
from tests.support.waiting import eventually

pytestmark = pytest.mark.cluster

TWO = {"code": "code", "replicas": 2, "resources": {"cpu": 0.1}}


@pytest.fixture(autouse=True)
def _code(tmp_path):
    with_code(tmp_path, {"train.py": "pass\n"})


def without_a_volume(site, **settings):
    site.set(checkpoints=None, volumes={"shared": site.kubernetes["volumes"]["shared"]}, **settings)


def held(site):
    with closing(sqlite3.connect(site.home.database)) as database:
        return sorted(name for (name,) in database.execute("SELECT name FROM held_trees"))


def test_with_no_volume_a_pause_a_cancel_and_a_success_keep_the_checkpoints(own):
    without_a_volume(own)
    script = """
    cd $ROTA_CHECKPOINT_DIR; echo "sees $(ls | xargs)."; [ ! -e 2.0 ] || exec touch done
    trap 'touch $ROTA_ATTEMPT.$RANK; exit' TERM; echo ready; sleep 600 & wait"""
    job = own.submit(script, replicas=2, resources={"cpu": 0.1}, preemptible=True)
    assert (job.info()["preemptible"], job.info()["warnings"]) == (True, [])
    for task in ("main-0", "main-1"):
        printed(job, "ready", task=task)
    backup = own.cli("admin", "backup", "-").raw
    job.pause()
    assert set(downloaded(reaches(job, "paused"), "checkpoints")) == {"1.0", "1.1"}
    # A database from before the pause still finds what the pods saved.
    own.cli("admin", "restore", "--replace", "-", input=backup)
    reaches(job, "paused").resume()
    eventually(lambda: job.info()["attempt"] == 2)
    for task in ("main-0", "main-1"):
        assert "sees 1.0 1.1." in printed(job, "ready", task=task, attempt=2)
    job.cancel()
    finished(job, "cancelled")
    finished(clone := job.clone(resume=True))
    assert set(downloaded(clone, "checkpoints")) == {"1.0", "1.1", "2.0", "2.1", "done"}
    eventually(lambda: held(own) == ["checkpoints"] * 2, "each job to hold only its checkpoints")


def test_when_the_first_task_is_lost_all_go_back_to_their_last_copy_together(own):
    without_a_volume(own, save_interval=1)
    gate = own.gate()
    script = f"""
    [ $ROTA_ATTEMPT = 1 ] || exec echo "sees $(echo step-*/* $(cat $ROTA_CHECKPOINT_DIR/c))."
    echo first >$ROTA_CHECKPOINT_DIR/c; mkdir step-1; touch step-1/$RANK; {gate.wait}
    # Its size and time are as before, so a second fetch would show.
    touch -r $ROTA_CHECKPOINT_DIR/c /tmp/time; echo later >$ROTA_CHECKPOINT_DIR/c
    touch -r /tmp/time $ROTA_CHECKPOINT_DIR/c
    trap 'mkdir step-2; touch step-2/$RANK; exit' TERM; echo ready; sleep 600 & wait"""
    job = own.submit(script, **TWO)
    eventually(lambda: sum(name.endswith(".quiet") for name in held(own)) == 4, "a copy of both tasks")
    gate.open()
    for task in ("main-0", "main-1"):
        printed(job, "ready", task=task)
    pod = job.info()["tasks"][0]["pod"]
    own.kubectl("exec", pod, "-c", "keeper", "--", "sh", "-c", "kill -USR1 1", check=False)
    assert "what main-0 wrote since its last copy is lost" in finished(job)["warnings"][0]
    for task in ("main-0", "main-1"):
        assert "sees step-1/0 step-1/1 first." in output(job, task=task, attempt=2)
    assert set(downloaded(job)) == {"step-1/0", "step-1/1", "earlier-attempts/1/main-1/step-2/1"}


def test_files_past_the_limit_stay_in_their_pod_and_hold_back_what_needs_them(own):
    own.set(fetch_limit="2Mi")
    write = "echo small >small; yes | head -c 3000000 >large"
    steps = {"a": {"command": write}, "b": {"needs": ["a"], "command": "wc -c <$ROTA_INPUT_DIR/a/large"}}
    workflow, trimmed, given_up = (
        own.submit(jobs=steps, code="code"),
        *(own.submit(write, code="code") for _ in "12"),
    )
    first = own.client.job(workflow.info()["jobs"][0]["id"])
    for job in (first, trimmed, given_up):
        reaches_reason(job, "such as 'large', take 2.9 MiB, and the site's `kubernetes.fetch_limit` is 2 MiB")
    assert [each["state"] for each in workflow.info()["jobs"]] == ["running", "waiting"]
    assert "fetch_limit" in workflow.why()["notes"][0]
    assert len(downloaded(first)["large"]) == 3_000_000
    own.cli("exec", trimmed.id, "--", "rm", "large")
    given_up.cancel()
    finished(trimmed)
    assert "were given up" in finished(given_up, "cancelled")["warnings"][0]
    assert downloaded(trimmed) == downloaded(given_up) == {"small": "small\n"}
    own.set(fetch_limit="4Mi")
    assert output(own.client.job(finished(workflow)["jobs"][1]["id"])) == "3000000\n"


def test_a_pod_does_not_start_on_a_tar_that_was_cut_between_two_files(kubernetes):
    job = reaches(kubernetes.submit("sleep 600"), "running")
    (upload := Upload()).add("work", [(name, Entry(name, "folder")) for name in "ab"], open)
    tar = b"".join(as_tar(upload.in_order(), open)).decode()
    in_the_pod = "exec", "-i", job.info()["tasks"][0]["pod"], "-c", "keeper", "--", "sh", "-c"
    for length, opens in ((512, False), (len(tar), True)):
        kubernetes.kubectl(
            *in_the_pod, RECEIVE_FILES, "rota", "", "probe", "", input=tar[:length], check=False
        )
        assert ("gate-probe" in kubernetes.kubectl(*in_the_pod, "ls /rota", input="")) == opens
    job.cancel()


@pytest.mark.slow
@pytest.mark.alone
def test_an_attempt_on_a_node_that_is_cut_off_cannot_change_a_later_ones_files(own):
    own.set(node_timeout=3)
    late, wrote = own.gate(), own.shared / "wrote"
    script = f"""
    [ $ROTA_ATTEMPT = 1 ] || {{ echo new >>$ROTA_CHECKPOINT_DIR/model; exit; }}
    echo old >$ROTA_CHECKPOINT_DIR/model; exec 3>>$ROTA_CHECKPOINT_DIR/model; echo ready; {late.wait}
    echo stale >&3; echo stale >$ROTA_CHECKPOINT_DIR/model; touch {wrote}; sleep 600"""
    job = own.submit(script)
    printed(reaches(job, "running"), "ready")
    with cut_off(job.info()["tasks"][0]["node"]):
        finished(job)
        late.open()
        eventually(wrote.exists, "the old attempt to write")
        assert downloaded(job, "checkpoints") == {"model": "old\nnew\n"}
