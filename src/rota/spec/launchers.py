"""How a job's commands start their processes, and the ways of doing so that would not form one group."""

import re
from collections.abc import Iterator

from rota.spec.accelerators import count_of
from rota.spec.models import NativeSpec, Role

_BEFORE_A_PROGRAM = r"(?<![\w.-])"
_MPI = re.compile(rf"{_BEFORE_A_PROGRAM}(mpirun|mpiexec|horovodrun)\b")
_DEEPSPEED = re.compile(rf"{_BEFORE_A_PROGRAM}deepspeed\s")
_TORCHRUN = re.compile(rf"{_BEFORE_A_PROGRAM}(torchrun|torch\.distributed\.(run|launch))\b")
_OTHER_LAUNCHER = re.compile(
    rf"{_BEFORE_A_PROGRAM}(accelerate[ -]launch|accelerate\.commands\.launch|fabric run|ray start)\b"
)
_COUNTS_NODES = re.compile(r"NNODES|NODE_RANK|num[-_]nodes")
"""A command that is told about nodes starts their processes itself."""
_ONE_NODE = re.compile(r"--standalone\b|--nnodes[= ]1(?![\w:])")


def processes(role: Role) -> int:
    """How many processes a launcher should start in each of its tasks: one for each GPU."""
    return max(1, count_of(role.resources))


def ranked_roles(spec: NativeSpec) -> dict[str, Role]:
    return {name: role for name, role in spec.roles.items() if not role.helper} or spec.roles


def run_one_program(spec: NativeSpec) -> bool:
    """Whether the tasks that are not helpers are alike, and so are meant to train as one group."""
    first, *others = ranked_roles(spec).values()
    return not spec.is_federated and all(
        (role.command, role.code, processes(role)) == (first.command, first.code, processes(first))
        for role in others
    )


def shell_text(spec: NativeSpec, role: Role) -> str:
    """A role's setup and command."""
    return "\n".join([spec.setup or "", role.setup or "", _command(role)])


def group_warnings(spec: NativeSpec) -> Iterator[tuple[str, str]]:
    """Yields the name of a role, and what is wrong with its command."""
    roles = ranked_roles(spec)
    tasks = sum(role.replicas for role in roles.values())
    if tasks < 2 or spec.object or spec.service or spec.is_federated:
        return
    commands = {name: _without_installs(_command(role)) for name, role in roles.items()}
    if any(map(_MPI.search, commands.values())):
        return
    are_alike = run_one_program(spec)
    for name, role in roles.items():
        if warning := _launch_warning(commands[name], processes(role), tasks, are_alike):
            yield name, warning


def _launch_warning(command: str, gpus: int, tasks: int, are_alike: bool) -> str | None:
    if _TORCHRUN.search(command):
        if found := _ONE_NODE.search(command):
            return f"with `{found[0]}`, the {tasks} tasks cannot form one group; remove it"
    elif _DEEPSPEED.search(command):
        if not are_alike and "--hostfile" not in command:
            return "`deepspeed` joins only tasks with the same command and number of GPUs; use `torchrun`"
    elif "fabric run" in command and not re.search("--num[-_]nodes", command):
        return f"`fabric run` would start each of the {tasks} tasks alone; use `python` or `torchrun`"
    elif gpus > 1 and not (_OTHER_LAUNCHER.search(command) or _COUNTS_NODES.search(command)):
        return (
            f"names no launcher, so each task starts one process for its {gpus} GPUs; use `torchrun`, "
            "unless the program uses them all by itself, as Lightning, JAX and TensorFlow do"
        )
    return None


def _command(role: Role) -> str:
    return role.command if isinstance(role.command, str) else " ".join(role.command)


def _without_installs(command: str) -> str:
    """`pip install deepspeed` launches nothing."""
    return " ; ".join(part for part in re.split(r"[;&|\n]", command) if " install " not in part)
