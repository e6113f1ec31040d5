"""A site with two replicas, each at an address of its own, and a plain site that dials one of them."""

import asyncio
import os
import socket
import time

import pytest

from rota.control.federation.runtime.leader_proxy import LeaderProxy
from rota.peering import handshake
from rota.peering.pipe import Socket
from tests.support import needs
from tests.support.cluster import kubectl, variable
from tests.support.echoes import echoing, gets_through
from tests.support.faults import SMALL, block, nothing_is_left, sees
from tests.support.http import request
from tests.support.networks import Network, ip
from tests.support.people import call
from tests.support.servers import free_ports
from tests.support.site import output
from tests.support.sites import (
    PROJECT,
    agreed,
    approve,
    bind,
    found,
    named,
    pair,
    part_at,
    peer_of,
    variables_of,
)
from tests.support.waiting import awaited, eventually

UNUSED_IMAGE = f"dev.local/unused@sha256:{'4' * 64}"
"""Another site's job is reviewed only if its image has a digest."""


@pytest.fixture
def sites(postgres, tmp_path):
    """North's replicas `near` and `far`, of which `far` leads, and south.

    Both replicas open the same ports, so `far` has a network namespace of its own. From there it reaches the
    database and the cluster's API, but only `near` and the pods reach each other.
    """
    image = variable("ROTA_TEST_IMAGE", "a Kubernetes cluster, and an image on it")
    host = variable("ROTA_TEST_HOST", "an address at which pods reach this machine")
    if f"//{host}:" not in kubectl("config", "view", "--minify", "-o", "jsonpath={..cluster.server}"):
        needs.missing("a cluster whose API is at ROTA_TEST_HOST")
    common = {"database": postgres.new_database(), "storage": f"{tmp_path}/storage"}
    for name in ("token_file", "secret_key_file"):
        (tmp_path / name).write_text(os.urandom(16).hex())
        common[name] = str(tmp_path / name)
    alias = {"spec": {"hostAliases": [{"ip": host, "hostnames": ["tunnel.test"]}]}}
    with Network(tmp_path) as network:
        near = network.add_cluster_site("near", image=image, tunnel_host="tunnel.test", pod_patch=alias)
        far, south = network.add_site("far", listens=True), network.add_site("south")
        ip("route", "add", host, "via", near.host.address, namespace=far.host.namespace)
        for replica in (near, far):
            replica.configure(**near.settings | common | {"listen": {"host": replica.host.address}})
            replica.name = "north"
        far.start()
        eventually(lambda: is_leader(far), "the first replica to lead")
        network.restore()
        yield near, far, named(south, "south")


def is_leader(replica):
    return replica.client.status()["leads"]


def listen(replica, port, reached_at):
    address = f"{reached_at.host.address}:{port}"
    call(replica, "PUT", "/site", {"name": "north", "listen": f"0.0.0.0:{port}", "address": address})
    return address


def swap(leader, follower):
    """Started any sooner, the killed one would take its own lease back."""
    leader.kill_server()
    eventually(lambda: is_leader(follower), "the follower to take over")
    leader.start()
    assert not is_leader(leader)


