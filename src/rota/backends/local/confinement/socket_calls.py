"""Makes and connects the sockets of a task that has no network namespace.

Landlock could allow TCP ports, but at every address, and a job's tasks choose their ports as they run.
"""

import errno
import ipaddress
import os
import socket
import struct
import threading
import zlib
from contextlib import suppress

from rota.backends.local import loopback
from rota.backends.local.confinement import kernel, seccomp
from rota.backends.local.confinement.calls import WORKING_FOLDER, Call, refusal
from rota.backends.local.confinement.plan import Plan
from rota.backends.local.confinement.view import is_within

_KIND, _FAST_OPEN, _MPTCP = 0xF, 0x20000000, 262
_MAX_ADDRESS_BYTES, _MAX_UNIX_ADDRESS_BYTES = 128, 110
_MAX_KEPT = 128
_INTERNET = (socket.AF_INET, socket.AF_INET6)
_BY_PROTOCOL = {
    b"TCP": (socket.AF_INET, socket.SOCK_STREAM),
    b"TCPv6": (socket.AF_INET6, socket.SOCK_STREAM),
    b"UDP": (socket.AF_INET, socket.SOCK_DGRAM),
    b"UDPv6": (socket.AF_INET6, socket.SOCK_DGRAM),
    b"UNIX-STREAM": (socket.AF_UNIX, socket.SOCK_STREAM),
}
RULES = (
    seccomp.Rule("socket connect bind listen", seccomp.ASK),
    # A datagram can be sent to any socket without connecting, and so can TCP's first segment.
    *(seccomp.Rule("socketpair", seccomp.ALLOW, 1, kind, _KIND) for kind in (1, 5)),
    seccomp.Rule("socketpair", seccomp.refuse(errno.EACCES)),
    seccomp.Rule("sendto sendmmsg", seccomp.refuse(errno.EOPNOTSUPP), 3, _FAST_OPEN, _FAST_OPEN),
    seccomp.Rule("sendmsg", seccomp.refuse(errno.EOPNOTSUPP), 2, _FAST_OPEN, _FAST_OPEN),
    # SO_REUSEPORT would get a task a share of the connections to another job's port, so it has no effect.
    seccomp.Rule("setsockopt", seccomp.refuse(0), 2, 15),
)


