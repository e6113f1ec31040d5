import gc
import os
import signal
import sys
from importlib import import_module

import click

from rota.cli import catalog
from rota.cli.output.tables import say
from rota.errors import Conflict, Forbidden, InvalidInput, NotFound, RotaError
from rota.text import quote
from rota.version import __version__


class _Commands(click.Group):
    """Imports only the module of the command that runs."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(catalog.MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in catalog.MODULES:
            return None
        module = import_module(f"rota.cli.commands.{catalog.MODULES[cmd_name]}")
        command: click.Command = getattr(module, cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, catalog.MODULES))
        for heading, commands in catalog.SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), summary) for name, (_, summary) in commands.items()])

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in catalog.MODULES and not ctx.resilient_parsing:
            meant = " or ".join(map(quote, catalog.suggestions(args[0])))
            hint = f"; did you mean {meant}?" if meant else ""
            ctx.fail(f"no command is named {quote(args[0])}{hint}")
        return super().resolve_command(ctx, args)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="rota")
def cli() -> None:
    """Rota runs machine-learning jobs.

    Where a command takes an ID, give a job's id, a unique prefix of it, or the job's name.
    `rota COMMAND --help` explains each command.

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
