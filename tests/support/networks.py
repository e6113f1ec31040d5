"""Sites in network namespaces of their own, joined by cables that a test can cut."""

import os
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from rota.client import personal, server_environment
from tests.conftest import MACHINE
from tests.support import needs
from tests.support.cluster import ClusterSite
from tests.support.site import Site
from tests.support.sites import named

PEER_PORT = 7447


def ip(*arguments, namespace=None):
    command = [needs.program("ip"), *["-n", namespace] * bool(namespace), *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, f"{command}: {result.stderr}"
    return result.stdout


class Host:
    """A namespace's place on the network. With None for a namespace, it is the test's own."""

    def __init__(self, network, namespace, number):
        self._network, self.namespace = network, namespace
        self.address = f"{network.prefix}.{number}"
        self._cable, self._socket = f"{network.name}c{number}", f"port{number}"
        ends = ("name", self._cable, "type", "veth", "peer", "name", self._socket, "netns", network.name)
        ip("link", "add", *ends, namespace=namespace)
        network.cleanup.callback(ip, "link", "delete", self._cable, namespace=namespace)
        _raise(self._cable, f"{self.address}/24", namespace)
        self.mend()

    def run(self, *command, check=True, **options):
        entering = [needs.program("nsenter"), f"--net=/run/netns/{self.namespace}"] if self.namespace else []
        result = subprocess.run([*entering, *command], capture_output=True, text=True, **options)
        assert result.returncode == 0 or not check, f"{command}: {result.stderr}"
        return result

    def cut(self):
        """Packets vanish, and neither end is told."""
        ip("link", "set", self._socket, "nomaster", namespace=self._network.name)

    def mend(self):
        ip("link", "set", self._socket, "master", "switch", "up", namespace=self._network.name)

    def throttle(self):
        slowly = ("tbf", "rate", "400kbit", "burst", "4k", "limit", "16k")
        self.run("tc", "qdisc", "add", "dev", self._cable, "root", *slowly)

    def unthrottle(self):
        self.run("tc", "qdisc", "delete", "dev", self._cable, "root", check=False)

    def forget_connections(self):
        """As a loss of power does. On a kernel that cannot, the links' silence ends them, later."""
        self.run("ss", "--kill", "--tcp", "dst", f"{self._network.prefix}.0/24", check=False)

    def shut_out_callers(self):
        """As a firewall does, which does not even say that a connection is unknown to it."""
        dropping = ("-p", "tcp", "-j", "DROP")
        self.run(needs.program("iptables"), "-A", "INPUT", "-i", self._cable, *dropping, "--syn")
        self.run("iptables", "-A", "OUTPUT", "-o", self._cable, *dropping, "--tcp-flags", "RST", "RST")


class NetworkedSite(Site):
    """The test reaches its API over a cable of its own, which leads nowhere else."""

    def __init__(self, folder, host, api_address, shared):
        self.host = host
        super().__init__(folder, {"local": MACHINE, "listen": {"host": api_address}}, shared)

    def start(self):
        if not self.home.is_served():
            command, env = server_environment.server_command(self.home)
            self.host.run(*command, "--detach", env=env, stdin=subprocess.DEVNULL)


class NetworkedClusterSite(ClusterSite):
    """Its server stays on the cluster's network, where the test is."""

    def start(self):
        personal.ensure_running(self.home)


class Network:
    """One switch. Its addresses are of those that are set aside for testing networks."""

    def __init__(self, folder):
        needs.root()
        if subprocess.run([needs.program("unshare"), "--net", "true"], capture_output=True).returncode:
            needs.missing("the right to make network namespaces")
        routes = ip("route")
        free = [n for n in range(256) if f"198.18.{n}." not in routes and f"198.19.{n}." not in routes]
        self._subnet, self._folder = random.SystemRandom().choice(free), folder
        self.name, self.prefix = f"rota{os.urandom(3).hex()}", f"198.18.{self._subnet}"
        self.cleanup, self.sites, self._hosts = ExitStack(), [], 0

    def __enter__(self):
        with self.cleanup:
            self._namespace(self.name)
            ip("link", "add", "name", "switch", "up", "type", "bridge", namespace=self.name)
            self.cleanup = self.cleanup.pop_all()
        return self

    def __exit__(self, *_):
        with self.cleanup:
            self.restore()

    def add_site(self, name, *, listens=False, shared=None):
        """It has no server before `restore`, and no name before `start`."""
        host = self._host(self._namespace(f"{self.name}-{name}"))
        if not listens:
            host.shut_out_callers()
        # Or TCP, having backed off in a partition, takes as long again to notice its end. Old kernels do.
        often = "cd /proc/sys/net/ipv4 && echo 1000 >tcp_rto_max_ms && echo 255 >tcp_retries2"
        host.run("sh", "-c", often, check=False)
        cable = f"{self.name}a{self._hosts}"
        near, far = (f"198.19.{self._subnet}.{4 * self._hosts + end}" for end in (1, 2))
        ip("link", "add", "name", cable, "type", "veth", "peer", "name", "api", "netns", host.namespace)
        self.cleanup.callback(ip, "link", "delete", cable)
        _raise(cable, f"{near}/30", None)
        _raise("api", f"{far}/30", host.namespace)
        site = NetworkedSite(self._folder_for(name), host, far, shared or self._folder / "shared")
        return self._keep(site, name, f"{host.address}:{PEER_PORT}" if listens else None)

    def add_cluster_site(self, name, **kubernetes):
        site = NetworkedClusterSite(self._folder_for(name), **kubernetes)
        self._keep(site, name, None).host = self.own_host()
        return site

    def own_host(self):
        return self._host(None)

    def start(self):
        self.restore()
        for site in self.sites:
            named(site, site.name, site.listen)

    def restore(self):
        """Every server runs, and every cable is whole."""
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda site: site.start(), self.sites))
        for site in self.sites:
            site.host.unthrottle()
            site.host.mend()

    def _keep(self, site, name, listen):
        site.name, site.listen = name, listen
        self.cleanup.callback(site.close)
        self.sites.append(site)
        return site

    def _folder_for(self, name):
        (self._folder / name).mkdir()
        return self._folder / name

    def _host(self, namespace):
        self._hosts += 1
        return Host(self, namespace, self._hosts)

    def _namespace(self, name):
        ip("netns", "add", name)
        self.cleanup.callback(ip, "netns", "delete", name)
        ip("link", "set", "lo", "up", namespace=name)
        return name


def _raise(device, address, namespace):
    ip("address", "add", address, "dev", device, namespace=namespace)
    ip("link", "set", device, "up", namespace=namespace)
