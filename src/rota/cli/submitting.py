"""`rota run`, `clone`, `rerun` and `fork`."""

import sys
from io import StringIO
from pathlib import Path
from typing import Any

import click

from rota.cli import options
from rota.cli.display import say
from rota.cli.piping import StandardInput
from rota.client.client import Client
from rota.client.job import Job
from rota.client.submission import Draft, Submission
from rota.errors import RotaError
from rota.text import plural
from rota.wire import Preview, Receipt

_RESOURCE_FLAGS = ("cpu", "gpu", "memory", "replicas")

_force = click.option("--force", is_flag=True, help="Reuse jobs even if they depend on what has changed.")


class _RunCommand(click.Command):
    """Keeps what follows `--` apart, since that is a command and not a file."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:split])
        ctx.params["command"] = args[split + 1 :]
        return rest


@click.command(cls=_RunCommand)
@click.argument("files", metavar="[FILE | -- COMMAND...]", nargs=-1, type=click.Path())
@click.option("--detach", "-d", is_flag=True, help="Print only the id, and return.")
@click.option("--dry-run", is_flag=True, help="Print what would be created, and submit nothing.")
@click.option("--code", type=click.Path(), help="A folder or zip to snapshot and run in.")
@click.option(
    "--stdin/--no-stdin",
    default=None,
    help="Send all of standard input to the tasks, or none. By default, piped data is sent without -d.",
)
@options.varying
@options.idempotency_key
def run(
    files: tuple[str, ...],
    command: list[str],
    detach: bool,
    dry_run: bool,
    stdin: bool | None,
    key: str | None,
    **varied: Any,
) -> None:
    """Submit a job, sweep, workflow or template:NAME, follow it, and exit with its exit code.

    FILE may also be an NVFlare job's folder or zip. Ctrl-C detaches; the job keeps running.

    \b
    Examples:
      rota run job.yaml --param lr=0.01
      rota run --gpu 1 --replicas 2 -- python train.py
      rota run --code . --input data=../cifar --env-file .env -- python train.py
      rota run -d -- sh -c 'make data && make model'
    """
    if len(files) + bool(command) != 1:
        raise click.UsageError(
            "give one job file, or a command after --, as in `rota run -- python train.py`"
        )
    if files and files[0].endswith((".py", ".sh")):
        program = "python" if files[0].endswith(".py") else "sh"
        raise click.UsageError(
            f"{files[0]} is a script, not a job file; try `rota run -- {program} {files[0]}`"
        )
    client = Client()
    transport = client._transport
    draft = Draft.of(
        files[0] if files else {"command": command}, options.variation_from(varied, key), "rota run"
    )
    if dry_run:
        _print_preview(Submission(transport, [draft]).preview())
        return
    piped = StandardInput(stdin, map(Path, (*files, *draft.named_by_flags)))
    if digest := piped.store(transport, detach=detach):
        draft.request["stdin"] = digest
    (receipt,) = Submission(transport, [draft]).send()
    try:
        asks_for_nothing = command and draft.request["overrides"].keys().isdisjoint(_RESOURCE_FLAGS)
        # A script that detaches from many jobs must not list a shared cluster's nodes for each.
        if asks_for_nothing and (transport.is_personal or not detach):
            _tell_of_more_resources(client)
        _announce(Job(transport, receipt["job"]), receipt, follow=not detach)
    finally:
        piped.warn_of_late_data()


@click.command()
@options.many_jobs
@click.option("--resume", is_flag=True, help="Start from a copy of the files that the original left.")
@click.option("--follow", "-f", is_flag=True, help="Follow the new job, as `rota run` does.")
@options.varying
@options.idempotency_key
def clone(references: tuple[str, ...], resume: bool, follow: bool, key: str | None, **varied: Any) -> None:
    """Run a job again with its exact code, params, flags and inputs, and print the new id.

    A job without `code` has no snapshot, so its clone runs the folder as it is now.

    \b
    Examples:
      rota clone digits --param lr=0.001
      rota clone k3f --resume --memory 8Gi
    """
    if len(references) > 1 and (follow or key):
        raise click.UsageError("--follow and --idempotency-key take one job")
    client, request = Client(), {"resume": resume}
    options.for_each(
        references, lambda each: _clone(client, each, options.variation_from(varied, key) | request, follow)
    )


@click.command()
@options.one_job
@click.option("--follow", "-f", is_flag=True, help="Follow it, as `rota run` does.")
@_force
@options.varying
@options.idempotency_key
def rerun(reference: str, follow: bool, force: bool, key: str | None, **varied: Any) -> None:
    """Run a workflow again from the jobs that did not succeed, and print the new id.

    \b
    Example:
      rota rerun pipeline
    """
    request = options.variation_from(varied, key) | {"from_failed": True}
    _clone(Client(), reference, request | ({"force": True} if force else {}), follow)


@click.command()
@options.one_job
@click.option("--reuse", metavar="JOBS", multiple=True, help="Take these jobs' results from the original.")
@click.option("--follow", "-f", is_flag=True, help="Follow it, as `rota run` does.")
@_force
@options.varying
@options.idempotency_key
def fork(
    reference: str, reuse: tuple[str, ...], follow: bool, force: bool, key: str | None, **varied: Any
) -> None:
    """Run a workflow with other params, reusing some of its finished jobs, and print the new id.

    A job that depends on a changed param, variable or input is refused for reuse.

    \b
    Example:
      rota fork pipeline --reuse prepare --param epochs=50
    """
    names = [name.strip() for each in reuse for name in each.split(",") if name.strip()]
    request = options.variation_from(varied, key) | {"reuse": names}
    _clone(Client(), reference, request | ({"force": True} if force else {}), follow)


def _clone(client: Client, reference: str, request: dict[str, Any], follow: bool) -> None:
    receipt = Submission(client._transport, [Draft(request, Path())]).clone(client.job(reference).id)
    _announce(Job(client._transport, receipt["job"]), receipt, follow=follow)


def _tell_of_more_resources(client: Client) -> None:
    """In a shell, the same command would have had the whole machine."""
    try:
        nodes = client.nodes()
    except RotaError:
        # The job has been submitted, so its id must be printed whatever becomes of this request.
        return
    gpus, cpus = max(((int(node["gpu"]), int(node["cpu"])) for node in nodes), default=(0, 0))
    has = [plural(cpus, "CPU")] * (cpus > 1) + [plural(gpus, "GPU")] * bool(gpus)
    flags = [f"--cpu {cpus}"] * (cpus > 1) + [f"--gpu {gpus}"] * bool(gpus)
    if has:
        say(
            f"it gets one thread{' and no GPU' * bool(gpus)}, and "
            f"{'the machine' if len(nodes) == 1 else 'the largest node'} has {' and '.join(has)}; "
            f"ask for up to `{' '.join(flags)}`"
        )


def _print_preview(preview: Preview) -> None:
    from ruamel.yaml import YAML

    for warning in preview["warnings"]:
        say(warning, label="warning", colour="yellow")
    plan = preview["rendering"]
    manifests = [plan]
    if "shared" in plan:
        manifests = [*plan["shared"], *plan.get("common", ()), *(plan.get("pods") or [plan["object"]])]
    yaml = YAML(typ="safe", pure=True)
    # Kubernetes reads YAML 1.1, in which an unquoted `no` is not text.
    yaml.version = (1, 1)
    yaml.default_flow_style, yaml.width, yaml.representer.sort_base_mapping_type_on_output = (
        False,
        1 << 20,
        False,
    )
    for manifest in manifests:
        yaml.dump(manifest, text := StringIO())
        click.echo(text.getvalue().removeprefix("%YAML 1.1\n"), nl=False)


def _announce(job: Job, receipt: Receipt, *, follow: bool) -> None:
    for warning in receipt["warnings"]:
        say(warning, label="warning", colour="yellow")
    if not follow:
        click.echo(job.id)
        return
    from rota.cli.following import follow_to_the_end

    sys.exit(
        follow_to_the_end(
            job, f"job {job.id} {'submitted' if receipt['created'] else 'was submitted before'}"
        )
    )
