"""Decides which GPUs a task's container sees, and whether pods would lose NVLink between them."""

from collections.abc import Iterable

from rota.backends.kubernetes.render.pods import NO_GPUS
from rota.backends.kubernetes.settings import KubernetesSettings
from rota.scheduler.constraints import is_model
from rota.scheduler.resources import WHOLE, Node, ResourceRequest
from rota.spec.accelerators import may_be_nvidias
from rota.spec.models import Resources

_AMD = "amd.com/"
_WITHOUT_NVLINK = (
    *("K80", "M60", "P4", "P40", "T4", "A2", "A10", "A10G", "A16", "L4", "L20", "L40", "L40S"),
    *("GTX", "Ada", "RTX PRO", "4070", "4080", "4090", "5080", "5090", "MIG", "SHARED"),
)
"""These words occur in product names. NVIDIA's labels add the last two for a part of a GPU."""


def variables(
    settings: KubernetesSettings, asked: Resources, need: ResourceRequest, *, privileged: bool
) -> dict[str, str]:
    """Returns the GPU variables. They override a device plug-in's, so any that it may set is left out."""
    counts = {settings.gpu_resource: need.devices, **dict(need.others)}
    nvidia = max(need.devices, asked.gpu > 0)
    given = [name for name in asked.devices if name != settings.gpu_resource]
    has_parts = any(map(may_be_nvidias, given))
    hidden = {} if nvidia or has_parts else NO_GPUS
    amd = sum(count for name, count in counts.items() if name.startswith(_AMD) and "gpu" in name)
    if privileged:
        # The container can open all the node's GPUs. It sees none until gpus.sh has found which are its own.
        parts = has_parts or 0 < asked.gpu < 1
        search = f"amd {amd}" if amd else "nvidia part" if parts else f"nvidia {nvidia}" if nvidia else ""
        return {"CUDA_VISIBLE_DEVICES": "", **hidden, **({"ROTA_FIND_GPUS": search} if search else {})}
    # The container has only its own devices, and AMD's runtime obeys CUDA's variable too.
    if has_parts or (given and not nvidia):
        return hidden
    return {"CUDA_VISIBLE_DEVICES": ",".join(map(str, range(nvidia))), **hidden}


def linked_gpus(need: ResourceRequest, nodes: Iterable[Node]) -> int:
    """Returns the most GPUs on any node that may have NVLink and could take this pod of one GPU."""
    if need.gpu != WHOLE:
        return 0
    fitting = (node for node in nodes if not node.healthy().mismatch(need))
    linked = (
        node for node in fitting if not any(is_model(model, node.gpu_model) for model in _WITHOUT_NVLINK)
    )
    return max((node.gpus for node in linked), default=0)
