"""Limits the pods of another site's job to reaching each other, the tunnel and the cluster's DNS."""

from contextlib import suppress
from ipaddress import ip_network

from rota.backends.kubernetes.render.names import ClusterConfig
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


def why_unconfined(settings: KubernetesSettings, job: Job | None, *, has_network: bool) -> str | None:
    if job and job.spec.privileged:
        return "`privileged` gives it its node"
    if has_network:
        return None
    if job and job.spec.host_network:
        return "no NetworkPolicy holds for `host_network`"
    if not settings.network_policy.enabled:
        return "`kubernetes.network_policy.enabled` is false"
    federation = job.federation_spec if job else None
    if federation and federation.terms.has_ports_for(federation.here) and not _server(settings):
        return "neither `kubernetes.tunnel_host` nor `network_policy.allow_from` gives the server's address"
    return None


def rules(config: ClusterConfig, job: Job) -> list[Manifest]:
    found: list[Manifest] = [
        {"to": [{"podSelector": {"matchLabels": config.selector(job)}}]},
        {"to": _NAME_SERVERS, "ports": _DNS_PORTS},
    ]
    # A rule with no ports, or with no peers, would allow them all.
    if job.tunnel_ports and (server := _server(config.settings)):
        ports = [{"protocol": "TCP", "port": port} for port in job.tunnel_ports]
        found.append({"to": server, "ports": ports})
    return found


def _server(settings: KubernetesSettings) -> list[Manifest]:
    """Returns the peers that may be the server. A policy sees the address behind a Service."""
    peers = list(settings.network_policy.allow_from)
    with suppress(ValueError):
        peers.append({"ipBlock": {"cidr": str(ip_network(settings.tunnel_host or ""))}})
    return peers
