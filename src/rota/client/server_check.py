"""Connects to the personal server, which has to prove itself before anything else is sent to its port."""

import json
import logging
import os
import shlex
import socket
import subprocess
import sys
import tempfile
import threading
from urllib.parse import SplitResult, urlsplit

from rota.client import personal, server_environment
from rota.client.connection import TIMEOUT, Connection, Trust, is_loopback
from rota.errors import Unavailable
from rota.home import NEEDS_REPLACING, PROOF_HEADER, PROOF_PATH, Address, Home
from rota.host import Host, this_host

_SSH_OPTIONS = ("BatchMode=yes", "ConnectTimeout=10", "ClearAllForwardings=yes", "LogLevel=ERROR")
_SSH = ("ssh", *(word for option in _SSH_OPTIONS for word in ("-o", option)))
_SSH_FAILED = 255
_WARN_AFTER, _WARN_AFTER_SSH = 5.0, 30.0
"""The user is told when a server has not answered within these seconds."""
_TIMEOUT_AFTER_WARNING = 40.0
_SSH_START_TIMEOUT = 150.0


def connect(home: Home, *, keep_waiting: bool = False) -> tuple[Address, Connection]:
    """Starts the server if need be. An OSError means that another try may work.

    With `keep_waiting`, which is for work that is under way, it waits for a frozen server to continue.
    """
    address = personal.ensure_running(home)
    try:
        connection, status = _open(home, address, _WARN_AFTER)
    except TimeoutError:
        connection, status = _wait_for(home, address, keep_waiting)
    # A client whose own Python has been deleted cannot start a new server.
    if status == NEEDS_REPLACING and not address.other_host and os.path.exists(sys.executable):
        connection.close()
        personal.renew(home, address)
        connection, _ = _open(home, address := personal.ensure_running(home), TIMEOUT)
    return address, connection


def _wait_for(home: Home, address: Address, keep_waiting: bool) -> tuple[Connection, int]:
    if is_frozen := not address.other_host and _is_frozen(address.pid):
        state, remedy = "is frozen by a signal", f"`kill -CONT {address.pid}`, or `rota server restart`"
    else:
        state, remedy = "does not answer", "`rota server restart`"
    there = f" on {address.other_host}" if address.other_host else ""
    problem = f"the server, process {address.pid}{there}, {state}; run {remedy}{there}, which keeps its tasks"
    if is_frozen and not keep_waiting:
        raise Unavailable(problem)
    logging.getLogger(__name__).warning("rota: still waiting: %s", problem)
    try:
        return _open(home, address, TIMEOUT if keep_waiting else _TIMEOUT_AFTER_WARNING)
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
    # Whoever has this host's port could relay the challenge to the real server, so it is never sent there.
    if not is_loopback(url) or host.shares_loopback_with(here):
        try:
            return _proved(Connection(url, trust, timeout=timeout), address)
        except ConnectionError:
            if not address.other_host or not personal.is_silent(home):
                raise
            raise _restart_through_ssh(home, address, host, "") from None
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
    return _through_ssh(home, address, host, url, trust, max(timeout, _WARN_AFTER_SSH))


def _proved(connection: Connection, address: Address) -> tuple[Connection, int]:
    try:
        response = connection.exchange("GET", PROOF_PATH, {PROOF_HEADER: address.question}, b"")
        if not address.answer or response.read(len(address.answer) + 1) != address.answer.encode():
            raise ConnectionError("what answers there is not this home's server")
        if not connection.sock:
            raise ConnectionError("it closed the connection")
    except BaseException:
        connection.close()
        raise
    connection.sock.settimeout(TIMEOUT)
    return connection, response.status


def _through_ssh(
    home: Home, address: Address, host: Host, url: SplitResult, trust: Trust, timeout: float
) -> tuple[Connection, int]:
    """Connects through the user's own OpenSSH client, which exits when the connection is closed."""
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
            problem = _in_one_line(errors.read(500)) or str(error)
            raise _restart_through_ssh(home, address, host, problem) from None


def _restart_through_ssh(home: Home, address: Address, host: Host, problem: str) -> Exception:
    """Starts a dead server on its own host. Returns an OSError if another try may work."""
    # The other variables may hold passwords, which must not show in a command line.
    variables = server_environment.for_this_python(home, {}) | {"ROTA_HOME": str(home.path)}
    command = ["env", *map("=".join, variables.items()), sys.executable, "-P", "-m", "rota.server.starting"]
    try:
        ended = subprocess.run(
            [*_SSH, "--", host.name, shlex.join([*command, "--variables"])],
            input=json.dumps(server_environment.for_the_background(home)).encode(),
            capture_output=True,
            timeout=_SSH_START_TIMEOUT,
            start_new_session=True,
        )
        code, stderr = ended.returncode, _in_one_line(ended.stderr[-500:])
    except (OSError, subprocess.TimeoutExpired) as error:
        code, stderr = _SSH_FAILED, str(error)
    if home.last_address() not in (address, None):
        return ConnectionError("it has been started again")
    ssh = f"`ssh {host.name}`"
    is_silent = personal.is_silent(home)
    # The server's host may be this one, rebooted under a new name.
    if home.address() != address:
        return ConnectionError("it has gone")
    if is_silent and code == _SSH_FAILED:
        return _gone(home, address, host, f"is dead or cut off, and {ssh} fails ({stderr})")
    if is_silent:
        return Unavailable(
            f"the server of this home on {host.name} is dead, and {ssh} could not start it "
            f"({stderr or 'it leads to another host'}); run `rota server start` on {host.name}"
        )
    if code == _SSH_FAILED:
        fault = f"{ssh} fails ({stderr}); make {ssh} work with no question or password"
    else:
        fault = f"{ssh} does not reach its port ({problem}); have TCP forwarding allowed there"
    advice = home.explain_other_host(host.name)
    return Unavailable(f"the server of this home is alive on {host.name}, but {fault}, or {advice}")


def _gone(home: Home, address: Address, host: Host, state: str) -> Exception:
    if home.address() != address:
        return ConnectionError("it has gone")
    advice = home.explain_other_host(host.name, is_silent=True)
    return Unavailable(f"the server of this home on {host.name} {state}; {advice}")


def _in_one_line(stderr: bytes) -> str:
    return " ".join(stderr.decode(errors="replace").split())
