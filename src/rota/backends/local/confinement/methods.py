"""The ways of confining a task, the best first."""

from rota.backends.local.confinement.landlocked import Landlocked
from rota.backends.local.confinement.namespaces import Namespaces
from rota.backends.local.confinement.plan import Plan
from rota.backends.local.confinement.sandbox import Sandbox
from rota.backends.local.order import Order

METHODS: dict[str, type[Sandbox]] = {"namespaces": Namespaces, "landlock": Landlocked}


def sandbox_for(order: Order) -> Sandbox | None:
    if order.confinement is None:
        return None
    plan = Plan(*order.confinement)
    return METHODS[plan.method](order, plan)
