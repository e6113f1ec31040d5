"""Checks a submission. Start at `SubmissionValidator.validate`, and read down.

`check` reads one job file, `check_job` checks each job in it against its project, its queue and the backend,
and `complete` checks the files that they name. What must hold at the moment of storing is in `commit`.
"""

import time
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from pathlib import PurePath
from typing import Any, NamedTuple

from rota.backends.capabilities import SameMachine, Tunnel, require
from rota.backends.protocol import Validation
from rota.control.context import Context
from rota.control.identity.permissions import Caller
from rota.control.submission import code, env_files, from_template, inputs, queue_policy, services, uploads
from rota.control.submission.federated import offer_contents, offers, variables
from rota.control.submission.models import JobRequest, NewJob, Origin, RunOptions, SubmitRequest
from rota.errors import InvalidInput
from rota.formats.reading import Reading, read_folder, read_text, read_value
from rota.lifecycle import groups, workflows
from rota.lifecycle.federated_model import FederationSpec
from rota.lifecycle.model import Job, new_id, task_slots
from rota.lifecycle.status import SweepStatus, WorkflowStatus
from rota.scheduler.admission import never_starts
from rota.scheduler.job_adapter import request_of, roles_of
from rota.scheduler.rules import DEFAULT_QUEUE
from rota.spec.loading import LoadedJob, load_job
from rota.spec.references.syntax import Scope
from rota.spec.workflows import job_references
from rota.spec.yaml.document import Document
from rota.spec.yaml.problems import Problem, refuse
from rota.store import queues, site
from rota.store.federation import projects
from rota.store.federation.projects import Project
from rota.store.files import trees
from rota.store.jobs.unit_of_work import Submission
from rota.text import suggest
from rota.wire import Git


class ValidatedSubmission(NamedTuple):
    caller: Caller
    queues: queue_policy.Queues
    new_jobs: list[NewJob]
    environment: dict[str, str] | None
    """The environment is the submitter's, or None if the tasks do not inherit it."""


