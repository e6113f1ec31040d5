"""The command group, and how errors become exit codes."""

import gc
import os
import signal
import sys
from importlib import import_module

import click

from rota.cli.display import say
from rota.errors import Conflict, Forbidden, InvalidInput, NotFound, RotaError
from rota.version import __version__

# Only the module of the command that runs is imported.
_COMMANDS = {
    "run": "submitting",
    "check": "checking",
    "convert": "checking",
    "ls": "listing",
    "show": "showing",
    "why": "showing",
    "logs": "following",
    "wait": "following",
    "console": "console",
    "metrics": "metrics",
    "download": "downloading",
    "exec": "entering",
    "ssh": "entering",
    "forward": "forwarding",
    "url": "forwarding",
    "notebook": "notebooks",
    "tensorboard": "tensorboard",
    "services": "services",
    "scale": "services",
    "cancel": "changing",
    "pause": "changing",
    "resume": "changing",
    "extend": "changing",
    "priority": "changing",
    "clone": "submitting",
    "rerun": "submitting",
    "fork": "submitting",
    "rm": "changing",
    "restore": "changing",
    "du": "disk",
    "templates": "templates",
    "secret": "secrets",
    "queues": "queues",
    "nodes": "capacity",
    "usage": "capacity",
    "reviews": "reviewing",
    "review": "reviewing",
    "approve": "reviewing",
    "reject": "reviewing",
    "site": "sites",
    "project": "projects",
    "proceed": "changing",
    "share": "changing",
    "simulate": "simulating",
    "login": "signing_in",
    "logout": "signing_in",
    "whoami": "signing_in",
    "passwd": "signing_in",
    "token": "tokens",
    "users": "people",
    "organisations": "people",
    "audit": "people",
    "server": "serving",
    "doctor": "administering",
    "admin": "administering",
    "schema": "checking",
    "completion": "completing",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"rota.cli.{_COMMANDS[cmd_name]}"), cmd_name)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _COMMANDS and not ctx.resilient_parsing:
            from rota.text import quote, suggest

            ctx.fail(f"no command is named {quote(args[0])}; {suggest(args[0], _COMMANDS, 'commands')}")
        return super().resolve_command(ctx, args)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="rota")
def cli() -> None:
    """Rota runs machine-learning jobs. A job is named by its id, a unique prefix of that, or its name.

    \b
    Examples:
      rota run -- python train.py
      rota run -d job.yaml --param lr=0.01
      rota ls
    """


def main() -> None:
    try:
        cli(prog_name="rota", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except RotaError as error:
        for line in str(error).splitlines():
            say(line, label="error", colour="red")
        sys.exit(2 if isinstance(error, InvalidInput | NotFound | Conflict | Forbidden) else 1)
    except click.Abort:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:
        # The reader has what it wanted, as with `| head`.
        os._exit(128 + signal.SIGPIPE)
    finally:
        # Python's last collections would take a sixth of a quick command's time.
        gc.freeze()
