"""Running again: a clone of a job or sweep, and a fork of a workflow, which may reuse its finished jobs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic import Field
from sqlalchemy import Row

from rota.backends.working import code_time
from rota.control import env_files, files, inputs, privacy, resumed, reusing, storing, submit
from rota.control.access import Caller
from rota.control.desk import Desk
from rota.control.drafts import Draft, Variation
from rota.control.engine import Engine
from rota.control.storing import Parcel
from rota.errors import Conflict, InvalidInput
from rota.lifecycle import workflows
from rota.lifecycle.model import Job
from rota.spec.document import Document, parse_document
from rota.spec.fields import Identifier
from rota.spec.loading import load_job
from rota.spec.models import NativeSpec
from rota.spec.referring import references_in
from rota.spec.source import job_named_by
from rota.spec.workflows import MAX_JOBS, OF_A_STEP, in_order
from rota.store import groups, queries
from rota.store.jobs import Submission, load_jobs
from rota.store.layout import job_key
from rota.text import quote, suggest
from rota.wire import Receipt


class CloneRequest(Variation):
    resume: bool = False
    """Of a job: start with a copy of the original's checkpoints."""
    reuse: list[Identifier] = Field(default_factory=list, max_length=MAX_JOBS)
    """Of a workflow: the jobs whose results are taken from the original."""
    from_failed: bool = False
    """Of a workflow: reuse all that succeeded, but its clean-ups and what follows a job that runs again."""
    force: bool = False
    """Of a workflow: reuse jobs even if they depend on a param, variable or input that has changed."""


def clone(engine: Engine, caller: Caller, reference: str, request: CloneRequest) -> Receipt:
    with submit.within_rate(engine, caller, 1), engine.stores.database.read() as connection:
        row = queries.find(connection, reference)
        (original,) = load_jobs(connection, [row.id])
        ids = [each.id for each in groups.children(connection, row.id)] if row.kind == "workflow" else []
        steps = {job.name: job for job in load_jobs(connection, ids)}
        kept = queries.submission_of(connection, row.seq)
        inherits = engine.backend.inherits and caller.is_owner and original.owner == caller.name
        stored = original.environment if inherits else None
        environment = engine.stores.vault.environment(connection, stored) if stored else None
        variables = {
            job.id: {name: values[name] for name in job.inputs["variables"]}
            for job in (original, *steps.values())
            if "variables" in job.inputs and job.owner == caller.name
            for values in [engine.stores.vault.variables(connection, job.seq, job.owner)]
        }
    _check(original, request)
    desk, submission = Desk(engine, caller), Submission(kept.filename, kept.source, kept.git, original.id)
    if steps:
        draft = _fork(desk, original, steps, kept, request, submission)
    else:
        draft = desk.draft(Document(f"job {original.id}", _keys_of(original, request)), request, submission)
        _refuse_unused_params(original, draft.loaded.spec)
    for job, earlier in [(draft.job, original), *((each.job, steps[each.job.name]) for each in draft.steps)]:
        job.code = earlier.code
        job.workdir = earlier.workdir if inherits and not job.has_own_folder else None
        if inherits and "code_origins" in earlier.inputs:
            job.inputs = job.inputs | {"code_origins": earlier.inputs["code_origins"]}
        if job.pact and earlier.pact:
            # A job of a workflow does not keep the workflow's file as its source.
            job.pact = job.pact.model_copy(
                update={"withheld": earlier.pact.withheld, "code_origins": earlier.pact.code_origins}
            )
    for each, earlier in [(step, steps[step.job.name]) for step in draft.steps] or [(draft, original)]:
        _keep_inputs(desk, each, earlier, request, in_place=environment is not None)
        _keep_env_file(each, earlier, request, variables.get(earlier.id, {}))
    if original.owner != caller.name:
        _drop_private_files(engine, draft, original, steps)
    if not request.resume:
        return storing.store(Parcel(desk, [draft], environment))[0]
    files.require_resumable(engine, caller, original)
    # The code must stay older than the files that were made from it, for `make` and for `ls -t`.
    draft.job.inputs = draft.job.inputs | {"code_time": code_time(original)}
    warnings, created = engine.backend.copy_checkpoints(original, draft.job), False
    try:
        draft.warn(warnings)
        resumed.record(desk, original, draft.job)
        (receipt,) = storing.store(Parcel(desk, [draft], environment))
        created = receipt["created"]
        return receipt
    finally:
        if not created:
            engine.backend.forget([draft.job])
            engine.stores.storage.delete_folder(job_key(draft.job.id))


