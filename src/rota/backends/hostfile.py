"""The MPI hostfile of a job."""

from collections import Counter
from collections.abc import Sequence

from rota.lifecycle.model import Job


def hostfile(job: Job, hosts: Sequence[str]) -> str:
    """`hosts` has one for each task of the job, in order."""
    roles = job.spec.roles
    slots: Counter[str] = Counter()
    for task in [task for task in job.tasks if not roles[task.role].helper] or job.tasks:
        slots[hosts[task.position]] += max(1, int(roles[task.role].resources.gpu))
    return "".join(f"{host} slots={count}\n" for host, count in slots.items())
