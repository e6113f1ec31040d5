from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from sqlalchemy import Connection, delete, func, select

from rota.lifecycle.nodes import NodeStatus
from rota.spec.queues import QueueSpec
from rota.store.db.database import upsert
from rota.store.db.tables import job_counts, jobs, node_status, queues
from rota.store.jobs.queries import OPEN_STATES, STAGED

_ALL = select(queues).order_by(queues.c.name)


def load(connection: Connection) -> dict[str, QueueSpec]:
    return {name: _parse(settings) for name, settings in connection.execute(_ALL)}


def save(connection: Connection, name: str, spec: QueueSpec) -> None:
    row = {"name": name, "settings": spec.model_dump_json(exclude_defaults=True)}
    connection.execute(upsert(connection, queues), row)


def remove(connection: Connection, name: str) -> None:
    connection.execute(delete(queues).where(queues.c.name == name))


def count_open_jobs(connection: Connection, kinds: Sequence[str]) -> dict[tuple[str, str], int]:
    """Counts the open jobs of these kinds by queue and state."""
    keys = job_counts.c.queue, job_counts.c.state
    wanted = job_counts.c.state.in_(OPEN_STATES), job_counts.c.kind.in_(kinds)
    query = select(*keys, func.sum(job_counts.c.jobs)).where(*wanted).group_by(*keys)
    counts = Counter({(queue, state): int(count) for queue, state, count in connection.execute(query)})
    own = jobs.c.queue, jobs.c.state
    staged = select(*own, func.count()).where(jobs.c.seq.in_(STAGED), jobs.c.kind.in_(kinds)).group_by(*own)
    return counts - Counter({(queue, state): count for queue, state, count in connection.execute(staged)})


def load_node_statuses(connection: Connection) -> dict[str, NodeStatus]:
    return {row["name"]: NodeStatus(**row) for row in connection.execute(select(node_status)).mappings()}


def save_node_statuses(connection: Connection, statuses: Iterable[NodeStatus]) -> None:
    for status in statuses:
        if status == NodeStatus(status.name):
            connection.execute(delete(node_status).where(node_status.c.name == status.name))
        else:
            connection.execute(upsert(connection, node_status), vars(status))


@lru_cache(maxsize=4096)
def _parse(settings: str) -> QueueSpec:
    return QueueSpec.model_validate_json(settings)
