import glob
from collections.abc import Sequence
from datetime import datetime

from rota import wire
from rota.errors import InvalidInput
from rota.scheduler.resources import WHOLE, Node
from rota.simulator.files import need_for
from rota.simulator.workload import Arrival, Workload
from rota.spec.queues import QueueSpec


def workload_of(
    nodes: Sequence[wire.NodeInfo], queues: Sequence[wire.QueueInfo], jobs: Sequence[wire.PastJob]
) -> Workload:
    """The clock starts at the first submission."""
    if not jobs:
        raise InvalidInput("no job has run on this server in that time, so there is nothing to replay")
    workload = Workload()
    workload.nodes = [
        Node(n["name"], round(n["cpu"] * WHOLE), n["memory"], n["gpu"], gpu_model=n["gpu_model"])
        for n in nodes
    ]
    for queue in queues:
        # The nodes' labels are not known here.
        own = [glob.escape(node["name"]) for node in nodes if queue["name"] in node["queues"]]
        workload.queues[queue["name"]] = QueueSpec.model_validate(queue["settings"] | {"nodes": own})
    times = [datetime.fromisoformat(job["submitted_at"]).timestamp() for job in jobs]
    first = min(times)
    workload.jobs = [_arrival(job, round(at - first, 3)) for job, at in zip(jobs, times, strict=True)]
    return workload


def _arrival(job: wire.PastJob, at: float) -> Arrival:
    roles = tuple(
        (need_for(role["cpu"], role["memory"], role["gpu"], tuple(role["gpu_model"])), role["replicas"])
        for role in job["roles"]
    )
    # The job's attempts are replayed as one, which may be longer than any of them was allowed.
    timeout = job["timeout"] and max(job["timeout"], job["duration"])
    terms = job["user"], job["priority"], job["preemptible"], timeout, job["grace"]
    return Arrival(job["id"], job["queue"], at, job["duration"], roles, *terms)
