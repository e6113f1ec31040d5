"""Asks Linux whose socket is at the other end of a TCP connection on this machine."""

import socket
import struct
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

_SOCK_DIAG, _BY_FAMILY, _REQUEST = 4, 20, 1
_ANY = 0xFFFFFFFF


class Owner(NamedTuple):
    uid: int
    inode: int
    """The inode is 0 once the socket is closed, and the uid is then unknown."""


def owner_of(local: tuple[str, int], remote: tuple[str, int] | None = None) -> Owner | None:
    """Returns None if there is no such socket. Without `remote`, it finds the one that listens at `local`."""
    family = socket.AF_INET6 if ":" in local[0] else socket.AF_INET
    hosts = socket.inet_pton(family, local[0]), socket.inet_pton(family, (remote or local)[0])
    ends = struct.pack("!HH16s16s", local[1], remote[1] if remote else 0, *hosts)
    body = struct.pack("BBxxI", family, socket.IPPROTO_TCP, _ANY) + ends + struct.pack("III", 1, _ANY, _ANY)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _SOCK_DIAG) as kernel:
        kernel.send(struct.pack("IHHII", 16 + len(body), _BY_FAMILY, _REQUEST, 0, 0) + body)
        answer = kernel.recv(4096)
    if struct.unpack_from("H", answer, 4)[0] != _BY_FAMILY:
        return None
    return Owner(*struct.unpack_from("II", answer, 80))


def may_be_from(connection: socket.socket, users: Collection[int]) -> bool:
    """A closed socket's owner is unknown, but it is allowed, since nothing can be read through it."""
    with suppress(OSError):
        owner = owner_of(connection.getpeername()[:2], connection.getsockname()[:2])
        return owner is None or not owner.inode or owner.uid in users
    return True
