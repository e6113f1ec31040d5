import click
from click.shell_completion import shell_complete


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print a shell script that completes commands, options and job ids.

    \b
    Examples:
      eval "$(rota completion bash)"      # in ~/.bashrc
      rota completion fish | source       # in config.fish
    """
    shell_complete(context.find_root().command, {}, "rota", "_ROTA_COMPLETE", f"{shell}_source")
