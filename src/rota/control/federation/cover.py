"""What the approval of another site's job binds, beyond its spec and code."""

from collections.abc import Mapping
from typing import Any

from rota.control.engine import Engine
from rota.control.federation import variables
from rota.federation.identity import fingerprint_of
from rota.lifecycle.federated.letters import parts_of
from rota.lifecycle.model import Job
from rota.spec.arguments import choosing_the_program
from rota.spec.references import scope_of
from rota.spec.referring import references_in
from rota.spec.workflows import JOB_REFERENCE
from rota.store import peers
from rota.store.jobs import load_jobs
from rota.store.projects import Project


def cover_of(
    engine: Engine, project: Project, job: Job, sources: Mapping[str, Job]
) -> dict[str, Mapping[str, Any]]:
    """What its approval covers of its sources and sites, and what it leaves open."""
    fixed, present = (
        choosing_the_program(job.spec),
        {*references_in(job.spec), *(f"params.{n}" for n in job.spec.params)},
    )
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
            lineage[match[0]] = _left_open_up_to(engine, source)
        else:
            lineage[match[0]] = source.spec.params.get(match[2].removeprefix("params."))
    return {"free": free, "lineage": lineage, "fingerprints": _fingerprints(engine, job)}


def _fingerprints(engine: Engine, job: Job) -> dict[str, str]:
    assert job.pact is not None
    named = {job.pact.coordinator, *job.pact.terms.sites}
    with engine.stores.database.read() as connection:
        rows = [row for row in peers.listing(connection) if row.name in named]
    return {row.name: fingerprint_of(row.card["key"]) for row in rows}


def _left_open_up_to(engine: Engine, source: Job) -> dict[str, Any]:
    """A job may report any value that it was given, or that a job before it was."""
    found, seen, ids = dict[str, Any](), set[str](), {source.id}
    with engine.stores.database.read() as connection:
        while jobs := load_jobs(connection, ids - seen):
            seen |= ids
            ids = {id for job in jobs for id in parts_of(job)[0].sources.values()}
            for job in sorted(jobs, key=lambda job: job.seq):
                scope = scope_of(job.spec, job, job.inputs.get("values"))
                for name in parts_of(job)[0].free:
                    found.setdefault(f"{name} of {job.name}", []).append(scope.get(name))
    return found
