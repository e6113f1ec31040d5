from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic import Field

from rota.backends.capabilities import Files, SameMachine
from rota.backends.working_folder import code_time
from rota.control.context import Context
from rota.control.identity.permissions import Caller
from rota.control.jobs import files, privacy, resumed
from rota.control.submission import env_files, inputs, submit
from rota.control.submission import reuse as reusing
from rota.control.submission.commit import commit
from rota.control.submission.models import NewJob, RunOptions
from rota.control.submission.validation import SubmissionValidator
from rota.errors import Conflict, InvalidInput
from rota.lifecycle import workflows
from rota.lifecycle.model import Job
from rota.lifecycle.status import ReplicaStatus, WorkflowStatus
from rota.spec.fields import Identifier
from rota.spec.loading import load_job
from rota.spec.models import NativeSpec
from rota.spec.references.validation import references_in
from rota.spec.workflows import MAX_JOBS, STEP_KEYS, in_order
from rota.spec.yaml.document import Document, parse_document
from rota.spec.yaml.source import job_named_by
from rota.store.files.layout import job_key
from rota.store.jobs import children, queries
from rota.store.jobs.unit_of_work import Submission, load_jobs
from rota.text import quote, suggest
from rota.wire import SubmitResult


class CloneRequest(RunOptions):
    resume: bool = False
    """A job starts with a copy of the original's checkpoints."""
    reuse: list[Identifier] = Field(default_factory=list, max_length=MAX_JOBS)
    """A workflow takes the results of these jobs from the original."""
    from_failed: bool = False
    """A workflow reuses all that succeeded, except clean-ups and what follows a job that runs again."""
    force: bool = False
    """A workflow reuses jobs even if they depend on a param, variable or input that has changed."""


def clone(context: Context, caller: Caller, reference: str, request: CloneRequest) -> SubmitResult:
    with submit.within_rate(context, caller, 1), context.stores.database.read() as connection:
        row = queries.find(connection, reference)
        (original,) = load_jobs(connection, [row.id])
        is_workflow = isinstance(original.status, WorkflowStatus)
        ids = [each.id for each in children.children(connection, row.id)] if is_workflow else []
        steps = {job.name: job for job in load_jobs(connection, ids)}
        kept = queries.submission_of(connection, row.seq)
        is_own = original.owner == caller.name
        is_local_owner = isinstance(context.backend, SameMachine) and caller.is_owner and is_own
        stored = original.environment if is_local_owner else None
        environment = context.stores.vault.environment(connection, stored) if stored else None
        variables = {
            job.id: {name: values[name] for name in job.inputs["variables"]}
            for job in (original, *steps.values())
            if "variables" in job.inputs and job.owner == caller.name
            for values in [context.stores.vault.variables(connection, job.seq, job.owner)]
        }
    _check(original, request)
    validator = SubmissionValidator(context, caller)
    job_file = Submission(kept.filename, kept.source, kept.git, original.id)
    if steps:
        new = _fork(validator, original, steps, kept, request, job_file)
    else:
        document = Document(f"job {original.id}", _keys_of(original, request))
        new = validator.new_job(document, request, job_file)
        _refuse_unused_params(original, new.loaded.spec)
    for job, earlier in [(new.job, original), *((each.job, steps[each.job.name]) for each in new.steps)]:
        job.code = earlier.code
        job.workdir = earlier.workdir if is_local_owner and not job.has_own_folder else None
        if is_local_owner and "code_origins" in earlier.inputs:
            job.inputs = job.inputs | {"code_origins": earlier.inputs["code_origins"]}
        if job.federation_spec and (federated := earlier.federation_spec):
            # A job of a workflow does not keep the workflow's file as its source.
            carried = {"withheld": federated.withheld, "code_origins": federated.code_origins}
            job.federation_spec = job.federation_spec.model_copy(update=carried)
    for each, earlier in [(step, steps[step.job.name]) for step in new.steps] or [(new, original)]:
        _keep_inputs(validator, each, earlier, request, in_place=environment is not None)
        _keep_env_file(each, earlier, request, variables.get(earlier.id, {}))
    if not is_own:
        _drop_private_files(context, new, original, steps)
    if not request.resume:
        return commit(context, [validator.complete([new], environment)])[0][0]
    files.require_resumable(context, caller, original)
    # The code must stay older than the files that were made from it, for `make` and for `ls -t`.
    new.job.inputs = new.job.inputs | {"code_time": code_time(original)}
    new.job.cluster = original.cluster
    warnings, created = context.backends.of(original, Files).copy_checkpoints(original, new.job), False
    try:
        new.warn(warnings)
        resumed.record(context, validator.queues.get(new.job.queue), original, new.job)
        (result,) = commit(context, [validator.complete([new], environment)])[0]
        created = result["created"]
        return result
    finally:
        if not created:
            context.backends.purge([new.job])
            context.stores.storage.delete_folder(job_key(new.job.id))


