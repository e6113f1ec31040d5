"""Says what a job's working folders hold beside its code, on every backend."""

from typing import NamedTuple

from rota.lifecycle.model import Job, slots_by_rank, task_slots
from rota.store.files.selection import Selection

STDIN = "stdin"
"""This name is both the key of a job's piped input in `Job.inputs` and the folder that holds it."""


class PlacedInput(NamedTuple):
    path: str | None = None
    """An input that is used in place has this path."""
    tree: str | None = None
    file: str | None = None
    """An input that is a single file has this name in the tree."""


def placed_inputs(job: Job) -> dict[str, PlacedInput]:
    """Returns the inputs by their paths in the folder where a task's command starts."""
    placed = job.inputs.get("placed", {})
    found = {name: placed.get(job.spec.input_paths(name)[0]) for name in job.spec.inputs}
    return {name: PlacedInput(*map(each.get, PlacedInput._fields)) for name, each in found.items() if each}


def placed_trees(job: Job) -> dict[str, str]:
    """Returns the trees of the stored inputs and of stdin, by the name of the folder that each goes in."""
    trees = {str(at): each.tree for at, each in enumerate(placed_inputs(job).values()) if each.tree}
    return trees | ({STDIN: job.inputs[STDIN]} if job.inputs.get(STDIN) else {})


def input_links(job: Job, folder: str) -> dict[str, str]:
    """Returns where each input's path in the working folder leads, with `placed_trees` in `folder`."""
    return {
        path: each.path or "/".join(filter(None, (folder, str(at), each.file)))
        for at, (path, each) in enumerate(placed_inputs(job).items())
    }


def tasks_by_rank(job: Job) -> dict[str, str]:
    """Maps task names, in the order that their files win, to their roles' folders within the code."""
    own = job.spec.role_code
    return {f"{role}-{replica}": role if role in own else "" for role, replica in slots_by_rank(job.spec)}


def is_first_task(job: Job, role: str, replica: int) -> bool:
    roles = job.spec.roles
    return replica == 0 and role == min(roles, key=lambda name: roles[name].helper)


def selection_of(job: Job, *, has_common_disk: bool) -> Selection:
    shares = has_common_disk and len(task_slots(job.spec)) > 1
    return Selection(job.spec.outputs, placed_inputs(job), shares=shares)


def code_time(job: Job) -> int:
    """Returns the time of the code's newest files: a little in the past, and even, for coarse clocks."""
    return int(job.inputs.get("code_time") or job.submitted_at // 2 * 2 - 2)
