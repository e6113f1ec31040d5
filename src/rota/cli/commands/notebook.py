import sys
import time
from contextlib import suppress
from typing import Any

import click

from rota.cli import options
from rota.cli.commands.show import print_last_lines
from rota.cli.output.tables import say, warn
from rota.cli.prompts import warn_of_another_machine
from rota.client.client import Client
from rota.client.draft import Draft
from rota.client.job import Job
from rota.client.submission import Submission
from rota.errors import Conflict, Unavailable
from rota.wire import FINAL_STATES

_POLL_INTERVAL = 0.25
_SCRIPT = """\
command -v jupyter-lab >/dev/null || {
    echo 'rota: jupyter-lab: command not found; `pip install jupyterlab`, or give an --image that has it' >&2
    exit 127
}
JUPYTER_TOKEN=$ROTA_PORT_TOKEN exec jupyter-lab --ip=127.0.0.1 --port="$ROTA_PORT_LAB" --port-retries=0 \\
    --no-browser --allow-root --ServerApp.allow_remote_access=True --LabApp.news_url=None \\
    --LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"""
_CD_TO_OUTPUTS = 'cd "$ROTA_OUTPUT_DIR"\n'


@click.command()
@click.option(
    "--idle-timeout",
    default="1h",
    show_default=True,
    metavar="DURATION",
    help="End the notebook after it has been unused this long.",
)
@click.option("--code", type=click.Path(), help="Start in a copy of this folder or zip.")
@click.option(
    "--volume",
    "volumes",
    multiple=True,
    metavar="NAME",
    help="Mount a volume that an administrator has set up.",
)
@options.varying
def notebook(idle_timeout: str, volumes: tuple[str, ...], **varied: Any) -> None:
    """Start JupyterLab as a job, and print its URL once it answers.

    On your own machine it opens this folder. Elsewhere, what you save becomes the job's outputs.

    \b
    Examples:
      rota notebook --gpu 1
      rota notebook --image quay.io/jupyter/scipy-notebook --volume data --idle-timeout 4h
    """
    transport = Client()._transport
    may_be_local = transport.is_personal and not varied["code"]
    is_local = may_be_local and transport.call("GET", "/status")["runs_tasks_itself"]
    change_folder = "" if is_local or varied["code"] else _CD_TO_OUTPUTS
    spec = {
        "name": "notebook",
        "command": change_folder + _SCRIPT,
        "ports": {"lab": {"token": True}},
        "preemptible": False,
        "volumes": volumes,
    }
    draft = Draft.of(spec, options.variation_from(varied | {"idle_timeout": idle_timeout}), "rota notebook")
    (result,) = Submission(transport, [draft]).send()
    warn(*result["warnings"])
    job = Job(transport, result["job"])
    say(f"job {job.id} submitted; end it with `rota cancel {job.id}`")
    _wait_until_ready(job)
    click.echo(transport.call("POST", f"{job._path}/links")["url"])
    warn_of_another_machine(transport)
    say(f"that link lasts ten minutes; `rota url {job.id}` gives another")


def _wait_until_ready(job: Job) -> None:
    last_reason = ""
    while (now := job._latest())["state"] not in FINAL_STATES:
        if now["state"] == "running":
            with suppress(Unavailable, Conflict):
                job._transport.call("GET", f"/ports/{job.id}/main-0/lab/api")
                return
        elif now["reason_code"] not in ("in_line", "starting") and now["reason"] != last_reason:
            say(f"{now['state']}: {(last_reason := now['reason'])}")
        time.sleep(_POLL_INTERVAL)
    say(f"job {job.id} {now['state']}: {now['reason']}", colour="red")
    if failure := job.info()["failure"]:
        print_last_lines(failure, err=True)
    sys.exit(job.exit_code or 1)
