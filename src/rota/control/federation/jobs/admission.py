"""Turns another site's offer into a job here, which obeys this site's rules and waits for its review."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from rota.backends.capabilities import unix_user_on, with_pinned_images
from rota.control import confinement
from rota.control.context import Context
from rota.control.federation.jobs import unapproved
from rota.control.federation.jobs.approval_scope import scope_of_approval
from rota.control.federation.projects import membership
from rota.control.federation.projects.nonmembers import NotAMember
from rota.control.federation.sites import refusals
from rota.control.identity.permissions import Caller
from rota.control.submission import code, queue_policy
from rota.control.submission.federated import variables
from rota.control.submission.validation import SubmissionValidator
from rota.errors import Conflict, InvalidInput, RotaError, Unavailable
from rota.lifecycle import reviews
from rota.lifecycle.federated import participant
from rota.lifecycle.federated.messages import federation_of
from rota.lifecycle.federated_model import MAX_TUNNEL_PORTS, FederationSpec, FederationStatus, Offer
from rota.lifecycle.model import Job, owner_for
from rota.peering.multiplexer import Refusal
from rota.spec import sites
from rota.spec.loading import LoadedJob, load_part
from rota.spec.models import MAX_TASKS, JobSpec, NativeSpec
from rota.spec.overrides import apply_params
from rota.spec.workflows import STEP_KEYS, job_references, with_shared_keys
from rota.spec.yaml.document import Document, document_of, parse_document
from rota.spec.yaml.problems import validate
from rota.store import templates, users
from rota.store.federation import peers, projects, repeats
from rota.store.files import trees
from rota.store.jobs import offers, queries
from rota.store.jobs.listing.counts import count_by_state
from rota.store.jobs.listing.filters import JobFilter
from rota.store.jobs.unit_of_work import Submission, UnitOfWork, load_jobs
from rota.text import quote

_MAX_OPEN = 1000
"""A project may have this many open jobs from other sites."""
_MAX_REFUSED_SOURCE = 16 * 1024


class Admission:
    """Checks an offer when it is made, outside any transaction. `store` then adds the job.

    The constructor raises `Refusal` if the peer may not offer such a job at all. An offer that fails a later
    check is stored as a failed job.
    """

    def __init__(self, context: Context, peer: str, job_id: str, offer: Offer) -> None:
        self._context, self._peer, self._offer = context, peer, offer
        with context.stores.database.read() as connection:
            self._project = project = membership.shared_with(connection, peer, offer.project)
            self._here = variables.own_name(connection)
            self._check_terms(connection)
            self._sources = self._sources_here(connection)
            is_shared = bool(users.all_users(connection))
        self._owner, self.refusal = owner_for(project.name), None
        roles: dict[str, Any] = {project.queue: {"member"}}
        self._caller = Caller(
            self._owner, peer, False, not (is_shared or project.unix_user), None, project.unix_user, roles
        )
        sources = {name: job.id for name, job in self._sources.items()}
        federation = FederationSpec(
            project=project.name, here=self._here, coordinator=peer, terms=offer.terms, sources=sources
        )
        self._submission = Submission(f"the offer from {peer}", offer.model_dump_json())
        try:
            self.job = self._checked(job_id, federation)
        except Refusal as refusal:
            self.refusal = refusal
            spec = NativeSpec(name=f"from-{peer}", project=project.name, roles={})
            self.job = Job(job_id, str(spec.name), self._owner, project.queue, 0, {}, spec, time.time())
            self.job.federation_spec, self.job.federation_status = federation, FederationStatus()
            source = self._submission.source[:_MAX_REFUSED_SOURCE]
            self._submission = self._submission._replace(source=source)
        self.job.labels = {"site": peer} | ({"workflow": offer.workflow} if offer.workflow else {})

    def store(self, changes: UnitOfWork) -> None:
        connection, job, now = changes.connection, self.job, time.time()
        if known := changes.load([job.id]):
            if known[0].federation_spec and known[0].federation_spec.coordinator == self._peer:
                return
            raise Refusal("id_taken", f"it offered a job with the id of another, {job.id}")
        membership.shared_with(connection, self._peer, self._project.name)
        if self.refusal:
            repeat = refusals.repeat_of(self._peer, f"offer/{job.id}", self.refusal)
            # A refused offer is kept as a failed job, so it spends the audit log's allowance too.
            if not repeats.is_within_allowance(connection, repeat):
                raise self.refusal
            repeats.append(connection, [repeat])
            participant.drop_out(job, "failed", self.refusal.reason, f"refused: {self.refusal}", now)
        else:
            self._ask_for_approval(connection, now)
            if not job.is_approved:
                unapproved.require_capacity(connection, self._peer)
        changes.add([(job, self._submission)])
        if self.refusal or not job.is_approved:
            offers.add(connection, job.seq, self._peer)
        needed = set(federation_of(job)[0].sources.values())
        changes.insert("needs", [{"job": job.seq, "needed": id} for id in needed])
        self._caller.audit(connection, "job.offer", job.id, f"from {self._peer}", allowed=not self.refusal)

    def _check_terms(self, connection: Connection) -> None:
        project, named = self._project, self._offer.terms.sites
        members = {self._here, *(name for name, each in project.sites.items() if each.state != "invited")}
        if self._here not in named:
            raise Refusal("not_in_job", "it offered a job that has no role at this site")
        if unknown := set(named) - members:
            why = f"its job names other sites than those of {project.name}"
            raise NotAMember(connection, self._peer, project.name, unknown, why)
        revoked = {row.name for row in peers.listing(connection) if row.is_revoked}.intersection(named)
        if revoked and not self._offer.terms.can_run_at(set(named) - revoked):
            raise Refusal("revoked", f"its job needs {min(revoked)}, which has been revoked")
        if sum(role.replicas for role in self._offer.terms.roles.values()) > MAX_TASKS:
            raise Refusal("too_large", f"its job has more than {MAX_TASKS:,} tasks")
        if self._offer.terms.port_count > MAX_TUNNEL_PORTS:
            raise Refusal("too_large", f"its job declares more than {MAX_TUNNEL_PORTS:,} ports")
        wanted = JobFilter(queries.OPEN_STATES, owner=owner_for(project.name))
        if sum(count_by_state(connection, wanted).values()) >= _MAX_OPEN:
            raise Refusal("too_many", f"{_MAX_OPEN:,} jobs of {project.name} are open here already")

    def _sources_here(self, connection: Connection) -> dict[str, Job]:
        """Returns the sources that are the peer's own jobs in the project. It must not read any other."""
        jobs = {job.id: job for job in load_jobs(connection, self._offer.sources.values())}
        return {
            name: job
            for name, id in self._offer.sources.items()
            if (job := jobs.get(id)) and job.federation_spec and job.name == name
            if (job.federation_spec.coordinator, job.federation_spec.project)
            == (self._peer, self._project.name)
        }

    def _checked(self, job_id: str, federation: FederationSpec) -> Job:
        context, offer, project = self._context, self._offer, self._project
        with _refusing("invalid"):
            if foreign := offer.spec.keys() - sites.SENT_KEYS:
                raise InvalidInput(f"another site may not set {', '.join(sorted(map(ascii, foreign)))[:200]}")
            document, digest = document_of(dict(offer.spec), self._submission.filename), offer.code
        if offer.template:
            document, codes = self._from_the_template(offer.template, document)
        with _refusing("no_template" if offer.template else "invalid"):
            document.value |= {"project": project.name, "queue": project.queue, "needs": list(offer.sources)}
            loaded = load_part(document, offer.workflow_params)
            spec = self._as_agreed(loaded.spec)
            if offer.template:
                digest = code.tree_for(context.stores, self._owner, spec, codes)
            if bool(digest) != bool(spec.code_paths):
                raise InvalidInput("its `code` and the code that it offers do not go together")
        with _refusing("dependency_failed"):
            referred = (match[1] for match in job_references(spec))
            if gone := {*referred, *(offer.sources if spec.when != "always" else ())} - self._sources.keys():
                raise InvalidInput(f"it needs {min(gone)}, of which this site has no part")
        with _refusing("out_of_bounds"):
            variables.written_by(offer.workflow_params, project.variables)
            written = variables.written_by(spec.params, project.variables)
        with _refusing("unbound"), context.stores.database.read() as connection:
            own = variables.scope_of(context.options.site_values, project, self._here)
            known = own | written | loaded.constants
            loaded = LoadedJob(spec, loaded.warnings, document, loaded.written, sites.bind(spec, known))
            context.stores.vault.secrets(connection, self._owner, spec.secret_names)
        with _refusing("against_rules"):
            self._require_a_user()
            validator = SubmissionValidator(context, self._caller)
            job = validator.check_job(loaded, self._submission, time.time(), job_id, federation).job
            confinement.reach_of(context, project, job)
            job.spec, job.code = with_pinned_images(context.backend, job), digest
            queue_policy.require_storage(context, self._caller, validator.queues, [job])
        scope = scope_of_approval(context, project, job, self._sources)
        job.federation_spec = federation.model_copy(update=scope)
        job.federation_status = FederationStatus(shares=project.shares)
        job.state, job.inputs_pending = "waiting", bool(offer.workflow or offer.sources)
        job.params = job.spec.params if job.inputs_pending else None
        return job

    def _require_a_user(self) -> None:
        if not self._caller.is_owner:
            try:
                unix_user_on(self._context.backend, self._owner, self._project.unix_user)
            except Conflict as error:
                advice = f"`rota project edit {self._project.name} --unix-user NAME` names one"
                raise Conflict(
                    str(error) if self._project.unix_user else f"no Unix user is set for its tasks; {advice}"
                ) from None

    def _from_the_template(self, name: str, given: Document) -> tuple[Document, dict[str, str]]:
        params, writable = given.value.get("params", {}), variables.writable(self._project.variables)
        if not (isinstance(params, dict) and params.keys() <= writable.keys()):
            raise Refusal("not_writable", f"it set a param of the template {name} that peers may not write")
        with _refusing("no_template"), self._context.stores.database.write() as connection:
            template = templates.find(connection, name)
            document = parse_document(template.source, f"template:{name}@{template.version}")
            # By naming the project, its author has offered it to the project's sites.
            if document.value.get("project") != self._project.name:
                raise InvalidInput(f"the template {name} does not say `project: {self._project.name}`")
            codes = templates.code_of(connection, template)
            for digest in codes.values():
                trees.share(connection, digest, template.owner, self._owner)
        if "jobs" in document.value:
            with _refusing("no_template"):
                document = self._step_of(document, str(given.value.get("name")))
        if isinstance(own := document.value.get("object"), dict) and own.get("template"):
            # Without these keys, the template serves whichever site submits.
            document.value = document.value | {"sites": None, "object": own | {"template": None}}
        apply_params(document, params, {}, {})
        document.value = document.value | {key: given.value.get(key) for key in ("name", "when")}
        self._submission = Submission(document.name, template.source)
        return document, codes

    def _step_of(self, workflow: Document, name: str) -> Document:
        """A template that is a workflow supplies its job of the same name."""
        if name not in (jobs := workflow.value["jobs"]):
            raise InvalidInput(f"{workflow.name} has no job {quote(name)}")
        step = workflow.part(("jobs", name), with_shared_keys(workflow.value, name, jobs[name]))
        place = validate(JobSpec, replace(step, value={key: step.value.get(key) for key in STEP_KEYS}))
        if place.disabled:
            raise InvalidInput(f"{name} is disabled in {workflow.name}")
        if missing := set(place.needs) - self._offer.sources.keys():
            raise InvalidInput(
                f"in {workflow.name}, {name} needs {min(missing)}, which does not run before it"
            )
        # The review takes the place of a manual start.
        return replace(step, value=step.value | {"manual": None})

    def _as_agreed(self, spec: NativeSpec) -> NativeSpec:
        """Returns the spec, after checking that its roles match the terms that the other sites see."""
        terms, roles = self._offer.terms, dict(spec.roles)
        agreed = {name: terms.roles[name] for name in terms.roles_at(self._here)}
        if spec.is_federated or spec.sweep or any(role.template for role in roles.values()):
            raise InvalidInput("a site's side names no `sites`, `template` or `sweep`")
        if spec.inputs or spec.env_file:
            raise InvalidInput("a template that another site runs cannot have `inputs` or an `env_file`")
        if self._offer.template and spec.object and not any(summary.ports for summary in agreed.values()):
            # An object's pods are its operator's, and the other sites cannot address them.
            return spec
        if self._offer.template and len(roles) == len(agreed) == 1:
            roles = dict(zip(agreed, roles.values(), strict=True))
        if roles.keys() != agreed.keys():
            raise InvalidInput(f"its roles must be {', '.join(agreed)}")
        for name, summary in agreed.items():
            ports = {port: each.count for port, each in roles[name].ports.items()}
            if roles[name].replicas != summary.replicas or not summary.ports.items() <= ports.items():
                raise InvalidInput(
                    f"{name} must have {summary.replicas} replicas, and the ports {list(summary.ports)}"
                )
            roles[name] = roles[name].model_copy(update={"helper": summary.helper})
        return spec.model_copy(update={"roles": roles})

    def _ask_for_approval(self, connection: Connection, now: float) -> None:
        job, project = self.job, self._project.name
        federation_of(job)[1].has_code = not job.code or trees.owns(connection, self._owner, job.code)
        job.approval = approval = reviews.pending(
            job, f"{self._peer} asks to run it in the project {project}"
        )
        for granted in projects.approvals(connection, project, digest=approval["digest"]):
            job.approval = approval | {"verdict": "approved", "reviewer": granted.reviewer}
            message = f"approved by the standing approval that {granted.reviewer} gave {granted.job}"
            job.note(now, "approved", message)


@contextmanager
def _refusing(reason: str) -> Iterator[None]:
    try:
        yield
    except Unavailable:
        raise
    except (RotaError, ValueError) as error:
        raise Refusal(reason, str(error)[:2000].replace("\0", "\\x00")) from None
