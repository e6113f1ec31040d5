"""Real JupyterLab and TensorBoard, in Chromium."""

import http.client
import json
import os
from contextlib import closing

import pytest

from tests.support import needs
from tests.support.images import mount_jupyter
from tests.support.site import finished, printed
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

WRITE_EVENTS = """
import os, sys
from tensorboard.compat.proto import event_pb2, summary_pb2
from tensorboard.summary.writer.record_writer import RecordWriter
with open("events", "wb") as file:
    for step in range(3):
        summary = summary_pb2.Summary(value=[{"tag": "loss", "simple_value": 1 / (step + 1)}])
        RecordWriter(file).write(event_pb2.Event(step=step, wall_time=1, summary=summary).SerializeToString())
        file.flush()
        print(file.tell())
"""


@pytest.mark.parametrize("where", ["local", pytest.param("own", id="kubernetes", marks=pytest.mark.cluster)])
def test_a_cell_runs_in_a_notebook(where, request, browser, tmp_path):
    needs.module("jupyterlab")
    site, flags = request.getfixturevalue(where), []
    if site.job_defaults:
        mount_jupyter(site)
        flags = ["--image", site.image]
    quiet = [
        f"-e{name}={tmp_path if not flags else '/tmp'}/{name}"
        for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR")
    ]
    started = site.cli("notebook", "--gpu", 1, *flags, *quiet, cwd=tmp_path)
    job = site.client.job(started.stderr.split()[2])
    page = browser.new_page()
    page.goto(started.stdout.strip())
    page.locator('.jp-LauncherCard[data-category="Notebook"]').first.click()
    page.get_by_text("(ipykernel) | Idle").wait_for()
    page.locator(".jp-Cell .cm-content").click()
    page.keyboard.insert_text(
        "import os; open('made', 'w').write('x'); print(os.environ['ROTA_JOB_ID'], 6 * 7)"
    )
    page.keyboard.press("Shift+Enter")
    page.locator(".jp-OutputArea-output", has_text=f"{job.id} 42").wait_for()
    page.close()

    direct = "exec 3<>/dev/tcp/127.0.0.1/$ROTA_PORT_LAB; "
    direct += "printf 'GET /api/kernels HTTP/1.0\\r\\n\\r\\n' >&3; head -1 <&3"
    assert " 403 " in site.cli("exec", job.id, "--", "bash", "-c", direct).stdout
    job.cancel()
    finished(job, "cancelled")
    assert "made" in [file["path"] for file in job.files()] if flags else (tmp_path / "made").exists()


def test_a_notebook_says_when_jupyter_is_missing(local):
    assert "`pip install jupyterlab`" in local.cli("notebook", "-e", "PATH=/usr/bin:/bin", exits=127).stderr


def test_tensorboard_shows_a_finished_job_and_follows_a_running_one(site, browser, local, tmp_path):
    needs.module("tensorboard")
    events = site.shared / f"events-{os.urandom(4).hex()}"
    first = int(local.cli("run", "--", "python", "-c", WRITE_EVENTS, cwd=tmp_path).stdout.split()[0])
    events.write_bytes((tmp_path / "events").read_bytes())
    gate, name = site.gate(), "events.out.tfevents.1"
    done = site.run(f"mkdir $ROTA_OUTPUT_DIR/logs; cp {events} $ROTA_OUTPUT_DIR/logs/{name}", name="done")
    grow = f"head -c {first} {events} >{name}; echo up; {gate.wait}; cp {events} {name}; sleep 600"
    live = site.submit(f"cd $ROTA_OUTPUT_DIR; {grow}", name="live/1")
    printed(live, "up")
    board = site.start_cli("tensorboard", done.id, live.id, "--port", 0)
    try:
        url = board.stdout.readline().decode().strip()

        def steps(run):
            with closing(http.client.HTTPConnection(url[7:-1], timeout=60)) as connection:
                connection.request("GET", f"/data/plugin/scalars/scalars?tag=loss&run={run}")
                answer = connection.getresponse()
                return answer.status == 200 and [point[1] for point in json.load(answer)]

        eventually(lambda: (steps(f"done-{done.id}/logs"), steps(f"live-1-{live.id}")) == ([0, 1, 2], [0]))
        gate.open()
        page = browser.new_page()
        page.goto(url)
        page.get_by_text(f"done-{done.id}/logs").first.wait_for()
        eventually(lambda: steps(f"live-1-{live.id}") == [0, 1, 2])
    finally:
        board.terminate()
        board.wait(60)
    assert "there are no event files" in site.cli("tensorboard", site.run("true").id, exits=2).stderr
