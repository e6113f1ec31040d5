"""The objects that the pods of an attempt share, but for its Secrets."""

from collections.abc import Sequence

from rota.backends.kubernetes.plan.names import Site, attempt_name
from rota.backends.kubernetes.plan.needs import container_resources
from rota.backends.kubernetes.settings import Manifest
from rota.lifecycle.model import Job
from rota.scheduler.resources import Need

VOLCANO = "volcano"
VOLCANO_GROUP = "scheduling.k8s.io/group-name"


def service(site: Site, job: Job) -> Manifest:
    spec = {"clusterIP": "None", "selector": site.selector(job), "publishNotReadyAddresses": True}
    return {"apiVersion": "v1", "kind": "Service", "metadata": site.metadata(job), "spec": spec}


def network_policies(site: Site, job: Job) -> list[Manifest]:
    if not site.settings.network_policy.enabled:
        return []
    own = {"matchLabels": site.selector(job)}
    spec = {
        "podSelector": own,
        "policyTypes": ["Ingress"],
        "ingress": [{"from": [{"podSelector": own}, *site.settings.network_policy.allow_from]}],
    }
    return [
        {
            "apiVersion": "networking.k8s.io/v1",
            "kind": "NetworkPolicy",
            "metadata": site.metadata(job),
            "spec": spec,
        }
    ]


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
