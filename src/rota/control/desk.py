"""Reads a submission, and checks its jobs against the queues, the project and the backend."""

import time
from collections.abc import Iterator
from importlib.util import find_spec

from rota.backends.protocol import Review
from rota.control import code, services, terms
from rota.control.access import Caller
from rota.control.drafts import Draft, JobRequest, Variation
from rota.control.engine import Engine
from rota.control.federation import offering, variables
from rota.errors import InvalidInput
from rota.formats.reading import Reading, read_folder, read_text, read_value
from rota.lifecycle import groups, workflows
from rota.lifecycle.federated.model import Pact
from rota.lifecycle.model import Job, new_id, task_slots
from rota.scheduler.admission import never_starts
from rota.scheduler.ledger import request_of, roles_of
from rota.scheduler.rules import DEFAULT_QUEUE
from rota.spec.document import Document
from rota.spec.loading import LoadedJob, load_job
from rota.spec.problems import Problem, refuse
from rota.spec.references import Scope
from rota.spec.referring import references_in
from rota.spec.workflows import JOB_REFERENCE
from rota.store import projects, queues, site
from rota.store.jobs import Submission
from rota.store.projects import Project
from rota.text import suggest


class Desk:
    """What all the jobs of one submission are checked against."""

    def __init__(self, engine: Engine, caller: Caller, known: terms.Queues | None = None) -> None:
        self.engine, self.caller = engine, caller
        self.inherits = engine.backend.inherits and caller.is_owner
        if known is None:
            with engine.stores.database.read() as connection:
                known = queues.load(connection)
        self.queues = known
        self._projects: dict[str, tuple[Project, str | None]] = {}

    def constants(self, name: str | None) -> Scope:
        project, here = self._project(name) if name else (None, None)
        return variables.scope_of(self.engine.options.site_values, project, here)

    def read(self, request: JobRequest, position: int = 0) -> Reading:
        if request.folder:
            name = request.filename if "filename" in request.model_fields_set else "code"
            folder = code.as_a_job(self.engine.stores, self.caller.name, request.folder, name, position)
            return read_folder(folder, request.given, self.constants)
        if request.source is not None and request.spec is None:
            return read_text(request.source, request.filename, request.given, self.constants)
        if request.spec is None or request.source is not None:
            raise InvalidInput(
                "give either `source`, the text of a job file, or `spec`, the same as an object; "
                "for an NVFlare job, give only `code`"
            )
        return read_value(request.spec, request.filename, request.given, self.constants)

    def draft(self, document: Document, variation: Variation, submission: Submission) -> Draft:
        loaded = load_job(document, **vars(variation.given), constants=self.constants)
        draft = self._draft(loaded, submission, time.time())
        draft.key, job = variation.idempotency_key, draft.job
        for each in loaded.jobs.values():
            own = Submission(
                submission.filename, each.spec.model_dump_json(exclude_defaults=True), submission.git
            )
            draft.steps.append(step := self._draft(each, own, job.submitted_at))
            workflows.enlist(job, step.job, job.submitted_at)
        if draft.steps:
            draft.submission = submission._replace(overrides=variation.overrides)
            # It shows all its jobs, so one that spans queues is for its owner and administrators alone.
            queues = {step.job.queue for step in draft.steps}
            job.queue = min(queues) if len(queues) == 1 else ""
        if not job.runs:
            job.state, job.started_at, job.why = "running", job.submitted_at, groups.describe_progress(job)
        return draft

    def draft_part(self, loaded: LoadedJob, submission: Submission, job_id: str, pact: Pact) -> Draft:
        """Of a job that another site offers."""
        return self._draft(loaded, submission, time.time(), job_id, pact)

    def _project(self, name: str) -> tuple[Project, str | None]:
        """And this site's name, if it has one."""
        if name not in self._projects:
            with self.engine.stores.database.read() as connection:
                self.caller.require_member(project := projects.load(connection, name))
                self._projects[name] = project, site.find(connection, variables.NAME)
        return self._projects[name]

    def _draft(
        self,
        loaded: LoadedJob,
        submission: Submission,
        now: float,
        job_id: str = "",
        pact: Pact | None = None,
    ) -> Draft:
        spec, user, document = loaded.spec, self.caller.name, loaded.document
        job = Job(job_id or new_id(), str(spec.name), user, spec.queue, spec.priority, spec.labels, spec, now)
        job.timeout, job.project, job.pact = spec.timeout, spec.project, pact
        job.inputs = {"values": loaded.constants} if loaded.constants else {}
        origin = (
            f", from {submission.cloned_from}" if loaded.jobs else f", as a clone of {submission.cloned_from}"
        )
        job.note(
            now,
            "submitted",
            f"submitted by {pact.coordinator if pact else user}{origin * bool(submission.cloned_from)}",
        )
        for warning in loaded.warnings:
            job.note(now, "warning", warning)
        draft = Draft(loaded, job, submission)
        if loaded.jobs:
            job.kind, job.progress = "workflow", {"total": len(loaded.jobs)}
            refuse(document, self._problems(job))
            return draft
        if spec.project and not pact:
            project, here = self._project(spec.project)
            job.queue = project.queue if job.queue == DEFAULT_QUEUE else job.queue
            # That queue's review guards the project's secrets. With no queues, a name is only a label.
            if self.queues and job.queue != project.queue:
                told = f"jobs of the project {project.name} wait in its queue, {project.queue}"
                refuse(document, [Problem(("queue",), f"{told}; name that one, or none")])
            if spec.is_federated:
                offering.divide(
                    job, loaded, project, here or variables.nameless(), self.constants(project.name)
                )
                draft.warn([f"{document.where(())}: {text}" for text in offering.left_out(spec, project)])
        if job.pact and job.pact.terms.has_ports_for(job.pact.here):
            self.engine.backend.tunnel_address()
        of_queue = terms.apply(self.engine, self.caller, self.queues, job)
        refuse(document, [*of_queue.errors, *self._problems(job)])
        of_backend = self.engine.backend.review(job, loaded) if job.spec.roles else Review()
        refuse(document, of_backend.errors)
        if job.spec.roles:
            self._require_room(draft)
        if spec.service:
            draft.warn(services.prepare(self.engine, self.caller, job, document))
        if spec.sweep:
            job.kind, job.progress = "sweep", {"total": spec.sweep.trials}
            job.gpus *= min(spec.sweep.parallel, spec.sweep.trials)
        draft.warn(
            [f"{document.where(path)}: {text}" for path, text in (*of_queue.warnings, *of_backend.warnings)]
        )
        return draft

    def _problems(self, job: Job) -> Iterator[Problem]:
        spec, allowed = job.spec, self.engine.options.destinations
        if spec.sweep and spec.sweep.search != "grid" and not find_spec("optuna"):
            advice = "install Rota on the server with its extra, as in `pip install '.[search]'`"
            yield Problem(("sweep",), f"a {spec.sweep.search} search needs Optuna; {advice}")
        of_jobs = filter(None, map(JOB_REFERENCE.fullmatch, references_in(spec))) if spec.object else ()
        if any(match[2] == "outputs" for match in of_jobs):
            yield Problem(
                ("env",), "Rota does not make an `object`'s pods, so it can give them values, but no outputs"
            )
        for at, notice in enumerate(spec.notify):
            if notice.to not in allowed:
                advice = (
                    f"{suggest(notice.to, allowed, 'destinations')} (an administrator sets `destinations`)"
                )
                yield Problem(("notify", at), f"there is no destination {notice.to}; {advice}")

    def _require_room(self, draft: Draft) -> None:
        job, spec = draft.job, draft.job.spec
        with self.engine.idle_site(self.queues) as idle:
            roles = roles_of(spec, self.engine.backend.needs)
            request = request_of(idle, job, roles)
            job.gpus = request.shape.gpu
            # A service's replicas start each by itself.
            misfit = never_starts(
                idle, request_of(idle, job, ((roles[0][0], 1),)) if spec.service else request
            )
        if misfit:
            role = () if misfit.task is None else draft.loaded.role_path(task_slots(spec)[misfit.task][0])
            refuse(draft.loaded.document, [Problem((*role, *misfit.key), f"can never run: {misfit.message}")])
