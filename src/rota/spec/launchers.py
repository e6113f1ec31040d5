"""Recognises launchers such as torchrun in commands, and warns when tasks would not form one group."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise, takewhile

from rota.spec.accelerators import count_of
from rota.spec.models import NativeSpec, Role

_BEFORE_A_PROGRAM = r"(?<![\w.-])"
MPI_LAUNCHER = re.compile(rf"{_BEFORE_A_PROGRAM}(mpirun|mpiexec|horovodrun)\b")
_DEEPSPEED = re.compile(rf"{_BEFORE_A_PROGRAM}deepspeed\s")
_TORCHRUN = re.compile(rf"{_BEFORE_A_PROGRAM}(torchrun|torch\.distributed\.(run|launch))\b")
_OTHER_LAUNCHER = re.compile(
    rf"{_BEFORE_A_PROGRAM}(accelerate[ -]launch|accelerate\.commands\.launch|fabric run|ray start)\b"
)
_RUNS_A_SCRIPT = re.compile(r"\b(?:(?:ba|z)?sh|make)\b|(?:^|[;&|]) ?[\w.$-]{0,200}/(?!\S{0,200}python)")
_PLAIN_NAME = re.compile(r"\w[\w-]*")
_RUNS_ANOTHER = re.compile(
    r"[^\w-]|^(?:-|python|(?:(?:ba|z)?sh|env|exec|time|timeout|nohup|uv|poetry|conda|pixi|accelerate|torchrun)$)"
)
_COUNTS_NODES = re.compile(r"NNODES|NODE_RANK|num[-_]nodes")
"""A command that is told about nodes starts their processes itself."""
_READS_A_RANK = re.compile(r"\$(RANK|WORLD_SIZE)\b|\$\{(RANK|WORLD_SIZE)\}")
_SETS_A_RANK = re.compile(
    r"(?<![\w$.{-])(?:(?P<assigned>RANK|WORLD_SIZE)=(?P<value>[^\s;]{0,200})"
    r"|(?:for|read(?: [\w-]{1,40}){0,8}?) (?P<looped>RANK|WORLD_SIZE)\b)"
)
_SETS_NODES = re.compile(r"--standalone|--nnodes")
_ONE_NODE = re.compile(r"--standalone\b|--nnodes[= ]1(?![\w:])")


def processes(role: Role) -> int:
    """Returns how many processes a launcher should start in each task: one for each GPU."""
    return max(1, count_of(role.resources))


def works_alone(spec: NativeSpec, role: Role) -> bool:
    return role.env.get("NNODES", spec.env.get("NNODES")) == "1"


def ranked_roles(spec: NativeSpec) -> dict[str, Role]:
    """Returns the roles whose tasks share one numbering of ranks."""
    roles = {name: role for name, role in spec.roles.items() if not role.helper} or spec.roles
    return {name: role for name, role in roles.items() if not works_alone(spec, role)}


def by_program(spec: NativeSpec) -> list[dict[str, Role]]:
    """Groups the ranked roles that run the same program in the same way, and so should train together."""
    roles = ranked_roles(spec)
    size = str(sum(role.replicas for role in roles.values()))
    if len(roles) == 1 or spec.env.get("NNODES") == size:
        return [roles]
    found: dict[object, dict[str, Role]] = {}
    for name, role in roles.items():
        has_torchrun = bool(_TORCHRUN.search(text_of(role)))
        found.setdefault((_program(role), role.code, processes(role), has_torchrun), {})[name] = role
    return list(found.values())


def count_alike(groups: list[dict[str, Role]], name: str) -> int:
    """Counts the tasks that run the same program as the named role, on any number of GPUs."""
    own = next((group[name] for group in groups if name in group), None)
    return sum(
        role.replicas
        for group in groups
        for role in group.values()
        if own and (name in group or (_program(role), role.code) == (_program(own), own.code))
    )


def may_run_torchrun(role: Role) -> bool:
    """Says whether the role's command names a launcher, or a script that could contain one."""
    command = _without_installs(text_of(role))
    return any(each.search(command) for each in (_TORCHRUN, _OTHER_LAUNCHER, _RUNS_A_SCRIPT))


def _program(role: Role) -> object:
    return _program_of(text_of(role))


