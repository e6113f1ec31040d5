"""Describes a job's tasks as a TensorFlow cluster, which accepts only its own four task types."""

from collections.abc import Sequence

from rota.lifecycle.model import Job
from rota.spec.launchers import works_alone

_Places = dict[int, dict[str, object]]
_TYPES = ("chief", "worker", "ps", "evaluator")


def tensorflow_cluster(job: Job, addresses: Sequence[str]) -> tuple[dict[str, list[str]], _Places]:
    """Returns the `cluster` of TF_CONFIG, and by position the `task` of each task that has a place in it."""
    cluster: dict[str, list[str]] = {}
    places: _Places = {}
    # Roles that have a type's name go first, so that their indexes are their own.
    for task in sorted(job.tasks, key=lambda task: task.role.lower() not in _TYPES):
        kind, role = task.role.lower(), job.spec.roles[task.role]
        is_left_out = kind not in _TYPES if role.helper else works_alone(job.spec, role)
        if is_left_out:
            continue
        if kind not in _TYPES:
            kind = "chief" if kind == "master" else "worker"
        if kind == "chief" and kind in cluster:
            kind = "worker"
        members = cluster.setdefault(kind, [])
        places[task.position] = {"type": kind, "index": len(members)}
        members.append(addresses[task.position])
    # A cluster may list one evaluator at most, but an evaluator need not be listed.
    if len(cluster.get("evaluator", ())) > 1:
        del cluster["evaluator"]
    return cluster, places
