"""DLWorkspace's jobs, run for real."""

import json
import os
import shlex

import pytest

from tests.formats.test_dlworkspace import BLOB, DISTRIBUTED, JOB, LOGIN, SWEEP
from tests.support import needs
from tests.support.http import request
from tests.support.site import finished, output
from tests.support.waiting import eventually

pytestmark = pytest.mark.filterwarnings("ignore:.*job.json:UserWarning")

SERVER = """
import http.server, os
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write("{DLTS_ROLE_NAME} {CUDA_VISIBLE_DEVICES}".format(**os.environ).encode())
http.server.HTTPServer(("127.0.0.1", int(os.environ["ROTA_PORT_HTTP"])), Handler).serve_forever()
"""


def submit(site, **given):
    (site.folder / "job.json").write_text(json.dumps(JOB | given))
    return site.client.submit(site.folder / "job.json")


def variables_in(text):
    return dict(line.split("=", 1) for line in text.splitlines() if "=" in line)


def test_a_regular_job_sees_its_variables_as_its_submitter_and_ends_with_its_code(local):
    cmd = "false\nenv | grep -v LAUNCH_CMD; echo 'WHO=$$username$$ ${{ x }}' $(($$uid$$)); exit 3"
    job = submit(
        local,
        cmd=cmd,
        vcName="vision",
        userName="mallory@example.org",
        userId="4321",
        resourcegpu="2",
        preemptionAllowed="True",
        envs=[{"name": "NOTE", "value": "$(id) ${{ y }}"}],
        plugins={"blobfuse": [BLOB], "imagePull": [LOGIN]},
    )
    info, seen = finished(job, "failed"), variables_in(output(job))
    assert (info["exit_code"], info["attempt"]) == (3, 1)
    both = {"JOB_ID": job.id, "ROLE_NAME": "master", "ROLE_IDX": "0", "NUM_PS": "0", "NUM_WORKER": "1"}
    both |= {"NUM_GPU_PER_WORKER": "2", "USER_NAME": info["owner"], "VC_NAME": "vision"}
    both |= {"UID": str(os.getuid()), "GID": str(os.getgid())}
    expected = {f"{prefix}_{name}": value for name, value in both.items() for prefix in ("DLWS", "DLTS")}
    expected |= {"DLTS_PREEMPTIBLE": "true", "FAMILY_TOKEN": job.id, "POD_IP": "127.0.0.1"}
    expected |= {"NOTE": "$(id) ${{ y }}", "WHO": info["owner"] + " ${{ x }} " + str(os.getuid())}
    assert {name: seen.get(name) for name in expected} == expected
    assert "BLOBFUSE_LAB1_KEY" in local.cli("secret", "ls").stdout
    stored = json.dumps(job.record()) + output(job)
    assert "blob-k3y" not in stored
    assert "pull-pa55" not in stored


def test_a_first_line_names_the_interpreter(local):
    job = submit(local, cmd="#!/usr/bin/env python3\r\nprint(6 * 7)")
    finished(job)
    assert output(job) == "42\n"


@pytest.mark.parametrize(("ending", "state"), [("true", "succeeded"), ("false", "failed")])
def test_the_command_runs_on_ps_and_its_end_is_the_jobs(local, ending, state):
    job = submit(local, **DISTRIBUTED, resourcegpu=1, cmd=f"env; {ending}")
    finished(job, state)
    seen = variables_in(output(job, task="ps-0"))
    assert [seen[f"DLWS_{name}"] for name in ("ROLE_NAME", "NUM_PS", "NUM_WORKER")] == ["ps", "1", "3"]
    assert (seen["DLTS_SD_worker2_IP"], seen["CUDA_VISIBLE_DEVICES"]) == ("127.0.0.1", "")
    assert output(job, task="worker-0") == ""


def test_the_first_ps_to_succeed_ends_the_job(local):
    finished(submit(local, **DISTRIBUTED | {"numps": 2}, cmd="[ $DLWS_ROLE_IDX = 1 ] || sleep 600"))


def test_a_sweep_sets_its_variable_up_to_the_end_and_one_failure_fails_it(local):
    trials = finished(submit(local, **SWEEP, cmd="echo $DEPTH"))["jobs"]
    assert sorted(output(local.client.job(trial["id"])) for trial in trials) == ["2\n", "4\n", "6\n"]
    finished(submit(local, **SWEEP, cmd="[ $DEPTH != 6 ] && sleep 600"), "failed")


@pytest.mark.slow
def test_an_inference_job_answers_from_a_replica_on_each_gpu(local):
    service = submit(
        local, jobtrainingtype="InferenceJob", resourcegpu="2", cmd=f"python3 -c {shlex.quote(SERVER)}"
    )
    answers = set()

    def both_have_answered():
        status, answer = request(local, "GET", "/api/v1/services/digits/")
        answers.update([answer] if status == 200 else [])
        return len(answers) == 2

    eventually(lambda: [each["reason"] for each in service.info()["jobs"]] == ["ready"] * 2)
    eventually(both_have_answered)
    assert answers == {"worker 0", "worker 1"}


@pytest.mark.slow
def test_a_log_folder_is_served_by_tensorboard_until_the_job_ends(local, tmp_path):
    needs.module("tensorboard")
    gate = local.gate()
    job = submit(local, cmd=gate.wait, logDir=str(tmp_path / "my logs"))

    def folder():
        status, answer = request(
            local, "GET", f"/api/v1/ports/{job.id}/tensorboard-0/tensorboard/data/logdir"
        )
        return status == 200 and answer["logdir"]

    assert eventually(folder) == str(tmp_path / "my logs")
    gate.open()
    finished(job)


@pytest.mark.cluster
def test_ps_reaches_the_workers_by_ssh_and_all_share_the_jobs_folder(own):
    (own.disk / "disk/alice/code").mkdir(parents=True)
    (own.disk / "disk/jobs").mkdir()
    (own.disk / "disk/alice/code/note").write_text("mine\n")
    work = {"host_path": f"{own.disk}/disk/{{user}}", "mount": "/work", "sub_paths": True}
    job_folder = {"host_path": f"{own.disk}/disk/jobs/{{job}}", "mount": "/job"}
    own.configure(owner="alice")
    own.set(
        users={"alice": {"uid": 1234, "gid": 1234}},
        volumes=own.kubernetes["volumes"] | {"work": work, "job": job_folder},
    )
    cmd = """
        ssh worker-1 'echo $DLWS_ROLE_NAME $DLTS_ROLE_IDX $DLWS_UID; cat /job/hostfile /work/note'
        there=$(ssh worker-0 'echo $(hostname -i) $ROTA_SSH_PORT')
        [ "$there" = "$DLTS_SD_worker0_IP $DLTS_SD_worker0_SSH_PORT" ] && echo found
    """
    job = submit(own, **DISTRIBUTED | {"numpsworker": 2}, image=own.image, cmd=cmd, workPath="code")
    finished(job)
    assert output(job, task="ps-0") == "worker 1 1234\nworker-0 slots=0\nworker-1 slots=0\nmine\nfound\n"