def _drop_private_files(engine: Engine, draft: Draft, original: Job, steps: Mapping[str, Job]) -> None:
    """Another user gets the code and any reused outputs, but not the private files in them."""
    jobs, reader = [each.job for each in (draft, *draft.steps)], draft.job.owner
    screened = {}
    for code in {job.code for job in jobs if job.code}:
        screened[code], warnings = privacy.tree_for(engine.stores, code, original.owner, reader)
        draft.warn(warnings)
    for job in jobs:
        job.code = job.code and screened[job.code]
        if job.outputs:
            job.outputs, warnings = privacy.outputs_for(engine.stores, steps[job.name].id, reader)
            draft.warn(warnings)


def _check(original: Job, request: CloneRequest) -> None:
    if not request.overrides.keys().isdisjoint(("code", "jobs")):
        raise InvalidInput("a clone runs the original's exact code; submit a new job for other code")
    if original.pact and not original.pact.leads:
        raise Conflict(f"only {original.pact.coordinator}, which submitted job {original.id}, runs it again")
    if original.kind == "replica":
        raise Conflict(
            f"job {original.id} is a replica of the service {original.parent}; use `rota scale` on that"
        )
    if request.resume and original.pact:
        raise Conflict(f"the checkpoints of job {original.id} lie at several sites; clone it without them")
    if request.resume and not original.runs:
        raise Conflict(f"{original.id} is a {original.kind}, which has no checkpoints of its own")
    if (request.reuse or request.from_failed) and original.kind != "workflow":
        raise Conflict(f"{original.id} is not a workflow; run it again with `rota clone {original.id}`")
    if request.from_failed and not original.is_final:
        raise Conflict(f"the workflow {original.id} is {original.state}; wait for it, or cancel it")
    if (
        original.spec.needs
        or (original.inputs.get("trees") and not original.model)
        or any(
            name.startswith(("jobs.", "workflow."))
            for name in references_in(original.whole_spec)
            if original.parent
        )
    ):
        raise Conflict(f"job {original.id} depends on its workflow; use `rota rerun` or `rota fork` on that")


def _refuse_unused_params(original: Job, spec: NativeSpec) -> None:
    """A translation uses up params such as NVFlare's `clients`, so a clone would run as if without them."""
    # Another site's template takes params that this job does not refer to.
    if any(role.template for role in spec.roles.values()) or (spec.object and spec.object.template):
        return
    referenced, earlier = set(references_in(spec)), original.whole_spec.params
    for name in spec.params:
        if name not in earlier and f"params.{name}" not in referenced:
            raise InvalidInput(
                f"--param {name}: nothing in job {original.id} refers to it, so a clone would run unchanged; "
                "if it applies to the job's file, submit that again"
            )


def _keep_inputs(desk: Desk, draft: Draft, earlier: Job, request: CloneRequest, *, in_place: bool) -> None:
    """Gives the clone what the original read, except for the inputs that the request names anew."""
    job, renewed = draft.job, inputs.named_by_flags(request)
    kept: dict[str, Any] = {}
    is_own = earlier.owner == job.owner
    sources = dict(job.spec.inputs)
    for name, source in job.spec.inputs.items():
        if source in renewed or job_named_by(source) in job.spec.needs:
            continue
        placed = inputs.placed_at(earlier, name)
        if job_named_by(source):
            # The original's spec names that job by id. Another user must be able to see it.
            sources[name] = earlier.spec.inputs.get(name, source)
            kept |= {sources[name]: placed} if placed and is_own else {}
        elif placed and is_own and ("tree" in placed or desk.inherits):
            kept[source] = placed
        elif placed and "tree" in placed and not job.is_final:
            kept[source], warnings = inputs.shared(desk, placed, earlier.owner)
            draft.warn(warnings)
        elif not job.is_final:
            raise Conflict(
                f"job {earlier.id} read its input {quote(name)} in place, so no copy is stored; "
                f"give it with `--input {name}=PATH`"
            )
    job.spec = job.spec.model_copy(update={"inputs": sources})
    if "stdin" in earlier.inputs and not request.stdin:
        if is_own:
            job.inputs = job.inputs | {"stdin": earlier.inputs["stdin"]}
        elif not job.is_final:
            raise Conflict(
                f"job {earlier.id} read piped input, which may be a password, "
                f"so only {earlier.owner} can clone it"
            )
    if job.is_final:
        # A reused job keeps them for a later fork that runs it again.
        for name in (name for name, source in sources.items() if source in kept):
            inputs.place(job, name, kept[sources[name]])
    else:
        inputs.attach(desk, draft, request, in_place=in_place, kept=kept)


