"""Works out what the approval of another site's job covers, beyond its spec and code."""

from collections.abc import Mapping
from typing import Any

from rota.control.context import Context
from rota.control.submission.federated import variables
from rota.lifecycle.federated.messages import federation_of
from rota.lifecycle.model import Job
from rota.peering.identity import fingerprint_of
from rota.spec.references.data_args import program_references
from rota.spec.references.syntax import scope_of
from rota.spec.references.validation import references_in
from rota.spec.workflows import JOB_REFERENCE
from rota.store.federation import peers
from rota.store.federation.projects import Project
from rota.store.jobs.unit_of_work import load_jobs


def scope_of_approval(
    context: Context, project: Project, job: Job, sources: Mapping[str, Job]
) -> dict[str, Mapping[str, Any]]:
    """Returns the `free`, `lineage` and `fingerprints` fields of the job's `FederationSpec`."""
    fixed = program_references(job.spec)
    present = {*references_in(job.spec), *(f"params.{name}" for name in job.spec.params)}
    free = {
        reference: variable.bounds.model_dump(exclude_none=True, exclude={"description"})
        for name, variable in variables.writable(project.variables).items()
        for reference in variables.references_to(name)
        if variable.bounds and reference in present and reference not in fixed
    }
    lineage: dict[str, Any] = {
        name: each.approval and each.approval["digest"] for name, each in sources.items()
    }
    for match in filter(None, map(JOB_REFERENCE.fullmatch, sorted(fixed))):
        source = sources[match[1]]
        if match[2].startswith("values."):
            lineage[match[0]] = _free_values_up_to(context, source)
        else:
            lineage[match[0]] = source.spec.params.get(match[2].removeprefix("params."))
    return {"free": free, "lineage": lineage, "fingerprints": _fingerprints(context, job)}


def _fingerprints(context: Context, job: Job) -> dict[str, str]:
    assert job.federation_spec is not None
    named = {job.federation_spec.coordinator, *job.federation_spec.terms.sites}
    with context.stores.database.read() as connection:
        rows = [row for row in peers.listing(connection) if row.name in named]
    return {row.name: fingerprint_of(row.descriptor["key"]) for row in rows}


def _free_values_up_to(context: Context, source: Job) -> dict[str, Any]:
    """Returns the free values of a job and of all before it, since it may pass any of them on."""
    found, seen, ids = dict[str, Any](), set[str](), {source.id}
    with context.stores.database.read() as connection:
        while jobs := load_jobs(connection, ids - seen):
            seen |= ids
            ids = {id for job in jobs for id in federation_of(job)[0].sources.values()}
            for job in sorted(jobs, key=lambda job: job.seq):
                scope = scope_of(job.spec, job, job.inputs.get("values"))
                for name in federation_of(job)[0].free:
                    found.setdefault(f"{name} of {job.name}", []).append(scope.get(name))
    return found
