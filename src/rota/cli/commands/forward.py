import socket
import threading
from contextlib import suppress
from typing import Any

import click

from rota import wire
from rota.cli import options
from rota.cli.output.tables import print_json, say, warn
from rota.cli.prompts import warn_of_another_machine
from rota.client.client import Client
from rota.client.exec_session import ExecSession
from rota.client.job import Job
from rota.errors import InvalidInput, RotaError

_CHUNK = 256 * 1024


@click.command()
@options.one_job
@click.argument("port", metavar="[[LOCAL:]PORT]", default="")
@options.one_task
def forward(reference: str, port: str, task: str | None) -> None:
    """Forward a port on this machine to a task's port, given by name or number, until Ctrl-C.

    \b
    Examples:
      rota forward digits web
      rota forward k3f 9000:6006 --task worker-1
    """
    local, _, remote = port.rpartition(":")
    if local and not (local.isascii() and local.isdigit() and int(local) < 65536):
        raise click.BadParameter(f"expected a local port's number before the colon, not {local!r}")
    job = Client().job(reference)
    found: wire.PortInfo = job._transport.call("GET", f"{job._path}/port", port=remote or None, task=task)
    with listen(int(local or found["number"]), or_any=not local) as listener:
        click.echo(f"127.0.0.1:{listener.getsockname()[1]}")
        say(f"forwarding to port {found['number']} of {found['task']}; Ctrl-C ends that")
        request = {"task": found["task"], "port": remote or found["name"]}
        threading.Thread(target=_accept, args=[listener, job, request], daemon=True).start()
        job.wait()
        say(f"job {job.id} {job.state}: {job.reason}")


@click.command()
@options.one_job
@click.argument("port", required=False)
@options.one_task
@options.as_json
def url(reference: str, port: str | None, task: str | None, as_json: bool) -> None:
    """Print a link that opens a running job's HTTP port, signed in as you. The link lasts ten minutes.

    \b
    Example:
      rota url digits web
    """
    job = Client().job(reference)
    link: wire.PortLink = job._transport.call("POST", f"{job._path}/links", port=port, task=task)
    warn_of_another_machine(job._transport)
    if as_json:
        print_json(link)
    else:
        click.echo(link["url"])


def listen(port: int, *, or_any: bool) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        if or_any:
            return socket.create_server(("127.0.0.1", 0))
        advice = "choose another, or 0 for any"
        raise InvalidInput(f"cannot listen on port {port}: {error.strerror}; {advice}") from None


def _accept(listener: socket.socket, job: Job, request: dict[str, Any]) -> None:
    with suppress(OSError):
        while True:
            sock, _ = listener.accept()
            threading.Thread(target=_serve, args=[sock, job, request], daemon=True).start()


def _serve(sock: socket.socket, job: Job, request: dict[str, Any]) -> None:
    def send(session: ExecSession) -> None:
        try:
            while data := sock.recv(_CHUNK):
                session.write(data)
            session.end_input()
        except OSError:
            session.close()

    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with sock, suppress(OSError):
        try:
            with ExecSession(job._transport, f"{job._path}/forward", request) as session:
                threading.Thread(target=send, args=[session], daemon=True).start()
                for _, data in session.output():
                    sock.sendall(data)
        except RotaError as error:
            warn(str(error))
        sock.shutdown(socket.SHUT_RDWR)
