"""Plans which folders of a pod the server saves, and whether the pod waits to be sent files."""

from typing_extensions import TypedDict

from rota.backends.kubernetes.render import names
from rota.backends.kubernetes.render.volumes import has_volume
from rota.backends.kubernetes.settings import KubernetesSettings
from rota.backends.protocol import Rendering
from rota.backends.working_folder import selection_of
from rota.lifecycle.model import Job
from rota.store.files.working_folders import SHARED

OUTPUTS, WORK, CHECKPOINTS = "outputs", "work", "checkpoints"


class FilePlan(TypedDict):
    areas: dict[str, str]
    gate: str
    """The task waits for this gate, which is "" if the pod is sent nothing. See `names`."""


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
    """Returns a rendering's file plan. An object's has none, nor has one stored under schema 0001."""
    plan: FilePlan = rendering.get("files") or {"areas": {OUTPUTS: names.OUTPUTS}, "gate": ""}
    return plan
