"""Runs `rota tensorboard` on this machine, over a copy of the event files that it keeps up to date."""

import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import click

from rota.cli import options
from rota.cli.commands.forward import listen
from rota.cli.commands.logs import is_group
from rota.cli.output.tables import say, warn
from rota.client.client import Client
from rota.client.job import Job
from rota.errors import Conflict, InvalidInput, NotFound, Unavailable
from rota.wire import FINAL_STATES, Area

_AREAS: tuple[Area, ...] = ("outputs", "checkpoints")
_MAX_JOBS = 200
_POLL_INTERVAL = 5


class _EventFileCopy:
    def __init__(self, job: Job, folder: Path, scratch: Path) -> None:
        self.job, self.is_complete = job, False
        self.sizes: dict[tuple[Area, str], int] = {}
        self._folder, self._scratch = folder, scratch

    def update(self) -> None:
        """Fetches the event files that have grown. One that cannot be read now is tried again next time."""
        with suppress(Unavailable, NotFound):
            has_ended = self.job.state in FINAL_STATES
            for area in _AREAS:
                # A cluster may keep no checkpoints.
                with suppress(Conflict):
                    for file in self.job.files(area):
                        is_events = "tfevents" in file["path"].rpartition("/")[2] and file["kind"] != "link"
                        if is_events and self.sizes.get((area, file["path"])) != file["size"]:
                            self._fetch(area, file["path"])
                            self.sizes[area, file["path"]] = file["size"]
            self.is_complete = has_ended

    def _fetch(self, area: Area, path: str) -> None:
        for fetched in self.job.download(self._scratch, area, path=path, force=True):
            target = self._folder / fetched.relative_to(self._scratch)
            target.parent.mkdir(parents=True, exist_ok=True)
            # TensorBoard keeps the file open, so it must grow in place.
            with fetched.open("rb") as source, target.open("ab") as copy:
                source.seek(copy.tell())
                shutil.copyfileobj(source, copy)
            fetched.unlink()


@click.command()
@options.many_jobs
@click.option(
    "--port", type=click.IntRange(0, 65535), help="The local port. By default 6006, or any free one."
)
def tensorboard(references: tuple[str, ...], port: int | None) -> None:
    """Run TensorBoard on this machine for running or finished jobs, until Ctrl-C.

    A sweep or workflow includes all its jobs. The event files must be among their outputs or checkpoints.

    \b
    Example:
      rota tensorboard digits k3f
    """
    module = [sys.executable, "-P", "-m", "tensorboard.main"]
    program = module if find_spec("tensorboard") else ["tensorboard"]
    if not shutil.which(program[0]):
        raise InvalidInput("TensorBoard is not installed here; run `pip install tensorboard`")
    client = Client()
    jobs = {job.id: job for each in references for job in _jobs_of(client, client.job(each))}
    if len(jobs) > _MAX_JOBS:
        raise InvalidInput(f"that is {len(jobs):,} jobs; name up to {_MAX_JOBS}, such as a sweep's best")
    with listen(6006 if port is None else port, or_any=port is None) as probe:
        port = int(probe.getsockname()[1])
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with tempfile.TemporaryDirectory(prefix="rota-tensorboard-") as folder:
        (runs := Path(folder, "runs")).mkdir()
        scratch = Path(folder, "scratch")
        copies = [_EventFileCopy(job, runs / _run_name(job), scratch) for job in jobs.values()]
        for copy in copies:
            copy.update()
        if not any(copy.sizes for copy in copies):
            places = "their copy of the `code`, $ROTA_OUTPUT_DIR or $ROTA_CHECKPOINT_DIR"
            advice = f"tasks must write them in {places}"
            if all(copy.is_complete for copy in copies):
                raise NotFound(f"there are no event files; {advice}")
            warn(f"there are no event files yet; {advice}")
        _serve([*program, "--logdir", str(runs), "--host", "127.0.0.1", "--port", str(port)], port, copies)


def _jobs_of(client: Client, job: Job) -> list[Job]:
    if not is_group(job):
        return [job]
    return [each for child in job.info()["jobs"] for each in _jobs_of(client, Job(client._transport, child))]


def _run_name(job: Job) -> str:
    return re.sub(r"[^\w-]+", "-", job.name)[:60] + f"-{job.id}"


def _serve(command: list[str], port: int, copies: list[_EventFileCopy]) -> None:
    with tempfile.TemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            while server.poll() is None and not _answers(port):
                time.sleep(0.1)
            if server.poll() is None:
                click.echo(f"http://127.0.0.1:{port}/")
                say("TensorBoard is up; Ctrl-C ends it")
            while server.poll() is None:
                with suppress(subprocess.TimeoutExpired):
                    server.wait(_POLL_INTERVAL)
                for copy in copies:
                    if not copy.is_complete:
                        copy.update()
        finally:
            server.terminate()
        log.seek(0)
        last_lines = log.read().decode(errors="replace").splitlines()[-5:]
        raise Unavailable("\n".join(["TensorBoard ended:", *last_lines]))


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
