import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from rota.backends.capabilities import SameMachine, Tunnel
from rota.backends.registry import Backends
from rota.errors import Conflict
from rota.lifecycle.federated.messages import active_sites, federation_of
from rota.lifecycle.federated_model import TunnelPort
from rota.lifecycle.model import Job
from rota.peering.multiplexer import Refusal
from rota.peering.tunnel import TunnelListeners, TunnelPolicy, TunnelRequest


def open_tunnel_ports(listeners: TunnelListeners, backends: Backends, job: Job) -> None:
    """Binds a local port for each port that the job's tasks declare at other sites, as an attempt starts."""
    federation, status = federation_of(job)
    wanted = [
        (site, name, replica, port, count)
        for name, role in federation.terms.roles.items()
        for site in role.sites
        if site != federation.here and site in status.order.sites
        for replica in range(role.replicas)
        for port, count in role.ports.items()
    ]
    if federation.terms.port_count and federation.terms.can_spare_a_site:
        # A cluster with no address for the tunnel can still run a part that is only called.
        with suppress(Conflict):
            backends.of(job, Tunnel).tunnel_address()
            wanted.append((federation.here, "", 0, "sites", 1))
    bind, status.host = backends.of(job, Tunnel).tunnel_address() if wanted else ("", "127.0.0.1")
    status.tunnel_ports = [
        TunnelPort(site=site, role=role, replica=replica, name=port, port=listeners.bind(job.id, bind, count))
        for site, role, replica, port, count in wanted
    ]


def policy_of(backends: Backends, job: Job, ports: Sequence[Mapping[str, int]]) -> TunnelPolicy:
    """Returns a running job's tunnel policy. `ports` holds the named ports of each of its tasks here."""
    federation, status = federation_of(job)
    gone = {site for site, report in status.reports.items() if report.stage == "out"}
    # The order may be the next round's already, or the last, and name no sites.
    sites = set(status.started_with) - gone - {federation.here}
    by_port = {
        each.port + offset: (each, offset)
        for each in status.tunnel_ports
        for offset in range(federation.terms.width_of(each))
    }

    backend = backends.of(job, Tunnel)

    def is_from_a_task(connection: socket.socket) -> bool:
        return not isinstance(backend, SameMachine) or backend.is_from_a_task(job, connection)

    def is_task_address(address: str) -> bool:
        return any(address in backend.addresses(job, task) for task in job.tasks)

    bind = backend.tunnel_address()[0] if by_port else ""
    return TunnelPolicy(
        status.round,
        sites,
        bind,
        by_port,
        partial(_target, backend, job, ports),
        is_task_address,
        is_from_a_task,
        backend.private_network(job) if isinstance(backend, SameMachine) else None,
        active_sites(job),
    )


def _target(
    backend: Tunnel, job: Job, ports: Sequence[Mapping[str, int]], request: TunnelRequest
) -> tuple[str, int] | None:
    roles = federation_of(job)[0].terms.roles
    task = {(task.role, task.replica): task for task in job.tasks}.get((request.role, request.replica))
    if task is None or not 0 <= request.offset < roles[task.role].ports.get(request.name, 0):
        raise Refusal("no_such_port", f"it asked to connect to a port that job {job.id} does not declare")
    if not task.is_live:
        raise ConnectionRefusedError
    addresses = backend.addresses(job, task) if task.state == "running" else ()
    return (addresses[0], ports[task.position][request.name] + request.offset) if addresses else None
