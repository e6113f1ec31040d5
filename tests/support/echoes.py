"""A job whose tasks, at two sites, keep calling each other through the tunnel."""

import re

from tests.support.faults import SMALL
from tests.support.site import output
from tests.support.waiting import eventually

# A program may take any one address of a name, so it tries each.
_PROGRAM = """
import os, socket, socketserver, sys, threading, time

class Echo(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(self.rfile.read() + os.environ["ROTA_SITE"].encode())

def call(address):
    data = os.urandom(200_000)
    with socket.create_connection(address, 5) as caller:
        caller.sendall(data)
        caller.shutdown(socket.SHUT_WR)
        answer = caller.makefile("rb").read()
    return answer.removeprefix(data).decode() if answer.startswith(data) else "nobody"

server = socketserver.ThreadingTCPServer(("", int(os.environ["ROTA_PORT_RPC"])), Echo)
threading.Thread(target=server.serve_forever, daemon=True).start()
host, port = os.environ[sys.argv[1]].split(":")
while True:
    began = time.time()
    try:
        places = sorted(each[4] for each in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        print(began, "reached", *map(call, places))
    except OSError as error:
        print(began, "failed", error)
    time.sleep(0.3)
"""


def echoing(one, other):
    """The roles, for sites of these names."""
    return {
        role: {
            "sites": site,
            "command": ["python3", "-c", _PROGRAM, f"ROTA_PEER_{far}_RPC"],
            "ports": ["rpc"],
            "resources": SMALL,
        }
        for role, site, far in (("one", one, "OTHER"), ("other", other, "ONE"))
    }


def gets_through(part, *sites, since=0):
    """Until a call that began after `since` is answered, at each of the tunnel's addresses."""

    def look():
        calls = re.findall(rf"(\S+) reached {' '.join(sites)}\n", output(part, tail=5))
        return any(float(began) > since for began in calls)

    try:
        eventually(look, f"{part} to reach {sites}")
    except AssertionError as error:
        error.add_note(f"{part.reason}\n{output(part, tail=10)}")
        raise
