"""Starts real servers as forks of a process that has imported their code, which is most of a start's cost.

As a script, `serve DESCRIPTOR` is that process, and `start PATH` stands in for `python -m rota.server`.
"""

import marshal
import os
import socket
import sys
import threading

_OF_ONE_SERVER = ("ROTA_HOME", "PYTEST_CURRENT_TEST")
_FROM_THE_TEST = ("PYTHONPATH", "CUDA_VISIBLE_DEVICES")
"""A server in the background gets neither, but tests put stand-ins into it and keep it off real GPUs."""
_WORTH_A_PARENT = 2
_NETWORK = "/proc/self/ns/net"


class Forker:
    """A fork inherits what a new process would, since there is a parent for each such inheritance.

    The network namespace is the one in which the command is run.
    """

    def __init__(self, folder, server_command):
        self._folder, self._server_command = folder, server_command
        self._starts, self._parents = {}, {}
        self._lock = threading.Lock()

    def server_command(self, home, *module, **options):
        command, env = self._server_command(home, *module, **options)
        env |= {name: os.environ[name] for name in _FROM_THE_TEST if name in os.environ}
        with self._lock:
            key = _inheritance(env)
            self._starts[key] = self._starts.get(key, 0) + 1
            if module or self._starts[key] < _WORTH_A_PARENT:
                return command, env
            self._parents[key] = self._parents.get(key) or self._new_parent(env)
        return [sys.executable, "-IS", __file__, "start", self._parents[key][0]], env

    def close(self):
        for _, process in self._parents.values():
            process.communicate()

    def _new_parent(self, env):
        from subprocess import PIPE, Popen

        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(path := f"{self._folder}/{len(self._parents)}")
            listener.listen()
            command = [sys.executable, "-P", __file__, "serve", str(listener.fileno())]
            return path, Popen(command, env=env, stdin=PIPE, pass_fds=[listener.fileno()])


def _inheritance(env):
    with open("/proc/thread-self/status") as status, open("/proc/self/limits") as limits:
        own = [line for line in status if line.startswith(("Umask", "Uid", "Gid"))]
        own.append(limits.read())
    return frozenset([*own, *(each for each in env.items() if each[0] not in _OF_ONE_SERVER)])


def _start(path, *arguments):
    with socket.socket(socket.AF_UNIX) as link, open(_NETWORK, "rb") as network:
        link.connect(path)
        socket.send_fds(link, [b"!"], [0, 1, 2, network.fileno()])
        link.sendall(marshal.dumps((arguments, dict(os.environ), os.getcwd())))
        return link.recv(1)[0]


def _serve(descriptor):
    """Until its standard input ends. It returns only in a fork."""
    import ctypes
    import gc
    import select
    import signal
    from importlib import import_module

    from rota.server.__main__ import main

    gc.disable()
    extras = ["backends.kubernetes.backend", "store.db.postgres"] if "ROTA_TEST_IMAGE" in os.environ else []
    for name in ("server.serving", "control.federation.runtime.service", *extras):
        import_module(f"rota.{name}")
    gc.freeze()
    gc.enable()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.socket(fileno=int(descriptor)) as listener:
        while True:
            if sys.stdin in select.select([listener, sys.stdin], [], [])[0]:
                os._exit(0)
            link = listener.accept()[0]
            if not os.fork():
                break
            link.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with link, link.makefile("rb") as message:
        *streams, network = socket.recv_fds(link, 1, 4)[1]
        sys.argv[1:], env, folder = marshal.load(message)
        if child := os.fork():
            link.send(bytes([os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) % 256]))
            os._exit(0)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    if not os.path.samestat(os.fstat(network), os.stat(_NETWORK)):
        assert ctypes.CDLL(None).setns(network, 0) == 0
    os.close(network)
    os.environ.update(env)
    os.chdir(folder)
    return main()


if __name__ == "__main__":
    sys.exit({"serve": _serve, "start": _start}[sys.argv[1]](*sys.argv[2:]))
