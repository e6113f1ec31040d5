"""Builds the filters that refuse system calls, or pass them to the supervisor to decide."""

import ctypes
import errno
import os
import struct
from collections.abc import Iterable
from typing import NamedTuple

from rota.backends.local.confinement.kernel import NEW_USERS, call

ALLOW, ASK = 0x7FFF0000, 0x7FC00000
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_SET_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 8, 32
_FIRST_UNKNOWN = 452
"""Later calls could do what a rule forbids. Programs do without them, as on an older kernel."""
_ARCHITECTURES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
# Each call has its number on x86-64, and on Arm if that has it.
_CALLS = """
open:2 ioctl:16:29 shmget:29:194 shmat:30:196 shmctl:31:195 socket:41:198 connect:42:203 sendto:44:206
sendmsg:46:211 bind:49:200 listen:50:201 setsockopt:54:208
socketpair:53:199 kill:62:129 semget:64:190 semop:65:193 semctl:66:191
msgget:68:186 msgsnd:69:189 msgrcv:70:188 msgctl:71:187 fcntl:72:25 link:86 unlink:87 chmod:90 fchmod:91:52
chown:92 fchown:93:55 lchown:94 syslog:103:116 rt_sigqueueinfo:129:138 utime:132 setpriority:141:140
sched_setparam:142:118 sched_setscheduler:144:119 pivot_root:155:41 setxattr:188:5 lsetxattr:189:6
fsetxattr:190:7 removexattr:197:14 lremovexattr:198:15 fremovexattr:199:16 tkill:200:130
sched_setaffinity:203:122 semtimedop:220:192 tgkill:234:131 utimes:235 mq_open:240:180 mq_unlink:241:181
add_key:248:217 request_key:249:218 keyctl:250:219 ioprio_set:251:30 openat:257:56 fchownat:260:54
futimesat:261 unlinkat:263:35 linkat:265:37 fchmodat:268:53 utimensat:280:88 rt_tgsigqueueinfo:297:240
perf_event_open:298:241 prlimit64:302:261 sendmmsg:307:269 sched_setattr:314:274 seccomp:317:277 bpf:321:280
pidfd_send_signal:424:424 io_uring_setup:425:425 clone:56:220 unshare:272:97 clone3:435:435
rename:82 renameat:264:38 renameat2:316:276
"""
_COLUMN, _ARCHITECTURE = _ARCHITECTURES.get(os.uname().machine, (2, 0))
NUMBERS = {
    name: int(numbers[_COLUMN])
    for name, *numbers in (each.split(":") for each in _CALLS.split())
    if len(numbers) > _COLUMN
}


class Rule(NamedTuple):
    """The first rule that fits a call decides it. Any other call is allowed."""

    calls: str
    action: int
    argument: int | None = None
    """With an argument, the rule fits where the bits `mask` of its lower half equal `value`."""
    value: int = 0
    mask: int = 0xFFFFFFFF


def refuse(code: int) -> int:
    return 0x50000 | code


ALWAYS = (
    # No namespace covers the user's keys in the kernel, and io_uring acts without system calls.
    Rule("add_key request_key keyctl io_uring_setup bpf perf_event_open syslog", refuse(errno.ENOSYS)),
    # In its own user namespace a task could mount the server's cgroup. No filter sees the flags of clone3.
    Rule("unshare clone", refuse(errno.EPERM), 0, NEW_USERS, NEW_USERS),
    Rule("clone3", refuse(errno.ENOSYS)),
    # A socket of the family AF_VSOCK reaches the hypervisor from any network namespace.
    Rule("socket", refuse(errno.EAFNOSUPPORT), 0, 40),
    # TIOCSTI types into a terminal.
    Rule("ioctl", refuse(errno.EPERM), 1, 0x5412),
)


def install(rules: Iterable[Rule], *, listens: bool = False) -> int:
    """Installs a filter. With `listens`, returns the descriptor from which the ASK calls can be read."""
    if not NUMBERS:
        raise OSError(0, f"Rota has no seccomp filter for {os.uname().machine}")
    unknown = (_RETURN, 0, 0, refuse(errno.ENOSYS))
    steps = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, _ARCHITECTURE), unknown]
    steps += [(_LOAD, 0, 0, 0), (_IF_AT_LEAST, 0, 1, _FIRST_UNKNOWN), unknown]
    for rule in rules:
        body = [(_RETURN, 0, 0, rule.action)]
        if rule.argument is not None:
            load, match = (_LOAD, 0, 0, 16 + 8 * rule.argument), (_IF_EQUAL, 0, 1, rule.value)
            body = [load, (_AND, 0, 0, rule.mask), match, *body, (_LOAD, 0, 0, 0)]
        for name in filter(NUMBERS.__contains__, rule.calls.split()):
            steps += [(_IF_EQUAL, 0, len(body), NUMBERS[name]), *body]
    steps.append((_RETURN, 0, 0, ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    # A signal must not restart a call that the supervisor has already carried out.
    flags = _NEW_LISTENER | _WAIT_KILLABLE if listens else 0
    return call("syscall", NUMBERS["seccomp"], _SET_FILTER, flags, program, about="seccomp")
