import time
from collections.abc import Mapping

from rota import wire
from rota.control import cluster_state
from rota.control.context import Context
from rota.control.identity.permissions import Caller
from rota.errors import NotFound
from rota.lifecycle.nodes import NodeStatus
from rota.scheduler.resources import WHOLE, Node
from rota.scheduler.state import State
from rota.store import queues
from rota.text import format_duration, quote, suggest


def listing(context: Context, caller: Caller) -> list[wire.NodeInfo]:
    now = time.time()
    with context.stores.database.read() as connection, context.cluster.read(connection, now) as (state, _):
        return _described(state, queues.load_node_statuses(connection), now, names_jobs=caller.is_admin)


def _described(
    state: State, statuses: Mapping[str, NodeStatus], now: float, *, names_jobs: bool
) -> list[wire.NodeInfo]:
    drained = cluster_state.closures(statuses, now)
    return [
        wire.NodeInfo(
            name=name,
            cpu=node_state.node.cpu / WHOLE,
            memory=node_state.node.memory,
            gpu=node_state.node.gpus,
            gpu_model=node_state.node.gpu_model,
            cpu_used=(node_state.node.cpu - node_state.cpu) / WHOLE,
            memory_used=node_state.node.memory - node_state.memory,
            gpu_used=(node_state.node.gpu - node_state.gpu) / WHOLE,
            note=_note(node_state.node, statuses.get(name) or NodeStatus(name), now, names_jobs=names_jobs),
            exists=node_state.node.pool is None,
            is_drained=name in drained,
            jobs=len(state.on_node[name]),
            queues=sorted(node_state.node.queues),
        )
        for name, node_state in sorted(state.nodes.by_name.items(), key=lambda item: item[1].node.pool or "")
    ]


def gpu_allocations(context: Context, caller: Caller) -> list[wire.GpuAllocation]:
    now = time.time()
    with context.stores.database.read() as connection, context.cluster.read(connection, now) as (state, jobs):
        allocations = sorted(state.allocations.values(), key=lambda each: (each.started_at, each.request.seq))
    ours = [
        wire.GpuAllocation(
            node=placement.node,
            gpu=need.gpu / WHOLE,
            devices=list(placement.gpus),
            queue=held.request.queue,
            job=wire.JobRef(id=job.id, name=job.name, owner=job.owner) if caller.sees(job) else None,
        )
        for held in allocations
        for job in [jobs[held.request.id]]
        for need, placement in held.tasks
        if need.gpu
    ]
    return ours + [
        wire.GpuAllocation(node=node.name, gpu=node.foreign.gpu / WHOLE, devices=[], queue=None, job=None)
        for node in context.backend.nodes()
        if node.foreign.gpu
    ]


def examine(context: Context) -> list[wire.Check]:
    now = time.time()
    with context.stores.database.read() as connection:
        statuses = queues.load_node_statuses(connection)
    return [
        wire.Check(name=f"node {name}", result="warning", message=_suspicion(status, now, names_jobs=True))
        for name, status in statuses.items()
        if status.suspects(now)
    ]


def drain(context: Context, caller: Caller, name: str, reason: str | None) -> None:
    note = f"drained by {caller.name}: {reason}" if reason else f"drained by {caller.name}"
    _set_status(context, caller, "node.drain", NodeStatus(name, note))


def undrain(context: Context, caller: Caller, name: str) -> None:
    """Opens a node again, and forgets the jobs that were lost on it."""
    _set_status(context, caller, "node.undrain", NodeStatus(name))


def _set_status(context: Context, caller: Caller, action: str, status: NodeStatus) -> None:
    with context.announcing(cluster_state.NODES_CHANGED) as connection:
        known = [*(node.name for node in context.backend.nodes()), *queues.load_node_statuses(connection)]
        if status.name not in known:
            raise NotFound(f"there is no node {quote(status.name)}; {suggest(status.name, known, 'nodes')}")
        queues.save_node_statuses(connection, [status])
        caller.audit(connection, action, status.name, status.drained or "")


def _note(node: Node, status: NodeStatus, now: float, *, names_jobs: bool) -> str:
    own = node.closed if node.closed not in ("drained", "quarantined") else ""
    suspicion = status.suspects(now) and _suspicion(status, now, names_jobs=names_jobs)
    notes = [own, status.drained, suspicion, node.pool and "can be added"]
    return "; ".join(note for note in notes if note)


def _suspicion(status: NodeStatus, now: float, *, names_jobs: bool) -> str:
    ids = status.suspects(now)
    jobs = f"the unrelated jobs {', '.join(ids)}" if names_jobs else f"{len(ids)} unrelated jobs"
    lost = f"{jobs} were lost on it"
    left = (status.quarantined_until or 0) - now
    return f"quarantined for {format_duration(left)} more: {lost}" if left > 0 else lost
