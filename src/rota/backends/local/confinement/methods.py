"""Lists the ways of confining a task, the best first."""

from rota.backends.local.confinement.landlocked import Landlocked
from rota.backends.local.confinement.namespaces import Namespaces
from rota.backends.local.confinement.plan import Plan
from rota.backends.local.confinement.sandbox import Sandbox
from rota.backends.local.launch_request import LaunchRequest

METHODS: dict[str, type[Sandbox]] = {"namespaces": Namespaces, "landlock": Landlocked}


def sandbox_for(request: LaunchRequest) -> Sandbox | None:
    if request.confinement is None:
        return None
    plan = Plan(*request.confinement)
    return METHODS[plan.method](request, plan)