def _keep_env_file(draft: Draft, earlier: Job, request: CloneRequest, values: Mapping[str, str]) -> None:
    written = draft.job.spec.env_file
    if written is None:
        return
    if written == request.overrides.get("env_file") and not draft.job.is_final:
        env_files.attach(draft, request)
    elif earlier.owner == draft.job.owner:
        env_files.give(draft, values)
    elif not draft.job.is_final:
        env_files.go_without(
            draft, f"the values of the `env_file` of job {earlier.id} are {earlier.owner}'s alone"
        )


def _merged(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> dict[str, Any]:
    """A flag that can be repeated, such as --env or --input, adds to those that the original was given."""
    merged = {**earlier, **later}
    for key in earlier.keys() & later.keys():
        if isinstance(earlier[key], dict) and isinstance(later[key], dict):
            merged[key] = earlier[key] | later[key]
        elif key == "secret" and isinstance(earlier[key], list) and isinstance(later[key], list):
            merged[key] = earlier[key] + later[key]
    return merged


def _keys_of(job: Job, request: CloneRequest) -> dict[str, Any]:
    keys = job.whole_spec.model_dump(mode="json", exclude=set(OF_A_STEP))
    if job.project and "project" not in request.overrides:
        # The project may have moved to another queue since.
        del keys["queue"]
    return keys | ({"timeout": job.timeout} if job.spec.timeout else {})


def _fork(
    desk: Desk,
    original: Job,
    steps: Mapping[str, Job],
    kept: Row[Any],
    request: CloneRequest,
    submission: Submission,
) -> Draft:
    document = parse_document(kept.source, kept.filename)
    document.value = document.value | {"params": original.spec.params}
    unchanged, flags = replace(document, flags={}), {"name": original.name} | (kept.overrides or {})
    overrides = _merged(flags, request.overrides)
    draft = desk.draft(document, request.model_copy(update={"overrides": overrides}), submission)
    outdated = {}
    if (request.reuse or request.from_failed) and not request.force:
        before = draft.loaded
        if request.params or request.param_texts or request.overrides:
            before = load_job(unchanged, overrides=flags, constants=desk.constants)
        outdated = reusing.outdated(before, draft.loaded, steps, request)
    reused = set(request.reuse)
    for name in request.reuse:
        if name not in steps:
            raise InvalidInput(f"the workflow has no job {quote(name)}; {suggest(name, steps, 'jobs')}")
        if steps[name].state != "succeeded":
            raise Conflict(f"{name} has not succeeded, so there is nothing of it to reuse")
        if name in outdated:
            raise Conflict(
                f"{name} cannot be reused, since it depends on {outdated[name]}; "
                "let it run again, or reuse it all the same with `rota fork --force`"
            )
    for name in in_order({name: job.spec for name, job in steps.items()}) if request.from_failed else ():
        job = steps[name]
        if job.state == "succeeded" and job.spec.when != "always" and reused.issuperset(job.spec.needs):
            if name in outdated:
                draft.warn([f"{name} runs again, since it depends on {outdated[name]}; `--force` reuses it"])
            else:
                reused.add(name)
    for step in draft.steps:
        if step.job.name in reused:
            workflows.reuse(step.job, steps[step.job.name], draft.job.submitted_at)
            step.submission = step.submission._replace(cloned_from=steps[step.job.name].id)
    return draft
