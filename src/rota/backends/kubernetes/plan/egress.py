"""Where the pods of another site's job may connect to: each other, the tunnel, and the cluster's DNS."""

from contextlib import suppress
from ipaddress import ip_network

from rota.backends.kubernetes.plan.names import Site
from rota.backends.kubernetes.settings import KubernetesSettings, Manifest
from rota.lifecycle.model import Job

_NAME_SERVERS = [
    {"namespaceSelector": {}, "podSelector": {"matchLabels": {"k8s-app": "kube-dns"}}},
    {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "kube-system"}}},
    {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "openshift-dns"}}},
    # NodeLocal DNSCache listens here.
    {"ipBlock": {"cidr": "169.254.20.10/32"}},
]
_DNS_PORTS = [{"protocol": protocol, "port": port} for port in (53, 5353) for protocol in ("UDP", "TCP")]


def obstacle(settings: KubernetesSettings, job: Job | None, *, has_network: bool) -> str | None:
    """Says why the job's pods cannot be kept to what they were granted."""
    if job and job.spec.privileged:
        return "`privileged` gives it its node"
    if has_network:
        return None
    if job and job.spec.host_network:
        return "no NetworkPolicy holds for `host_network`"
    if not settings.network_policy.enabled:
        return "`kubernetes.network_policy.enabled` is false"
    if job and job.pact and job.pact.terms.has_ports_for(job.pact.here) and not _server(settings):
        return "neither `kubernetes.tunnel_host` nor `network_policy.allow_from` gives the server's address"
    return None


def rules(site: Site, job: Job) -> list[Manifest]:
    found: list[Manifest] = [
        {"to": [{"podSelector": {"matchLabels": site.selector(job)}}]},
        {"to": _NAME_SERVERS, "ports": _DNS_PORTS},
    ]
    # A rule with no ports, or with no peers, would allow them all.
    if job.tunnel_ports and (server := _server(site.settings)):
        found.append(
            {"to": server, "ports": [{"protocol": "TCP", "port": port} for port in job.tunnel_ports]}
        )
    return found


def _server(settings: KubernetesSettings) -> list[Manifest]:
    """A policy sees the address behind a Service, so the server is also sought among those let in."""
    peers = list(settings.network_policy.allow_from)
    with suppress(ValueError):
        peers.append({"ipBlock": {"cidr": str(ip_network(settings.tunnel_host or ""))}})
    return peers
