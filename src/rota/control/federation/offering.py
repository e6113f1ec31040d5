"""At the site that submits a job: who runs what, and the offer that each other site gets."""

import hashlib
import re
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from graphlib import TopologicalSorter

from rota.control.federation import variables
from rota.errors import InvalidInput, TooLarge
from rota.lifecycle.federated.letters import parts_of
from rota.lifecycle.federated.model import MAX_DOORS, Accord, Cast, Offer, Pact, Terms
from rota.lifecycle.model import Job
from rota.snapshot.tree import Entry, digest_of
from rota.spec import sites
from rota.spec.loading import LoadedJob
from rota.spec.models import NativeSpec
from rota.spec.problems import Problem, refuse
from rota.spec.references import Scope
from rota.spec.referring import references_in
from rota.spec.workflows import JOB_REFERENCE, all_before, sources_of
from rota.store.letters import MAX_LETTER_BYTES
from rota.store.projects import Project
from rota.store.trees import TreeStore
from rota.text import format_bytes, plural, suggest

_OF_THE_WORKFLOW = "workflow.params."


def divide(job: Job, loaded: LoadedJob, project: Project, here: str, known: Scope) -> None:
    """Leaves the job with this site's roles, and a pact that holds the others'."""
    everyone = [here, *project.partners]
    spec, document = sites.with_other_sides(loaded.spec, here, everyone), loaded.document
    roles = {
        name: Cast.model_construct(
            sites=sites.spelt_out(role.sites or spec.sites, here, everyone),
            replicas=role.replicas,
            ports={port: each.count for port, each in role.ports.items()},
            helper=role.helper,
            optional=role.optional,
        )
        for name, role in spec.roles.items()
    }
    named = list(dict.fromkeys(site for role in roles.values() for site in role.sites))
    terms = Terms.model_construct(
        roles=roles,
        min_sites=spec.min_sites or len(set(spec.required_sites)) or len(named),
        required_sites=sites.spelt_out(spec.required_sites, here, named),
        retries=spec.retries,
        site_timeout=float(spec.site_timeout),
        may_end_early=any(role.succeed_after for role in spec.roles.values()),
    )
    refuse(document, _problems(replace(loaded, spec=spec), terms, project, here))
    of_the_workflow = {
        name: value for name, value in loaded.constants.items() if name.startswith(_OF_THE_WORKFLOW)
    }
    offers = {}
    for site in terms.sites:
        try:
            if site == here:
                part = sites.with_only(spec, terms.roles_at(site))
                written = variables.written_by(spec.params, project.variables)
                job.inputs = {"values": sites.bind(part, {**known, **written, **of_the_workflow})}
            else:
                offers[site] = _offer(project, site, terms, spec, of_the_workflow)
        except (ValueError, InvalidInput) as error:
            refuse(document, [Problem((), f"at {site}: {error}")])
    job.spec = sites.with_only(spec, terms.roles_at(here))
    job.inputs = job.inputs if here in terms.sites else {}
    whole = loaded.spec.model_dump(mode="json", exclude_defaults=True)
    job.pact = Pact(
        project=project.name, here=here, coordinator=here, terms=terms, whole=whole, offers=offers
    )
    job.accord, job.state = Accord(shares=project.shares), "waiting"


def left_out(spec: NativeSpec, project: Project) -> list[str]:
    """Warnings of the sites that `all` may have been meant to name."""
    if not any(sites.ALL in (role.sites or spec.sites) for role in spec.roles.values()):
        return []
    return [
        f"`all` leaves out {name}, which has yet to join {project.name}"
        for name, site in project.sites.items()
        if site.standing == "invited"
    ]


def complete(trees: TreeStore, jobs: Mapping[str, Job], source: str, workflow: str | None) -> None:
    """Once their code is known, and which of them are reused. `source` is the text of the job file."""
    text = source.encode()
    # The job file often lies in the code's folder, and it holds every site's side.
    withheld = [hashlib.sha256(each).hexdigest() for each in (text, BOM_UTF8 + text)]
    needs = {name: job.spec.needs for name, job in jobs.items()}
    asked_for = _params_of_earlier_jobs(jobs)
    for depth, name in enumerate(TopologicalSorter(needs).static_order()):
        job = jobs[name]
        if job.is_final:
            job.pact = job.accord = None
        if job.pact:
            hidden = sorted({*withheld, *job.pact.withheld})
            job.pact = pact = job.pact.model_copy(update={"withheld": hidden, "depth": depth})
            entries, whole = trees.entries(job.code) if job.code else [], job.whole_spec
            offers = {}
            for site, offer in pact.offers.items():
                part = sites.for_a_peer(whole, pact.terms.roles_at(site))
                code = (
                    digest_of(entries_for(job, site, entries))
                    if part.code_paths and not offer.template
                    else None
                )
                sources = _sources(job, part, site, jobs)
                wanted = () if offer.template else asked_for[name, site]
                params = offer.spec["params"] | {key: whole.params[key] for key in sorted(wanted)}
                spec = offer.spec | {"params": params}
                offers[site] = offer.model_copy(
                    update={"spec": spec, "code": code, "workflow": workflow, "sources": sources}
                )
                if len(offers[site].model_dump_json().encode()) > MAX_LETTER_BYTES:
                    raise TooLarge(
                        f"the part of {job.name} for {site} is above {format_bytes(MAX_LETTER_BYTES)}"
                    )
            if job.spec.roles:
                _sources(job, job.spec, pact.here, jobs)
            job.pact = pact.model_copy(update={"offers": offers})


