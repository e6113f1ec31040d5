"""Sites on one machine: each is a Rota server with a home of its own, driven by the `rota` command."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

ROTA = Path(sys.executable).with_name("rota")
PATIENCE = 60


class Site:
    def __init__(self, name: str, folder: Path, programs: Path) -> None:
        """Its tasks find their `python` in `programs`."""
        self.name, self.folder = name, folder
        folder.mkdir()
        # ROTA_URL and its kin would point the demo at your real server.
        self._env = {key: value for key, value in os.environ.items() if not key.startswith("ROTA_")}
        self._env["ROTA_HOME"] = str(folder / "home")
        self._env["PATH"] = os.pathsep.join([str(programs), *os.get_exec_path()])

    def rota(self, *arguments: object, stdin: str = "") -> str:
        """Shows the command, runs it, and returns its output."""
        print(f"{self.name + '$':<6} rota {shlex.join(map(str, arguments))}", flush=True)
        return self._checked(*arguments, stdin=stdin)

    def show(self, *arguments: object) -> None:
        """Shows the output too."""
        print(textwrap.indent(self.rota(*arguments), " " * 7), flush=True)

    def json(self, *arguments: object) -> Any:
        return json.loads(self._checked(*arguments, "--json"))

    def wait_until(self, what: str, is_so: Callable[["Site"], object]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not is_so(self):
            if time.monotonic() > deadline:
                sys.exit(f"{self.name} gave up waiting for {what}")
            time.sleep(0.1)

    def start(self) -> None:
        self._checked("server", "start")

    def stop(self) -> None:
        try:
            # Tasks outlive their server, so they go first.
            if jobs := [job["id"] for job in self.json("ls") if not job["ended_at"]]:
                self._run("cancel", *jobs)
                self._run("wait", *jobs, "--timeout", f"{PATIENCE}s")
        finally:
            self._run("server", "stop")

    def _checked(self, *arguments: object, stdin: str = "") -> str:
        done = self._run(*arguments, stdin=stdin)
        if done.returncode:
            sys.exit(f"`rota {arguments[0]}` failed at {self.name}:\n{done.stdout}{done.stderr}")
        return done.stdout.rstrip()

    def _run(self, *arguments: object, stdin: str = "") -> subprocess.CompletedProcess[str]:
        # In a session of its own, so that Ctrl-C cannot leave a server half started.
        command = [str(each) for each in (ROTA, *arguments)]
        return subprocess.run(
            command, env=self._env, input=stdin, capture_output=True, text=True, start_new_session=True
        )


@contextmanager
def running(names: Sequence[str], programs: Path) -> Iterator[list[Site]]:
    """However the block ends, no process or file of theirs is left."""
    with tempfile.TemporaryDirectory(prefix="rota-demo-") as folder, ExitStack() as stack:
        sites = [Site(name, Path(folder, name), programs) for name in names]
        stack.callback(_at_once, Site.stop, sites)
        _at_once(Site.start, sites)
        yield sites


def _at_once(action: Callable[[Site], None], sites: Sequence[Site]) -> None:
    with ThreadPoolExecutor(len(sites)) as pool:
        for done in [pool.submit(action, site) for site in sites]:
            done.result()
