"""Decides which of a job's tasks take MPI ranks, and writes the hostfile that lists them."""

import re
from collections import Counter
from collections.abc import Sequence

from rota.lifecycle.model import Job
from rota.spec.accelerators import count_of
from rota.spec.launchers import text_of
from rota.spec.models import NativeSpec, Role

_SERVERS = ("ps", "tensorboard")
_WAITS = re.compile(r"(?:exec )?(?:\S*/)?(?:sleep \S+|tail -[fF] /dev/null|sshd(?: .*)?)")
_WAITS_IN_A_BRANCH = re.compile(
    r"(?:\b(?:then|else)|\] (?:\|\||&&)) (?:exec )?(?:sleep (?:inf|\d{3}|\d\d?[hd])|tail -[fF] /dev/null)"
)


def slots_by_role(spec: NativeSpec) -> dict[str, int]:
    """Returns the roles that take ranks, each with the number of ranks on one of its tasks."""
    roles = spec.roles
    workers = waiting_workers(spec) if len(roles) > 1 else []
    able = [name for name, role in roles.items() if name in workers or not role.helper] or list(roles)
    # A task with no GPU beside tasks that have some is a launcher or a server.
    counts = {name: count for name in able if (count := count_of(roles[name].resources))}
    return counts or dict.fromkeys(workers or able, 1)


def hostfile(job: Job, hosts: Sequence[str]) -> str:
    """`hosts` has an address for each task of the job, in order."""
    by_role, slots = slots_by_role(job.spec), Counter[str]()
    for task in job.tasks:
        if task.role in by_role:
            slots[hosts[task.position]] += by_role[task.role]
    return "".join(f"{host} slots={count}\n" for host, count in slots.items())


def waiting_workers(spec: NativeSpec) -> list[str]:
    """Returns the roles that exist only for another role to start ranks in."""
    roles = spec.roles
    if named := [name for name in roles if "worker" in name.lower()]:
        return [name for name in named if roles[name].helper or _only_waits(roles[name])]
    return [name for name, role in roles.items() if name not in _SERVERS and _only_waits(role)]


def has_idle_tasks(spec: NativeSpec) -> bool:
    """Returns whether tasks that could take ranks only wait, as a role or as a role's other replicas."""
    roles = spec.roles
    return any(_only_waits(roles[name]) for name in waiting_workers(spec)) or any(
        role.replicas > 1 and _WAITS_IN_A_BRANCH.search(" ".join(text_of(role).split()))
        for role in roles.values()
    )


def _only_waits(role: Role) -> bool:
    steps = [" ".join(step.split()) for step in re.split(r"[;&\n]", text_of(role))]
    last = next((step for step in reversed(steps) if step not in ("", "done", "wait")), "")
    return bool(_WAITS.fullmatch(last.removeprefix("do ")))
