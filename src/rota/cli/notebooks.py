"""`rota notebook`."""

import sys
import time
from contextlib import suppress
from typing import Any

import click

from rota.cli import options
from rota.cli.display import say
from rota.cli.prompts import warn_of_another_machine
from rota.cli.showing import print_last_lines
from rota.client.client import Client
from rota.client.job import Job
from rota.client.submission import Draft, Submission
from rota.errors import Conflict, Unavailable
from rota.wire import FINAL_STATES

_LOOK_EVERY = 0.25
_SCRIPT = """\
command -v jupyter-lab >/dev/null || {
    echo 'rota: jupyter-lab: command not found; `pip install jupyterlab`, or give an --image that has it' >&2
    exit 127
}
JUPYTER_TOKEN=$ROTA_PORT_TOKEN exec jupyter-lab --ip=127.0.0.1 --port="$ROTA_PORT_LAB" --port-retries=0 \\
    --no-browser --allow-root --ServerApp.allow_remote_access=True --LabApp.news_url=None \\
    --LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"""
_IN_THE_OUTPUTS = 'cd "$ROTA_OUTPUT_DIR"\n'


@click.command()
@click.option(
    "--idle-timeout",
    default="1h",
    show_default=True,
    metavar="DURATION",
    help="It ends when unused this long.",
)
@click.option("--code", type=click.Path(), help="A folder or zip to start from a copy of.")
@click.option(
    "--volume", "volumes", multiple=True, metavar="NAME", help="An administrator's volume to mount."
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
    is_here = (
        transport.is_personal
        and not varied["code"]
        and transport.call("GET", "/status")["backend"] == "local"
    )
    moving = "" if is_here or varied["code"] else _IN_THE_OUTPUTS
    spec = {
        "name": "notebook",
        "command": moving + _SCRIPT,
        "ports": {"lab": {"token": True}},
        "preemptible": False,
        "volumes": volumes,
    }
    draft = Draft.of(spec, options.variation_from(varied | {"idle_timeout": idle_timeout}), "rota notebook")
    (receipt,) = Submission(transport, [draft]).send()
    for warning in receipt["warnings"]:
        say(warning, label="warning", colour="yellow")
    job = Job(transport, receipt["job"])
    say(f"job {job.id} submitted; end it with `rota cancel {job.id}`")
    _until_it_answers(job)
    click.echo(transport.call("POST", f"{job._path}/links")["url"])
    warn_of_another_machine(transport)
    say(f"that link lasts ten minutes; `rota url {job.id}` gives another")


def _until_it_answers(job: Job) -> None:
    told = ""
    while (now := job._latest())["state"] not in FINAL_STATES:
        if now["state"] == "running":
            with suppress(Unavailable, Conflict):
                job._transport.call("GET", f"/ports/{job.id}/main-0/lab/api")
                return
        elif now["reason_code"] not in ("in_line", "starting") and now["reason"] != told:
            say(f"{now['state']}: {(told := now['reason'])}")
        time.sleep(_LOOK_EVERY)
    say(f"job {job.id} {now['state']}: {now['reason']}", colour="red")
    if failure := job.info()["failure"]:
        print_last_lines(failure, err=True)
    sys.exit(job.exit_code or 1)
