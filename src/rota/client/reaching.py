"""Connects to the personal server, which has to prove itself before anything else is sent to its port."""

import json
import os
import socket
import sys
from urllib.parse import SplitResult, urlsplit

from rota.client import personal, server_environment
from rota.client.connection import TIMEOUT, Connection, Trust, is_loopback
from rota.errors import Unavailable
from rota.home import NEEDS_REPLACING, PROOF_HEADER, PROOF_PATH, Address, Home
from rota.host import Host, this_host

_SSH_OPTIONS = ("BatchMode=yes", "ConnectTimeout=10", "ClearAllForwardings=yes", "LogLevel=ERROR")
_SSH = ("ssh", *(word for option in _SSH_OPTIONS for word in ("-o", option)))
_SSH_FAILED = 255
_PROMPT, _PROMPT_THROUGH_SSH, _SLOW = 5.0, 30.0, 40.0
"""How long a server has to answer before the user is told, and how much longer before a command gives up."""
_START_THROUGH_SSH = 150.0


def connect(home: Home, *, is_patient: bool = False) -> tuple[Address, Connection]:
    """Starts the server if need be. An OSError means that another try may work.

    Work that is under way `is_patient`, and outwaits a server that is frozen.
    """
    address = personal.ensure_running(home)
    try:
        connection, status = _open(home, address, _PROMPT)
    except TimeoutError:
        connection, status = _wait_for(home, address, is_patient)
    # A client whose own Python is gone could start no better one.
    if status == NEEDS_REPLACING and not address.other_host and os.path.exists(sys.executable):
        connection.close()
        personal.renew(home, address)
        connection, _ = _open(home, address := personal.ensure_running(home), TIMEOUT)
    return address, connection


def _wait_for(home: Home, address: Address, is_patient: bool) -> tuple[Connection, int]:
    import logging

    if is_frozen := not address.other_host and _is_frozen(address.pid):
        state, way_on = "is frozen by a signal", f"`kill -CONT {address.pid}`, or `rota server restart`"
    else:
        state, way_on = "does not answer", "`rota server restart`"
    there = f" on {address.other_host}" if address.other_host else ""
    problem = f"the server, process {address.pid}{there}, {state}; run {way_on}{there}, which keeps its tasks"
    if is_frozen and not is_patient:
        raise Unavailable(problem)
    logging.getLogger(__name__).warning("rota: still waiting: %s", problem)
    try:
        return _open(home, address, TIMEOUT if is_patient else _SLOW)
    except TimeoutError:
        raise Unavailable(problem) from None


def _is_frozen(pid: int) -> bool:
    import psutil

    try:
        return psutil.Process(pid).status() in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
    except psutil.Error:
        return False


def _open(home: Home, address: Address, timeout: float) -> tuple[Connection, int]:
    url, here = urlsplit(address.url), this_host()
    trust, host = Trust(str(home.certificate), is_pinned=True), address.host or here
    # Whoever has the port here could pass the question on to the real server, so it must not even be asked.
    if not is_loopback(url) or host.shares_loopback_with(here):
        try:
            return _proved(Connection(url, trust, timeout=timeout), address)
        except ConnectionError:
            if not address.other_host or not personal.is_silent(home):
                raise
            raise _revive(home, address, host, "") from None
    if host.boot == here.boot and home.is_locked():
        raise Unavailable(
            f"the server of {home.path} runs on {host.name}, whose network is not this one's; "
            "run Rota there, or set ROTA_HOME to another folder"
        )
    if host.name == here.name:
        if personal.is_silent(home):
            raise _gone(home, address, host, "is dead or cut off")
        raise Unavailable(
            f"the server of this home is alive on another host that is also named {host.name}; "
            "run Rota there, or give each host a name or a ROTA_HOME of its own"
        )
    return _through_ssh(home, address, host, url, trust, max(timeout, _PROMPT_THROUGH_SSH))


def _proved(connection: Connection, address: Address) -> tuple[Connection, int]:
    try:
        response = connection.request("GET", PROOF_PATH, {PROOF_HEADER: address.question}, b"")
        if not address.answer or response.read(len(address.answer) + 1) != address.answer.encode():
            raise ConnectionError("what answers there is not this home's server")
    except BaseException:
        connection.close()
        raise
    connection.socket.settimeout(TIMEOUT)
    return connection, response.status


def _through_ssh(
    home: Home, address: Address, host: Host, url: SplitResult, trust: Trust, timeout: float
) -> tuple[Connection, int]:
    """The user's own OpenSSH carries the connection, and ends when that is closed."""
    import subprocess
    import tempfile
    import threading

    near, far = socket.socketpair()
    with tempfile.TemporaryFile() as errors:
        try:
            with far:
                ssh = subprocess.Popen(
                    [*_SSH, "-W", url.netloc, "--", host.name],
                    stdin=far.fileno(),
                    stdout=far.fileno(),
                    stderr=errors,
                    start_new_session=True,
                )
            threading.Thread(target=ssh.wait, daemon=True).start()
            return _proved(Connection(url, trust, near, timeout), address)
        except OSError as error:
            near.close()
            if isinstance(error, TimeoutError) or home.last_address() != address:
                raise
            errors.seek(0)
            raise _revive(home, address, host, _in_one_line(errors.read(500)) or str(error)) from None


def _revive(home: Home, address: Address, host: Host, problem: str) -> Exception:
    """Starts a dead server on its own host. Returns an OSError if another try may work."""
    import shlex
    import subprocess

    # The rest may hold passwords, which must not show in a command line.
    variables = server_environment.for_this_python(home, {}) | {"ROTA_HOME": str(home.path)}
    command = ["env", *map("=".join, variables.items()), sys.executable, "-P", "-m", "rota.server.starting"]
    try:
        ended = subprocess.run(
            [*_SSH, "--", host.name, shlex.join([*command, "--variables"])],
            input=json.dumps(server_environment.for_the_background(home)).encode(),
            capture_output=True,
            timeout=_START_THROUGH_SSH,
            start_new_session=True,
        )
        code, said = ended.returncode, _in_one_line(ended.stderr[-500:])
    except (OSError, subprocess.TimeoutExpired) as error:
        code, said = _SSH_FAILED, str(error)
    if home.last_address() not in (address, None):
        return ConnectionError("it has been started again")
    ssh = f"`ssh {host.name}`"
    is_silent = personal.is_silent(home)
    # This host may itself be that one, after a reboot under a new name.
    if home.address() != address:
        return ConnectionError("it has gone")
    if is_silent and code == _SSH_FAILED:
        return _gone(home, address, host, f"is dead or cut off, and {ssh} fails ({said})")
    if is_silent:
        return Unavailable(
            f"the server of this home on {host.name} is dead, and {ssh} could not start it "
            f"({said or 'it leads to another host'}); run `rota server start` on {host.name}"
        )
    if code == _SSH_FAILED:
        fault = f"{ssh} fails ({said}); make {ssh} work with no question or password"
    else:
        fault = f"{ssh} does not reach its port ({problem}); have TCP forwarding allowed there"
    advice = home.explain_other_host(host.name)
    return Unavailable(f"the server of this home is alive on {host.name}, but {fault}, or {advice}")


def _gone(home: Home, address: Address, host: Host, state: str) -> Exception:
    if home.address() != address:
        return ConnectionError("it has gone")
    advice = home.explain_other_host(host.name, is_silent=True)
    return Unavailable(f"the server of this home on {host.name} {state}; {advice}")


def _in_one_line(said: bytes) -> str:
    return " ".join(said.decode(errors="replace").split())
