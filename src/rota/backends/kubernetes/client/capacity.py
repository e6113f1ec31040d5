from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from rota.backends.kubernetes.render.needs import PODS
from rota.backends.kubernetes.settings import KubernetesSettings, Manifest
from rota.scheduler.constraints import Taint
from rota.scheduler.resources import WHOLE, Node, ResourceRequest
from rota.spec.quantities import quantity, requests_of

NOT_READY = "not ready"
_PODS_ON_A_NEW_NODE = 110


def condition(item: Manifest, kind: str) -> Manifest:
    conditions = item.get("status", {}).get("conditions") or []
    return next((each for each in conditions if each["type"] == kind), {})


def node_of(settings: KubernetesSettings, item: Manifest) -> Node:
    has = {
        name: quantity(value, WHOLE if name == "cpu" else 1)
        for name, value in item["status"].get("allocatable", {}).items()
    }
    labels, spec = item["metadata"].get("labels", {}), item.get("spec", {})
    is_ready = condition(item, "Ready").get("status") == "True"
    return Node(
        item["metadata"]["name"],
        has.get("cpu", 0),
        has.get("memory", 0),
        has.get(settings.gpu_resource, 0),
        numbers_gpus=False,
        gpu_model=labels.get(settings.gpu_model_label, ""),
        others=dict(_others(settings, has)),
        labels=labels,
        taints=tuple(
            Taint(taint["key"], taint.get("value", ""), taint["effect"])
            for taint in spec.get("taints") or []
            if taint["effect"] != "PreferNoSchedule"
        ),
        closed=NOT_READY if not is_ready else "cordoned" if spec.get("unschedulable") else "",
    )


def use_of(settings: KubernetesSettings, pod: Manifest) -> ResourceRequest:
    asked = requests_of(pod["spec"]) | {PODS: 1}
    ports = (port.get("hostPort") for each in pod["spec"]["containers"] for port in each.get("ports") or [])
    return ResourceRequest(
        asked.get("cpu", 0),
        asked.get("memory", 0),
        asked.get(settings.gpu_resource, 0) * WHOLE,
        frozenset(filter(None, ports)),
        tuple(_others(settings, asked)),
    )


def occupied(node: Node, uses: Iterable[ResourceRequest]) -> Node:
    uses = list(uses)
    others = sum((Counter(dict(use.others)) for use in uses), Counter[str]())
    ports = frozenset(port for use in uses for port in use.ports)
    cpu, memory, gpu = (sum(use.amount(resource) for use in uses) for resource in ("cpu", "memory", "gpu"))
    return replace(node, foreign=ResourceRequest(cpu, memory, gpu, ports, tuple(sorted(others.items()))))


def nodes_to_come(settings: KubernetesSettings, present: Sequence[Node]) -> Iterator[Node]:
    """Yields the nodes that each pool's autoscaler may still add."""
    for name, pool in settings.pools.items():
        existing = sum(pool.labels.items() <= node.labels.items() for node in present)
        for number in range(pool.max_nodes - existing):
            yield Node(
                f"{name}/new-{number}",
                round(pool.cpu * WHOLE),
                pool.memory,
                pool.gpu,
                numbers_gpus=False,
                gpu_model=pool.labels.get(settings.gpu_model_label, ""),
                others={**pool.devices, PODS: _PODS_ON_A_NEW_NODE},
                labels=pool.labels,
                taints=tuple(
                    Taint(taint.key, taint.value or "", taint.effect or "NoSchedule") for taint in pool.taints
                ),
                pool=name,
            )


def _others(settings: KubernetesSettings, amounts: Mapping[str, int]) -> Iterator[tuple[str, int]]:
    for name, amount in amounts.items():
        if name == PODS or ("/" in name and name != settings.gpu_resource):
            yield name, amount
