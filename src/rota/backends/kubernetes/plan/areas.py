"""The folders of a pod whose files the server saves, and the gate at which the pod waits for its own."""

from typing_extensions import TypedDict

from rota.backends.kubernetes.plan import names
from rota.backends.kubernetes.plan.volumes import has_volume
from rota.backends.kubernetes.settings import KubernetesSettings
from rota.backends.protocol import Rendering
from rota.backends.working import selection_of
from rota.lifecycle.model import Job
from rota.store.working import SHARED

OUTPUTS, WORK, CHECKPOINTS = "outputs", "work", "checkpoints"


class FilePlan(TypedDict):
    areas: dict[str, str]
    """The paths of the folders, by their names."""
    gate: str
    """Empty if the pod is sent nothing."""


def plan_for(settings: KubernetesSettings, job: Job) -> FilePlan:
    areas, is_on_a_volume = {OUTPUTS: names.OUTPUTS}, has_volume(settings, job)
    selection = selection_of(job, has_common_disk=is_on_a_volume)
    if job.has_own_folder and not selection.keeps_nothing:
        areas[WORK] = names.WORK
    if selection.shared:
        # Each attempt has its own folder, so one that is cut off and still runs cannot change the next's.
        areas[SHARED] = f"{names.SHARED}/{job.attempt}"
    if not is_on_a_volume:
        areas[CHECKPOINTS] = names.CHECKPOINTS
    may_resume = job.has_outputs or any(role.restarts for role in job.spec.roles.values())
    return FilePlan(areas=areas, gate="code" if job.has_own_folder else "files" if may_resume else "")


def plan_in(rendering: Rendering) -> FilePlan:
    """An object's rendering has no plan, and neither has one that was stored with schema 0001."""
    plan: FilePlan = rendering.get("files") or {"areas": {OUTPUTS: names.OUTPUTS}, "gate": ""}
    return plan
