import re
import signal
import time
from datetime import datetime
from typing import Any

from rota.backends.kubernetes.client.capacity import condition
from rota.backends.kubernetes.render.names import PASSWD, TASK_CONTAINER, UNSCHEDULABLE, task_container
from rota.backends.kubernetes.settings import Manifest
from rota.backends.masking import Masker
from rota.backends.reports import signal_name

_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff")
_UNUSABLE_IMAGES = ("InvalidImageName", "ErrImageNeverPull")
_REFUSED_PULL = re.compile(
    r"not found|manifest unknown|unauthorized|denied|forbidden|no match for platform", re.IGNORECASE
)
_NO_HOST_PATH = re.compile(r"hostPath type check failed: (.{1,500}) is not a directory")
_ROUTINE = ("ContainerCreating", "PodInitializing")
_OWN_EXCESS = re.compile(r"exceed(s|ed) (the|its) (total |local ephemeral storage )?limit", re.IGNORECASE)
_DISRUPTIONS = {
    "PreemptionByScheduler": "its pod was preempted by Kubernetes",
    "DeletionByTaintManager": "its pod was evicted from a tainted node",
    "EvictionByEvictionAPI": "its pod was evicted, as when a node is drained",
    "DeletionByPodGC": "its pod was deleted with its node",
    "TerminationByKubelet": "its pod was ended by its node",
}
_NOTE = re.compile(
    r"(exited|stopped|late) ([0-9]{1,3}) ([0-9]{1,12}(?:\.[0-9]+)?)\S* (?:([0-9]{1,12}(?:\.[0-9]+)?)|never)"
)

Ending = dict[str, Any]
"""An ending holds the fields of `Ended` that can be stored."""


def ended(**fields: object) -> Ending:
    return {"at": time.time(), **fields}


def of_container(pod: Manifest | None, container: str) -> Manifest:
    statuses = (pod or {}).get("status", {}).get("containerStatuses") or []
    name = task_container(pod) if container == TASK_CONTAINER else container
    return next((each for each in statuses if each["name"] == name), {})


def restarts_containers(pod: Manifest | None) -> bool:
    return bool((pod or {}).get("spec", {}).get("restartPolicy") == "Always")


def state(pod: Manifest | None, container: str) -> Manifest:
    """Returns a container's state. A task's container that a Deployment has restarted counts as ended."""
    entry = of_container(pod, container)
    restarts = container == TASK_CONTAINER and restarts_containers(pod)
    if restarts and (entry.get("lastState") or entry.get("restartCount")):
        return dict(entry.get("lastState") or {"terminated": {"reason": "Unknown"}})
    return dict(entry.get("state", {}))


def runs(pod: Manifest | None, container: str) -> bool:
    return "running" in state(pod, container)


def has_finished(pod: Manifest) -> bool:
    return pod.get("status", {}).get("phase") in ("Succeeded", "Failed")


def started_at(pod: Manifest, now: float) -> float | None:
    """Returns when the task's container started. Kubernetes gives only whole seconds."""
    task = state(pod, TASK_CONTAINER)
    if note := _NOTE.match(task.get("terminated", {}).get("message", "")):
        return min(float(note[4]), now) if note[4] else None
    written = task.get("running", {}).get("startedAt")
    return min(datetime.fromisoformat(written).timestamp() + 1, now) if written else None


def finished_at(terminated: Manifest) -> float | None:
    """Returns when a container ended, or None if Kubernetes did not see it and gives 1970 or nothing."""
    written = terminated.get("finishedAt")
    at = datetime.fromisoformat(written).timestamp() if written else 0
    return min(at + 1, time.time()) if at > 0 else None


def exceeded_its_limit(disruption: str) -> bool:
    return bool(_OWN_EXCESS.search(disruption))


def has_begun(pod: Manifest | None) -> bool:
    return runs(pod, TASK_CONTAINER) or started_at(pod or {}, 0) is not None


def unschedulable(pod: Manifest) -> str:
    scheduled = condition(pod, "PodScheduled")
    # The condition stays until the scheduler has looked at a pod whose gates were lifted.
    was_held = scheduled.get("reason") == "SchedulingGated" and not pod["spec"].get("schedulingGates")
    if scheduled.get("status") != "False" or was_held:
        return ""
    return f"{UNSCHEDULABLE}: {_plain(scheduled).partition(' preemption:')[0]}"


def pull_failure(pod: Manifest) -> str:
    for image, waiting in _waiting(pod):
        if waiting.get("reason") in _PULL_FAILURES + _UNUSABLE_IMAGES:
            return f"cannot pull the image {image}: {_plain(waiting)}"
    return ""


def image_is_unusable(pod: Manifest) -> bool:
    return any(
        waiting.get("reason") in _UNUSABLE_IMAGES
        or (waiting.get("reason") in _PULL_FAILURES and _REFUSED_PULL.search(waiting.get("message", "")))
        for _, waiting in _waiting(pod)
    )


def waiting_reason(pod: Manifest) -> str:
    others = (
        f"its container cannot start: {_plain(each)}"
        for _, each in _waiting(pod)
        if each.get("reason") not in _ROUTINE
    )
    return unschedulable(pod) or pull_failure(pod) or next(others, "")


