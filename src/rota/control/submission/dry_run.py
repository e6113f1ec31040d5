"""Checks, places and renders a submission as a real one would be, and stores nothing."""

import time

from rota.control import cluster_state
from rota.control.context import Context
from rota.control.identity.permissions import Caller
from rota.control.submission.models import JobRequest, Origin
from rota.control.submission.submit import checked_job
from rota.errors import Unavailable
from rota.lifecycle import attempts, services
from rota.scheduler.job_adapter import request_of, roles_of
from rota.scheduler.placement.search import first_fit, place
from rota.scheduler.reasons import shortage
from rota.scheduler.resources import NodeState
from rota.wire import Preview


def preview(context: Context, caller: Caller, request: JobRequest, origin: Origin) -> Preview:
    job, warnings = checked_job(context, caller, request, origin)
    if job.approval:
        warnings.append(f"it would be {job.reason}")
    if job.kind == "service":
        job = services.make_replica(job, time.time())
    with context.stores.database.read() as connection:
        active, settings, now = cluster_state.active_jobs(connection), context.options.scheduler, time.time()
        state = cluster_state.load(connection, context.backend, settings, active, now, with_mix=True).state
    shape = request_of(state, job, roles_of(job.spec, context.backend.needs)).shape
    if (placements := place(state.nodes, shape)) is None:
        warnings.append(f"it would be {shortage(state, shape).text}")
        idle = (NodeState.empty(each.node.healthy()) for each in state.nodes.by_name.values())
        placements = first_fit(shape, idle)
    if placements is None:
        raise Unavailable("no node is known yet, so nothing can be placed; see `rota doctor`")
    if job.spec.sweep:
        warnings.append("this is its first trial, with the first value of each param")
        job.spec = job.spec.model_copy(update={"params": job.spec.params | job.spec.sweep.grid_point(0)})
    attempts.begin(job, placements, time.time())
    return Preview(rendering=context.backend.preview(job), warnings=warnings)
