"""Renders the Secret and the NetworkPolicy that small jobs share when they start together.

For a job of one pod, objects of its own would triple the API server's work. So those of one owner that start
in the same pass form a batch. `drivers.batches` says how a batch keeps a late pod from running.
"""

import os

from rota.backends import python_startup
from rota.backends.kubernetes.render import scripts, secrets, users
from rota.backends.kubernetes.render.names import BATCH, ClusterConfig, attempt_name
from rota.backends.kubernetes.render.shared import network_policy
from rota.backends.kubernetes.settings import Manifest
from rota.lifecycle.model import Job

_ENDED = "ended"


def new_name() -> str:
    return f"rota-batch-{os.urandom(6).hex()}"


def may_join(job: Job) -> bool:
    """Returns whether a job's attempt is one run of one pod, with no peers and no secret variables."""
    if len(job.tasks) != 1 or job.spec.roles[job.tasks[0].role].restarts or job.kind == "replica":
        return False
    return not (job.spec.object or job.spec.ssh or job.federation_spec or job.secret_variables)


def startup_scripts() -> dict[str, str]:
    """Returns the entries that every task's Secret has."""
    return {"wrapper": scripts.WRAPPER, "startup": python_startup.writing_script()}


def objects_of(config: ClusterConfig, job: Job, name: str) -> list[Manifest]:
    """Returns the batch's objects, Secret first. Placeholders keep its scripts out of each job's record."""
    labels = config.site_labels() | {BATCH: name}
    metadata = {"name": name, "namespace": config.namespace(job), "labels": labels}
    entries = {key: secrets.placeholder(key) for key in ("wrapper", "startup")} | users.entries(config, job)
    objects = [secrets.secret(metadata, entries)]
    if (policy := config.settings.network_policy).enabled:
        # An empty `from` would admit everyone. A pod always reaches itself.
        rules = [{"from": policy.allow_from}] if policy.allow_from else []
        objects.append(network_policy(metadata, {"matchLabels": {BATCH: name}}, rules))
    return objects


def tombstone(job: Job, batch_secret: Manifest, uid: str) -> Manifest:
    """Returns the Secret that marks an attempt as ended. Kubernetes deletes it with the batch's Secret."""
    metadata = batch_secret["metadata"]
    owner = {"apiVersion": "v1", "kind": "Secret", "name": metadata["name"], "uid": uid}
    own = {"name": _tombstone_name(job), "ownerReferences": [owner]}
    return secrets.secret(metadata | own, {_ENDED: "1"})


def tombstone_variable(job: Job) -> Manifest:
    """Returns the variable that is set only once the tombstone exists, and with which task.sh exits."""
    reference = {"name": _tombstone_name(job), "key": _ENDED, "optional": True}
    return {"name": "ROTA_ATTEMPT_ENDED", "valueFrom": {"secretKeyRef": reference}}


def _tombstone_name(job: Job) -> str:
    return f"{attempt_name(job.id, job.attempt)}-{_ENDED}"