def latest_event(events: list[Manifest]) -> str:
    """Describes the last warning, or else the last event of any kind."""
    last = max(reversed(events), key=_importance, default=None)
    return f"its pod is not up yet: {_plain(last)}" if last else "its pod is not up yet"


def _importance(event: Manifest) -> tuple[bool, str]:
    return event.get("type") == "Warning", event.get("lastTimestamp") or ""


def missing_folder(events: list[Manifest]) -> str:
    """Names a missing host path. Rota makes none, since an unmounted disk looks the same."""
    for event in events:
        if event.get("reason") == "FailedMount" and (found := _NO_HOST_PATH.search(_plain(event))):
            node = event.get("source", {}).get("host") or "that it was given"
            return (
                f"the node {node} has no folder {found[1]}, which a volume's `host_path` needs; "
                "an administrator must make it, or mount its disk, on every node"
            )
    return ""


def disruption(pod: Manifest) -> str:
    """Returns why the pod is being ended from outside, or "". One that is only announced is ignored."""
    status, target = pod.get("status", {}), condition(pod, "DisruptionTarget")
    is_deleted = "deletionTimestamp" in pod["metadata"]
    if status.get("reason") == "Evicted":
        return f"its pod was evicted: {_plain(status)}"
    if status.get("phase") == "Failed" and status.get("reason"):
        return f"its node ended its pod: {_plain(status)}"
    if target.get("status") == "True" and (is_deleted or has_finished(pod)):
        return _DISRUPTIONS.get(target.get("reason", ""), f"its pod was disrupted: {_plain(target)}")
    return "its pod was deleted" if is_deleted else ""


def ending(pod: Manifest, *, stopping: bool, note: str | None = None) -> Ending | None:
    """Returns how the task ended, or None while it may run. `note` is task.sh's exit record, if fetched."""
    terminated = state(pod, TASK_CONTAINER).get("terminated")
    if terminated is None and note is None and not has_finished(pod):
        return None
    terminated, disrupted = terminated or {}, disruption(pod)
    noted = _NOTE.match(note or terminated.get("message", ""))
    code = int(noted[2]) if noted else terminated.get("exitCode")
    # The server may have been away since.
    at = finished_at(terminated) or time.time()
    killed_by = signal_name(code - 128) if code and 128 < code < 128 + signal.NSIG else None
    how = ended(at=at, exit_code=code, signal=killed_by)
    if noted:
        how |= {"at": float(noted[3]), "began": noted[4] and float(noted[4])}
    if terminated.get("reason") == "OOMKilled" and code:
        return how | {"out_of_memory": "Kubernetes killed it; raise `resources.memory`"}
    if noted and noted[1] == "exited":
        return how
    if noted and noted[1] == "late":
        return ended(at=at, began=how["began"], stopped=True, timed_out=True)
    if exceeded_its_limit(disrupted):
        return how | {"cause": "evicted", "problem": f"used too much space, and {disrupted}"}
    if disrupted:
        return ended(at=at, lost=disrupted)
    if noted:
        return ended(at=at, stopped=True) if stopping else ended(at=at, lost="its container was sent SIGTERM")
    first = [each for each in pod["status"].get("initContainerStatuses") or [] if each["name"] == PASSWD]
    for entry in (terminated, *(each.get("state", {}).get("terminated", {}) for each in first)):
        if entry.get("reason") in ("StartError", "ContainerCannotRun"):
            if "/bin/sh" in _plain(entry):
                problem = f"could not start; its image needs /bin/sh: {_plain(entry)}"
                return ended(cause="bad_image", problem=problem)
            return ended(lost=f"its node could not start its container: {_plain(entry)}")
    for each in pod["status"].get("initContainerStatuses") or []:
        if code is None and (failed := each.get("state", {}).get("terminated", {}).get("exitCode")):
            problem = f"could not start: its init container {each['name']} exited with code {failed}"
            return ended(cause="init_container", problem=problem)
    if code is None or "Unknown" in terminated.get("reason", ""):
        return ended(lost="its node restarted")
    return how


def without_secrets(entry: Any, masker: Masker, key: str = "") -> Any:
    """Masks the messages in a status, since a program or an operator may have put secrets in them."""
    if isinstance(entry, dict):
        return {name: without_secrets(value, masker, name) for name, value in entry.items()}
    if isinstance(entry, list):
        return [without_secrets(each, masker, key) for each in entry]
    return masker.mask(entry) if isinstance(entry, str) and key.lower().endswith("message") else entry


def _waiting(pod: Manifest) -> list[tuple[str, Manifest]]:
    status = pod.get("status", {})
    containers = (status.get("initContainerStatuses") or []) + (status.get("containerStatuses") or [])
    return [
        (each["image"], each["state"]["waiting"]) for each in containers if "waiting" in each.get("state", {})
    ]


def _plain(entry: Manifest) -> str:
    return " ".join(str(entry.get("message") or entry.get("reason", "")).split())[:600].rstrip(".")
