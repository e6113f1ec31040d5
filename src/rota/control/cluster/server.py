from rota import threads, wire
from rota.backends.capabilities import Containers, SameMachine, SelfUpgrade, require
from rota.control.cluster import nodes
from rota.control.context import Context
from rota.control.identity.permissions import Caller
from rota.errors import Unavailable
from rota.store import site
from rota.version import __version__


def status(context: Context, caller: Caller) -> wire.Status:
    with context.stores.database.read() as connection:
        name = site.find(connection, site.NAME)
    return wire.Status(
        version=__version__,
        backend=context.backend.name,
        runs_tasks_itself=isinstance(context.backend, SameMachine),
        site=name,
        user=caller.name,
        leads=context.leadership.term.is_current(),
        nodes=nodes.listing(context, caller),
    )


def require_alive() -> None:
    if lasting := [each.message for each in threads.problems() if each.is_lasting]:
        raise Unavailable("; ".join(lasting))


def require_ready(context: Context) -> None:
    """Raises Unavailable unless the threads work and the database answers."""
    require_alive()
    with context.stores.database.read():
        pass


def volumes(context: Context) -> list[wire.VolumeInfo]:
    return context.backend.volumes() if isinstance(context.backend, Containers) else []


def image(context: Context) -> wire.ServerImage:
    return require(context.backend, SelfUpgrade).server_image(None)


def change_image(context: Context, caller: Caller, image: str) -> wire.ServerImage:
    # The audit entry comes first, since this replica may not outlive the change.
    with context.stores.database.write() as connection:
        caller.audit(connection, "server.image", image)
    return require(context.backend, SelfUpgrade).server_image(image)
