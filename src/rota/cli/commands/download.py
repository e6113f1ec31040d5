import sys
from contextlib import ExitStack
from typing import Any

import click

from rota.cli import options
from rota.cli.output.tables import say
from rota.client.partial import unwind_on_signals
from rota.text import format_bytes, plural
from rota.wire import Area


@click.command()
@options.one_job
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False))
@click.option("--code", is_flag=True, help="Download the code instead of the outputs.")
@click.option("--checkpoints", is_flag=True, help="Download the checkpoints instead.")
@click.option("--inputs", is_flag=True, help="Download the stored inputs and piped input instead.")
@click.option("--path", default="", metavar="PATH", help="Download only this file or folder.")
@click.option("--force", is_flag=True, help="Overwrite your own versions of the job's code files.")
@options.at_site
def download(
    reference: str,
    site: str | None,
    folder: str,
    code: bool,
    checkpoints: bool,
    inputs: bool,
    path: str,
    force: bool,
) -> None:
    """Download a job's outputs, code, checkpoints or inputs, even while it runs.

    \b
    Examples:
      rota download digits out
      rota download k3f old --code --path configs
    """
    if code + checkpoints + inputs > 1:
        raise click.UsageError("choose one of --code, --checkpoints and --inputs")
    if site and (code or checkpoints or inputs):
        raise click.UsageError("a site shares only its outputs")
    area: Area = "code" if code else "checkpoints" if checkpoints else "inputs" if inputs else "outputs"
    job = options.job_at(reference, site)
    unwind_on_signals()
    with ExitStack() as stack:
        bar: Any = None

        def advance(done: int, total: int) -> None:
            nonlocal bar
            if bar is None:
                label = f"{area}, {format_bytes(total)}"
                hidden = not (total and sys.stderr.isatty())
                progress = click.progressbar(length=total, label=label, file=sys.stderr, hidden=hidden)
                bar = stack.enter_context(progress)
            bar.update(done - bar.pos)

        written = job.download(folder, area, path=path, progress=advance, force=force)
    if written:
        size = format_bytes(sum(file.lstat().st_size for file in written))
        say(f"downloaded {plural(len(written), 'file')} ({size}) to {folder}")
    elif area == "outputs" and not site and job.info()["kind"] == "sweep":
        advice = f"name one that `rota show {job.id}` lists"
        say(f"sweep {job.id} has no best trial to take outputs from; {advice}")
    else:
        where = "ROTA_CHECKPOINT_DIR" if checkpoints else f"its {area}"
        say(f"job {job.id} has no files in {where}")
