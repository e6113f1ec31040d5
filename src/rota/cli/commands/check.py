"""Implements `rota check`, `convert` and `schema`, which need no server."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rota.cli import options
from rota.cli.output.tables import inert, print_json, warn
from rota.client.draft import Draft
from rota.errors import InvalidInput
from rota.home import Home
from rota.text import plural

if TYPE_CHECKING:
    from rota.formats.reading import Reading
    from rota.spec.loading import LoadedJob


@click.command()
@click.argument("file", type=click.Path())
@options.varying
@options.as_json
def check(file: str, as_json: bool, **varied: Any) -> None:
    """Validate a job file, in Rota's format or another system's. No server is needed.

    With --json, print the job in full, with shorthand expanded and defaults filled in.

    \b
    Examples:
      rota check job.yaml
      rota check job.yaml --param lr=0.1 --json
    """
    reading, loaded = _load(file, varied)
    jobs = list(loaded.jobs.values()) or [loaded]
    valid = f"{inert(file)} is valid{f' for {reading.system}' if reading.system else ''}"
    if as_json:
        print_json(loaded.native_form())
    elif loaded.jobs:
        click.echo(f"{valid}: a workflow of {plural(len(jobs), 'job')}")
    elif sweep := loaded.spec.sweep:
        click.echo(f"{valid}: a {sweep.search} sweep of {plural(sweep.trials, 'trial')}")
    else:
        roles = loaded.spec.roles.values()
        tasks = plural(sum(role.replicas for role in roles), "task")
        click.echo(f"{valid}: {tasks} in {plural(len(roles), 'role')}")


@click.command()
@click.argument("file", type=click.Path())
@options.varying
def convert(file: str, **varied: Any) -> None:
    """Convert an OpenPAI, Octopus, DLWorkspace, NVFlare or Fedlearner job, and print Rota's job file.

    \b
    Example:
      rota convert openpai.yaml > job.yaml
    """
    from rota.formats.writing import as_yaml

    reading, loaded = _load(file, varied)
    if reading.system is None:
        raise InvalidInput(f"{file} is a Rota job file already")
    if reading.folder and loaded.spec.role_code and Path(file).suffix.lower() == ".zip":
        advice = "unzip it, and convert the folder"
        raise InvalidInput(f"{file}: each role's `code` would lie inside the zip; {advice}")
    for name in reading.secrets:
        warn(f"the value of {name} is left out; store it with `rota secret set {name}`")
    click.echo(as_yaml(loaded.document.value), nl=False)


@click.command()
def schema() -> None:
    """Print the JSON Schema of job files, for editors.

    \b
    Example:
      rota schema > job.schema.json
    """
    from rota.spec.schema import job_schema

    print_json(job_schema())


def _load(file: str, varied: dict[str, Any]) -> "tuple[Reading, LoadedJob]":
    """Loads and checks a job file with its code and inputs, and prints the warnings."""
    from rota.client.code import Code
    from rota.client.inputs import Input, read_env_file
    from rota.formats.reading import Given, read_folder, read_text
    from rota.spec.loading import load_job

    draft = Draft.of(Path(file), options.variation_from(varied))
    request = draft.request
    given = Given(param_texts=request["param_texts"], overrides=request["overrides"])
    if draft.is_folder:
        code = Code(draft.code_path("."), request["filename"], private=Home().path)
        draft.warnings += code.warnings
        with code.as_a_job() as folder:
            reading = read_folder(folder, given)
    else:
        reading = read_text(request["source"], request["filename"], given)
    loaded = load_job(reading.document, **vars(reading.given))
    jobs = [loaded, *loaded.jobs.values()]
    warnings = [*draft.warnings, *reading.warnings, *(warning for job in jobs for warning in job.warnings)]
    for written, where in loaded.local_inputs.items():
        Input(draft.path_of(written), where, Home())
    for written, where in loaded.env_files.items():
        read_env_file(draft.path_of(written), where)
    beside = loaded.snapshot_exclusions
    runnable = [] if reading.is_code_judged else loaded.jobs.values() or [loaded]
    for written, job in {path: each for each in runnable for path in each.spec.code_paths}.items():
        path = draft.code_path(written)
        left_out = draft.left_out_of(path, beside.get("left_out", ()), beside.get("places", ()))
        code = Code(path, job.where_code(written), Home().path, left_out)
        code.check()
        warnings += code.warnings
    warn(*warnings)
    return reading, loaded
