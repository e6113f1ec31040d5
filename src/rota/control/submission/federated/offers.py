"""Divides a submitted job among its sites, and makes the offer that each other site gets."""

from collections.abc import Iterator
from dataclasses import replace

from rota.control.submission.federated import variables
from rota.errors import InvalidInput
from rota.lifecycle import federated_model
from rota.lifecycle.federated_model import FederationSpec, FederationStatus, Offer, RoleSummary, Terms
from rota.lifecycle.model import Job
from rota.spec import sites
from rota.spec.loading import LoadedJob
from rota.spec.models import NativeSpec
from rota.spec.references.syntax import Scope
from rota.spec.references.validation import references_in
from rota.spec.yaml.problems import Problem, refuse
from rota.store.federation.projects import Project
from rota.text import plural, suggest

_WORKFLOW = "workflow.params."


def divide(job: Job, loaded: LoadedJob, project: Project, here: str, known: Scope) -> None:
    """Leaves this site's roles in the job's spec, and puts the others' in its offers."""
    everyone = [here, *project.partners]
    spec, document = sites.with_other_sides(loaded.spec, here, everyone), loaded.document
    places = {name: sites.of_role(spec, role, here, everyone) for name, role in spec.roles.items()}
    roles = {
        name: RoleSummary.model_construct(
            sites=places[name],
            replicas=role.replicas,
            ports={port: each.count for port, each in role.ports.items()},
            helper=role.helper,
            optional=role.optional,
        )
        for name, role in spec.roles.items()
        if places[name]
    }
    named = list(dict.fromkeys(site for role in roles.values() for site in role.sites))
    terms = Terms.model_construct(
        roles=roles,
        min_sites=spec.min_sites or len(set(spec.required_sites)) or len(named),
        required_sites=sites.expand_sites(spec.required_sites, here, named),
        retries=spec.retries,
        site_timeout=float(spec.site_timeout),
        may_end_early=any(role.succeed_after for role in spec.roles.values()),
    )
    refuse(document, _problems(replace(loaded, spec=spec), terms, project, here))
    of_the_workflow = {name: each for name, each in loaded.constants.items() if name.startswith(_WORKFLOW)}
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
    job.federation_spec = FederationSpec(
        project=project.name, here=here, coordinator=here, terms=terms, whole=whole, offers=offers
    )
    job.federation_status, job.state = FederationStatus(shares=project.shares), "waiting"


def left_out(spec: NativeSpec, project: Project) -> list[str]:
    """Returns a warning for each invited site that `all` leaves out."""
    if not any(sites.ALL in (role.sites or spec.sites) for role in spec.roles.values()):
        return []
    invited = (name for name, site in project.sites.items() if site.state == "invited")
    return [f"`all` leaves out {name}, which has yet to join {project.name}" for name in invited]


def _offer(project: Project, site: str, terms: Terms, spec: NativeSpec, of_the_workflow: Scope) -> Offer:
    part, theirs = sites.for_a_peer(spec, terms.roles_at(site)), project.sites[site].variables
    if len(templates := {role.template for role in part.roles.values()}) > 1:
        raise ValueError("a template supplies a site's whole side, so all its roles must name the same one")
    writable, referenced = variables.writable(theirs), set(references_in(part))
    if template := templates.pop():
        params = {name: value for name, value in part.params.items() if name in writable}
        variables.written_by(params, theirs)
        sent = {"name": part.name, "when": part.when, "params": params}
        return Offer(project=project.name, terms=terms, template=template, spec=sent)
    # A site chooses its variables' names, so a name alone must not get it a param.
    written = {name for name in writable if not referenced.isdisjoint(variables.written_as(name))}
    params = {n: value for n, value in part.params.items() if n in written or f"params.{n}" in referenced}
    workflow_params = {n.removeprefix(_WORKFLOW): v for n, v in of_the_workflow.items() if n in referenced}
    for each in (params, workflow_params):
        variables.written_by(each, theirs)
    sent = sites.as_sent(part, params)
    return Offer(project=project.name, terms=terms, spec=sent, workflow_params=workflow_params)


def _problems(loaded: LoadedJob, terms: Terms, project: Project, here: str) -> Iterator[Problem]:
    spec, everyone = loaded.spec, [here, *project.partners]
    if project.state != "joined":
        advice = f"see `rota project show {project.name}`"
        yield Problem(("project",), f"this site is not in {project.name}; {advice}")
        return
    for name, role in spec.roles.items():
        path = (*loaded.role_path(name), "except_sites")
        # A misspelt name would send the role to the very site that it should avoid.
        for site in sites.expand_sites(role.except_sites, here, everyone):
            if site not in (*everyone, *project.sites, *terms.sites):
                yield Problem(path, _no_such_site(site, project, everyone))
        if name not in terms.roles:
            if not role.optional:
                yield Problem(path, "leaves the role no site, and it is not `optional`")
            continue
        path = (*loaded.role_path(name), "sites") if role.sites else ("sites",)
        for site in terms.roles[name].sites:
            if site not in everyone and site in project.sites:
                message = "has yet to join" if project.sites[site].state == "invited" else "has left"
                yield Problem(path, f"{site} {message} {project.name}")
            elif site not in everyone:
                yield Problem(path, _no_such_site(site, project, everyone))
        if role.template and here in terms.roles[name].sites:
            advice = f"give {here} a role of its own, with a command"
            yield Problem(path, f"a `template` is another site's; {advice}")
    for site in set(terms.required_sites).difference(terms.sites):
        yield Problem(("required_sites",), f"no role runs at {site}")
    if terms.min_sites > len(terms.counted):
        message = f"is more than the {plural(len(terms.counted), 'site')} that would count"
        yield Problem(("min_sites",), f"{message}: {', '.join(sorted(terms.counted)) or 'no role has one'}")
    if (count := terms.port_count) > (limit := federated_model.MAX_TUNNEL_PORTS):
        yield Problem((), f"its tasks declare {count:,} ports in all; the tunnel carries {limit:,}")


def _no_such_site(site: str, project: Project, everyone: list[str]) -> str:
    return f"there is no site {site} in {project.name}; {suggest(site, everyone, 'sites')}"
