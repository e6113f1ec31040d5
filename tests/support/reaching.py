"""A task that tries the files, sockets and processes that its test names, and prints which it reached."""

import fcntl
import json
import multiprocessing
import os
import resource
import signal
import socket
import subprocess
import sys
import tempfile
import time
from multiprocessing import shared_memory
from pathlib import Path


def connect(address, family=socket.AF_INET):
    with socket.socket(family) as sock:
        sock.connect(address)


def send_datagram(address, family=socket.AF_INET):
    with socket.socket(family, socket.SOCK_DGRAM) as sock:
        sock.sendto(b"out", address)


WAYS = {
    "read": lambda path: Path(path).read_bytes(),
    "write": lambda path: Path(path).write_text("changed"),
    "truncate": lambda path: os.truncate(path, 0),
    "chmod": lambda path: os.chmod(path, 0o666),
    "touch": lambda path: os.utime(path, (1, 1)),
    "link": lambda path: os.link(path, "second-name"),
    "run": lambda line: subprocess.run(line, shell=True, check=True, capture_output=True),
    "tcp": lambda port: connect(("127.0.0.1", port)),
    "unix": lambda path: connect(path, socket.AF_UNIX),
    "udp": lambda port: send_datagram(("127.0.0.1", port)),
    "datagram": lambda path: send_datagram(path, socket.AF_UNIX),
    "signal": lambda pid: os.kill(pid, signal.SIGTERM),
    "limit": lambda pid: resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, 3)),
}


def reached(tries):
    found = []
    for way, target in tries:
        try:
            WAYS[way](target)
        except (OSError, subprocess.CalledProcessError):
            continue
        found.append([way, target])
    return found


def work_as_programs_do():
    with multiprocessing.Manager() as manager, multiprocessing.Pool(1) as pool:
        assert manager.list(pool.map(abs, [-1]))[0] == 1
    block = shared_memory.SharedMemory(create=True, size=8)
    block.buf[0] = 7
    again = shared_memory.SharedMemory(block.name)
    assert again.buf[0] == 7
    block.unlink()
    for folder in (tempfile.gettempdir(), Path.home(), ".", os.environ["ROTA_CHECKPOINT_DIR"]):
        for way in ("write", "chmod", "touch"):
            WAYS[way](f"{folder}/own")
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        # Open MPI asks for an interface's address so.
        fcntl.ioctl(sock, 0x8915, b"lo".ljust(40, b"\0"))
    with subprocess.Popen(["sleep", "600"]) as child:
        child.terminate()


def meet_the_other_task():
    """They use a port that nobody declared, as gloo and NCCL do."""
    note = Path(os.environ["ROTA_CHECKPOINT_DIR"], "port")
    if os.environ["ROTA_INDEX"] == "0":
        with socket.create_server(("", 0)) as listener:
            note.with_suffix(".new").write_text(str(listener.getsockname()[1]))
            note.with_suffix(".new").rename(note)
            assert listener.accept()[0].recv(5) == b"hello"
        return
    while not note.exists():
        time.sleep(0.05)
    with socket.create_connection(("localhost", int(note.read_text()))) as sock:
        sock.sendall(b"hello")


if __name__ == "__main__":
    if os.environ["ROTA_INDEX"] == "0":
        print(json.dumps(reached(json.loads(Path(sys.argv[1]).read_text()))))
        work_as_programs_do()
    meet_the_other_task()
