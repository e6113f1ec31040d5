import os
import shlex
import shutil
import signal
import subprocess
import sys
import termios
import threading
import tty
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import click

from rota.cli import options
from rota.client.client import Client
from rota.client.environment import with_whole_paths
from rota.client.exec_session import ERR, ExecSession
from rota.client.job import Job
from rota.errors import Conflict, InvalidInput
from rota.home import Home

_CHUNK = 64 * 1024


@click.command()
@options.one_job
@click.argument("command", metavar="[-- COMMAND...]", nargs=-1, type=click.UNPROCESSED)
@options.one_task
@click.option(
    "--tty/--no-tty",
    "-t/-T",
    "has_terminal",
    default=None,
    help="Allocate a terminal. By default, only if you are at one.",
)
def exec(reference: str, command: tuple[str, ...], task: str | None, has_terminal: bool | None) -> None:
    """Run a command or a shell in a running task's environment and folder. Exit with the command's code.

    \b
    Examples:
      rota exec digits
      rota exec k3f --task worker-1 -- nvidia-smi
      rota exec k3f -- cat config.yaml > config.yaml
    """
    has_terminal = os.isatty(0) and os.isatty(1) if has_terminal is None else has_terminal
    kind = {"kind": name} if (name := os.environ.get("TERM")) else {}
    terminal = _size() | kind if has_terminal else None
    _attach(Client().job(reference), {"task": task, "command": command, "terminal": terminal})


@click.command(context_settings={"ignore_unknown_options": True})
@options.one_job
@click.argument("command", metavar="[-- COMMAND...]", nargs=-1, type=click.UNPROCESSED)
@options.one_task
@click.option(
    "--identity",
    "-i",
    type=click.Path(dir_okay=False),
    help="Your ssh key. By default, those in your agent and ~/.ssh/id_*.",
)
@click.option("--config", "prints_config", is_flag=True, help="Print an entry for ~/.ssh/config.")
@click.option("--stdio", is_flag=True, hidden=True)
def ssh(
    reference: str,
    command: tuple[str, ...],
    task: str | None,
    identity: str | None,
    prints_config: bool,
    stdio: bool,
) -> None:
    """Connect with ssh to a job that has `ssh: true`, using your own key. The server relays the connection.

    \b
    Examples:
      rota ssh digits
      rota ssh k3f --config >> ~/.ssh/config     # for VS Code, rsync and scp
    """
    job, identity = Client().job(reference), identity and os.path.abspath(identity)
    keys = _public_keys(identity)
    if stdio:
        _attach(job, {"task": task, "ssh_keys": keys})
    if not job.record()["spec"]["ssh"]:
        raise Conflict(f"job {job.id} was submitted without `ssh: true`; add that, or use `rota exec`")
    host, settings = f"rota-{job.id}{f'-{task}' if task else ''}", _ssh_settings(job, task, identity)
    if prints_config:
        click.echo("\n  ".join([f"Host {host}", *settings]))
    elif program := shutil.which("ssh"):
        os.execv(program, ["ssh", *(f"-o{each}" for each in settings), "--", host, *command])
    else:
        raise InvalidInput("this machine has no `ssh`; install OpenSSH's client, or use `rota exec`")


def _attach(job: Job, request: dict[str, Any]) -> None:
    with ExecSession(job._transport, f"{job._path}/exec", request) as session, ExitStack() as stack:
        if request.get("terminal") and os.isatty(0):
            stack.enter_context(_raw_terminal(session))
        threading.Thread(target=_send_input, args=[session], daemon=True).start()
        for stream, data in session.output():
            file = sys.stderr if stream == ERR else sys.stdout
            file.buffer.write(data)
            file.buffer.flush()
    sys.exit(session.exit_code)


def _send_input(session: ExecSession) -> None:
    with suppress(OSError):
        while data := os.read(0, _CHUNK):
            session.write(data)
    session.end_input()


@contextmanager
def _raw_terminal(session: ExecSession) -> Iterator[None]:
    """Puts the terminal in raw mode, so that keys such as Ctrl-C go to the task."""
    before = termios.tcgetattr(0)
    signal.signal(signal.SIGWINCH, lambda *_: threading.Thread(target=session.resize, kwargs=_size()).start())
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    tty.setraw(0, termios.TCSADRAIN)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, before)


def _size() -> dict[str, Any]:
    with suppress(OSError):
        columns, rows = os.get_terminal_size(0)
        if columns and rows:
            return {"rows": rows, "columns": columns}
    return {"rows": 24, "columns": 80}


def _public_keys(identity: str | None) -> list[str]:
    files = [Path(identity.removesuffix(".pub") + ".pub")] if identity else Path.home().glob(".ssh/id_*.pub")
    lines = [line for file in files if file.is_file() for line in file.read_text("utf-8-sig").splitlines()]
    if not identity and shutil.which("ssh-add"):
        agent = subprocess.run(["ssh-add", "-L"], capture_output=True, text=True)
        lines += agent.stdout.splitlines() if agent.returncode == 0 else []
    if not (keys := [" ".join(line.split()[:2]) for line in lines if line.strip()]):
        where = f"beside {identity}" if identity else "in ~/.ssh or your agent"
        raise InvalidInput(f"there is no public key {where}; make one with `ssh-keygen -t ed25519`")
    return keys


def _ssh_settings(job: Job, task: str | None, identity: str | None) -> list[str]:
    request = {"task": task, "command": ["id", "-un"]}
    with ExecSession(job._transport, f"{job._path}/exec", request) as session:
        output = b"".join(data for stream, data in session.output() if stream != ERR)
    user = output.decode(errors="replace").strip()
    # The name comes from the task and goes into ssh's settings, so it is not trusted.
    if session.exit_code or not all(each.isalnum() or each in "._-" for each in user or " "):
        raise Conflict(f"the user of {session.task} has no name that ssh can use; use `rota exec`")
    # An editor that starts ssh has neither this PATH nor these variables.
    variables = [
        f"{name}={with_whole_paths(Home()).get(name, os.environ[name])}"
        for name in ("ROTA_HOME", "ROTA_URL", "ROTA_CA_FILE")
        if name in os.environ
    ]
    rota = ["env", *variables, sys.executable, "-P", "-m", "rota"]
    proxy = [*rota, "ssh", job.id, "--task", session.task, "--stdio"]
    key_file = identity and identity.removesuffix(".pub")
    settings = [
        f"User {user}",
        f"ProxyCommand {shlex.join([*proxy, *(['-i', key_file] if key_file else [])])}",
        *([f'IdentityFile "{key_file}"', "IdentitiesOnly yes"] if key_file else []),
        # Rota has authenticated both ends, and each connection has a new host key.
        *("StrictHostKeyChecking no", "UserKnownHostsFile /dev/null", "LogLevel ERROR"),
    ]
    return [each.replace("%", "%%") for each in settings]
