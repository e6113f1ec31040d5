"""A site on Kubernetes, with one that listens and one that only dials out, each on a network of its own."""

import json
import os
import time
from contextlib import closing

import pytest

from tests.support.cluster import ClusterSite, control, kubectl, variable
from tests.support.echoes import echoing, gets_through
from tests.support.faults import SMALL, federate, frozen, nothing_is_left, survive_at_each_step
from tests.support.networks import Network
from tests.support.site import Site, finished, output, printed, reaches
from tests.support.sites import agreed, approve, found, named, pair, part_at, peer_of, refusals
from tests.support.waiting import eventually

pytestmark = [pytest.mark.cluster, pytest.mark.slow, pytest.mark.xdist_group("sites")]

BY_TAG, BY_DIGEST = "dev.local/federated:latest", f"dev.local/federated@sha256:{'3' * 64}"


def nodes_know_the_image():
    nodes = json.loads(kubectl("get", "nodes", "-o", "json"))["items"]
    known = ([set(image["names"] or ()) for image in node["status"].get("images", [])] for node in nodes)
    return all(any(names >= {BY_TAG, BY_DIGEST} for names in each) for each in known)


@pytest.fixture(scope="module")
def _long_lived_network(tmp_path_factory):
    """North listens, and west is on Kubernetes."""
    variable("ROTA_TEST_IMAGE", "a Kubernetes cluster, and an image on it")
    host = variable("ROTA_TEST_HOST", "an address at which pods reach this machine")
    layer = tmp_path_factory.mktemp("layer")
    (layer / "edition").write_text("reviewed\n")
    with Network(tmp_path_factory.mktemp("network")) as network:
        # A pull would give an image both its names.
        for name in () if nodes_know_the_image() else (BY_DIGEST, BY_TAG):
            control("image", name, layer)
        west = network.add_cluster_site("west", image=BY_DIGEST, tunnel_host=host)
        west.set(allow={"host_paths": [f"{west.disk}/kept"]})
        network.add_site("north", listens=True, shared=west.shared)
        network.add_site("south", shared=west.shared)
        network.sites.append(network.sites.pop(0))
        network.start()
        federate(network.sites)
        yield network


@pytest.mark.parametrize(
    ("part", "fault"),
    [
        ("participant", "partition"),
        ("coordinator", "coordinator killed"),
    ],
)
def test_every_step_of_the_start_survives(network, part, fault):
    north, _, west = network.sites
    survive_at_each_step(network, *((north, west) if part == "participant" else (west, north)), fault)


def test_a_pod_and_a_local_task_reach_each_other_also_after_a_crash(network):
    north, south, west = network.sites
    job = approve(south.submit(roles=echoing("south", "west")), west)
    gets_through(part_at(west, job), "south", since=0)
    ((policy,), (pod,)) = west.get("networkpolicies", job), west.get("pods", job)
    own, names, tunnel = policy["spec"]["egress"]
    env = {
        each["name"]: each.get("value") for one in pod["spec"]["containers"] for each in one.get("env", ())
    }
    (door,) = (value for name, value in env.items() if name.startswith("ROTA_PEER_ONE"))
    assert policy["spec"]["policyTypes"] == ["Ingress", "Egress"]
    assert (own, {each["port"] for each in names["ports"]}) == (
        {"to": [{"podSelector": policy["spec"]["podSelector"]}]},
        {53, 5353},
    )
    host, port = door.split(":")
    assert tunnel == {
        "to": [{"ipBlock": {"cidr": f"{host}/32"}}],
        "ports": [{"protocol": "TCP", "port": int(port)}],
    }
    for killed in (None, west, south):
        if killed:
            killed.kill_server()
            killed.start()
        since = time.time()
        gets_through(job, "west", since=since)
        gets_through(part_at(west, job), "south", since=since)
    job.cancel()
    assert [info["attempt"] for info in agreed(job, [south, west], "cancelled")] == [1, 1]
    nothing_is_left([north, south, west])


def test_a_peer_mounts_only_what_the_site_allows(network):
    north, _, west = network.sites

    def mounting(path):
        volumes = [{"host_path": str(path), "mount": "/data"}]
        return north.submit("cat /data/rows", sites="west", volumes=volumes, resources=SMALL)

    (west.disk / "private").mkdir()
    here, there = agreed(job := mounting(west.disk / "private"), [north, west], "failed")
    assert here["reason"] == "cannot start: west (its queue, quotas or rules do not allow it)"
    assert (there["attempt"], west.get("pods", job), "allow.host_paths" in refusals(west)[0]) == (0, [], True)

    (west.disk / "kept/rows").write_text("1200\n")
    job = approve(mounting(west.disk / "kept"), west)
    printed(part_at(west, job), "1200")
    finished(job)


def test_the_approval_binds_the_digest_of_the_image(network):
    north, _, west = network.sites
    unknown = north.submit("true", sites="west", image="dev.local/unknown:1")
    assert "NAME@sha256:DIGEST" in agreed(unknown, [north, west], "failed")[1]["reason"]

    eventually(nodes_know_the_image, "the nodes to report the image")
    gate = west.gate()
    job = north.submit(f"cat /edition; {gate.wait}", sites="west", image=BY_TAG, resources=SMALL)
    part = reaches(part_at(west, job), "review")
    assert BY_DIGEST in west.cli("review", job.id).stdout
    west.cli("project", "edit", "study", "--network")
    part.approve()
    printed(part, "reviewed")
    west.cli("project", "edit", "study", "--no-network")
    assert (
        "give the project's queue a volume"
        in west.cli("project", "edit", "study", "--read", "/srv", exits=2).stderr
    )
    assert [each["spec"]["policyTypes"] for each in west.get("networkpolicies", job)] == [["Ingress"]]
    (pod,) = west.get("pods", job)
    assert {each["image"] for each in pod["spec"]["containers"] if each["name"] != "owner"} == {BY_DIGEST}
    gate.open()
    agreed(job, [north, west])


def test_a_frozen_leader_that_wakes_up_does_not_unlink_the_peers(network, tmp_path, postgres):
    north = network.sites[0]
    shared = {"database": postgres.new_database(), "storage": str(tmp_path / "storage")}
    for name in ("token_file", "secret_key_file"):
        (tmp_path / name).write_text(os.urandom(16).hex())
        shared[name] = str(tmp_path / name)
    with (
        closing(named(ClusterSite(tmp_path / "first", shared), "twins")) as leader,
        closing(Site(tmp_path / "second", leader.settings, leader.shared)) as other,
    ):
        other.name = leader.name
        pair(north, leader)
        found(north, leader, name="twinned")
        assert not other.client.status()["leads"]
        with frozen(leader):
            eventually(lambda: other.client.status()["leads"], "the other to take over")
            finished(approve(other.submit("true", project="twinned", sites="north"), north))
        eventually(lambda: "no longer leads" in leader.home.server_log.read_text())
        job = approve(leader.submit("echo ran", project="twinned", sites="north"), north)
        finished(job)
        part_at(north, job).share("logs")
        assert (output(job.at("north")), peer_of(leader, "north")["state"]) == ("ran\n", "linked")