class SubmissionValidator:
    def __init__(self, context: Context, caller: Caller, known: queue_policy.Queues | None = None) -> None:
        self.context, self.caller = context, caller
        self.is_local_owner = isinstance(context.backend, SameMachine) and caller.is_owner
        """The caller owns this server and shares its machine, so tasks may use their folder and variables."""
        if known is None:
            with context.stores.database.read() as connection:
                known = queues.load(connection)
        self.queues = known
        self._projects: dict[str, tuple[Project, str | None]] = {}

    def validate(self, submission: SubmitRequest) -> ValidatedSubmission:
        _, requests, origin, key = submission
        new_jobs = [self.check(request, origin, position) for position, request in enumerate(requests)]
        for position, new in enumerate(new_jobs if key else ()):
            # A user's key is one line, so it cannot equal one of these.
            new.key, new.batch_size = f"{key}\n{position}" if position else key, len(new_jobs)
        return self.complete(new_jobs, origin.environment if self.is_local_owner else None)

    def check(self, request: JobRequest, origin: Origin, position: int = 0) -> NewJob:
        """Reads and checks one job file, and attaches the code, inputs and env file that came with it."""
        published: dict[str, Any] = {}
        warnings: list[str] = []
        if template := request.template:
            request, published, warnings = from_template.expand(self.context, self.caller, request, template)
        reading = self.read(request, position)
        git = Git(**request.git.model_dump()) if request.git else None  # type: ignore[typeddict-item]
        job_file = Submission(request.filename, reading.source, git)
        new = self.new_job(reading.document, request.model_copy(update=vars(reading.given)), job_file)
        new.warn([*warnings, *reading.warnings])
        new.secrets, new.is_one_tree = reading.secrets, reading.folder is not None
        for each in (new, *new.steps):
            self._attach_code(each, request, origin, is_folder=new.is_one_tree)
        in_place = self.is_local_owner and bool(origin.workdir)
        for each in new.runnable:
            self.attach_inputs(each, request, published, in_place=in_place)
            env_files.attach(each, request)
            # A template must not choose which of the submitter's files are read.
            if request.template and each.job.spec.env_file != request.overrides.get("env_file"):
                env_files.go_without(each, "a template does not hold the values of its `env_file`")
        return new

    def read(self, request: JobRequest, position: int = 0) -> Reading:
        if request.folder:
            name = request.filename if "filename" in request.model_fields_set else "code"
            folder = code.job_folder(self.context.stores, self.caller.name, request.folder, name, position)
            return read_folder(folder, request.given, self.constants)
        if request.source is not None and request.spec is None:
            return read_text(request.source, request.filename, request.given, self.constants)
        if request.spec is None or request.source is not None:
            raise InvalidInput(
                "give either `source`, the text of a job file, or `spec`, the same as an object; "
                "for an NVFlare job, give only `code`"
            )
        return read_value(request.spec, request.filename, request.given, self.constants)

    def new_job(self, document: Document, options: RunOptions, job_file: Submission) -> NewJob:
        loaded = load_job(document, **vars(options.given), constants=self.constants)
        new = self.check_job(loaded, job_file, time.time())
        new.key, new.may_replace, job = options.idempotency_key, options.replace_service, new.job
        for each in loaded.jobs.values():
            source = each.spec.model_dump_json(exclude_defaults=True)
            own = Submission(job_file.filename, source, job_file.git)
            new.steps.append(step := self.check_job(each, own, job.submitted_at))
            workflows.add_step(job, step.job, job.submitted_at)
        if new.steps:
            new.job_file = job_file._replace(overrides=options.overrides)
            # A workflow shows all its jobs, so one that spans queues is seen only by its owner and admins.
            queues = {step.job.queue for step in new.steps}
            job.queue = min(queues) if len(queues) == 1 else ""
        if not job.has_tasks:
            job.state, job.started_at, job.why = "running", job.submitted_at, groups.describe_progress(job)
        return new

    def check_job(
        self,
        loaded: LoadedJob,
        job_file: Submission,
        now: float,
        job_id: str = "",
        federation_spec: FederationSpec | None = None,
    ) -> NewJob:
        """Checks one job. Only a job that another site offers comes with its id and `federation_spec`."""
        spec, user, document = loaded.spec, self.caller.name, loaded.document
        job = Job(job_id or new_id(), str(spec.name), user, spec.queue, spec.priority, spec.labels, spec, now)
        job.timeout, job.project, job.federation_spec = spec.timeout, spec.project, federation_spec
        job.inputs = {"values": loaded.constants} if loaded.constants else {}
        submitter, source = federation_spec.coordinator if federation_spec else user, ""
        if job_file.cloned_from:
            source = f", {'from' if loaded.jobs else 'as a clone of'} {job_file.cloned_from}"
        job.note(now, "submitted", f"submitted by {submitter}{source}")
        for warning in loaded.warnings:
            job.note(now, "warning", warning)
        new = NewJob(loaded, job, job_file)
        if loaded.jobs:
            job.status = WorkflowStatus(total=len(loaded.jobs))
            refuse(document, self._problems(job))
            return new
        if spec.project and not federation_spec:
            project, here = self._project(spec.project)
            job.queue = project.queue if job.queue == DEFAULT_QUEUE else job.queue
            # That queue's review guards the project's secrets. With no queues, a name is only a label.
            if self.queues and job.queue != project.queue:
                message = f"jobs of the project {project.name} wait in its queue, {project.queue}"
                refuse(document, [Problem(("queue",), f"{message}; name that one, or none")])
            if spec.is_federated:
                here = here or variables.nameless()
                offers.divide(job, loaded, project, here, self.constants(project.name))
                new.warn([f"{document.where(())}: {text}" for text in offers.left_out(spec, project)])
        if job.federation_spec and job.federation_spec.terms.has_ports_for(job.federation_spec.here):
            require(self.context.backend, Tunnel).tunnel_address()
        by_queue = queue_policy.apply(self.context, self.caller, self.queues, job)
        refuse(document, [*by_queue.errors, *self._problems(job)])
        by_backend = self.context.backend.validate(job, loaded) if job.spec.roles else Validation()
        refuse(document, by_backend.errors)
        if job.spec.roles:
            self._require_fit(new)
        if spec.service:
            new.warn(services.prepare(self.context, self.caller, job, document))
        if spec.sweep:
            job.status = SweepStatus(total=spec.sweep.trials)
            job.gpus *= min(spec.sweep.parallel, spec.sweep.trials)
        warnings = *by_queue.warnings, *by_backend.warnings
        new.warn([f"{document.where(path)}: {text}" for path, text in warnings])
        return new

    def _problems(self, job: Job) -> Iterator[Problem]:
        spec, allowed = job.spec, self.context.options.destinations
        if spec.sweep and spec.sweep.search != "grid" and not find_spec("optuna"):
            advice = "install Rota on the server with its extra, as in `pip install '.[search]'`"
            yield Problem(("sweep",), f"a {spec.sweep.search} search needs Optuna; {advice}")
        if spec.object and any(match[2] == "outputs" for match in job_references(spec)):
            message = "Rota does not make an `object`'s pods, so it can give them values, but no outputs"
            yield Problem(("env",), message)
        for at, notice in enumerate(spec.notify):
            if notice.to not in allowed:
                hint = suggest(notice.to, allowed, "destinations")
                advice = f"{hint} (an administrator sets `destinations`)"
                yield Problem(("notify", at), f"there is no destination {notice.to}; {advice}")

    def _require_fit(self, new: NewJob) -> None:
        job, spec = new.job, new.job.spec
        with self.context.idle_site(self.queues) as idle:
            roles = roles_of(spec, self.context.backend.needs)
            request = request_of(idle, job, roles)
            job.gpus = request.shape.gpu
            # Each replica of a service starts by itself.
            smallest = request_of(idle, job, ((roles[0][0], 1),)) if spec.service else request
            misfit = never_starts(idle, smallest)
        if misfit:
            role = () if misfit.task is None else new.loaded.role_path(task_slots(spec)[misfit.task][0])
            refuse(new.loaded.document, [Problem((*role, *misfit.key), f"can never run: {misfit.message}")])

    def _attach_code(self, new: NewJob, request: JobRequest, origin: Origin, *, is_folder: bool) -> None:
        job, spec = new.job, new.loaded.spec
        paths = spec.code_paths
        new.codes = dict.fromkeys(paths, request.folder) if is_folder else request.digests_of(paths)
        if spec.code is not None and not spec.role_code:
            job.code = new.codes[spec.code]
        elif self.is_local_owner and not job.has_own_folder:
            job.workdir = origin.workdir
        given = request.code_origins
        if request.folder and "." in given:
            origins = {path: str(PurePath(given["."], path)) for path in paths}
        else:
            origins = {path: given[path] for path in paths if path in given}
        if origins and self.is_local_owner and origin.environment is not None:
            job.inputs = job.inputs | {"code_origins": origins}
        if job.federation_spec and spec.role_code:
            job.federation_spec = job.federation_spec.model_copy(update={"code_origins": origins})

    def attach_inputs(
        self, new: NewJob, options: RunOptions, kept: Mapping[str, Any], *, in_place: bool
    ) -> None:
        queue = self.queues.get(new.job.queue)
        new.may_use_paths = in_place and not (queue and queue.review == "always")
        inputs.attach(self.context, self.caller, new, options, kept)

    def complete(self, new_jobs: list[NewJob], environment: dict[str, str] | None) -> ValidatedSubmission:
        """Checks the uploaded files that the jobs name, and builds each job's own code from them."""
        stores, user = self.context.stores, self.caller.name
        runnable = [each for new in new_jobs for each in new.runnable]
        specs = (each.loaded.spec for new in new_jobs for each in (new, *new.steps))
        if any(spec.code_paths or spec.inputs or spec.env_file for spec in specs):
            # The trees are read below, and knowing a digest is not enough for that.
            with stores.database.read() as connection:
                uploads.require_supplied(connection, user, new_jobs)
                # A disabled job's code is never asked for, so its digest may be anybody's.
                for job in (step.job for new in new_jobs for step in new.steps if step.job.is_final):
                    if job.code and not trees.owns(connection, user, job.code):
                        job.code = None
        for each in runnable:
            if each.codes and (spec := each.loaded.spec).role_code:
                each.job.code = code.tree_for(stores, user, spec, each.codes, within=each.is_one_tree)
                each.codes = {}
            inputs.complete(stores, each)
        for new in new_jobs:
            if new.is_federated:
                workflow = new.job.id if new.steps else None
                new.warn(offer_contents.complete(stores.trees, new.by_name, new.job_file.source, workflow))
        queue_policy.require_storage(self.context, self.caller, self.queues, [each.job for each in runnable])
        return ValidatedSubmission(self.caller, self.queues, new_jobs, environment)

    def constants(self, name: str | None) -> Scope:
        """Returns the values of the site and of a project, which a job file may refer to."""
        project, here = self._project(name) if name else (None, None)
        return variables.scope_of(self.context.options.site_values, project, here)

    def _project(self, name: str) -> tuple[Project, str | None]:
        """Returns a project that the caller is a member of, and this site's name if it has one."""
        if name not in self._projects:
            with self.context.stores.database.read() as connection:
                self.caller.require_member(project := projects.load(connection, name))
                self._projects[name] = project, site.find(connection, site.NAME)
        return self._projects[name]
