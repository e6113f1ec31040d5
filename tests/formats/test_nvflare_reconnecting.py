"""NVFlare's connections through a tunnel that keeps breaking."""

import random
import select
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress

import pytest

from tests.support.servers import free_ports
from tests.support.waiting import PATIENCE

_LAUNCHER = """
import sys
from rota.formats.nvflare import reconnecting
reconnecting._RETRY_SECONDS = 0.01
print(eval(sys.argv[1], vars(reconnecting)), flush=True)
sys.stdin.read()
"""


class Pair:
    """The two launchers, as processes, and a tunnel between them that breaks after `budget()` bytes."""

    def __init__(self, stack, budget):
        self._stack, self._budget, self.breaks = stack, budget, 0
        self._nvflare, self._tunnel = (self._kept(socket.create_server(("127.0.0.1", 0))) for _ in range(2))
        self._nvflare.settimeout(PATIENCE)
        stack.callback(self._tunnel.shutdown, socket.SHUT_RDWR)
        (self._port,) = free_ports(1)
        self.start_server()
        self.start_client()
        threading.Thread(target=self._accept, daemon=True).start()

    def start_server(self):
        self.server, _ = self._launch(f"for_the_server('127.0.0.1', {self._port}, {port_of(self._nvflare)})")

    def start_client(self):
        self.client, self._entry = self._launch(f"for_a_client('east', '127.0.0.1', {port_of(self._tunnel)})")

    def connect(self):
        """Returns the ends that NVFlare's client and its server have."""
        near = self._kept(socket.create_connection(("127.0.0.1", int(self._entry)), PATIENCE))
        (far := self._kept(self._nvflare.accept()[0])).settimeout(PATIENCE)
        return near, far

    def _kept(self, resource):
        return self._stack.enter_context(resource)

    def _launch(self, call):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = self._kept(subprocess.Popen([sys.executable, "-c", _LAUNCHER, call], **pipes))
        return process, process.stdout.readline()

    def _accept(self):
        with suppress(OSError):
            while near := self._tunnel.accept()[0]:
                threading.Thread(target=self._carry, args=[near, self._budget()], daemon=True).start()

    def _carry(self, near, budget):
        with near, suppress(OSError), socket.create_connection(("127.0.0.1", self._port)) as far:
            while budget > 0:
                for source in select.select([near, far], [], [])[0]:
                    if not (data := source.recv(min(max(budget, 1), 65536))):
                        return
                    (far if source is near else near).sendall(data)
                    budget -= len(data)
            self.breaks += 1


def port_of(listener):
    return listener.getsockname()[1]


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


def test_every_byte_arrives_once_and_in_order_and_so_does_the_end(stack):
    chance = random.Random(0)
    pair = Pair(stack, lambda: chance.choice([5, 40, 100_000, 1_500_000]))
    for closer in (0, 1):
        ends = pair.connect()
        readers = [stack.enter_context(end.makefile("rb")) for end in ends]
        for turn, size in enumerate([1, 1, 3_000_000, 70_000, 10, 3_000_000]):
            data = random.Random(turn).randbytes(size)
            (sending := threading.Thread(target=ends[turn % 2].sendall, args=[data])).start()
            assert readers[1 - turn % 2].read(size) == data
            sending.join()
        ends[closer].sendall(b"last")
        ends[closer].shutdown(socket.SHUT_RDWR)
        assert readers[1 - closer].read() == b"last"
    assert pair.breaks > 10


def test_a_launcher_that_starts_again_ends_the_connections_of_its_earlier_run(stack):
    pair = Pair(stack, lambda: 10**9)
    _, far = pair.connect()
    pair.client.kill()
    pair.start_client()
    near, new = pair.connect()
    assert far.recv(1) == b""

    new.sendall(b"!")
    assert near.recv(1) == b"!"
    pair.server.kill()
    pair.server.wait()
    pair.start_server()
    assert near.recv(1) == b""
    near, far = pair.connect()
    near.sendall(b"?")
    assert far.recv(1) == b"?"
