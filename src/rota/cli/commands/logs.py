import signal
import sys
import time

import click

from rota.cli import options
from rota.cli.output.child_logs import print_logs
from rota.cli.output.logs import LogPrinter
from rota.cli.output.tables import say, warn
from rota.client.client import Client
from rota.client.job import Job
from rota.errors import InvalidInput
from rota.wire import FINAL_STATES

_EXIT_TIMEOUT = 124

_ROUTINE_REASONS = {
    "in_line",
    "starting",
    "running",
    "reserved",
    "running_elsewhere",
    "complete",
    "saving_outputs",
}
"""These reason codes are not worth a line while following a job."""


@click.command()
@options.one_job_or_latest
@click.option("--follow", "-f", is_flag=True, help="Keep printing until the job ends.")
@click.option("--tail", "-n", type=click.IntRange(0), metavar="N", help="Only the last N lines of each log.")
@click.option("--task", metavar="ROLE-INDEX", help="Only this task, or this role.")
@click.option("--attempt", type=click.IntRange(1), metavar="N", help="Only this attempt.")
@click.option(
    "--raw", is_flag=True, help="Print the exact bytes, with no task prefixes and every progress bar redraw."
)
@options.at_site
def logs(
    reference: str | None,
    site: str | None,
    follow: bool,
    tail: int | None,
    task: str | None,
    attempt: int | None,
    raw: bool,
) -> None:
    """Print a job's output. By default, that of every task and attempt of your latest job.

    \b
    Examples:
      rota logs -f
      rota logs digits -f
      rota logs k3f --task worker-0 --tail 20
      rota logs k3f --attempt 1 --raw > first.log
    """
    printer = LogPrinter(raw=raw)
    job = options.job_at(reference, site)
    if job._summary["reason_code"] == "reused":
        original = job.info()["reused_from"]
        say(f"job {job.id} did not run, but reused job {original}, whose output this is")
        job = options.job_at(original, site)
    if is_group(job):
        if task or attempt:
            raise InvalidInput(f"--task and --attempt take one job; `rota show {job.id}` lists them")
        print_logs(job, printer, follow=follow, tail=tail)
    pages = job.log_pages(follow=follow, tail=tail, task=task, attempt=attempt, raw=raw)
    for page in () if is_group(job) else pages:
        for chunk in page.chunks:
            printer.print(chunk, named=page.tasks > 1)
    printer.end_line()


@click.command()
@options.many_jobs
@click.option("--timeout", metavar="DURATION", help="Give up after this long, and exit 124.")
def wait(references: tuple[str, ...], timeout: str | None) -> None:
    """Wait for jobs to end. Exit 0 if all succeeded, else 1.

    \b
    Examples:
      rota wait $(rota run -d a.yaml) $(rota run -d b.yaml)
      rota wait digits --timeout 10m
    """
    from rota.spec.units import parse_duration

    try:
        deadline = time.monotonic() + (float("inf") if timeout is None else parse_duration(timeout))
    except ValueError as error:
        raise InvalidInput(f"--timeout: {error}") from None
    client = Client()
    jobs = [client.job(reference) for reference in references]
    for job in jobs:
        try:
            job.wait(deadline - time.monotonic())
        except TimeoutError:
            say(f"job {job.id} is still {job.state}")
            sys.exit(_EXIT_TIMEOUT)
        if job.state != "succeeded":
            say(f"job {job.id} {job.state}: {job.reason}")
    sys.exit(0 if all(job.state == "succeeded" for job in jobs) else 1)


def follow_to_the_end(job: Job, greeting: str) -> int:
    """Prints the job's output and what happens to it. Returns the exit code for the command."""
    printer = LogPrinter(raw=False)
    try:
        say(greeting)
        _follow(job, printer)
    except KeyboardInterrupt:
        printer.end_line()
        click.echo(err=True)
        say(f"detached; job {job.id} keeps running")
        say(f"follow it with `rota logs -f {job.id}`, or stop it with `rota cancel {job.id}`")
        return 128 + signal.SIGINT
    return job.exit_code or 0


def is_group(job: Job) -> bool:
    return job._summary["kind"] in ("sweep", "workflow", "service")


def _follow(job: Job, printer: LogPrinter) -> None:
    from rota.cli.commands.show import print_last_lines

    last_reason, tasks = "", 1
    if is_group(job):
        if job._summary["state"] == "review":
            say(f"review: {job._summary['reason']}")
        if job._summary["kind"] == "service":
            say(f"once ready, it answers at {job._transport.url.rstrip('/')}/api/v1/services/{job.name}/")
        print_logs(job, printer, follow=True, tell=True)
    for page in () if is_group(job) else job.log_pages(follow=True):
        tasks = page.tasks
        for chunk in page.chunks:
            printer.print(chunk, named=tasks > 1)
        is_routine = page.reason_code in _ROUTINE_REASONS
        if not (page.more or is_routine or page.state in FINAL_STATES or page.reason == last_reason):
            printer.end_line()
            say(f"{page.state}: {page.reason}")
            last_reason = page.reason
    printer.end_line()
    info = job.info()
    shown_at_submission = sum(
        event["kind"] == "warning" and event["at"] == info["submitted_at"] for event in info["events"]
    )
    warn(*info["warnings"][shown_at_submission:])
    colour = "green" if info["state"] == "succeeded" else "red"
    say(f"job {job.id} {info['state']}: {info['reason']}", colour=colour)
    # With one task, its last lines are just above.
    if info["state"] == "failed" and info["failure"] and tasks > 1:
        print_last_lines(info["failure"], err=True)
