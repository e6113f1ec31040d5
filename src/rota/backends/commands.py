"""A role's command and its own variables, with references filled in. The same on every backend."""

from typing import NamedTuple

from rota.lifecycle.model import Job
from rota.spec.references import scope_of, substitute
from rota.spec.shell import ShellVariables

# `set -e` passes over a failed `a && b`, so the status of setup's last line is checked as well.
_WITH_SETUP = """\
set -e
{setup}
rota_setup=$?; [ "$rota_setup" = 0 ] || exit "$rota_setup"; set +e
{command}"""


class Command(NamedTuple):
    script: str | None
    """For a shell, if one is needed."""
    arguments: list[str]
    """The script's arguments or, with no script, the program and its own."""
    env: dict[str, str]


def command_of(job: Job, role_name: str) -> Command:
    spec, role = job.spec, job.spec.roles[role_name]
    scope = scope_of(spec, job.id)
    variables = ShellVariables(scope)
    setup = "\n".join(variables.rewrite(part) for part in (spec.setup, role.setup) if part)
    if isinstance(role.command, str):
        script, arguments = variables.rewrite(role.command), []
    else:
        script, arguments = 'exec "$@"' if setup else "", [substitute(word, scope) for word in role.command]
    if setup:
        script = _WITH_SETUP.format(setup=setup, command=script)
    env = {name: substitute(value, scope) for name, value in (spec.env | role.env).items()}
    return Command(script or None, arguments, env | variables.values)
