"""A real server in a home of its own, driven as a user would."""

import json
import os
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

import rota
from rota.client import personal
from rota.home import Home
from rota.wire import FINAL_STATES
from tests.support.waiting import PATIENCE, eventually

REPOSITORY = Path(__file__).parents[2]
BIN = Path(sys.executable).parent


def output(job, **query):
    return b"".join(chunk.data for chunk in job.logs(**query)).decode(errors="replace")


def printed(job, text, **query):
    """Waits until the job has printed `text`, and returns all that it has."""

    def look():
        ended = job.state in FINAL_STATES
        so_far = output(job, **query)
        assert text in so_far or not ended, f"{job.reason}; it never printed {text!r}:\n{so_far}"
        return so_far if text in so_far else None

    return eventually(look, f"{job} to print {text!r}")


def reaches(job, state):
    def look():
        now = job.state
        assert now == state or now not in FINAL_STATES, f"{now}: {job.reason}\n{output(job)}"
        return now == state

    eventually(look, f"{job} to be {state}")
    return job


def reaches_reason(job, words):
    def look():
        info = job.info()
        assert words in info["reason"] or info["state"] not in FINAL_STATES, info["reason"]
        return words in info["reason"]

    eventually(look, f"{job} to say {words!r}")


def finished(job, state="succeeded"):
    """The job's details, once it has ended in `state`."""
    info = job.wait(PATIENCE * 2).info()
    assert info["state"] == state, f"{info['state']}: {info['reason']}\n{output(job, tail=40)}"
    return info


def pid_of(job, task=0):
    """A task can print before the server has recorded its start."""
    return eventually(lambda: job.info()["tasks"][task]["pid"], f"{job} to have a process")


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Gate:
    """A task waits at `gate.wait` until the test calls `gate.open()`."""

    def __init__(self, path):
        self._path = path
        self.wait = f"until [ -e {shlex.quote(str(path))} ]; do sleep 0.1; done"

    def open(self):
        self._path.touch()


class Site:
    """`shared` is a folder that the test and its tasks both see."""

    def __init__(self, folder, settings, shared=None):
        self.folder = folder
        self.home = Home(folder / "home")
        self.home.create()
        self.shared = shared or folder / "shared"
        self.shared.mkdir(exist_ok=True)
        self.settings = {}
        self.configure(**settings)
        self.client = rota.Client(home=self.home.path)
        self.job_defaults = {}

    def configure(self, **settings):
        """The next request starts a server with these settings."""
        self.settings |= settings
        self.home.config.write_text(json.dumps(self.settings))
        personal.stop(self.home)

    def gate(self):
        return Gate(self.shared / f"gate-{os.urandom(4).hex()}")

    def submit(self, command=None, *, params=None, **keys):
        spec = self.job_defaults | keys | ({"command": command} if command else {})
        return self.client.submit(spec | ({"params": params} if params else {}))

    def run(self, command=None, state="succeeded", **keys):
        job = self.submit(command, **keys)
        finished(job, state)
        return job

    def start_cli(self, *arguments, env=None, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": self.folder} | options
        env = os.environ | {"ROTA_HOME": str(self.home.path)} | (env or {})
        return subprocess.Popen([BIN / "rota", *map(str, arguments)], env=env, **options)

    def cli(self, *arguments, exits=0, input=b"", **options):
        process = self.start_cli(*arguments, stdin=subprocess.PIPE, **options)
        try:
            raw, errors = process.communicate(input, timeout=PATIENCE)
        finally:
            process.kill()
        result = subprocess.CompletedProcess(arguments, process.returncode, raw.decode(errors="replace"))
        result.raw, result.stderr = raw, errors.decode()
        assert "Traceback" not in result.stderr or "Last lines" in result.stderr, result.stderr
        assert result.returncode == exits, f"{result.stdout}\n{result.stderr}"
        return result

    def json(self, *arguments):
        return json.loads(self.cli(*arguments, "--json").stdout)

    @property
    def address(self):
        return personal.ensure_running(self.home)

    @property
    def token(self):
        personal.ensure_running(self.home)
        return self.home.token.read_text()

    def kill_server(self):
        killed = self.address
        os.kill(killed.pid, signal.SIGKILL)
        # A client that follows a job may have started the next server already.
        eventually(lambda: self.home.address() != killed, "the server to die")

    def in_use(self):
        nodes = self.client.status()["nodes"]
        return sum(node["cpu_used"] + node["gpu_used"] + node["memory_used"] for node in nodes)

    def drain(self):
        """Ends every job, and fails on whatever the server logged as an error."""
        open_states = ["waiting", "review", "queued", "starting", "running", "stopping", "paused"]
        while jobs := self.client.jobs(state=open_states, limit=1000)["jobs"]:
            handles = [self.client.job(job["id"]) for job in jobs]
            for job in handles:
                job.cancel()
            for job in handles:
                job.wait(PATIENCE)
        log = self.home.server_log.read_text()
        self.home.server_log.write_text("")
        assert "Traceback" not in log, log
        self.check_nothing_is_left()

    def check_nothing_is_left(self):
        assert self.in_use() == 0

    def close(self):
        try:
            if self.home.server_log.exists():
                self.drain()
        finally:
            self.client.close()
            personal.stop(self.home)
            self._kill_strays()

    def _kill_strays(self):
        """After a failed test: whatever still runs out of this home."""
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("ROTA_OUTPUT_DIR", "").startswith(f"{self.home.path}/"):
                    process.kill()
