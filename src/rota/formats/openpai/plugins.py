"""Translates OpenPAI's runtime plugins into job keys, and commands that run before and after a role's."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field

from rota.formats.openpai.roles import TaskRole
from rota.formats.openpai.v2_fields import Around
from rota.formats.translation import Fields, Translation
from rota.spec.fields import Text, in_any_case
from rota.spec.yaml.document import KeyPath
from rota.text import quote, suggest

_WORD = re.compile(r"(?:<%[^%]{0,256}%>|\S)+")
_Event = Literal["taskStarts", "taskSucceeds"]
_Model = TypeVar("_Model", bound=Fields)


@dataclass
class RoleScripts:
    """Holds the scripts that plugins add to one role. Each runs in a shell of its own."""

    role: TaskRole
    is_first: bool
    fill: Callable[[str, KeyPath], str]
    """This function fills in the references in a text."""
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)


@dataclass
class PluginCall:
    work: Translation
    scripts: RoleScripts
    name: str
    path: KeyPath
    parameters: dict[str, Any]
    at: KeyPath
    """The plugin's parameters are at this path in the source."""
    may_fail: bool

    def read(self, model: type[_Model]) -> _Model:
        return self.work.read(model, self.parameters, self.at)

    def word(self, text: str) -> str:
        return shlex.quote(self.scripts.fill(text, self.at))

    def script(self, lines: list[str]) -> str:
        return f"{subshell(lines)} || true" if self.may_fail else subshell(lines)


def subshell(lines: list[str]) -> str:
    script = "\n".join(lines)
    if all(line.lstrip()[:1] in ("", "#") for line in script.splitlines()):
        return f"{script}\n:"
    # An empty line ends a last command that ends in a backslash.
    return f"(\n{script}\n\n)" if script.endswith("\\") else f"(\n{script}\n)"


def apply(call: PluginCall) -> None:
    if call.name in _PLUGINS:
        _PLUGINS[call.name](call)
        return
    message = f"Rota has no plugin {quote(call.name)}; {suggest(call.name, _PLUGINS, 'plugins')}"
    (call.work.warn if call.may_fail else call.work.refuse)(call.path, message)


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


def _cmd(call: PluginCall) -> None:
    given = call.read(_Commands)
    lines = {"taskStarts": list(given.preCommands), "taskSucceeds": list(given.postCommands)}
    for callback in given.callbacks:
        lines[callback.event] += callback.commands
    before, after = ([call.scripts.fill(line.strip(), call.at) for line in each] for each in lines.values())
    if before:
        call.scripts.before.append(call.script(before))
    if after:
        call.scripts.after.insert(0, call.script(after))


class _Git(Fields):
    repo_uri: Text
    options: list[Text] = Field(default_factory=list)
    clone_dir: Text = "/usr/local/pai/code"


def _git(call: PluginCall) -> None:
    given = call.read(_Git)
    options = [call.word(word) for option in given.options for word in _WORD.findall(option)]
    clone = ["git clone", *options, "--", call.word(given.repo_uri), call.word(given.clone_dir)]
    call.scripts.before.append(call.script([" ".join(clone)]))
    call.work.warn(call.path, "each task clones the repository itself, so the image needs git")


class _Ssh(Fields):
    jobssh: bool = False
    userssh: dict[str, Any] = Field(default_factory=dict)
    sshbarrier: Any = None
    sshbarrierTimeout: Any = None
    """Rota ignores the barrier's settings, and always waits for every task's sshd."""


def _ssh(call: PluginCall) -> None:
    given = call.read(_Ssh)
    if given.jobssh or given.userssh:
        call.work.put(("ssh",), True, call.path)
        message = "Rota does not install OpenSSH, so on Kubernetes ssh works only if the image has it"
        call.work.warn(call.path, message)
    if given.userssh.get("value"):
        message = "is left out, since `rota ssh` signs in with the owner's own key"
        call.work.warn((*call.at, "userssh"), message)


class _TensorBoard(Fields):
    logdir: Annotated[dict[str, Text], Field(min_length=1)]
    port: Any = None


def _tensorboard(call: PluginCall) -> None:
    if not (call.scripts.is_first and call.parameters):
        return
    given = call.read(_TensorBoard)
    folders = ",".join(f"{name}:{folder}" for name, folder in given.logdir.items())
    is_one = len(given.logdir) == 1
    flag, value = ("--logdir", *given.logdir.values()) if is_one else ("--logdir_spec", folders)
    call.scripts.role.ports["tensorboard"] = {}
    start = f'tensorboard {flag} {call.word(value)} --port "$ROTA_PORT_TENSORBOARD" &'
    call.scripts.before.append(f'[ "$ROTA_INDEX" != 0 ] || ( {start} )')
    if given.port is not None:
        message = "Rota picks the port; `rota url ID tensorboard` prints its address"
        call.work.warn((*call.at, "port"), message)


class _Storages(Fields):
    storageConfigNames: list[Text] = Field(default_factory=list)


def _storage(call: PluginCall) -> None:
    names = call.read(_Storages).storageConfigNames
    for position, name in enumerate(names):
        mount(call.work, name, "", (*call.at, "storageConfigNames", position))
    if not names:
        message = "names no storage, so the job gets only the volumes that its queue always has"
        call.work.warn(call.path, message)


_PLUGINS = {"cmd": _cmd, "git": _git, "ssh": _ssh, "tensorboard": _tensorboard, "teamwise_storage": _storage}
