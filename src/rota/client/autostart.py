"""Implements `rota server enable`. A service manager runs a script in the home, which upgrades rewrite."""

import json
import os
import re
import shlex
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from rota.client import server_environment
from rota.client.partial import write_private
from rota.client.service_managers import MANAGERS, Manager
from rota.errors import Conflict, Unavailable
from rota.home import Home
from rota.host import is_on_a_network_disk, this_host
from rota.wire import Check

_START_TIMEOUT = 15.0
_SHELL_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)


class _Enabled(NamedTuple):
    manager: str
    path: str
    """The home had this path when autostart was enabled."""
    host: str | None
    """If hosts may share the home, the server starts only on this one."""
    python: str
    variables: dict[str, str]

    @property
    def service(self) -> Manager:
        return MANAGERS[self.manager](Path(self.path), self.host)


def enable(home: Home, wanted: str | None) -> list[str]:
    """Makes a service manager start the server at boot, and returns the messages for the user."""
    host = this_host().name if is_on_a_network_disk(home.path) else None
    variables, problems = server_environment.for_the_background(home), []
    before = _read(home)
    for name in [wanted] if wanted else ["launchd"] if sys.platform == "darwin" else ["systemd", "cron"]:
        enabled = _Enabled(name, str(home.path), host, sys.executable, variables)
        try:
            enabled.service.install()
        except Unavailable as error:
            problems.append(f"{name}: {error}")
            continue
        if before and before[:2] != enabled[:2] and _belongs_to(before, home):
            with suppress(Unavailable):
                before.service.remove()
        _save(home, enabled)
        kept = ", ".join(server_environment.private_names(variables))
        note = f"the server needs {kept} from this shell, so those are now kept in {home.path}"
        return [enabled.service.describe(), note] if kept else [enabled.service.describe()]
    command = shlex.join(["env", f"ROTA_HOME={home.path}", sys.executable, "-m", "rota", "server", "start"])
    problems.append(f"have whatever starts programs here, or your shell's profile, run: {command}")
    raise Unavailable("\n".join(problems))


def disable(home: Home) -> str:
    if (enabled := _read(home)) is None:
        return "the server was not set to start at boot"
    if _belongs_to(enabled, home):
        if enabled.host not in (None, this_host().name) and enabled.manager == "cron":
            raise Conflict(f"it is in your crontab on {enabled.host}; run this there")
        enabled.service.remove()
    home.start_script.unlink(missing_ok=True)
    home.autostart.unlink()
    return "the server no longer starts at boot"


def manager_of(home: Home) -> str | None:
    return enabled.manager if (enabled := _active(home)) else None


def start(home: Home) -> bool:
    """Returns whether the service manager has started the server."""
    if (enabled := _active(home)) is None:
        return False
    if not os.path.exists(enabled.python):
        use_this_rota(home)
    deadline = time.monotonic() + _START_TIMEOUT
    with suppress(Unavailable):
        # A manager that has not yet seen the last server's end takes a start for done.
        while time.monotonic() < deadline and enabled.service.start() and not home.address():
            time.sleep(0.1)
    return home.address() is not None


def keep_stopped(home: Home) -> None:
    """Stops the service, or its manager would take a killed server for a crashed one and restart it."""
    if enabled := _active(home):
        with suppress(Unavailable):
            enabled.service.stop()


def use_this_rota(home: Home) -> None:
    if enabled := _active(home):
        variables = server_environment.for_this_python(home, enabled.variables)
        _save(home, enabled._replace(python=sys.executable, variables=variables))


def use_these_variables(home: Home) -> None:
    if enabled := _active(home):
        variables = server_environment.for_the_background(home)
        _save(home, enabled._replace(python=sys.executable, variables=variables))


def examine(home: Home) -> Check:
    name = "start at boot"
    if (enabled := _read(home)) is None:
        return Check(name=name, result="ok", message="off; `rota server enable` turns it on")
    problem: str | None
    if enabled.path != str(home.path):
        problem = f"it was turned on for {enabled.path}, from where this home was moved or copied"
    elif enabled.host not in (None, this_host().name):
        return Check(name=name, result="ok", message=f"on {enabled.host}, with {enabled.manager}")
    elif gone := [each for each in (enabled.python, home.start_script) if not os.path.exists(each)]:
        problem = f"{gone[0]} is gone"
    else:
        try:
            problem = enabled.service.problem()
        except Unavailable as error:
            problem = str(error)
    if problem:
        advice = "run `rota server enable`, or `disable`"
        return Check(name=name, result="problem", message=f"{problem}; {advice}")
    return Check(name=name, result="ok", message=enabled.service.describe())


def _read(home: Home) -> _Enabled | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        stored = json.loads(home.autostart.read_bytes())
        return _Enabled(*(stored[name] for name in _Enabled._fields))
    return None


def _active(home: Home) -> _Enabled | None:
    enabled = _read(home)
    is_here = enabled and enabled.path == str(home.path) and enabled.host in (None, this_host().name)
    return enabled if is_here else None


def _belongs_to(enabled: _Enabled, home: Home) -> bool:
    """Returns whether the service is this home's. It follows a moved home, but not a copy."""
    return enabled.path == str(home.path) or not Path(enabled.path, home.autostart.name).exists()


def _save(home: Home, enabled: _Enabled) -> None:
    command, env = server_environment.server_command(home, variables=enabled.variables)
    names = filter(_SHELL_NAME.fullmatch, env)
    lines = [
        "#!/bin/sh",
        "# Rota writes this file anew. `rota server disable` removes it.",
        *(f"export {name}={shlex.quote(env[name])}" for name in names),
        "cd /",
        f'exec {shlex.join(command)} "$@"',
    ]
    write_private(home.start_script, "\n".join(lines))
    write_private(home.autostart, json.dumps(enabled._asdict()))
