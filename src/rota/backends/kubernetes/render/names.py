"""Derives names and labels from the job, attempt, role and index, so that a second create is harmless.

A pod has the task's container and a sidecar, through which the server reads and writes its files. The task
waits for its gates, which are files that the server creates once the code is in or the peers are up.
The values of labels, containers and paths must stay, since running pods have them.
"""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass

from rota.backends.kubernetes.settings import KubernetesSettings, Manifest, User
from rota.lifecycle.model import Job, RunKey, Task

SITE, JOB, ATTEMPT, ROLE, HELPER = (f"rota/{name}" for name in ("site", "job", "attempt", "role", "errand"))
SERVICE, DEPLOYMENT, SERVING = (f"rota/{name}" for name in ("service", "deployment", "serving"))
BATCH = "rota/batch"
SCHEDULING_GATE = "rota/admission"
"""This gate holds a Deployment's pod back until a replica claims it."""
POD_ALIAS = "rota/pod"
"""This annotation on a claimed pod has the name that Rota would have given it."""
TASK_CONTAINER, SIDECAR, OWNER, PASSWD = "task", "keeper", "owner", "passwd"
KSERVE_CONTAINER = "kserve-container"
"""KServe needs the task's container to have this name."""
HOME = "/rota"
"""A pod's containers share this folder."""
WORK, OUTPUTS, CHECKPOINTS, SHARED = (
    f"{HOME}/{name}" for name in ("work", "outputs", "checkpoints", "shared")
)
OWN_NAMES = frozenset(
    {
        *("work", "outputs", "checkpoints", "shared", "home", "ssh", "visitors", "hostfile", "tasks"),
        *("log", "pipe", "up", "ending", "ended", "held", "released", "keeper.pid", "task.pid"),
        *("timeout", "timeout.new", "late", "gpus", "mpi", "unmasked", "start", ".sent", ".startup"),
        *(f"gate-{gate}" for gate in ("code", "files", "inputs", "owned", "peers")),
    }
)
"""Rota puts only these names in HOME. Any other was written in `..`, and becomes an output."""
INPUTS = "/rota-inputs"
GIVEN = f"{INPUTS}/.given"
"""No job's name starts with a dot."""

UNSCHEDULABLE = "its pod cannot be scheduled"

_HASHED = re.compile(r".*-[0-9a-f]{8}")


def slug(text: str) -> str:
    """Returns up to 24 characters that suit any name or label. Texts that differ stay different."""
    if re.fullmatch(r"[a-z]([-a-z0-9]{0,22}[a-z0-9])?", text) and not _HASHED.fullmatch(text):
        return text
    plain = re.sub(r"[^a-z0-9]+", "-", text.lower()).lstrip("-0123456789")[:15].rstrip("-") or "x"
    return f"{plain}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"


def attempt_name(job_id: str, attempt: int) -> str:
    return f"rota-{job_id}-{attempt}"


def hostname(role: str, replica: int) -> str:
    return f"{slug(role)}-{replica}"


def pod_name(key: RunKey) -> str:
    restart = f"-r{key.restart}" if key.restart else ""
    return f"{attempt_name(key.job_id, key.attempt)}-{hostname(key.role, key.replica)}{restart}"


def pod_name_of(job: Job, task: Task) -> str:
    """Returns the name of a task's pod. A replica's pod is named by its Deployment."""
    return (job.kind == "replica" and task.pod) or pod_name(job.key_of(task))


def known_as(item: Manifest) -> str:
    metadata = item["metadata"]
    stands_for = DEPLOYMENT in metadata["labels"] and metadata.get("annotations", {}).get(POD_ALIAS)
    return str(stands_for or metadata["name"])


def service_name(labels: Mapping[str, str]) -> str:
    return f"rota-{labels[SERVICE]}-{labels[SITE][:6]}"


def task_container(pod: Manifest | None) -> str:
    containers = (pod or {}).get("spec", {}).get("containers", ())
    is_kserves = any(each["name"] == KSERVE_CONTAINER for each in containers)
    return KSERVE_CONTAINER if is_kserves else TASK_CONTAINER


def fill(template: str, job: Job) -> str:
    """Fills in a path's placeholders. A safe name keeps its spelling, to match the folders people have."""
    values = {"user": job.owner, "queue": job.queue, "job": job.id}
    safe = {
        key: text if re.fullmatch(r"\w[\w.@-]*", text, re.ASCII) else slug(text)
        for key, text in values.items()
    }
    return re.sub(r"\{(user|queue|job)\}", lambda match: safe[match[1]], template)


@dataclass(frozen=True)
class ClusterConfig:
    settings: KubernetesSettings
    site_id: str
    """The id tells this installation's objects from another's in the same cluster."""
    namespaces: str
    """The namespace may be a template."""
    owner: str

    def user(self, job: Job) -> User:
        return self.settings.user(job.owner, is_owner=job.owner == self.owner)

    @property
    def only_namespace(self) -> str | None:
        return None if "{" in self.namespaces else self.namespaces

    def namespace(self, job: Job) -> str:
        return self.namespaces.format(user=slug(job.owner), queue=slug(job.queue))

    def selector(self, job: Job) -> dict[str, str]:
        return {SITE: self.site_id, JOB: job.id, ATTEMPT: str(job.attempt)}

    def site_labels(self) -> dict[str, str]:
        return {"app.kubernetes.io/managed-by": "rota", SITE: self.site_id}

    def labels(self, job: Job) -> dict[str, str]:
        organisation = job.organisation or self.user(job).organisation or self.settings.organisation
        return {
            **self.site_labels(),
            **self.selector(job),
            "rota/owner": slug(job.owner),
            "rota/queue": slug(job.queue),
            **({"rota/organisation": slug(organisation)} if organisation else {}),
        }

    def metadata(self, job: Job, name: str | None = None) -> Manifest:
        name = name or attempt_name(job.id, job.attempt)
        return {"name": name, "namespace": self.namespace(job), "labels": self.labels(job)}
