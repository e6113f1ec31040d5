"""Wraps Landlock, with which a process gives up access to files for itself and its children."""

import os
import stat
import struct
from collections.abc import Mapping
from contextlib import suppress

from rota.backends.local.confinement.kernel import call

_CREATE, _ADD_RULE, _RESTRICT = 444, 445, 446
_ASK_THE_VERSION, _PATH_BENEATH = 1, 1
_EXECUTE, WRITE_FILE, _READ_FILE, LIST, _MAKE_CHAR, _MAKE_BLOCK = 1, 2, 4, 8, 1 << 6, 1 << 11
MOVE, _TRUNCATE, CONNECT = 1 << 13, 1 << 14, 1 << 16
FILES = (1 << 15) - 1
"""The mask has every right that version 3 knows."""
READ = _EXECUTE | _READ_FILE | LIST
WRITE = FILES & ~(_MAKE_CHAR | _MAKE_BLOCK)
_OF_A_FILE = _EXECUTE | WRITE_FILE | _READ_FILE | _TRUNCATE | CONNECT
ABSTRACT_SOCKETS = 1
WITH_TRUNCATE, WITH_SCOPES, WITH_CONNECT = 3, 6, 9
"""Each of these versions is the first that can refuse its operation."""


def version() -> int:
    """Returns 0 where Landlock is missing or turned off."""
    with suppress(OSError):
        return call("syscall", _CREATE, None, 0, _ASK_THE_VERSION)
    return 0


def ruleset(handled: int, allowed: Mapping[str, int], scopes: int = 0) -> int:
    """Returns a descriptor for rules that refuse the `handled` rights, except beneath the paths `allowed`."""
    attributes = struct.pack("QQQ", handled, 0, scopes)
    rules = call("syscall", _CREATE, attributes, len(attributes), 0, about="Landlock")
    for path, rights in allowed.items():
        try:
            descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except (FileNotFoundError, PermissionError):
            continue
        try:
            if kept := rights & handled & (-1 if stat.S_ISDIR(os.fstat(descriptor).st_mode) else _OF_A_FILE):
                rule = struct.pack("=Qi", kept, descriptor)
                call("syscall", _ADD_RULE, rules, _PATH_BENEATH, rule, 0, about=path)
        finally:
            os.close(descriptor)
    return rules


def restrict(rules: int) -> None:
    call("syscall", _RESTRICT, rules, 0, about="Landlock")
