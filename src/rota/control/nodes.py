"""Showing nodes, and draining them."""

import time
from collections.abc import Mapping

from rota import wire
from rota.control import picture
from rota.control.access import Caller
from rota.control.engine import Engine
from rota.errors import NotFound
from rota.lifecycle.nodes import NodeMark
from rota.scheduler.resources import WHOLE, Node
from rota.scheduler.state import State
from rota.store import queues
from rota.text import format_duration, quote, suggest


def listing(engine: Engine, caller: Caller) -> list[wire.NodeInfo]:
    now = time.time()
    with engine.stores.database.read() as connection, engine.occupancy.look(connection, now) as (state, _):
        return _described(state, queues.load_marks(connection), now, names_jobs=caller.is_admin)


def _described(
    state: State, marks: Mapping[str, NodeMark], now: float, *, names_jobs: bool
) -> list[wire.NodeInfo]:
    drained = picture.closures(marks, now)
    return [
        wire.NodeInfo(
            name=name,
            cpu=room.node.cpu / WHOLE,
            memory=room.node.memory,
            gpu=room.node.gpus,
            gpu_model=room.node.gpu_model,
            cpu_used=(room.node.cpu - room.cpu) / WHOLE,
            memory_used=room.node.memory - room.memory,
            gpu_used=(room.node.gpu - room.gpu) / WHOLE,
            note=_note(room.node, marks.get(name) or NodeMark(name), now, names_jobs=names_jobs),
            exists=room.node.pool is None,
            is_drained=name in drained,
            jobs=len(state.on_node[name]),
            queues=sorted(room.node.queues),
        )
        for name, room in sorted(state.floor.rooms.items(), key=lambda item: item[1].node.pool or "")
    ]


def holdings(engine: Engine, caller: Caller) -> list[wire.GpuHolding]:
    sight, now = caller.sight, time.time()
    with engine.stores.database.read() as connection, engine.occupancy.look(connection, now) as (state, jobs):
        held_by = sorted(state.holdings.items(), key=lambda each: (each[1].started_at, each[1].request.seq))
    ours = [
        wire.GpuHolding(
            node=placement.node,
            gpu=need.gpu / WHOLE,
            devices=list(placement.gpus),
            queue=held.request.queue,
            job=wire.Holder(id=id, name=job.name, owner=job.owner)
            if sight is None or sight.covers(job)
            else None,
        )
        for id, held in held_by
        for job in [jobs[id]]
        for need, placement in held.tasks
        if need.gpu
    ]
    return ours + [
        wire.GpuHolding(node=node.name, gpu=node.foreign.gpu / WHOLE, devices=[], queue=None, job=None)
        for node in engine.backend.nodes()
        if node.foreign.gpu
    ]


def examine(engine: Engine) -> list[wire.Check]:
    now = time.time()
    with engine.stores.database.read() as connection:
        marks = queues.load_marks(connection)
    return [
        wire.Check(name=f"node {name}", result="warning", message=_suspicion(mark, now, names_jobs=True))
        for name, mark in marks.items()
        if mark.suspects(now)
    ]


def drain(engine: Engine, caller: Caller, name: str, reason: str | None) -> None:
    """Jobs that run on it go on."""
    _mark(
        engine,
        caller,
        "node.drain",
        NodeMark(name, f"drained by {caller.name}{f': {reason}' if reason else ''}"),
    )


def undrain(engine: Engine, caller: Caller, name: str) -> None:
    """It also forgets the jobs that were lost on it."""
    _mark(engine, caller, "node.undrain", NodeMark(name))


def _mark(engine: Engine, caller: Caller, action: str, mark: NodeMark) -> None:
    with engine.announcing(picture.MARKS_CHANGED) as connection:
        known = [*(node.name for node in engine.backend.nodes()), *queues.load_marks(connection)]
        if mark.name not in known:
            raise NotFound(f"there is no node {quote(mark.name)}; {suggest(mark.name, known, 'nodes')}")
        queues.save_marks(connection, [mark])
        caller.did(connection, action, mark.name, mark.drained or "")


def _note(node: Node, mark: NodeMark, now: float, *, names_jobs: bool) -> str:
    own = node.closed if node.closed not in ("drained", "set aside") else ""
    suspicion = mark.suspects(now) and _suspicion(mark, now, names_jobs=names_jobs)
    notes = [own, mark.drained, suspicion, node.pool and "can be added"]
    return "; ".join(note for note in notes if note)


def _suspicion(mark: NodeMark, now: float, *, names_jobs: bool) -> str:
    ids = mark.suspects(now)
    jobs = f"the unrelated jobs {', '.join(ids)}" if names_jobs else f"{len(ids)} unrelated jobs"
    lost = f"{jobs} were lost on it"
    left = (mark.set_aside_until or 0) - now
    return f"set aside for {format_duration(left)} more: {lost}" if left > 0 else lost
