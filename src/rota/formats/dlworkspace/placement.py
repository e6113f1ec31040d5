import re
from typing import Any

from rota.formats.dlworkspace.fields import Params
from rota.formats.translation import Translation

_NPU = "npu.huawei.com/NPU"
_APULIS_DEVICE = re.compile(r"[a-z]+_[gn]pu_(amd64|arm64)(?:_(.+))?", re.IGNORECASE)


def choose_nodes(work: Translation, params: Params) -> None:
    for label, value in params.nodeSelector.items():
        work.put(("node_labels", label), value, ("nodeSelector", label))
    work.put(("node_labels", "sku"), params.sku or None, ("sku",))
    if device := _APULIS_DEVICE.fullmatch(params.gpuType):
        work.put(("node_labels", "kubernetes.io/arch"), device[1].lower(), ("gpuType",))
    work.put(("host_network",), params.hostNetwork or None, ("hostNetwork",))
    work.put(("privileged",), params.isPrivileged or None, ("isPrivileged",))


def resources_of(work: Translation, params: Params, role: str) -> dict[str, Any]:
    """Returns the resources of the role that does the computing."""
    here = ("roles", role, "resources")
    resources: dict[str, Any] = {}
    if cpu := params.cpurequest or params.cpulimit:
        resources["cpu"] = int(cpu) if cpu.is_integer() else cpu
    if params.cpulimit:
        work.warn(("cpulimit",), "is not enforced; a task may use CPUs that are idle")
    if memory := params.memorylimit or params.memoryrequest:
        resources["memory"] = _size(memory)
    if params.memoryrequest and params.memoryrequest != params.memorylimit:
        effect = "memorylimit is reserved" if params.memorylimit else "a task that uses more is killed"
        work.warn(("memoryrequest",), f"request and limit are one in Rota, so {effect}")
    devices = params.devices_per_worker
    model = _model_of(params.gpuType)
    if params.has_npus:
        resources["devices"] = {_NPU: devices}
        work.warn(("gpuType",), f"the job gets {_NPU}, but no rank table (hccl.json) is written for it")
    elif devices:
        resources |= {"gpu": devices} | ({"gpu_model": model} if model else {})
    elif model:
        work.warn(("gpuType",), "chooses no node, since the job asks for no GPU")
    for key, field in (("gpu", "resourcegpu"), ("devices", "resourcegpu"), ("gpu_model", "gpuType")):
        work.trace((*here, key), (field,))
    return resources


def _model_of(gpu_type: str) -> str | None:
    if device := _APULIS_DEVICE.fullmatch(gpu_type):
        return device[2]
    return None if gpu_type.lower() in ("", "any", "none", "null") else gpu_type


def _size(size: int) -> str | int:
    units = (("Gi", 2**30), ("G", 10**9), ("Mi", 2**20), ("M", 10**6))
    return next((f"{size // each}{unit}" for unit, each in units if size % each == 0), size)
