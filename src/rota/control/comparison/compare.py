from collections.abc import Iterator, Sequence

from sqlalchemy import Connection

from rota.backends.working_folder import STDIN, placed_inputs
from rota.control.comparison import code, results, specs, variables
from rota.control.comparison.labels import labels_of
from rota.control.comparison.rows import Cells, cells_of, known, rows_of
from rota.control.context import Context
from rota.control.identity.permissions import Caller
from rota.control.jobs import privacy, views
from rota.errors import InvalidInput, NotFound
from rota.lifecycle.model import Job
from rota.store.jobs import queries
from rota.store.jobs.unit_of_work import load_jobs
from rota.wire.comparison import ComparedJob, ComparedRow, Comparison

_DIGEST_CHARS = 12


def compare(
    context: Context, caller: Caller, references: Sequence[str], *, with_same: bool, with_lines: bool
) -> Comparison:
    stores = context.stores
    with stores.database.read() as connection:
        asked = [_find(connection, caller, each) for each in references]
        jobs = [_best_trial(connection, caller, each) or each for each in asked]
        origins = [_origin(connection, job) for job in jobs]
    is_own = all(job.owner == caller.name for job in jobs)
    compared_code = code.compare(stores, caller, jobs, with_lines=with_lines)
    environments, settings = specs.keys_of(jobs)
    for job, environment, origin, version in zip(
        jobs, environments, origins, compared_code.versions, strict=True
    ):
        environment |= (
            (_given(job) if is_own else {}) | known({"code": version and f"version {version}"}) | origin
        )
    params = rows_of([specs.params_of(job) for job in jobs])
    commands = rows_of([specs.commands_of(job) for job in jobs])
    variable_rows, notes = variables.compare(stores, caller, jobs)
    environment_rows = rows_of(environments)
    owners = (cells_of({"owner": job.owner, "kind": job.kind}) for job in jobs)
    setting_rows = rows_of([owner | each for owner, each in zip(owners, settings, strict=True)])
    labels = labels_of(jobs, params, commands, [*variable_rows, *environment_rows, *setting_rows])

    def chosen(rows: list[ComparedRow]) -> list[ComparedRow]:
        return [row for row in rows if with_same or row["differs"]]

    return Comparison(
        jobs=[
            ComparedJob(**views.summary(job), label=label, best_of=None if job is original else original.id)
            for job, original, label in zip(jobs, asked, labels, strict=True)
        ],
        params=chosen(params),
        command=chosen(commands),
        environment=chosen(environment_rows),
        variables=chosen(variable_rows),
        settings=chosen(setting_rows),
        results=chosen(rows_of([results.outcome_of(job) for job in jobs])),
        metrics=chosen(results.last_values(stores, jobs)),
        code=compared_code.diffs,
        notes=[*_gaps(jobs, compared_code.versions), *notes],
    )


def _find(connection: Connection, caller: Caller, reference: str) -> Job:
    try:
        row = queries.find(connection, reference, visibility=caller.visibility)
    except (NotFound, InvalidInput) as error:
        raise type(error)(str(error), {"job": reference}) from None
    return load_jobs(connection, [row.id])[0]


def _best_trial(connection: Connection, caller: Caller, job: Job) -> Job | None:
    """A reused sweep's best trial belongs to the original, which may be purged or in another queue."""
    best = job.status.best_trial
    found = load_jobs(connection, [best["id"]]) if best else []
    return next((each for each in found if caller.sees(each) and each.removed_at is None), None)


def _origin(connection: Connection, job: Job) -> Cells:
    """A trial or a replica has no submission of its own, and runs that of its parent."""
    (submitted,) = queries.rows_of(
        connection, [job.parent if job.parent and job.is_made_by_parent else job.id]
    )
    git = queries.submission_of(connection, submitted.seq).git
    commit = git and git["commit"][:_DIGEST_CHARS] + (", with edits" if git["dirty"] else "")
    folder = None if job.has_own_folder else job.workdir
    return known({"git commit": commit, "git branch": git and git["branch"], "working folder": folder})


def _given(job: Job) -> Cells:
    """Returns what the job started with, which may come from where its other readers cannot look."""

    def copy(tree: str | None) -> str | None:
        return tree and f"stored copy {tree[:_DIGEST_CHARS]}"

    inputs = {
        f"contents of {name}": each.path or copy(each.tree) for name, each in placed_inputs(job).items()
    }
    others = {
        "piped input": copy(job.inputs.get(STDIN)),
        "resumed from": job.inputs.get("resumed", {}).get("job"),
    }
    return known(inputs | others | job.inputs.get("values", {}))


def _gaps(jobs: Sequence[Job], versions: Sequence[int | None]) -> Iterator[str]:
    for job in (job for job in jobs if not job.has_tasks):
        what = "sweep with no best trial" if job.kind == "sweep" else job.kind
        yield f"{job.name} ({job.id}) is a {what}, so it has no curves; compare the jobs in it."
    lacking = {
        job.id for job, version in zip(jobs, versions, strict=True) if version is None and job.has_tasks
    }
    if lacking:
        whom = "These jobs" if len(lacking) == len(jobs) else privacy.listed(lacking)
        yield f"{whom} ran with no stored code, so edits to it cannot be seen. `rota run --code .` stores it."
