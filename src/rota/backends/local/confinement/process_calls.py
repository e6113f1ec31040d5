"""Keeps a task that has no pid namespace from signalling or slowing any process but its own."""

import errno
import os
from contextlib import suppress

from rota.backends.local import processes
from rota.backends.local.confinement import seccomp
from rota.backends.local.confinement.calls import Call, refusal

_ON_ITSELF = "kill prlimit64 sched_setparam sched_setscheduler sched_setaffinity sched_setattr"
"""With a pid of 0, these calls act on the caller or its group."""
_SIGNALLING = "tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo"
_OF_ONE_PROCESS = {"setpriority": 0, "ioprio_set": 1}
"""With any other first argument, these calls act on a whole group or user."""
_SHARED_BY_THE_USER = "shmget shmat shmctl semget semop semctl semtimedop msgget msgsnd msgrcv msgctl"
_NEW_LISTENER = 8
RULES = (
    seccomp.Rule(_ON_ITSELF, seccomp.ALLOW, 0, 0),
    seccomp.Rule("kill", seccomp.ALLOW, 1, 0),
    seccomp.Rule(f"{_ON_ITSELF} {_SIGNALLING} {' '.join(_OF_ONE_PROCESS)}", seccomp.ASK),
    seccomp.Rule(f"pidfd_send_signal mq_open mq_unlink {_SHARED_BY_THE_USER}", seccomp.refuse(errno.ENOSYS)),
    # F_SETOWN and its kin have the kernel signal a process when a descriptor is ready.
    *(seccomp.Rule("fcntl", seccomp.refuse(errno.EPERM), 1, command) for command in (8, 15)),
    *(seccomp.Rule("ioctl", seccomp.refuse(errno.EPERM), 1, request) for request in (0x8901, 0x8902)),
    # If its supervisor died, a task could otherwise answer its own calls.
    seccomp.Rule("seccomp", seccomp.refuse(errno.EPERM), 1, _NEW_LISTENER, _NEW_LISTENER),
)


def _decide(call: Call) -> None:
    """The target is in a register, which the task cannot change meanwhile."""
    if call.name in _OF_ONE_PROCESS and call.number(0) != _OF_ONE_PROCESS[call.name]:
        raise refusal(errno.EPERM)
    target = call.number(int(call.name in _OF_ONE_PROCESS))
    if target and not _is_of_the_task(target):
        raise refusal(errno.ESRCH)
    call.allow()


def _is_of_the_task(target: int) -> bool:
    """A negative target is a process group, and all of one are in the same session."""
    for pid in processes.descendants():
        with suppress(OSError):
            if os.getpgid(pid) == -target if target < -1 else os.path.exists(f"/proc/{pid}/task/{target}"):
                return True
    return False


HANDLERS = dict.fromkeys([*_ON_ITSELF.split(), *_SIGNALLING.split(), *_OF_ONE_PROCESS], _decide)
