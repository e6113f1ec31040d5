"""Connects to the personal server, which has to prove itself before anything else is sent to its port."""

import os
import socket
import sys
from urllib.parse import SplitResult, urlsplit

from rota.client import personal
from rota.client.connection import Connection, Trust, is_loopback
from rota.errors import Unavailable
from rota.home import NEEDS_REPLACING, PROOF_HEADER, PROOF_PATH, Address, Home
from rota.host import Host, this_host

_SSH_OPTIONS = ("BatchMode=yes", "ConnectTimeout=10", "ClearAllForwardings=yes", "LogLevel=ERROR")


def connect(home: Home) -> tuple[Address, Connection]:
    """Starts the server if need be. An OSError means that another try may work."""
    address = personal.ensure_running(home)
    connection, status = _open(home, address)
    # A client whose own Python is gone could start no better one.
    if status == NEEDS_REPLACING and not address.other_host and os.path.exists(sys.executable):
        connection.close()
        personal.renew(home, address)
        connection, _ = _open(home, address := personal.ensure_running(home))
    return address, connection


def _open(home: Home, address: Address) -> tuple[Connection, int]:
    url, here = urlsplit(address.url), this_host()
    trust, host = Trust(str(home.certificate), is_pinned=True), address.host or here
    # Whoever has the port here could pass the question on to the real server, so it must not even be asked.
    if not is_loopback(url) or host.shares_loopback_with(here):
        return _proved(Connection(url, trust), address)
    if host.boot == here.boot:
        raise Unavailable(
            f"the server of {home.path} runs on {host.name}, whose network is not this one's; "
            "run Rota there, or set ROTA_HOME to another folder"
        )
    return _through_ssh(home, address, host, url, trust)


def _proved(connection: Connection, address: Address) -> tuple[Connection, int]:
    try:
        response = connection.request("GET", PROOF_PATH, {PROOF_HEADER: address.question}, b"")
        if not address.answer or response.read(len(address.answer) + 1) != address.answer.encode():
            raise ConnectionError("what answers there is not this home's server")
    except BaseException:
        connection.close()
        raise
    return connection, response.status


def _through_ssh(
    home: Home, address: Address, host: Host, url: SplitResult, trust: Trust
) -> tuple[Connection, int]:
    """The user's own OpenSSH carries the connection, and ends when that is closed."""
    import subprocess
    import tempfile
    import threading

    options = [word for option in _SSH_OPTIONS for word in ("-o", option)]
    near, far = socket.socketpair()
    with tempfile.TemporaryFile() as errors:
        try:
            with far:
                ssh = subprocess.Popen(
                    ["ssh", *options, "-W", url.netloc, "--", host.name],
                    stdin=far.fileno(),
                    stdout=far.fileno(),
                    stderr=errors,
                    start_new_session=True,
                )
            threading.Thread(target=ssh.wait, daemon=True).start()
            return _proved(Connection(url, trust, near), address)
        except OSError as error:
            near.close()
            if home.address() != address:
                raise
            errors.seek(0)
            problem = " ".join(errors.read(500).decode(errors="replace").split()) or error
            raise Unavailable(
                f"the server of this home is on {host.name}, and `ssh {host.name}` does not reach it "
                f"({problem}); {home.explain_other_host(host.name)}"
            ) from None
