"""An offer from another site becomes a job here, under this site's rules, that waits for its review."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from rota.control import code, terms
from rota.control.access import Caller
from rota.control.desk import Desk
from rota.control.engine import Engine
from rota.control.federation import confining, refusals, rosters, unapproved, variables
from rota.control.federation.absence import Absent
from rota.control.federation.cover import cover_of
from rota.errors import Conflict, InvalidInput, RotaError, Unavailable
from rota.federation.link import Refusal
from rota.lifecycle import reviews
from rota.lifecycle.federated import part
from rota.lifecycle.federated.letters import parts_of
from rota.lifecycle.federated.model import MAX_DOORS, Accord, Offer, Pact
from rota.lifecycle.model import Job, owner_for
from rota.spec import sites
from rota.spec.document import Document, document_of, parse_document
from rota.spec.loading import LoadedJob, load_part
from rota.spec.models import MAX_TASKS, JobSpec, NativeSpec
from rota.spec.overrides import apply_params
from rota.spec.problems import validate
from rota.spec.referring import references_in
from rota.spec.workflows import JOB_REFERENCE, OF_A_STEP, with_shared_keys
from rota.store import offers, peers, people, projects, queries, repeats, templates, trees
from rota.store.jobs import Changes, Submission, load_jobs
from rota.store.listing.counts import count_by_state
from rota.store.listing.filters import JobFilter
from rota.text import quote

_MAX_OPEN = 1000
"""Jobs of one project, from other sites."""
_KEPT_OF_A_REFUSED_OFFER = 16 * 1024


class Admission:
    """Making one does the slow work, outside any transaction. Refusal if the peer may offer nothing."""

    def __init__(self, engine: Engine, peer: str, job_id: str, offer: Offer) -> None:
        self._engine, self._peer, self._offer = engine, peer, offer
        with engine.stores.database.read() as connection:
            self._project = project = rosters.shared_with(connection, peer, offer.project)
            self._here = variables.own_name(connection)
            self._require_a_place(connection)
            self._sources = self._sources_here(connection)
            is_shared = bool(people.all_users(connection))
        self._owner, self.refusal = owner_for(project.name), None
        roles: dict[str, Any] = {project.queue: {"member"}}
        self._caller = Caller(
            self._owner, peer, False, not (is_shared or project.unix_user), None, project.unix_user, roles
        )
        sources = {name: job.id for name, job in self._sources.items()}
        pact = Pact(
            project=project.name, here=self._here, coordinator=peer, terms=offer.terms, sources=sources
        )
        self._submission = Submission(f"the offer from {peer}", offer.model_dump_json())
        try:
            self.job = self._checked(job_id, pact)
        except Refusal as refusal:
            spec, self.refusal = NativeSpec(name=f"from-{peer}", project=project.name, roles={}), refusal
            self.job = Job(
                job_id, str(spec.name), self._owner, project.queue, 0, {}, spec, time.time(), pact=pact
            )
            self.job.accord, source = Accord(), self._submission.source[:_KEPT_OF_A_REFUSED_OFFER]
            self._submission = self._submission._replace(source=source)
        self.job.labels = {"site": peer} | ({"workflow": offer.workflow} if offer.workflow else {})

    def store(self, changes: Changes) -> None:
        connection, job, now = changes.connection, self.job, time.time()
        if known := changes.load([job.id]):
            if known[0].pact and known[0].pact.coordinator == self._peer:
                return
            raise Refusal("id_taken", f"it offered a job with the id of another, {job.id}")
        rosters.shared_with(connection, self._peer, self._project.name)
        if self.refusal:
            repeat = refusals.repeat_of(self._peer, f"offer/{job.id}", self.refusal)
            # It is kept as a failed job, which is a record too.
            if not repeats.has_room(connection, repeat):
                raise self.refusal
            repeats.append(connection, [repeat])
            part.drop_out(job, "failed", self.refusal.reason, f"refused: {self.refusal}", now)
        else:
            self._ask_for_approval(connection, now)
            if not job.is_cleared:
                unapproved.require_room(connection, self._peer)
        changes.add([(job, self._submission)])
        if self.refusal or not job.is_cleared:
            offers.add(connection, job.seq, self._peer)
        changes.insert(
            "needs", [{"job": job.seq, "needed": id} for id in {*parts_of(job)[0].sources.values()}]
        )
        self._caller.did(connection, "job.offer", job.id, f"from {self._peer}", allowed=not self.refusal)

    def _require_a_place(self, connection: Connection) -> None:
        project, named = self._project, self._offer.terms.sites
        vouched = {self._here, *(name for name, each in project.sites.items() if each.standing != "invited")}
        if self._here not in named:
            raise Refusal("not_in_job", "it offered a job that has no role at this site")
        if unknown := set(named) - vouched:
            why = f"its job names other sites than those of {project.name}"
            raise Absent(connection, self._peer, project.name, unknown, why)
        revoked = {row.name for row in peers.listing(connection) if row.is_revoked}.intersection(named)
        if revoked and not self._offer.terms.can_run_at(set(named) - revoked):
            raise Refusal("revoked", f"its job needs {min(revoked)}, which has been revoked")
        if sum(role.replicas for role in self._offer.terms.roles.values()) > MAX_TASKS:
            raise Refusal("too_large", f"its job has more than {MAX_TASKS:,} tasks")
        if self._offer.terms.port_count > MAX_DOORS:
            raise Refusal("too_large", f"its job declares more than {MAX_DOORS:,} ports")
        wanted = JobFilter(queries.OPEN_STATES, owner=owner_for(project.name))
        if sum(count_by_state(connection, wanted).values()) >= _MAX_OPEN:
            raise Refusal("too_many", f"{_MAX_OPEN:,} jobs of {project.name} are open here already")

    def _sources_here(self, connection: Connection) -> dict[str, Job]:
        """Only its own earlier jobs in the project, or it could name any job's outputs."""
        jobs = {job.id: job for job in load_jobs(connection, self._offer.sources.values())}
        return {
            name: job
            for name, id in self._offer.sources.items()
            if (job := jobs.get(id)) and job.pact and job.name == name
            if (job.pact.coordinator, job.pact.project) == (self._peer, self._project.name)
        }

    def _checked(self, job_id: str, pact: Pact) -> Job:
        engine, offer, project = self._engine, self._offer, self._project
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
                digest = code.tree_for(engine.stores, self._owner, spec, codes)
            if bool(digest) != bool(spec.code_paths):
                raise InvalidInput("its `code` and the code that it offers do not go together")
        with _refusing("dependency_failed"):
            referred = (m[1] for m in map(JOB_REFERENCE.fullmatch, references_in(spec)) if m)
            if gone := {*referred, *(offer.sources if spec.when != "always" else ())} - self._sources.keys():
                raise InvalidInput(f"it needs {min(gone)}, of which this site has no part")
        with _refusing("out_of_bounds"):
            variables.written_by(offer.workflow_params, project.variables)
            written = variables.written_by(spec.params, project.variables)
        with _refusing("unbound"), engine.stores.database.read() as connection:
            known = (
                variables.scope_of(engine.options.site_values, project, self._here)
                | written
                | loaded.constants
            )
            loaded = LoadedJob(spec, loaded.warnings, document, loaded.written, sites.bind(spec, known))
            engine.stores.vault.secrets(connection, self._owner, spec.secret_names)
        with _refusing("against_rules"):
            self._require_a_user()
            desk = Desk(engine, self._caller)
            job = desk.draft_part(loaded, self._submission, job_id, pact).job
            confining.reach_of(engine, project, job)
            job.spec, job.code = engine.backend.with_fixed_images(job), digest
            terms.require_storage(engine, self._caller, desk.queues, [job])
        job.pact = pact.model_copy(update=cover_of(engine, project, job, self._sources))
        job.accord = Accord(shares=project.shares)
        job.state, job.awaits = "waiting", bool(offer.workflow or offer.sources)
        job.params = job.spec.params if job.awaits else None
        return job

    def _require_a_user(self) -> None:
        if not self._caller.is_owner:
            try:
                self._engine.backend.unix_user(self._owner, self._project.unix_user)
            except Conflict as error:
                advice = f"`rota project edit {self._project.name} --unix-user NAME` names one"
                raise Conflict(
                    str(error) if self._project.unix_user else f"no Unix user is set for its tasks; {advice}"
                ) from None

    def _from_the_template(self, name: str, given: Document) -> tuple[Document, dict[str, str]]:
        params = given.value.get("params", {})
        if not (
            isinstance(params, dict) and params.keys() <= variables.writable(self._project.variables).keys()
        ):
            raise Refusal("not_writable", f"it set a param of the template {name} that peers may not write")
        with _refusing("no_template"), self._engine.stores.database.write() as connection:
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
            # So written, it serves whichever site submits.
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
        place = validate(JobSpec, replace(step, value={key: step.value.get(key) for key in OF_A_STEP}))
        if place.disabled:
            raise InvalidInput(f"{name} is disabled in {workflow.name}")
        if absent := set(place.needs) - self._offer.sources.keys():
            raise InvalidInput(
                f"in {workflow.name}, {name} needs {min(absent)}, which does not run before it"
            )
        # Its review is its manual start.
        return replace(step, value=step.value | {"manual": None})

    def _as_agreed(self, spec: NativeSpec) -> NativeSpec:
        """Its roles must be those that the other sites are told of."""
        terms, roles = self._offer.terms, dict(spec.roles)
        agreed = {name: terms.roles[name] for name in terms.roles_at(self._here)}
        if spec.is_federated or spec.sweep or any(role.template for role in roles.values()):
            raise InvalidInput("a site's side names no `sites`, `template` or `sweep`")
        if spec.inputs or spec.env_file:
            raise InvalidInput("a template that another site runs cannot have `inputs` or an `env_file`")
        if self._offer.template and spec.object and not any(cast.ports for cast in agreed.values()):
            # Its pods are its operator's, and the other sites cannot address them.
            return spec
        if self._offer.template and len(roles) == len(agreed) == 1:
            roles = dict(zip(agreed, roles.values(), strict=True))
        if roles.keys() != agreed.keys():
            raise InvalidInput(f"its roles must be {', '.join(agreed)}")
        for name, cast in agreed.items():
            ports = {port: each.count for port, each in roles[name].ports.items()}
            if roles[name].replicas != cast.replicas or not cast.ports.items() <= ports.items():
                raise InvalidInput(
                    f"{name} must have {cast.replicas} replicas, and the ports {list(cast.ports)}"
                )
            roles[name] = roles[name].model_copy(update={"helper": cast.helper})
        return spec.model_copy(update={"roles": roles})

    def _ask_for_approval(self, connection: Connection, now: float) -> None:
        job, project = self.job, self._project.name
        parts_of(job)[1].has_code = not job.code or trees.owns(connection, self._owner, job.code)
        job.approval = approval = reviews.pending(
            job, f"{self._peer} asks to run it in the project {project}"
        )
        for standing in projects.approvals(connection, project, digest=approval["digest"]):
            job.approval = approval | {"verdict": "approved", "reviewer": standing.reviewer}
            job.note(
                now,
                "approved",
                f"approved by the standing approval that {standing.reviewer} gave {standing.job}",
            )


@contextmanager
def _refusing(reason: str) -> Iterator[None]:
    try:
        yield
    except Unavailable:
        raise
    except (RotaError, ValueError) as error:
        raise Refusal(reason, str(error)[:2000].replace("\0", "\\x00")) from None
