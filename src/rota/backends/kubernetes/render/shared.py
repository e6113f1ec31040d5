"""Renders the objects that the pods of an attempt share, other than its Secrets."""

from collections.abc import Iterator, Sequence

from rota.backends.kubernetes.render import egress
from rota.backends.kubernetes.render.names import ROLE, ClusterConfig, attempt_name, slug
from rota.backends.kubernetes.render.needs import container_resources
from rota.backends.kubernetes.settings import Manifest
from rota.backends.task_env import Endpoint
from rota.lifecycle.model import Job
from rota.scheduler.resources import ResourceRequest

VOLCANO = "volcano"
VOLCANO_GROUP = "scheduling.k8s.io/group-name"


def manifest(version: str, kind: str, metadata: Manifest, spec: Manifest) -> Manifest:
    return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}


def service(config: ClusterConfig, job: Job) -> Manifest:
    spec = {"clusterIP": "None", "selector": config.selector(job), "publishNotReadyAddresses": True}
    return manifest("v1", "Service", config.metadata(job), spec)


def node_ports(config: ClusterConfig, job: Job, endpoints: Sequence[Endpoint]) -> Iterator[Manifest]:
    for metadata, selector, ports in _opened(config, job, endpoints):
        listed = [{"name": f"p{port}", "port": port, "nodePort": outer} for port, outer in ports.items()]
        yield manifest("v1", "Service", metadata, {"type": "NodePort", "selector": selector, "ports": listed})


def _opened(
    config: ClusterConfig, job: Job, endpoints: Sequence[Endpoint]
) -> Iterator[tuple[Manifest, dict[str, str], dict[int, int]]]:
    """Yields the metadata, selector and node ports of each role that opens any. Its first task answers."""
    for task, endpoint in zip(job.tasks, endpoints, strict=False):
        declared, role = job.spec.roles[task.role].ports, slug(task.role)
        ports = {endpoint.ports[name]: port.node_port for name, port in declared.items() if port.node_port}
        if ports and task.replica == 0:
            metadata = config.metadata(job, f"{attempt_name(job.id, job.attempt)}-{role}")
            yield metadata, config.selector(job) | {ROLE: role, "rota/index": "0"}, ports


def network_policy(metadata: Manifest, pods: Manifest, ingress: list[Manifest]) -> Manifest:
    spec = {"podSelector": pods, "policyTypes": ["Ingress"], "ingress": ingress}
    return manifest("networking.k8s.io/v1", "NetworkPolicy", metadata, spec)


def network_policies(config: ClusterConfig, job: Job) -> list[Manifest]:
    """Returns the policy, if they are enabled, that lets only the attempt's own pods reach it."""
    if not config.settings.network_policy.enabled:
        return []
    own = {"matchLabels": config.selector(job)}
    peers = [{"podSelector": own}, *config.settings.network_policy.allow_from]
    policy = network_policy(config.metadata(job), own, [{"from": peers}])
    if job.reach and job.reach.confined_by and not job.reach.network:
        policy["spec"] |= {"policyTypes": ["Ingress", "Egress"], "egress": egress.rules(config, job)}
    return [policy]


def node_port_policies(config: ClusterConfig, job: Job, endpoints: Sequence[Endpoint]) -> list[Manifest]:
    if not config.settings.network_policy.enabled:
        return []
    return [
        network_policy(metadata, {"matchLabels": selector}, [{"ports": [{"port": each} for each in ports]}])
        for metadata, selector, ports in _opened(config, job, endpoints)
    ]


def pod_groups(config: ClusterConfig, job: Job, needs: Sequence[ResourceRequest]) -> list[Manifest]:
    if config.settings.scheduler != VOLCANO:
        return []
    names = dict.fromkeys(name for need in needs for name, _ in need.others)
    total = ResourceRequest(
        sum(need.cpu for need in needs),
        sum(need.memory for need in needs),
        sum(need.gpu for need in needs),
        others=tuple((name, sum(need.amount(name) for need in needs)) for name in names),
    )
    spec = {
        "minMember": len(needs),
        "queue": config.settings.volcano_queue,
        "minResources": container_resources(config.settings, total)["requests"],
    }
    return [manifest("scheduling.volcano.sh/v1beta1", "PodGroup", config.metadata(job), spec)]
