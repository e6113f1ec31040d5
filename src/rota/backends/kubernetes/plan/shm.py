"""A pod's /dev/shm. The runtime's 64 MiB are too few for PyTorch's data loaders and for NCCL."""

from rota.backends.kubernetes.settings import KubernetesSettings, Manifest
from rota.scheduler.resources import Node
from rota.spec.models import Resources

MOUNT = {"name": "rota-shm", "mountPath": "/dev/shm"}
_MPS_LABEL = "nvidia.com/mps.capable"


def volume(size: int | None) -> Manifest:
    """It takes memory only for what is written. With no size, the kubelet gives it the node's."""
    limit = {"sizeLimit": str(size)} if size else {}
    return {"name": MOUNT["name"], "emptyDir": {"medium": "Memory", **limit}}


def volume_for(settings: KubernetesSettings, asked: Resources, node: Node) -> Manifest | None:
    """None where the site gives the task a /dev/shm, which this one would hide."""
    shares_the_nodes = (settings.pod_patch.get("spec") or {}).get("hostIPC")
    # NVIDIA's plug-in mounts the one through which a task reaches the MPS daemon.
    uses_mps = node.labels.get(_MPS_LABEL) == "true" and (asked.gpu or asked.devices)
    if not asked.shm and (shares_the_nodes or uses_mps):
        return None
    return volume(asked.shm or asked.memory)
