"""`rota check` and `rota schema`, which need no server."""

from pathlib import Path
from typing import Any

import click

from rota.cli import options
from rota.cli.display import inert, print_json, say
from rota.client.submission import Draft
from rota.home import Home
from rota.text import plural


@click.command()
@click.argument("file", type=click.Path())
@options.varying
@options.as_json
def check(file: str, as_json: bool, **varied: Any) -> None:
    """Validate a job file, with no server.

    With --json, print its native form: shorthand expanded, and defaults filled in.

    \b
    Examples:
      rota check job.yaml
      rota check job.yaml --param lr=0.1 --json
    """
    from rota.client.code import Code
    from rota.spec.document import parse_document
    from rota.spec.loading import load_job

    draft = Draft.of(Path(file), options.variation_from(varied))
    request = draft.request
    document = parse_document(request["source"], request["filename"])
    loaded = load_job(document, param_texts=request["param_texts"], overrides=request["overrides"])
    jobs = list(loaded.jobs.values()) or [loaded]
    warnings = [
        *(loaded.warnings if loaded.jobs else ()),
        *(warning for job in jobs for warning in job.warnings),
    ]
    for written, job in {path: each for each in jobs for path in each.spec.code_paths}.items():
        code = Code(draft.code_path(written), job.where_code(written), private=Home().path)
        code.check()
        warnings += code.warnings
    for warning in warnings:
        say(warning, label="warning", colour="yellow")
    if as_json:
        print_json(loaded.native_form())
    elif loaded.jobs:
        click.echo(f"{inert(file)} is valid: a workflow of {plural(len(jobs), 'job')}")
    elif sweep := loaded.spec.sweep:
        click.echo(f"{inert(file)} is valid: a {sweep.search} sweep of {plural(sweep.trials, 'trial')}")
    else:
        roles = loaded.spec.roles.values()
        tasks = plural(sum(role.replicas for role in roles), "task")
        click.echo(f"{inert(file)} is valid: {tasks} in {plural(len(roles), 'role')}")


@click.command()
def schema() -> None:
    """Print the JSON Schema of job files, for editors.

    \b
    Example:
      rota schema > job.schema.json
    """
    from rota.spec.schema import job_schema

    print_json(job_schema())