def _drop_private_files(context: Context, new: NewJob, original: Job, steps: Mapping[str, Job]) -> None:
    """Leaves the private files out of the code and the reused outputs that another user gets."""
    jobs, reader = [each.job for each in (new, *new.steps)], new.job.owner
    filtered = {}
    for code in {job.code for job in jobs if job.code}:
        filtered[code], warnings = privacy.tree_for(context.stores, code, original.owner, reader)
        new.warn(warnings)
    for job in jobs:
        job.code = job.code and filtered[job.code]
        if job.outputs:
            job.outputs, warnings = privacy.outputs_for(context.stores, steps[job.name].id, reader)
            new.warn(warnings)


def _check(original: Job, request: CloneRequest) -> None:
    if not request.overrides.keys().isdisjoint(("code", "jobs")):
        raise InvalidInput("a clone runs the original's exact code; submit a new job for other code")
    if (federated := original.federation_spec) and not federated.is_coordinator:
        raise Conflict(f"only {federated.coordinator}, which submitted job {original.id}, runs it again")
    if isinstance(original.status, ReplicaStatus):
        advice = "use `rota scale` on that"
        raise Conflict(f"job {original.id} is a replica of the service {original.parent}; {advice}")
    if request.resume and original.federation_spec:
        raise Conflict(f"the checkpoints of job {original.id} lie at several sites; clone it without them")
    if request.resume and not original.has_tasks:
        raise Conflict(f"{original.id} is a {original.kind}, which has no checkpoints of its own")
    if (request.reuse or request.from_failed) and not isinstance(original.status, WorkflowStatus):
        raise Conflict(f"{original.id} is not a workflow; run it again with `rota clone {original.id}`")
    if request.from_failed and not original.is_final:
        raise Conflict(f"the workflow {original.id} is {original.state}; wait for it, or cancel it")
    references = references_in(original.whole_spec) if original.parent else ()
    refers_to_workflow = any(name.startswith(("jobs.", "workflow.")) for name in references)
    if original.spec.needs or refers_to_workflow or (original.inputs.get("trees") and not original.model):
        raise Conflict(f"job {original.id} depends on its workflow; use `rota rerun` or `rota fork` on that")


def _refuse_unused_params(original: Job, spec: NativeSpec) -> None:
    """Refuses params that only a translation reads, such as NVFlare's `clients`, which a clone ignores."""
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


def _keep_inputs(
    validator: SubmissionValidator, new: NewJob, earlier: Job, request: CloneRequest, *, in_place: bool
) -> None:
    """Gives the clone what the original read, except for the inputs that the request names anew."""
    job, renewed = new.job, inputs.named_by_flags(request)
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
        elif placed and is_own and ("tree" in placed or validator.is_local_owner):
            kept[source] = placed
        elif placed and "tree" in placed and not job.is_final:
            kept[source], warnings = inputs.shared(validator.context, validator.caller, placed, earlier.owner)
            new.warn(warnings)
        elif not job.is_final:
            problem = f"job {earlier.id} read its input {quote(name)} in place, so no copy is stored"
            raise Conflict(f"{problem}; on the command line, give it with `--input {name}=PATH`")
    job.spec = job.spec.model_copy(update={"inputs": sources})
    if "stdin" in earlier.inputs and not request.stdin:
        if is_own:
            job.inputs = job.inputs | {"stdin": earlier.inputs["stdin"]}
        elif not job.is_final:
            problem = f"job {earlier.id} read piped input, which may be a password"
            raise Conflict(f"{problem}, so only {earlier.owner} can clone it")
    if job.is_final:
        # A reused job keeps its inputs for a later fork that runs it again.
        for name in (name for name, source in sources.items() if source in kept):
            inputs.place(job, name, kept[sources[name]])
    else:
        validator.attach_inputs(new, request, kept, in_place=in_place)


