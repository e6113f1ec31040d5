from sqlalchemy import Connection

from rota import wire
from rota.control import confinement
from rota.control.identity.permissions import Caller
from rota.control.jobs import standing_approvals
from rota.lifecycle.model import owner_for
from rota.spec.variables import Variable
from rota.store import site, vault
from rota.store.federation import peers
from rota.store.federation.projects import Partner, Project


def project_info(connection: Connection, caller: Caller, project: Project) -> wire.ProjectInfo:
    here, away = site.find(connection, site.NAME), peers.away(connection)
    own = Partner(project.state, project.variables)
    return wire.ProjectInfo(
        name=project.name,
        description=project.description,
        host=project.host or here,
        standing=project.state,
        queue=project.queue,
        unix_user=project.unix_user,
        members=project.members,
        shares=project.shares,
        grants=project.grants,
        bound_paths=confinement.bound_paths(project),
        secrets=[row.name for row in vault.list_secrets(connection, owner_for(project.name))],
        sites=[
            wire.ProjectSite(
                name=name,
                is_here=each is own,
                standing=each.state,
                is_linked=each is own or (name not in away and name in project.partners),
                variables={key: _variable_info(variable) for key, variable in each.variables.items()},
            )
            for name, each in [(here, own), *project.sites.items()]
        ],
        approvals=standing_approvals.of_project(connection, caller, project),
    )


def _variable_info(variable: Variable) -> wire.VariableInfo:
    bounds = variable.bounds.model_dump(exclude_none=True) if variable.bounds else {}
    return wire.VariableInfo(value=variable.value, access=variable.access, bounds=bounds)