def hold_back(jobs: Mapping[str, Job]) -> None:
    """Once it is known which need a review here. A site must hear of a job's sources before the job."""
    unsure = {name for name, job in jobs.items() if job.approval or job.state == "skipped"}
    for job in sorted((job for job in jobs.values() if job.pact), key=lambda job: parts_of(job)[0].depth):
        pact, _ = parts_of(job)
        if not unsure.isdisjoint(
            [*job.spec.needs, *(name for o in pact.offers.values() for name in o.sources)]
        ):
            unsure.add(job.name)
            job.pact = pact.model_copy(update={"is_offered_late": True})


def entries_for(job: Job, site: str, entries: list[Entry]) -> list[Entry]:
    """Of the job's code, what that site gets."""
    pact, _ = parts_of(job)
    has_folders, roles = (
        any("code" in role for role in pact.whole["roles"].values()),
        pact.terms.roles_at(site),
    )
    kept = [entry for entry in entries if entry.content not in pact.withheld]
    if not has_folders:
        return kept
    return [
        *(Entry(role, "folder") for role in roles),
        *(e for e in kept if e.path.partition("/")[0] in roles and "/" in e.path),
    ]


def _offer(project: Project, site: str, terms: Terms, spec: NativeSpec, of_the_workflow: Scope) -> Offer:
    part, theirs = sites.for_a_peer(spec, terms.roles_at(site)), project.sites[site].variables
    if len(templates := {role.template for role in part.roles.values()}) > 1:
        raise ValueError("a template supplies a site's whole side, so all its roles must name the same one")
    writable, referenced = variables.writable(theirs), set(references_in(part))
    if template := templates.pop():
        params = {name: value for name, value in part.params.items() if name in writable}
        variables.written_by(params, theirs)
        return Offer(
            project=project.name,
            terms=terms,
            template=template,
            spec={"name": part.name, "when": part.when, "params": params},
        )
    # A site chooses its variables' names, so a name alone must not get it a param.
    params = {
        name: value
        for name, value in part.params.items()
        if f"params.{name}" in referenced
        or (name in writable and not referenced.isdisjoint(variables.written_as(name)))
    }
    workflow_params = {
        name.removeprefix(_OF_THE_WORKFLOW): each
        for name, each in of_the_workflow.items()
        if name in referenced
    }
    for each in (params, workflow_params):
        variables.written_by(each, theirs)
    sent = sites.as_sent(part, params)
    return Offer(project=project.name, terms=terms, spec=sent, workflow_params=workflow_params)


def _params_of_earlier_jobs(jobs: Mapping[str, Job]) -> dict[tuple[str, str], set[str]]:
    """By job and site: those that a later job there refers to."""
    found = defaultdict[tuple[str, str], set[str]](set)
    for job in jobs.values():
        if job.pact and len(jobs) > 1:
            whole = job.whole_spec
            for site in job.pact.offers:
                referenced = references_in(sites.for_a_peer(whole, job.pact.terms.roles_at(site)))
                for match in filter(None, map(JOB_REFERENCE.fullmatch, referenced)):
                    if match[2].startswith("params."):
                        found[match[1], site].add(match[2].removeprefix("params."))
    return found


def _sources(job: Job, part: NativeSpec, site: str, jobs: Mapping[str, Job]) -> dict[str, str]:
    """What a job leaves stays at the site where it ran."""
    here, found = parts_of(job)[0].here, {}
    names = sources_of(part)
    if site != here and job.spec.object and job.spec.object.template:
        # What that site's own object refers to is not known here.
        names = sorted(all_before(job.name, lambda name: jobs[name].spec.needs))
    for name in names:
        source = jobs[name]
        ran_at = source.pact.terms.sites if source.pact else source.progress.get("ran_at", [here])
        if site in ran_at or source.state == "skipped":
            found[name] = source.progress.get("ran_as", source.id)
    for match in filter(None, map(JOB_REFERENCE.fullmatch, references_in(part))):
        if match[1] not in found and not (site == here and re.match("id|state|params", match[2])):
            raise InvalidInput(
                f"jobs.{job.name}: refers to {match[0]} at {site}, where {match[1]} does not run; "
                "what a job leaves stays at its own sites"
            )
    return found


def _problems(loaded: LoadedJob, terms: Terms, project: Project, here: str) -> Iterator[Problem]:
    spec, everyone = loaded.spec, [here, *project.partners]
    if project.standing != "joined":
        yield Problem(
            ("project",), f"this site is not in {project.name}; see `rota project show {project.name}`"
        )
        return
    for name, role in terms.roles.items():
        path = (*loaded.role_path(name), "sites") if spec.roles[name].sites else ("sites",)
        for site in role.sites:
            if site not in everyone and site in project.sites:
                told = "has yet to join" if project.sites[site].standing == "invited" else "has left"
                yield Problem(path, f"{site} {told} {project.name}")
            elif site not in everyone:
                yield Problem(
                    path, f"there is no site {site} in {project.name}; {suggest(site, everyone, 'sites')}"
                )
        if spec.roles[name].template and here in role.sites:
            yield Problem(
                path, f"a `template` is another site's; give {here} a role of its own, with a command"
            )
    for site in set(terms.required_sites).difference(terms.sites):
        yield Problem(("required_sites",), f"no role runs at {site}")
    if terms.min_sites > len(terms.counted):
        yield Problem(("min_sites",), f"is more than the {plural(len(terms.counted), 'site')} that it names")
    if terms.port_count > MAX_DOORS:
        yield Problem(
            (), f"its tasks declare {terms.port_count:,} ports in all; the tunnel carries {MAX_DOORS:,}"
        )