@pytest.mark.cluster
@pytest.mark.slow
def test_a_follower_serves_peers_and_tasks_and_takes_over_from_a_killed_leader(sites):
    """Changes are made through the follower, which south also dials until the second takeover."""
    near, far, south = sites
    (port,) = free_ports(1)

    listen(near, port, reached_at=near)
    pair(near, south)
    found(near, south)
    bind(near, "rows", 1200, "peer_readable")
    eventually(lambda: variables_of(south, near) == {"rows": 1200}, "south to hear of the variable")
    # With no room at south, this one gets as far as north's reservation, and needs no image there.
    blocker = block(south, "default")
    patiently = {"project": PROJECT, "site_timeout": 600, "grace": 1}
    theirs = south.submit("true", sites="all", image=UNUSED_IMAGE, resources=SMALL, **patiently)
    ours = near.submit(roles=echoing("north", "south"), **patiently)
    sees(south, theirs, near, "review", "review")
    sees(near, ours, south, "review", "review")

    address = listen(near, port, reached_at=far)
    eventually(lambda: peer_of(south, "north")["address"] == address, "south to hear of the address")
    swap(far, near)
    approve(theirs, far)
    sees(south, theirs, far, "starting")
    part_at(far, theirs).cancel()
    agreed(theirs, [far, south], "cancelled")
    blocker.cancel()
    there = part_at(south, approve(ours, south))
    gets_through(part_at(far, ours), "south")
    gets_through(there, "north")

    # The pod keeps its address for the tunnel, which is now the follower's.
    swap(near, far)
    gets_through(ours, "south", since=time.time())

    near.cli("site", "rotate")
    renewed = call(far, "GET", "/site")["expires_at"]
    eventually(lambda: peer_of(south, "north")["expires_at"] == renewed, "the new certificate")
    gets_through(ours, "south", since=time.time())
    there.share("logs")
    assert "reached north" in output(ours.at("south"))

    near.cli("site", "revoke", "south")
    eventually(lambda: peer_of(south, "north")["trouble"] == "it has revoked this site", "the revocation")
    # As the leader does, it gives a link that is down a moment to come back.
    asked = time.monotonic()
    assert request(near, "GET", f"/api/v1/jobs/{ours.id}/sites/south/logs")[0] == 503
    assert time.monotonic() - asked > 1
    assert [info["attempt"] for info in agreed(ours, [near, south], "cancelled")] == [1, 1]
    assert (is_leader(near), is_leader(far)) == (False, True)
    nothing_is_left([near, south])


async def heard_by_a_waiting_peer(scratch, leader, *, is_leader):
    proxy, (caller, called) = LeaderProxy(scratch), socket.socketpair()
    reader, writer = await asyncio.open_connection(sock=caller)
    proxy.forward_peer(called)
    await asyncio.sleep(0)
    await proxy.update(None, leader, set(), is_leader=is_leader)
    heard = await reader.read()
    writer.close()
    await proxy.close()
    return heard


def test_a_peer_that_comes_before_the_leader_has_an_address_is_handed_on_once_it_has(tmp_path):
    def greet(_, answer):
        answer.write(b"the leader")
        answer.close()

    async def forward_peer():
        async with await asyncio.start_server(greet, "127.0.0.1", 0) as leader:
            address = f"127.0.0.1:{leader.sockets[0].getsockname()[1]}"
            return await heard_by_a_waiting_peer(tmp_path, address, is_leader=False)

    assert awaited(forward_peer()) == b"the leader"


def test_a_peer_that_waits_for_the_leaders_address_is_let_go_when_this_replica_leads(tmp_path, monkeypatch):
    monkeypatch.setattr(handshake, "TIMEOUT", None)
    assert awaited(heard_by_a_waiting_peer(tmp_path, None, is_leader=True)) == b""


def test_a_connection_that_ends_well_still_delivers_what_a_slow_reader_has_not_taken():
    sent = os.urandom(32_000)

    async def carry(sock):
        with Socket(sock) as end:
            await end.write(sent)

    with socket.create_server(("127.0.0.1", 0)) as door, socket.socket() as task:
        task.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        task.connect(door.getsockname())
        accepted = door.accept()[0]
        accepted.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4 * len(sent))
        awaited(carry(accepted))
        with task.makefile("rb") as stream:
            assert stream.read() == sent


def test_a_connection_that_is_closed_by_the_servers_death_does_not_seem_complete():
    async def carry_and_die(sock):
        Socket(sock)
        sock.close()

    with socket.create_server(("127.0.0.1", 0)) as door, socket.create_connection(door.getsockname()) as task:
        awaited(carry_and_die(door.accept()[0]))
        with pytest.raises(ConnectionResetError):
            task.recv(1)
