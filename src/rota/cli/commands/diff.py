import shutil
from collections.abc import Sequence

import click

from rota.cli import options
from rota.cli.output.lines import print_diff, print_lines
from rota.cli.output.tables import ago, inert, print_json, print_table, say
from rota.client.client import Client
from rota.client.comparison import compare
from rota.text import plural
from rota.wire.comparison import CodeDiff, ComparedJob, ComparedRow, Comparison, Section

_CAUSES: tuple[Section, ...] = ("params", "command", "environment", "variables", "settings")
_TITLES: dict[Section, str] = {"results": "RESULTS", "metrics": "METRICS (LAST)"}


@click.command()
@options.many_jobs
@click.option("--all", "same", is_flag=True, help="Also show what the jobs have in common.")
@click.option("--name-only", is_flag=True, help="Name the files that differ, without their lines.")
@options.as_json
def diff(references: tuple[str, ...], same: bool, name_only: bool, as_json: bool) -> None:
    """Show how jobs differ in params, command, environment, results and code.

    For a sweep, its best trial is used. Code is compared with that of the first job.

    \b
    Examples:
      rota diff k3f m7q
      rota diff k3f m7q digits --name-only
    """
    if len(references) < 2:
        raise click.UsageError("name at least two jobs; `rota ls` lists them")
    comparison = compare(Client()._transport, references, same=same, lines=not name_only)
    if as_json:
        print_json(comparison)
        return
    jobs = comparison["jobs"]
    print_table(["ID", "STATE", "SUBMITTED", "JOB"], list(map(_job_row, jobs)))
    if verdict := _verdict(comparison):
        click.echo(f"\n{verdict}")
    for section in (*_CAUSES, *_TITLES):
        if rows := comparison[section]:
            click.echo()
            _print_section(_TITLES.get(section, section.upper()), rows, [job["id"] for job in jobs])
    for each in comparison["code"]:
        _print_code(each)
    for note in comparison["notes"]:
        say(note, label="note")


def _job_row(job: ComparedJob) -> list[object]:
    origin = f", the best trial of {job['best_of']}" if job["best_of"] else ""
    return [job["id"], job["state"], ago(job["submitted_at"]), job["label"] + origin]


def _verdict(comparison: Comparison) -> str | None:
    if any(row["differs"] for section in _CAUSES for row in comparison[section]):
        return None
    if any(row["differs"] for section in _TITLES for row in comparison[section]):
        return "Nothing differs but their results."
    return "Nothing differs."


def _print_section(title: str, rows: Sequence[ComparedRow], ids: Sequence[str]) -> None:
    """Gives each job a column if that fits the terminal, or else a row, or else a line under each name."""
    table: list[Sequence[str | None]] = [[title, *ids], *([row["name"], *row["texts"]] for row in rows)]
    for header, *body in (table, list(zip(*table, strict=True))):
        widths = (max(len(inert(cell)) + 2 for cell in column) for column in zip(header, *body, strict=True))
        if sum(widths) <= shutil.get_terminal_size((120, 24)).columns:
            print_table([str(each) for each in header], body)
            return
    click.secho(title, bold=True)
    for row in rows:
        click.echo(inert(row["name"]))
        for id, text in zip(ids, row["texts"], strict=True):
            lines = map(inert, ("-" if text is None else text).split("\n"))
            click.echo(f"  {id}  " + f"\n{' ' * (len(id) + 4)}".join(lines))


def _print_code(code: CodeDiff) -> None:
    named = [f"{each['kind']:<8}{each['path']}" for each in code["changes"]]
    if code["omitted"]:
        named.append(f"and {plural(code['omitted'], 'more file')}; get them with `rota download --code`")
    print_lines(f"CODE from {code['before']} to {', '.join(code['after'])}", named)
    for each in code["changes"]:
        if each["lines"]:
            print_diff(f"{each['path']} ({each['kind']})", each["lines"])
