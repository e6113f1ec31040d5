"""Dry runs: a submission is checked, placed and rendered as it would be, and nothing is stored."""

import time

from rota.control import picture
from rota.control.access import Caller
from rota.control.drafts import JobRequest, Origin
from rota.control.engine import Engine
from rota.control.submit import checked_draft
from rota.errors import Unavailable
from rota.lifecycle import attempts, services
from rota.scheduler.ledger import request_of, roles_of
from rota.scheduler.placement import first_fit, place
from rota.scheduler.reasons import shortage
from rota.scheduler.resources import Room
from rota.wire import Preview


def preview(engine: Engine, caller: Caller, request: JobRequest, origin: Origin) -> Preview:
    job, warnings = checked_draft(engine, caller, request, origin)
    if job.approval:
        warnings.append(f"it would be {job.reason}")
    if job.kind == "service":
        job = services.make_replica(job, time.time())
    with engine.stores.database.read() as connection:
        active, settings = picture.active_jobs(connection), engine.options.scheduler
        state = picture.ledger_of(
            connection, engine.backend, settings, active, time.time(), with_mix=True
        ).state
    shape = request_of(state, job, roles_of(job.spec, engine.backend.needs)).shape
    if (placements := place(state.floor, shape)) is None:
        warnings.append(f"it would be {shortage(state, shape).text}")
        placements = first_fit(
            shape, (Room.empty(room.node.at_its_best()) for room in state.floor.rooms.values())
        )
    if placements is None:
        raise Unavailable("no node is known yet, so nothing can be placed; see `rota doctor`")
    if job.spec.sweep:
        warnings.append("this is its first trial, with the first value of each param")
        job.spec = job.spec.model_copy(update={"params": job.spec.params | job.spec.sweep.grid_point(0)})
    attempts.begin(job, placements, time.time())
    return Preview(rendering=engine.backend.preview(job), warnings=warnings)
