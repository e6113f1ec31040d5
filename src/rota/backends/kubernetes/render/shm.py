"""Gives a pod a /dev/shm, since the runtime's 64 MiB are too few for PyTorch's loaders and for NCCL."""

from rota.backends.kubernetes.settings import KubernetesSettings, Manifest
from rota.scheduler.resources import Node
from rota.spec.models import Resources

MOUNT = {"name": "rota-shm", "mountPath": "/dev/shm"}
_MPS_LABEL = "nvidia.com/mps.capable"


def volume(size: int | None) -> Manifest:
    """Returns a volume that takes memory only as it fills. With no size, the limit is the node's memory."""
    limit = {"sizeLimit": str(size)} if size else {}
    return {"name": MOUNT["name"], "emptyDir": {"medium": "Memory", **limit}}


def volume_for(settings: KubernetesSettings, asked: Resources, node: Node) -> Manifest | None:
    """Returns the task's volume, or None where it would hide a /dev/shm that the site provides."""
    shares_the_nodes = (settings.pod_patch.get("spec") or {}).get("hostIPC")
    # NVIDIA's plug-in mounts the /dev/shm through which a task reaches the MPS daemon.
    uses_mps = node.labels.get(_MPS_LABEL) == "true" and (asked.gpu or asked.devices)
    if not asked.shm and (shares_the_nodes or uses_mps):
        return None
    return volume(asked.shm or asked.memory)
