"""Dry runs: a submission is checked, placed and rendered as it would be, and nothing is stored."""

import time

from rota.control.engine import Engine
from rota.control.submit import JobRequest, Origin, checked_draft
from rota.errors import Unavailable
from rota.lifecycle import attempts
from rota.scheduler.ledger import task_needs
from rota.scheduler.placement import place
from rota.scheduler.reasons import shortage
from rota.scheduler.resources import Room
from rota.wire import Preview


def preview(engine: Engine, user: str, request: JobRequest, origin: Origin) -> Preview:
    job, warnings = checked_draft(engine, user, request, origin)
    needs, rooms = task_needs(job.spec, engine.backend.needs), engine.rooms()
    if (placements := place(needs, rooms)) is None:
        warnings.append(f"it would be {shortage(needs, rooms)}")
        placements = place(needs, [Room.empty(room.node.at_its_best()) for room in rooms])
    if placements is None:
        raise Unavailable("no node is known yet, so nothing can be placed; see `rota doctor`")
    attempts.begin(job, placements, time.time())
    return Preview(rendering=engine.backend.preview(job), warnings=warnings)