@lru_cache(maxsize=256)
def _program_of(command: str) -> object:
    """Identifies the scripts and modules that a command runs, ignoring their arguments."""
    parts = [part.split() for part in _parts(command.replace("\\\n", " ")) if part.strip()]
    for is_program in (_is_python, _is_shell):
        firsts = (next(filter(is_program, pairwise(["", *words])), None) for words in parts)
        if names := {posixpath.normpath(pair[1].strip("'\"")) for pair in firsts if pair}:
            return frozenset(names)
    is_installed = len(parts) == 1 and not _RUNS_ANOTHER.search(parts[0][0])
    # A word such as the `train` of `llamafactory-cli train` chooses the program.
    return tuple(takewhile(_PLAIN_NAME.fullmatch, parts[0][:2])) if is_installed else command


def _is_python(pair: tuple[str, str]) -> bool:
    before, word = pair
    is_module = before == "-m" and not (_TORCHRUN.match(word) or _OTHER_LAUNCHER.match(word))
    return is_module or word.rstrip("'\"").endswith(".py")


def _is_shell(pair: tuple[str, str]) -> bool:
    return pair[0] not in (".", "source") and pair[1].rstrip("'\"").endswith(".sh")


def shell_text(spec: NativeSpec, role: Role) -> str:
    return "\n".join([spec.setup or "", role.setup or "", text_of(role)])


def ranks_asked_for(spec: NativeSpec, role: Role) -> tuple[str, ...]:
    """Returns which of RANK and WORLD_SIZE the command expects. One that it sets, as for LoRA, is its own."""
    text = shell_text(spec, role)
    if "RANK" not in text and "WORLD_SIZE" not in text:
        return ()
    own = {*spec.env, *role.env}
    for found in _SETS_A_RANK.finditer(text):
        name = found["assigned"] or found["looped"]
        if not _READS_A_RANK.search(found["value"] or ""):
            own.add(name)
    if not any((plain or braced) not in own for plain, braced in _READS_A_RANK.findall(text)):
        return ()
    return tuple(name for name in ("RANK", "WORLD_SIZE") if name not in own)


def group_warnings(spec: NativeSpec) -> Iterator[tuple[str, str]]:
    """Yields the name of a role, and what is wrong with its command."""
    roles = ranked_roles(spec)
    tasks = sum(role.replicas for role in roles.values())
    if tasks < 2 or spec.object or spec.service or spec.is_federated:
        return
    commands = {name: _without_installs(text_of(role)) for name, role in roles.items()}
    if any(map(MPI_LAUNCHER.search, commands.values())):
        return
    groups = by_program(spec)
    is_one_group = len(groups) == 1
    others = [] if is_one_group else [name for name, role in roles.items() if not may_run_torchrun(role)]
    for name, role in roles.items():
        if others and _TORCHRUN.search(commands[name]) and not _SETS_NODES.search(commands[name]):
            yield name, f"torchrun would wait for the role {others[0]} too; give that `env: {{NNODES: 1}}`"
        elif _ONE_NODE.search(commands[name]) and count_alike(groups, name) == 1:
            continue
        elif warning := _launch_warning(commands[name], processes(role), tasks, is_one_group):
            yield name, warning


def _launch_warning(command: str, gpus: int, tasks: int, is_one_group: bool) -> str | None:
    if _TORCHRUN.search(command):
        if found := _ONE_NODE.search(command):
            return f"with `{found[0]}`, the {tasks} tasks cannot form one group; remove it"
    elif _DEEPSPEED.search(command):
        if not is_one_group and "--hostfile" not in command:
            return "`deepspeed` joins only tasks with the same program and number of GPUs; use `torchrun`"
    elif "fabric run" in command and not re.search("--num[-_]nodes", command):
        return f"`fabric run` would start each of the {tasks} tasks alone; use `python` or `torchrun`"
    elif gpus > 1 and not (_OTHER_LAUNCHER.search(command) or _COUNTS_NODES.search(command)):
        return (
            f"names no launcher, so each task starts one process for its {gpus} GPUs; use `torchrun`, "
            "unless the program uses them all by itself, as Lightning, JAX and TensorFlow do"
        )
    return None


def text_of(role: Role) -> str:
    return role.command if isinstance(role.command, str) else " ".join(role.command or ())


def _without_installs(command: str) -> str:
    """Drops the install commands, since `pip install deepspeed` launches nothing."""
    return " ; ".join(_parts(command))


def _parts(command: str) -> list[str]:
    return [part for part in re.split(r"[;&|\n]", command) if " install " not in part]