def _keep_env_file(new: NewJob, earlier: Job, request: CloneRequest, values: Mapping[str, str]) -> None:
    written = new.job.spec.env_file
    if written is None:
        return
    if written == request.overrides.get("env_file") and not new.job.is_final:
        env_files.attach(new, request)
    elif earlier.owner == new.job.owner:
        env_files.set_values(new, values)
    elif not new.job.is_final:
        why = f"the values of the `env_file` of job {earlier.id} are {earlier.owner}'s alone"
        env_files.go_without(new, why)


def _merged(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> dict[str, Any]:
    """Merges overrides. A repeatable flag, such as --env, adds to those that the original was given."""
    merged = {**earlier, **later}
    for key in earlier.keys() & later.keys():
        if isinstance(earlier[key], dict) and isinstance(later[key], dict):
            merged[key] = earlier[key] | later[key]
        elif key == "secret" and isinstance(earlier[key], list) and isinstance(later[key], list):
            merged[key] = earlier[key] + later[key]
    return merged


def _keys_of(job: Job, request: CloneRequest) -> dict[str, Any]:
    keys = job.whole_spec.model_dump(mode="json", exclude=set(STEP_KEYS))
    if job.project and "project" not in request.overrides:
        # The project may have moved to another queue since.
        del keys["queue"]
    return keys | ({"timeout": job.timeout} if job.spec.timeout else {})


def _fork(
    validator: SubmissionValidator,
    original: Job,
    steps: Mapping[str, Job],
    kept: Submission,
    request: CloneRequest,
    job_file: Submission,
) -> NewJob:
    document = parse_document(kept.source, kept.filename)
    document.value = document.value | {"params": original.spec.params}
    unchanged, flags = replace(document, flags={}), {"name": original.name} | (kept.overrides or {})
    overrides = _merged(flags, request.overrides)
    new = validator.new_job(document, request.model_copy(update={"overrides": overrides}), job_file)
    outdated = {}
    if (request.reuse or request.from_failed) and not request.force:
        before = new.loaded
        if request.params or request.param_texts or request.overrides:
            before = load_job(unchanged, overrides=flags, constants=validator.constants)
        outdated = reusing.outdated(before, new.loaded, steps, request)
    reused = set(request.reuse)
    for name in request.reuse:
        if name not in steps:
            raise InvalidInput(f"the workflow has no job {quote(name)}; {suggest(name, steps, 'jobs')}")
        if steps[name].state != "succeeded":
            raise Conflict(f"the job {name} has not succeeded, so there is nothing of it to reuse")
        if name in outdated:
            advice = "let it run again, or reuse it all the same with `rota fork --force`"
            raise Conflict(f"the job {name} cannot be reused, since it depends on {outdated[name]}; {advice}")
    for name in in_order({name: job.spec for name, job in steps.items()}) if request.from_failed else ():
        job = steps[name]
        if job.state == "succeeded" and job.spec.when != "always" and reused.issuperset(job.spec.needs):
            if name in outdated:
                new.warn([f"{name} runs again, since it depends on {outdated[name]}; `--force` reuses it"])
            else:
                reused.add(name)
    for step in new.steps:
        if step.job.name in reused:
            workflows.reuse(step.job, steps[step.job.name], new.job.submitted_at)
            step.job_file = step.job_file._replace(cloned_from=steps[step.job.name].id)
    return new
