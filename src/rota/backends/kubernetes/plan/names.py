"""Names and labels. All follow from the job, attempt, role and index, so a second create is harmless."""

import hashlib
import re
from dataclasses import dataclass

from rota.backends.kubernetes.settings import KubernetesSettings
from rota.lifecycle.model import Job, RunKey

SITE, JOB, ATTEMPT, ROLE, ERRAND = (f"rota/{name}" for name in ("site", "job", "attempt", "role", "errand"))
TASK_CONTAINER, KEEPER, OWNER = "task", "keeper", "owner"
HOME = "/rota"
INPUTS = "/rota-inputs"
"""A folder that a pod's containers share."""
OUTPUTS, CHECKPOINTS = f"{HOME}/outputs", f"{HOME}/checkpoints"

UNSCHEDULABLE = "its pod cannot be scheduled"

_HASHED = re.compile(r".*-[0-9a-f]{8}")


def slug(text: str) -> str:
    """Up to 24 characters that suit any name or label. Texts that differ stay different."""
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


def fill(template: str, job: Job) -> str:
    """For paths. A name that is safe in one keeps its spelling, to match the folders people have."""
    values = {"user": job.owner, "queue": job.queue, "job": job.id}
    safe = {
        key: text if re.fullmatch(r"\w[\w.@-]*", text, re.ASCII) else slug(text)
        for key, text in values.items()
    }
    return re.sub(r"\{(user|queue|job)\}", lambda match: safe[match[1]], template)


@dataclass(frozen=True)
class Site:
    settings: KubernetesSettings
    id: str
    """Tells this installation's objects from another's in the same cluster."""
    namespaces: str
    """One name, or a template."""

    @property
    def only_namespace(self) -> str | None:
        return None if "{" in self.namespaces else self.namespaces

    def namespace(self, job: Job) -> str:
        return self.namespaces.format(user=slug(job.owner), queue=slug(job.queue))

    def selector(self, job: Job) -> dict[str, str]:
        return {SITE: self.id, JOB: job.id, ATTEMPT: str(job.attempt)}

    def labels(self, job: Job) -> dict[str, str]:
        organisation = (
            job.organisation or self.settings.user(job.owner).organisation or self.settings.organisation
        )
        return {
            "app.kubernetes.io/managed-by": "rota",
            **self.selector(job),
            "rota/owner": slug(job.owner),
            "rota/queue": slug(job.queue),
            **({"rota/organisation": slug(organisation)} if organisation else {}),
        }

    def metadata(self, job: Job, name: str | None = None) -> dict[str, object]:
        name = name or attempt_name(job.id, job.attempt)
        return {"name": name, "namespace": self.namespace(job), "labels": self.labels(job)}
