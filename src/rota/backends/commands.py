"""Fills in the references of a role's command and variables, in the same way for every backend."""

import os
import re
import shlex
from collections.abc import Callable
from importlib.resources import files
from typing import NamedTuple

from rota.backends.working_folder import STDIN
from rota.lifecycle.model import Job
from rota.spec.references.shell import ShellVariables
from rota.spec.references.syntax import scope_of, substitute
from rota.spec.references.validation import references_in
from rota.wire.contents import STDIN_FILE

# `set -e` passes over a failed `a && b`, so the status of setup's last line is checked as well.
_WITH_SETUP = """\
set -e
{setup}
rota_setup=$?; [ "$rota_setup" = 0 ] || exit "$rota_setup"; set +e
{command}"""
_SHELLS = ("sh", "bash", "dash")
_TAKES_A_SCRIPT = re.compile(r"-[a-z]{0,10}c")


class Command(NamedTuple):
    script: str | None
    """A shell runs this script. It is None if the command needs no shell."""
    arguments: list[str]
    """The arguments are the script's or, with no script, they begin with the program."""
    env: dict[str, str]


class TaskFolders(NamedTuple):
    inputs: str
    """This folder holds the outputs of the jobs that the task needs."""
    given: str
    """This folder holds the stored inputs that the job file and the submitter gave."""
    outputs: str
    checkpoints: str


def packaged_script(package: str, name: str) -> str:
    """Returns one of Rota's own shell scripts, without its comments and indentation."""
    lines = map(str.strip, files(package).joinpath(name).read_text("utf-8").splitlines())
    return "".join(f"{line}\n" for line in lines if line[:1] not in ("", "#"))


def uses_folders(job: Job) -> bool:
    """Returns whether the job's commands or variables hold the path of one of a task's folders."""
    if input_trees(job) or job.inputs.get(STDIN):
        return True
    return not {"job.outputs", "job.checkpoints"}.isdisjoint(references_in(job.spec))


def folder_of(job: Job, role: str) -> str:
    """Returns where the role's command runs, relative to the working folder."""
    return f"./{role}" if role in job.spec.role_code else "."


def input_trees(job: Job) -> dict[str, str | None]:
    """Returns the outputs that the job is given, by their job's name. None is an empty folder."""
    return dict(job.inputs.get("trees", {}))


def command_of(job: Job, role_name: str, folders: TaskFolders, after_setup: str = "") -> Command:
    """Renders the role's command. `after_setup` has lines of shell to run between setup and command."""
    spec, role, inputs = job.spec, job.spec.roles[role_name], folders.inputs
    paths = {reference: f"{inputs}/{name}" for reference, name in job.inputs.get("folders", {}).items()}
    paths |= {"job.outputs": folders.outputs, "job.checkpoints": folders.checkpoints}
    scope = scope_of(spec, job, job.inputs.get("values", {}) | paths)
    variables = ShellVariables(scope)
    into_its_code = f"cd {folder}" if (folder := folder_of(job, role_name)) != "." else None
    setup = "\n".join(variables.rewrite(part) for part in (into_its_code, spec.setup, role.setup) if part)
    if job.inputs.get(STDIN):
        setup = setup or ":"
        after_setup += f"exec <{shlex.quote(f'{folders.given}/{STDIN}/{STDIN_FILE}')}\n"
    if isinstance(role.command, str):
        script, arguments = variables.rewrite(role.command), []
    else:
        script, arguments = 'exec "$@"' if setup else "", [substitute(word, scope) for word in role.command]
    if setup:
        script = _WITH_SETUP.format(setup=setup, command=after_setup + script)
    env = {name: substitute(value, scope) for name, value in (spec.env | role.env).items()}
    env |= {"ROTA_INPUT_DIR": inputs} if input_trees(job) else {}
    return Command(script or None, arguments, env | variables.values)


def with_scripts_changed(command: Command, change: Callable[[str], str]) -> Command:
    """Changes the command's script, and that of a list which starts with `sh -c` or with `env`."""
    script, arguments = command.script and change(command.script), command.arguments
    program = os.path.basename(arguments[0]) if arguments else ""
    if program in _SHELLS and len(arguments) > 2 and _TAKES_A_SCRIPT.fullmatch(arguments[1]):
        arguments = [*arguments[:2], change(arguments[2]), *arguments[3:]]
    elif program == "env" and change(line := f"exec {shlex.join(arguments)}") != line:
        arguments = ["/bin/sh", "-c", change(line)]
    return Command(script, arguments, command.env)
