"""The objects that the pods of an attempt share, but for its Secrets."""

from collections.abc import Sequence

from rota.backends.kubernetes.plan import egress
from rota.backends.kubernetes.plan.names import ROLE, Site, attempt_name, slug
from rota.backends.kubernetes.plan.needs import container_resources
from rota.backends.kubernetes.settings import Manifest
from rota.backends.peers import Endpoint
from rota.lifecycle.model import Job
from rota.scheduler.resources import Need

VOLCANO = "volcano"
VOLCANO_GROUP = "scheduling.k8s.io/group-name"


def service(site: Site, job: Job) -> Manifest:
    spec = {"clusterIP": "None", "selector": site.selector(job), "publishNotReadyAddresses": True}
    return {"apiVersion": "v1", "kind": "Service", "metadata": site.metadata(job), "spec": spec}


def node_ports(site: Site, job: Job, endpoints: Sequence[Endpoint]) -> list[Manifest]:
    """A Service for each role that opens any. Its first task answers."""
    return [
        {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": site.metadata(job, f"{attempt_name(job.id, job.attempt)}-{slug(role)}"),
            "spec": {
                "type": "NodePort",
                "selector": site.selector(job) | {ROLE: slug(role), "rota/index": "0"},
                "ports": [
                    {"name": f"p{port}", "port": port, "nodePort": outer} for port, outer in ports.items()
                ],
            },
        }
        for role, ports in _opened(job, endpoints).items()
    ]


def _opened(job: Job, endpoints: Sequence[Endpoint]) -> dict[str, dict[int, int]]:
    found: dict[str, dict[int, int]] = {}
    for task, endpoint in zip(job.tasks, endpoints, strict=False):
        for name, port in job.spec.roles[task.role].ports.items():
            if port.node_port and task.replica == 0:
                found.setdefault(task.role, {})[endpoint.ports[name]] = port.node_port
    return found


def network_policies(site: Site, job: Job, endpoints: Sequence[Endpoint] = ()) -> list[Manifest]:
    if not site.settings.network_policy.enabled:
        return []
    own = {"matchLabels": site.selector(job)}
    within = [{"podSelector": own}, *site.settings.network_policy.allow_from]
    rules: dict[str | None, tuple[Manifest, Manifest]] = {None: (own, {"from": within})}
    for role, ports in _opened(job, endpoints).items():
        first = {"matchLabels": site.selector(job) | {ROLE: slug(role), "rota/index": "0"}}
        rules[f"{attempt_name(job.id, job.attempt)}-{slug(role)}"] = (
            first,
            {"ports": [{"port": each} for each in ports]},
        )
    policies: list[Manifest] = [
        {
            "apiVersion": "networking.k8s.io/v1",
            "kind": "NetworkPolicy",
            "metadata": site.metadata(job, name),
            "spec": {"podSelector": pods, "policyTypes": ["Ingress"], "ingress": [rule]},
        }
        for name, (pods, rule) in rules.items()
    ]
    if job.reach and job.reach.confined_by and not job.reach.network:
        policies[0]["spec"] |= {"policyTypes": ["Ingress", "Egress"], "egress": egress.rules(site, job)}
    return policies


def pod_groups(site: Site, job: Job, needs: Sequence[Need]) -> list[Manifest]:
    if site.settings.scheduler != VOLCANO:
        return []
    names = dict.fromkeys(name for need in needs for name, _ in need.others)
    total = Need(
        sum(need.cpu for need in needs),
        sum(need.memory for need in needs),
        sum(need.gpu for need in needs),
        others=tuple((name, sum(need.amount(name) for need in needs)) for name in names),
    )
    spec = {
        "minMember": len(needs),
        "queue": site.settings.volcano_queue,
        "minResources": container_resources(site.settings, total)["requests"],
    }
    metadata = site.metadata(job)
    return [
        {
            "apiVersion": "scheduling.volcano.sh/v1beta1",
            "kind": "PodGroup",
            "metadata": metadata,
            "spec": spec,
        }
    ]


def volcano_annotations(site: Site, job: Job) -> dict[str, str]:
    is_volcano = site.settings.scheduler == VOLCANO
    return {VOLCANO_GROUP: attempt_name(job.id, job.attempt)} if is_volcano else {}