class SocketCalls:
    def __init__(self, plan: Plan, own_folders: list[str]) -> None:
        self._plan, self._own_folders = plan, own_folders
        self._kept: dict[int, int] = {}
        """Copies of unused sockets are kept by inode. A copy of one in use would keep it from closing."""
        self._connected: dict[int, None] = {}
        self._lock = threading.Lock()
        self.handlers = {
            "socket": self._make,
            "connect": self._connect,
            "bind": self._bind,
            "listen": self._listen,
        }

    def _make(self, call: Call) -> None:
        family, flags, protocol = map(call.number, range(3))
        if family == socket.AF_NETLINK and protocol == socket.NETLINK_ROUTE:
            return call.allow()
        made = self._new(family, flags & _KIND, protocol, blocks=not flags & socket.SOCK_NONBLOCK)
        self._keep(made)
        return call.give(made, closes_on_exec=bool(flags & socket.SOCK_CLOEXEC))

    def _new(self, family: int, kind: int, protocol: int = 0, *, blocks: bool) -> int:
        is_local = family == socket.AF_UNIX and kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET)
        is_plain = kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM) and protocol in (0, 6, 17)
        if not (is_local or (family in _INTERNET and is_plain)):
            raise refusal(errno.EPROTONOSUPPORT if protocol == _MPTCP else errno.EAFNOSUPPORT)
        with socket.socket(family, kind, protocol) as made:
            if not (is_local or self._plan.has_network):
                # No other machine can then reach the socket, and the task has no right to undo this.
                made.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
                if kind == socket.SOCK_DGRAM:
                    _silence(made)
            made.setblocking(blocks)
            return made.detach()

    def _keep(self, descriptor: int) -> None:
        with self._lock:
            self._kept[os.fstat(descriptor).st_ino] = descriptor
            if len(self._kept) > _MAX_KEPT:
                os.close(self._kept.pop(next(iter(self._kept))))

    def _take(self, call: Call) -> tuple[int, int | None]:
        """Returns the inode of the call's socket and, if there still is one, the copy."""
        inode = os.stat(call.descriptor(call.number(0))).st_ino
        with self._lock:
            return inode, self._kept.pop(inode, None)

    def _bind(self, call: Call) -> None:
        """Landlock decides where a socket's file may be made."""
        address, (_, copy) = _address(call), self._take(call)
        try:
            if copy is None or not _is_abstract(address):
                return call.allow()
            kernel.call("bind", copy, own := self._within_the_job(address), len(own))
            return call.succeed()
        finally:
            if copy is not None:
                os.close(copy)

    def _listen(self, call: Call) -> None:
        inode, copy = self._take(call)
        if copy is not None:
            os.close(copy)
        with open(self._plan.network_path, "ab", buffering=0) as listeners:
            listeners.write(b"%d\n" % inode)
        call.allow()

    def _connect(self, call: Call) -> None:
        address, (inode, copy) = _address(call), self._take(call)
        if copy is None:
            if inode in self._connected:
                raise refusal(errno.EISCONN)
            copy = self._in_place_of(call)
        if os.get_blocking(copy):
            threading.Thread(target=self._carry_out, args=(call, copy, address), daemon=True).start()
        else:
            self._carry_out(call, copy, address)

    def _in_place_of(self, call: Call) -> int:
        """A socket that was bound first has no copy, so a new one of its kind takes its place."""
        path = call.descriptor(call.number(0))
        if (kind := _BY_PROTOCOL.get(os.getxattr(path, "system.sockprotoname").rstrip(b"\0"))) is None:
            raise refusal(errno.EOPNOTSUPP)
        with open(path.replace("/fd/", "/fdinfo/")) as info:
            flags = int(info.read().partition("flags:")[2].split()[0], 8)
        made = self._new(*kind, blocks=not flags & os.O_NONBLOCK)
        try:
            call.replace(call.number(0), made)
        except OSError:
            os.close(made)
            raise
        return made

    def _carry_out(self, call: Call, copy: int, address: bytes) -> None:
        with socket.socket(fileno=copy) as sock:
            code = None
            try:
                self._connect_checked(call, sock, address)
            except OSError as error:
                code = error.errno or errno.EPERM
            if code in (None, errno.EINPROGRESS) and sock.type != socket.SOCK_DGRAM:
                with self._lock:
                    self._connected[os.fstat(copy).st_ino] = None
                    if len(self._connected) > _MAX_KEPT**2:
                        del self._connected[next(iter(self._connected))]
            else:
                self._keep(sock.detach())
        call.fail(code) if code else call.succeed()

    def _connect_checked(self, call: Call, sock: socket.socket, address: bytes) -> None:
        family = struct.unpack_from("H", address)[0]
        if family == socket.AF_UNIX and not _is_abstract(address):
            with call.pinned(WORKING_FOLDER, os.fsdecode(address[2:].partition(b"\0")[0])) as pin:
                if not any(is_within(os.readlink(pin), folder) for folder in self._own_folders):
                    raise refusal(errno.EACCES)
                kernel.call("connect", sock.fileno(), own := address[:2] + pin.encode(), len(own))
            return
        if family == socket.AF_UNIX:
            address = self._within_the_job(address)
        elif not self._plan.has_network:
            if sock.type != socket.SOCK_STREAM or family not in _INTERNET:
                raise refusal(errno.ENETUNREACH)
            self._require_own_port(family, address.ljust(24, b"\0"))
        kernel.call("connect", sock.fileno(), address, len(address))

    def _require_own_port(self, family: int, address: bytes) -> None:
        port = struct.unpack_from("!H", address, 2)[0]
        host = ipaddress.ip_address(address[4:8] if family == socket.AF_INET else address[8:24])
        host = getattr(host, "ipv4_mapped", None) or host
        if host.is_unspecified:
            host = ipaddress.ip_address("127.0.0.1" if host.version == 4 else "::1")
        if port in self._plan.tunnel_ports and str(host) == "127.0.0.1":
            return
        if owner := loopback.owner_of((str(host), port)):
            with suppress(FileNotFoundError), open(self._plan.network_path, "rb") as listeners:
                if b"%d\n" % owner.inode in listeners:
                    return
        raise refusal(errno.ECONNREFUSED if host.is_loopback else errno.ENETUNREACH)

    def _within_the_job(self, address: bytes) -> bytes:
        """Each job has abstract names of its own, as in a network namespace."""
        own = address[:3] + b"rota-%08x-" % zlib.crc32(os.fsencode(self._plan.network_path)) + address[3:]
        if len(own) > _MAX_UNIX_ADDRESS_BYTES:
            return own[: _MAX_UNIX_ADDRESS_BYTES - 8] + b"%08x" % zlib.crc32(address)
        return own


def _silence(sock: socket.socket) -> None:
    """Programs ask about interfaces through a UDP socket, so they get one, which can never send.

    Linux reports an error for a socket that is not connected, and shuts it down all the same.
    """
    with suppress(OSError):
        sock.shutdown(socket.SHUT_RDWR)


def require_support() -> None:
    """Raises OSError unless the kernel does what this module counts on."""
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.socket(type=socket.SOCK_DGRAM) as silent:
        if loopback.owner_of(listener.getsockname()) is None:
            raise OSError(0, "the kernel does not say whose a socket is, since it lacks tcp_diag")
        silent.bind(("127.0.0.1", 0))
        _silence(silent)
        with suppress(BrokenPipeError):
            silent.sendto(b"", silent.getsockname())
            raise OSError(0, "the kernel lets a UDP socket send after it was shut down")


def _address(call: Call) -> bytes:
    if not 2 <= call.number(2) <= _MAX_ADDRESS_BYTES or len(found := call.read(1, call.number(2))) < 2:
        raise refusal(errno.EINVAL)
    return found


def _is_abstract(address: bytes) -> bool:
    return address[:3] == struct.pack("Hx", socket.AF_UNIX)
