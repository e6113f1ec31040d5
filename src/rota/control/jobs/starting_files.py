from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rota import wire
from rota.backends.working_folder import STDIN, placed_inputs
from rota.control.identity.permissions import Caller, Permission
from rota.control.jobs import privacy, resumed
from rota.lifecycle.model import Job
from rota.snapshot.private import PrivateFiles, named_private
from rota.snapshot.tree import Entry, is_within
from rota.spec import workflows
from rota.spec.yaml.source import job_named_by
from rota.store.jobs import children
from rota.store.jobs.unit_of_work import load_jobs
from rota.store.stores import Stores
from rota.wire.contents import STDIN_FILE


@dataclass(frozen=True)
class Source:
    """A source is an input, stdin, a model, what a clone resumes from, or an earlier job's outputs."""

    part: wire.ReviewPart
    path: str
    """The path is within the job's `inputs` area."""
    tree: str
    file: str | None = None
    """A source that is a single file has this name in the tree."""
    job: str | None = None


def may_read(caller: Caller, job: Job) -> bool:
    """These files may come from a queue that the job's other readers cannot see, or be a piped password."""
    is_reviewer = caller.is_admin or job.queue in caller.queues_for(Permission.REVIEW_JOB)
    return caller.name == job.owner or (is_reviewer and job.approval is not None)


def earlier_jobs(stores: Stores, job: Job) -> list[Job]:
    """Returns the jobs of its workflow that hand it their outputs or values. They may have had no review."""
    is_from_a_peer = job.federation_spec and not job.federation_spec.is_coordinator
    if is_from_a_peer or not (job.parent and job.spec.needs):
        return []
    names = set(workflows.sources_of(job.spec))
    with stores.database.read() as connection:
        ids = [row.id for row in children.children(connection, job.parent) if row.name in names]
        return load_jobs(connection, ids)


def sources_of(job: Job, earlier: Sequence[Job]) -> Iterator[Source]:
    if tree := job.inputs.get(STDIN):
        yield Source("stdin", "stdin", tree, STDIN_FILE)
    if copy := job.inputs.get("resumed"):
        yield Source("resumed", resumed.WORK, copy["tree"], job=copy["job"])
        yield Source("checkpoints", resumed.CHECKPOINTS, copy["tree"], job=copy["job"])
    for name, each in placed_inputs(job).items():
        writer = job_named_by(job.spec.inputs[name])
        if each.tree and writer not in job.spec.needs:
            yield Source("input", f"inputs/{name}", each.tree, each.file, writer)
    if job.model and job.spec.service:
        yield Source("model", "model", job.model, job=job.spec.service.model)
    for other in earlier:
        if other.is_final and other.outputs:
            writer = other.status.ran_as or other.id
            yield Source("earlier_job", f"jobs/{other.name}", other.outputs, job=writer)


def entries_of(stores: Stores, source: Source) -> tuple[list[Entry], list[Entry]]:
    """Returns a source's files by their paths in `inputs`, and those that had a private name before."""
    if source.part in ("resumed", "checkpoints"):
        recorded = resumed.entries(stores.trees, source.tree)
        return [each for each in recorded if is_within(each.path, source.path)], []
    stored = stores.trees.entries(source.tree)
    entries = [
        Entry(source.path if source.file else f"{source.path}/{each.path}", *each[1:4], extents=each.extents)
        for each in stored
        if each.kind != "folder" and source.file in (None, each.path)
    ]
    return entries, named_private(stored)


def private_among(
    stores: Stores, job: Job, sources: Sequence[Source], entries: Sequence[Entry], named: Sequence[Entry]
) -> PrivateFiles:
    """A copy of a private file of the job, or of a job that wrote one of the sources, is private too."""
    with stores.database.read() as connection:
        writers = load_jobs(connection, {each.job for each in sources if each.job and each.job != job.id})
    originals = [entry for each in (job, *writers) for entry in privacy.originals_of(stores, each)]
    return PrivateFiles(entries, stores.trees.open, [*named, *originals])


def all_files(stores: Stores, job: Job) -> tuple[list[Entry], PrivateFiles]:
    """Returns the job's `inputs` area, and the test for its private files."""
    sources = list(sources_of(job, earlier_jobs(stores, job)))
    found = [entries_of(stores, each) for each in sources]
    entries = sorted(entry for each, _ in found for entry in each if entry.content)
    return entries, private_among(stores, job, sources, entries, [e for _, each in found for e in each])
