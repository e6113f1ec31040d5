"""NVFlare's connections through a tunnel that keeps breaking."""

import ast
import queue
import random
import select
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress

import pytest

from tests.support.servers import free_ports
from tests.support.waiting import PATIENCE, eventually

_LAUNCHER = """
import sys
from rota.formats.nvflare import reconnecting
reconnecting._RETRY_SECONDS = 0.01
for line in sys.stdin:
    print(eval(line, vars(reconnecting)), flush=True)
"""


class Pair:
    """The two launchers, as processes, and a tunnel between them that breaks after `budget()` bytes."""

    def __init__(self, stack, budget):
        self._stack, self._budget, self.breaks = stack, budget, 0
        self._tunnel = self._kept(socket.create_server(("127.0.0.1", 0)))
        stack.callback(self._tunnel.shutdown, socket.SHUT_RDWR)
        (self._port,) = free_ports(1)
        self.start_server()
        self.start_client()
        threading.Thread(target=self._accept, daemon=True).start()

    def start_server(self):
        self.server, port = self._launch(f"for_the_server('127.0.0.1', {self._port})")
        self._nvflare = self._kept(socket.create_server(("127.0.0.1", port)))
        self._nvflare.settimeout(PATIENCE)

    def start_client(self):
        self.client, self._entry = self._launch(
            f"(client := for_a_client('east', '127.0.0.1', {self._tunnel.getsockname()[1]}))[0]"
        )

    def was_down_since(self, moment):
        return evaluate(self.client, f"client[1]({moment})")

    def connect(self):
        """Returns the ends that NVFlare's client and its server have."""
        near = self._kept(socket.create_connection(("127.0.0.1", self._entry), PATIENCE))
        (far := self._kept(self._nvflare.accept()[0])).settimeout(PATIENCE)
        return near, far

    def _kept(self, resource):
        return self._stack.enter_context(resource)

    def _launch(self, call):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = self._kept(subprocess.Popen([sys.executable, "-c", _LAUNCHER], text=True, **pipes))
        return process, evaluate(process, call)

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


def evaluate(launcher, expression):
    print(expression, file=launcher.stdin, flush=True)
    return ast.literal_eval(launcher.stdout.readline())


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.mark.slow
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


@pytest.mark.slow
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


def test_a_tunnel_that_accepts_a_link_and_passes_nothing_on_is_down(stack):
    budgets = queue.Queue()
    stack.callback(budgets.put, 0)
    pair = Pair(stack, budgets.get)
    budgets.put(1000)
    near, far = pair.connect()
    far.sendall(b"!")
    assert near.recv(1) == b"!"
    before = time.monotonic()
    assert not pair.was_down_since(before)

    near.sendall(bytes(1000))
    eventually(lambda: pair.was_down_since(before), "the link to break")
    assert pair.was_down_since(time.monotonic() + 3600)

    budgets.put(10**9)
    assert stack.enter_context(far.makefile("rb")).read(1000) == bytes(1000)
    eventually(lambda: not pair.was_down_since(time.monotonic()), "the link to be answered")
    assert pair.was_down_since(before)
