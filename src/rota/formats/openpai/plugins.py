"""OpenPAI's runtime plugins, as commands around a role's own and keys of the job."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field

from rota.formats.openpai.roles import TaskRole
from rota.formats.openpai.v2_fields import Around
from rota.formats.translation import Fields, Translation
from rota.spec.document import KeyPath
from rota.spec.fields import Text, in_any_case
from rota.text import quote, suggest

_WORD = re.compile(r"(?:<%[^%]{0,256}%>|\S)+")
_Event = Literal["taskStarts", "taskSucceeds"]
_Model = TypeVar("_Model", bound=Fields)


@dataclass
class Surroundings:
    """What plugins add to one role. Each script runs in a shell of its own."""

    role: TaskRole
    is_first: bool
    fill: Callable[[str, KeyPath], str]
    """Replaces references."""
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)


@dataclass
class Use:
    """One plugin, for one role."""

    work: Translation
    around: Surroundings
    name: str
    path: KeyPath
    parameters: dict[str, Any]
    at: KeyPath
    """Of its parameters."""
    may_fail: bool

    def read(self, model: type[_Model]) -> _Model:
        return self.work.read(model, self.parameters, self.at)

    def word(self, text: str) -> str:
        return shlex.quote(self.around.fill(text, self.at))

    def script(self, lines: list[str]) -> str:
        return subshell(lines) + " || true" * self.may_fail


def subshell(lines: list[str]) -> str:
    script = "\n".join(lines)
    if all(line.lstrip()[:1] in ("", "#") for line in script.splitlines()):
        return f"{script}\n:"
    # An empty line ends a last command that ends in a backslash.
    return "\n".join(["(", script, *[""] * script.endswith("\\"), ")"])


def apply(use: Use) -> None:
    if use.name in _PLUGINS:
        _PLUGINS[use.name](use)
        return
    message = f"Rota has no plugin {quote(use.name)}; {suggest(use.name, _PLUGINS, 'plugins')}"
    (use.work.warn if use.may_fail else use.work.refuse)(use.path, message)


def mount(work: Translation, name: str, folder: str, path: KeyPath) -> None:
    volumes, volume = work.job.setdefault("volumes", []), {"name": name, "mount": folder or f"/mnt/{name}"}
    if volume not in volumes:
        work.trace(("volumes", len(volumes)), path)
        volumes.append(volume)
    if len(volumes) > 64:
        work.refuse(path, "a job mounts 64 storages at most")


class _Callback(Fields):
    event: Annotated[_Event, in_any_case(_Event)]
    commands: list[Text]


class _Commands(Around):
    callbacks: list[_Callback] = Field(default_factory=list)


def _cmd(use: Use) -> None:
    given = use.read(_Commands)
    lines = {"taskStarts": list(given.preCommands), "taskSucceeds": list(given.postCommands)}
    for callback in given.callbacks:
        lines[callback.event] += callback.commands
    before, after = ([use.around.fill(line.strip(), use.at) for line in each] for each in lines.values())
    if before:
        use.around.before.append(use.script(before))
    if after:
        use.around.after.insert(0, use.script(after))


class _Git(Fields):
    repo_uri: Text
    options: list[Text] = Field(default_factory=list)
    clone_dir: Text = "/usr/local/pai/code"


def _git(use: Use) -> None:
    given = use.read(_Git)
    options = [use.word(word) for option in given.options for word in _WORD.findall(option)]
    clone = ["git clone", *options, "--", use.word(given.repo_uri), use.word(given.clone_dir)]
    use.around.before.append(use.script([" ".join(clone)]))
    use.work.warn(use.path, "each task clones the repository itself, so the image needs git")


class _Ssh(Fields):
    jobssh: bool = False
    userssh: dict[str, Any] = Field(default_factory=dict)
    sshbarrier: Any = None
    sshbarrierTimeout: Any = None
    """Rota always waits for every task's sshd."""


def _ssh(use: Use) -> None:
    given = use.read(_Ssh)
    if given.jobssh or given.userssh:
        use.work.put(("ssh",), True, use.path)
        use.work.warn(
            use.path, "Rota does not install OpenSSH, so on Kubernetes ssh works only if the image has it"
        )
    if given.userssh.get("value"):
        use.work.warn((*use.at, "userssh"), "is left out, since `rota ssh` signs in with the owner's own key")


class _TensorBoard(Fields):
    logdir: Annotated[dict[str, Text], Field(min_length=1)]
    port: Any = None


def _tensorboard(use: Use) -> None:
    if not (use.around.is_first and use.parameters):
        return
    given = use.read(_TensorBoard)
    folders = ",".join(f"{name}:{folder}" for name, folder in given.logdir.items())
    flag, value = (
        ("--logdir_spec", folders) if len(given.logdir) > 1 else ("--logdir", *given.logdir.values())
    )
    use.around.role.ports["tensorboard"] = {}
    start = f'tensorboard {flag} {use.word(value)} --port "$ROTA_PORT_TENSORBOARD" &'
    use.around.before.append(f'[ "$ROTA_INDEX" != 0 ] || ( {start} )')
    if given.port is not None:
        use.work.warn((*use.at, "port"), "Rota picks the port; `rota url ID tensorboard` prints its address")


class _Storages(Fields):
    storageConfigNames: list[Text] = Field(default_factory=list)


def _storage(use: Use) -> None:
    names = use.read(_Storages).storageConfigNames
    for position, name in enumerate(names):
        mount(use.work, name, "", (*use.at, "storageConfigNames", position))
    if not names:
        use.work.warn(
            use.path, "names no storage, so the job gets only the volumes that its queue always has"
        )


_PLUGINS = {"cmd": _cmd, "git": _git, "ssh": _ssh, "tensorboard": _tensorboard, "teamwise_storage": _storage}
