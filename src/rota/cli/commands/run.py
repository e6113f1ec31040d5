import sys
from io import StringIO
from pathlib import Path
from typing import Any

import click

from rota.cli import options
from rota.cli.output.tables import say, warn
from rota.cli.stdin import StandardInput
from rota.client.client import Client
from rota.client.draft import Draft
from rota.client.job import Job
from rota.client.submission import Submission
from rota.errors import RotaError
from rota.text import plural
from rota.wire import Preview, SubmitResult

_RESOURCE_FLAGS = ("cpu", "gpu", "memory", "replicas")

_follow = click.option("--follow", "-f", is_flag=True, help="Follow the new job, as `rota run` does.")
_force = click.option(
    "--force", is_flag=True, help="Reuse jobs even if something they depend on has changed."
)


class _RunCommand(click.Command):
    """Keeps what follows `--` apart, since that is a command and not a file."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:split])
        ctx.params["command"] = args[split + 1 :]
        return rest


@click.command(cls=_RunCommand)
@click.argument("files", metavar="[FILE | -- COMMAND...]", nargs=-1, type=click.Path())
@click.option("--detach", "-d", is_flag=True, help="Print the job's id and exit, without following it.")
@click.option("--dry-run", is_flag=True, help="Print what would be created, and submit nothing.")
@click.option("--code", type=click.Path(), help="Run in a snapshot of this folder or zip.")
@click.option(
    "--stdin/--no-stdin",
    default=None,
    help="Send standard input to the tasks, or not. By default, piped data is sent, except with -d.",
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
    """Submit a job, follow its output, and exit with its exit code. Ctrl-C detaches, and the job runs on.

    Give a command after --, or a FILE that describes a job, sweep, workflow or service. FILE may also be
    template:NAME, or an NVFlare job's folder or zip.

    \b
    Examples:
      rota run job.yaml --param lr=0.01
      rota run --gpu 1 --replicas 2 -- python train.py
      rota run --code . --input data=../cifar --env-file .env -- python train.py
      rota run -d -- sh -c 'make data && make model'
    """
    if len(files) + bool(command) != 1:
        example = "rota run -- python train.py"
        raise click.UsageError(f"give one job file, or a command after --, as in `{example}`")
    if files and files[0].endswith((".py", ".sh")):
        example = f"rota run -- {'python' if files[0].endswith('.py') else 'sh'} {files[0]}"
        raise click.UsageError(f"{files[0]} is a script, not a job file; try `{example}`")
    client = Client()
    transport = client._transport
    source = files[0] if files else {"command": command}
    draft = Draft.of(source, options.variation_from(varied, key), "rota run")
    if dry_run:
        _print_preview(Submission(transport, [draft]).preview())
        return
    piped = StandardInput(stdin, map(Path, (*files, *draft.named_by_flags)))
    if digest := piped.store(transport, detach=detach):
        draft.request["stdin"] = digest
    (result,) = Submission(transport, [draft]).send()
    try:
        asks_for_nothing = command and draft.request["overrides"].keys().isdisjoint(_RESOURCE_FLAGS)
        # A script that detaches from many jobs must not list a shared cluster's nodes for each.
        if asks_for_nothing and (transport.is_personal or not detach):
            _suggest_more_resources(client)
        _announce(Job(transport, result["job"]), result, follow=not detach)
    finally:
        piped.warn_of_late_data()


@click.command()
@options.many_jobs
@click.option("--resume", is_flag=True, help="Start from a copy of the files that the original left.")
@_follow
@options.varying
@options.idempotency_key
def clone(references: tuple[str, ...], resume: bool, follow: bool, key: str | None, **varied: Any) -> None:
    """Run a job again with the same code, params, flags and inputs, and print the new id.

    Options override the original's values. A job without `code` has no snapshot, so its clone runs in the
    folder as it is now.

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
@_follow
@_force
@options.varying
@options.idempotency_key
def rerun(reference: str, follow: bool, force: bool, key: str | None, **varied: Any) -> None:
    """Run a workflow again, reusing the jobs that succeeded, and print the new id.

    \b
    Example:
      rota rerun pipeline
    """
    request = options.variation_from(varied, key) | {"from_failed": True}
    _clone(Client(), reference, request | ({"force": True} if force else {}), follow)


@click.command()
@options.one_job
@click.option(
    "--reuse", metavar="JOBS", multiple=True, help="Reuse the results of these jobs, separated by commas."
)
@_follow
@_force
@options.varying
@options.idempotency_key
def fork(
    reference: str, reuse: tuple[str, ...], follow: bool, force: bool, key: str | None, **varied: Any
) -> None:
    """Run a workflow with other params, reusing some of its finished jobs, and print the new id.

    A job that depends on a changed param, variable or input cannot be reused without --force.

    \b
    Example:
      rota fork pipeline --reuse prepare --param epochs=50
    """
    names = [name.strip() for each in reuse for name in each.split(",") if name.strip()]
    request = options.variation_from(varied, key) | {"reuse": names}
    _clone(Client(), reference, request | ({"force": True} if force else {}), follow)


def _clone(client: Client, reference: str, request: dict[str, Any], follow: bool) -> None:
    result = Submission(client._transport, [Draft(request, Path())]).clone(client.job(reference).id)
    _announce(Job(client._transport, result["job"]), result, follow=follow)


def _suggest_more_resources(client: Client) -> None:
    """Points out the CPUs and GPUs that the same command would have had in a shell."""
    try:
        nodes = client.nodes()
    except RotaError:
        # The job has been submitted, so its id must be printed whatever becomes of this request.
        return
    gpus, cpus = max(((int(node["gpu"]), int(node["cpu"])) for node in nodes), default=(0, 0))
    has, flags = [], []
    if cpus > 1:
        has.append(plural(cpus, "CPU"))
        flags.append(f"--cpu {cpus}")
    if gpus:
        has.append(plural(gpus, "GPU"))
        flags.append(f"--gpu {gpus}")
    if has:
        gets = "one thread and no GPU" if gpus else "one thread"
        node = "the machine" if len(nodes) == 1 else "the largest node"
        say(f"it gets {gets}, and {node} has {' and '.join(has)}; ask for up to `{' '.join(flags)}`")


def _print_preview(preview: Preview) -> None:
    from ruamel.yaml import YAML

    warn(*preview["warnings"])
    plan = preview["rendering"]
    manifests = [plan]
    if "shared" in plan:
        manifests = [*plan["shared"], *plan.get("common", ()), *(plan.get("pods") or [plan["object"]])]
    yaml = YAML(typ="safe", pure=True)
    # Kubernetes reads YAML 1.1, in which an unquoted `no` is not text.
    yaml.version = (1, 1)
    yaml.default_flow_style, yaml.width = False, 1 << 20
    yaml.representer.sort_base_mapping_type_on_output = False
    for manifest in manifests:
        yaml.dump(manifest, text := StringIO())
        click.echo(text.getvalue().removeprefix("%YAML 1.1\n"), nl=False)


def _announce(job: Job, result: SubmitResult, *, follow: bool) -> None:
    warn(*result["warnings"])
    if not follow:
        click.echo(job.id)
        return
    from rota.cli.commands.logs import follow_to_the_end

    verb = "submitted" if result["created"] else "was submitted before"
    sys.exit(follow_to_the_end(job, f"job {job.id} {verb}"))
