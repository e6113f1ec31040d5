"""Each check finds its fault when one is planted, and nothing before that."""

import os
import subprocess
import sys

import pytest

from tests.faults import checks
from tests.faults.rigs import MARKER, Rig
from tests.faults.users import Record, User
from tests.support.site import finished, reaches
from tests.support.waiting import PATIENCE


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("rig")) as rig:
        yield rig


class Scene:
    """One job has succeeded."""

    def __init__(self, rig):
        self.rig, self.record = rig, Record()
        self.order = User(rig, rig.client, self.record, os.urandom(4).hex()).order("blink")
        self.id = finished(self.order.job)["id"]
        self.witness = rig.witnesses / self.id
        (self.log,) = rig.folder.glob(f"disk/storage/jobs/*/{self.id}/1.main-0/log")

    def found_by(self, check, patience=0):
        return "\n".join(check(checks.Evidence(self.rig, self.record, patience)))

    def alter(self, statement):
        self.rig.sql(f"{statement} WHERE id = :id", id=self.id)


def delete_its_row(scene):
    scene.rig.sql("DELETE FROM notifications")
    scene.alter("DELETE FROM jobs")


def drop_its_outputs(scene):
    scene.alter("UPDATE jobs SET outputs = NULL")


def change_its_state(scene):
    scene.alter("UPDATE jobs SET state = 'failed'")


def run_it_again(scene):
    identity = {"ROTA_JOB_ID": scene.id, "ROTA_ATTEMPT": "1", "ROTA_ROLE": "main", "ROTA_INDEX": "0"}
    os.mkdir("outputs")
    command = [*scene.order.spec["command"][:-1], "0"]
    subprocess.run(command, env=os.environ | identity | {"ROTA_OUTPUT_DIR": "outputs"}, check=True)


def submit_it_again(scene):
    finished(scene.rig.client.submit(scene.order.spec))


def cut_a_line_out(scene):
    scene.log.write_bytes(scene.log.read_bytes().partition(b"\n")[2])


def cut_the_last_line_off(scene):
    scene.log.write_bytes(b"".join(scene.log.read_bytes().splitlines(keepends=True)[:-1]))


def mark_a_gap(scene):
    scene.log.write_bytes(scene.log.read_bytes().partition(b"\n")[0] + b"\n[rota: gap: for no reason]\n")


def log_a_traceback(scene):
    with scene.rig.servers[0].log.open("a") as log:
        subprocess.run([sys.executable, "-c", "{}['planted']"], stderr=log)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("plant", "check", "finding"),
    [
        (delete_its_row, checks.no_job_is_lost, "was acknowledged, and is gone"),
        (drop_its_outputs, checks.no_job_is_lost, "succeeded without the output of main-0"),
        (change_its_state, checks.no_job_is_lost, "should have succeeded, and is failed"),
        (change_its_state, checks.no_final_state_changed, "was seen as ('failed'"),
        (run_it_again, checks.no_attempt_ran_twice, "main-0 of attempt 1 started 2 times"),
        (submit_it_again, checks.no_attempt_ran_twice, "became 2 jobs"),
        (cut_a_line_out, checks.no_log_has_a_gap, "is not what it printed"),
        (cut_the_last_line_off, checks.no_log_has_a_gap, "ends before"),
        (mark_a_gap, checks.no_log_has_a_gap, "is not what it printed"),
        (log_a_traceback, checks.no_server_was_surprised, "KeyError: 'planted'"),
    ],
)
def test_what_is_done_to_a_job_is_found(rig, plant, check, finding):
    scene = Scene(rig)
    before = scene.found_by(check).splitlines()
    assert not any(scene.id in line or scene.order.spec["name"] in line for line in before)
    plant(scene)
    (new,) = set(scene.found_by(check).splitlines()) - set(before)
    assert finding in new


@pytest.mark.slow
def test_a_notification_that_is_lost_is_found(rig):
    scene = Scene(rig)
    scene.record.see(scene.order.job.info())
    assert not scene.found_by(checks.no_notification_is_lost, PATIENCE)
    rig.hook.got.clear()
    assert scene.id in scene.found_by(checks.no_notification_is_lost)


@pytest.mark.slow
def test_a_process_that_is_left_is_found(rig):
    scene = Scene(rig)
    assert not scene.found_by(checks.no_process_is_left, PATIENCE)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={MARKER: str(rig.folder)}) as stray:
        assert scene.found_by(checks.no_process_is_left) == f"process {stray.pid}, cat, is left"


def test_a_reservation_that_is_left_is_found(rig):
    scene = Scene(rig)
    assert not scene.found_by(checks.no_reservation_is_left, PATIENCE)
    holder = reaches(rig.client.submit({"command": "exec sleep 600"} | rig.job_defaults), "running")
    found = scene.found_by(checks.no_reservation_is_left)
    holder.cancel()
    finished(holder, "cancelled")
    assert "the queue default holds" in found
    assert "a job that needs every slot does not start" in found


def test_a_tally_that_is_wrong_is_found(rig):
    scene = Scene(rig)
    assert not scene.found_by(checks.counts_and_lists_agree)
    rig.sql("UPDATE job_counts SET jobs = jobs + 1, newest = newest - 1 WHERE state = 'succeeded'")
    found = scene.found_by(checks.counts_and_lists_agree)
    rig.sql("UPDATE job_counts SET jobs = jobs - 1, newest = newest + 1 WHERE state = 'succeeded'")
    assert f"the list and the table differ by {scene.id}" in found
    assert "the counts are" in found
