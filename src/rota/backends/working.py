"""What a job's working folders hold beside its code. It is the same on every backend."""

from typing import NamedTuple

from rota.lifecycle.model import Job, task_slots
from rota.store.selection import Selection

STDIN = "stdin"
"""The key of a job's piped input among its inputs, and the name of the folder that it is laid out in."""


class Given(NamedTuple):
    """An input that the job file puts in the working folder."""

    path: str | None = None
    """Where it lies, if it is used in place."""
    tree: str | None = None
    file: str | None = None
    """Its name in the tree, if it is a single file."""


def placed_inputs(job: Job) -> dict[str, Given]:
    """By their paths in the folder where a task's command starts."""
    placed = job.inputs.get("placed", {})
    found = {name: placed.get(job.spec.input_paths(name)[0]) for name in job.spec.inputs}
    return {name: Given(*map(each.get, Given._fields)) for name, each in found.items() if each}


def given_trees(job: Job) -> dict[str, str]:
    """The stored ones among its inputs, and its piped input, by the name of the folder that each goes in."""
    trees = {str(at): each.tree for at, each in enumerate(placed_inputs(job).values()) if each.tree}
    return trees | ({STDIN: job.inputs[STDIN]} if job.inputs.get(STDIN) else {})


def input_links(job: Job, given: str) -> dict[str, str]:
    """Where each input's path in the working folder leads, when `given_trees` are laid out in `given`."""
    return {
        path: each.path or "/".join(filter(None, (given, str(at), each.file)))
        for at, (path, each) in enumerate(placed_inputs(job).items())
    }


def tasks_by_rank(job: Job) -> dict[str, str]:
    """Their names, in the order that their files win, each with its role's folder within the code."""
    slots, own = (
        sorted(task_slots(job.spec), key=lambda slot: job.spec.roles[slot[0]].helper),
        job.spec.role_code,
    )
    return {f"{role}-{replica}": role if role in own else "" for role, replica in slots}


def is_first_task(job: Job, role: str, replica: int) -> bool:
    """Whether it is the first of `tasks_by_rank`."""
    roles = job.spec.roles
    return replica == 0 and role == min(roles, key=lambda name: roles[name].helper)


def selection_of(job: Job, *, has_common_disk: bool) -> Selection:
    shares = has_common_disk and len(task_slots(job.spec)) > 1
    return Selection(job.spec.outputs, placed_inputs(job), shares=shares)


def code_time(job: Job) -> int:
    """The time of its code's newest files. It is a little in the past, and even, for the coarsest clocks."""
    return int(job.inputs.get("code_time") or job.submitted_at // 2 * 2 - 2)
