import math
from collections import Counter

from rota.backends.kubernetes.settings import KubernetesSettings
from rota.scheduler.constraints import Constraints, Tolerance
from rota.scheduler.resources import WHOLE, ResourceRequest, fixed_ports
from rota.spec.models import NativeSpec, Role

PODS = "pods"


def need_of(settings: KubernetesSettings, spec: NativeSpec, role: Role) -> ResourceRequest:
    asked = role.resources
    devices = Counter(asked.devices)
    if spec.infiniband and settings.infiniband:
        devices |= Counter(settings.infiniband.devices)
    gpus = int(asked.gpu) + devices.pop(settings.gpu_resource, 0)
    if 0 < asked.gpu < 1 and (sharing := settings.gpu_sharing):
        devices[sharing.resource] += math.ceil(round(asked.gpu * sharing.slices, 6))
    # Nodes with accelerators are often tainted with the resource's name, to keep other work off them.
    tolerances = [Tolerance(name, effect="NoSchedule") for name in devices]
    if gpus or asked.gpu:
        tolerances.append(Tolerance(settings.gpu_resource, effect="NoSchedule"))
    tolerances += [
        Tolerance(each.key, each.value, each.effect) for each in (*spec.tolerations, *role.tolerations)
    ]
    labels = spec.node_labels | role.node_labels
    return ResourceRequest(
        round(asked.cpu * WHOLE),
        asked.memory or 0,
        gpus * WHOLE,
        fixed_ports(role) if spec.host_network else frozenset(),
        (*devices.items(), (PODS, 1)),
        Constraints(tuple(labels.items()), tuple(asked.gpu_model), tuple(tolerances), spec.together),
    )


def guards_the_cluster(taint: str | None) -> bool:
    """Returns whether tolerating a taint could put a task on the control plane. No key means all taints."""
    return not taint or taint.startswith("node-role.kubernetes.io/") or taint == "CriticalAddonsOnly"


def container_resources(settings: KubernetesSettings, need: ResourceRequest) -> dict[str, dict[str, str]]:
    """Returns requests and limits. A CPU limit would only throttle a task on a node with CPUs to spare."""
    amounts = {"memory": need.memory, settings.gpu_resource: need.devices, **dict(need.others), PODS: 0}
    limits = {name: str(amount) for name, amount in amounts.items() if amount}
    return {"requests": {"cpu": f"{need.cpu}m", **limits}, "limits": limits}
