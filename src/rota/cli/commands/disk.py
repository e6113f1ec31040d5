import click

from rota import wire
from rota.cli import options
from rota.cli.output.tables import print_facts, print_json, print_table
from rota.client.client import Client
from rota.text import format_bytes

_SIZES = ["TOTAL", "OUTPUTS", "CODE", "INPUTS", "CHECKPOINTS", "WORKING", "LOGS"]


@click.command()
@options.limit(20, "jobs", most=1000)
@options.as_json
def du(limit: int, as_json: bool) -> None:
    """Show how much disk space jobs use, largest first. `rota rm --purge` frees it.

    \b
    Example:
      rota du
      rota rm --purge k3f
    """
    usage: wire.DiskUsage = Client()._transport.call("GET", "/disk", limit=limit)
    if as_json:
        print_json(usage)
        return
    if usage["jobs"]:
        print_table(["ID", *_SIZES, "STATE", "OWNER", "NAME"], [_row(job) for job in usage["jobs"]])
        click.echo()
    removed, other, database = usage["removed"], usage["other"], usage["database"]
    print_facts(
        {
            "all jobs": f"{format_bytes(usage['of_jobs'])}, with shared files counted once",
            "removed jobs": f"{format_bytes(removed)} of that; see `rota ls --removed`" if removed else None,
            "other files": f"{format_bytes(other)} of templates and unused uploads" if other else None,
            "database": None if database is None else format_bytes(database),
            "total": format_bytes(usage["total"]),
        }
    )


def _row(job: wire.JobDiskUsage) -> list[str | None]:
    stored = job["total"], job["outputs"], job["code"], job["inputs"]
    sizes = *stored, job["checkpoints"], job["working_files"], job["logs"]
    state = "removed" if job["removed"] else job["state"]
    shown = [format_bytes(size) if size else None for size in sizes]
    return [job["id"], *shown, state, job["owner"], job["name"]]
