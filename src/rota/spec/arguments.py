"""Reads the options of an ordinary command line, so that a job with no `params` can be found by them."""

import re
import shlex
from collections import deque
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from rota.spec.models import NativeSpec
from rota.spec.references.syntax import OPENING, REFERENCE
from rota.spec.secret_names import names_a_secret
from rota.spec.yaml.scalars import as_text, parse_typed_text, resolve

MAX_COMMAND_READ = 10_000
"""Lists show, and options are read from, this many characters of a command."""
MAX_OPTIONS = 200

# `shlex` takes a microsecond for each character, and a job's options are read under the write lock.
_WORD = re.compile(
    r"""\#.*|<<|[0-9]*>&?[0-9]*|[;&|()<\n]|(?:[^\s'"\\;&|()<>]+|'[^']*'|"(?:\\.|[^"\\])*"|\\.)+"""
)
_OPERATOR = re.compile(r"[0-9]*>&?[0-9]*|[;&|()<\n]")
_NAME = r"[A-Za-z_][\w./-]{0,126}"
_ASSIGNMENT = re.compile(rf"(?:--?|\+\+?)?({_NAME})=(?!=)(.*)", re.DOTALL | re.ASCII)
_FLAG = re.compile(rf"(--?)({_NAME})", re.ASCII)
_PLAIN_VALUE = re.compile(r"(?!.*[A-Za-z0-9]{16})[\w./,+-]{1,80}", re.ASCII)
"""A key has a long run of letters and digits, and a URL, which may hold a password, has a colon."""
_SHELL_WITH_SCRIPT = re.compile(r"(?:.*/)?(?:ba|da|z)?sh -[a-z]*c")


class CommandLine(NamedTuple):
    program: tuple[str, ...]
    """These words are not options. Two runs of one program have the same."""
    options: dict[str, Any]


def arguments_of(command: str | Sequence[str]) -> dict[str, Any]:
    """Returns the options written as `--lr 0.01`, `--lr=0.01`, `lr=0.01`, `-b 32` or `--amp`."""
    return dict(_read(command).options)


def command_line_of(spec: NativeSpec) -> CommandLine:
    """Returns the roles' options, and those values of `env` that are plainly not secrets."""
    program: list[str] = []
    options: dict[str, Any] = {}
    for role in spec.roles.values():
        line = _read(role.command)
        program += line.program
        plain = {
            name: parse_typed_text(text)
            for name, text in (spec.env | role.env).items()
            if _PLAIN_VALUE.fullmatch(text) and not names_a_secret(name)
        }
        options = line.options | plain | options
    kept = [(name, value) for name, value in options.items() if name not in spec.params]
    return CommandLine(tuple(program), dict(kept[:MAX_OPTIONS]))


def params_of(spec: NativeSpec) -> dict[str, Any]:
    """Returns the job's params. A sweep has no one value for those that it varies."""
    varied = spec.sweep.params if spec.sweep else ()
    return {name: value for name, value in spec.params.items() if name not in varied}


def command_of(spec: NativeSpec) -> str | None:
    """Returns the command with its params filled in, for people. Roles that differ get a line each."""
    known = {f"params.{name}": value for name, value in params_of(spec).items()}

    def filled(text: str) -> str:
        return REFERENCE.sub(lambda at: at[0] if known.get(at[1]) is None else as_text(known[at[1]]), text)

    commands = {
        name: filled(given).strip() if isinstance(given, str) else shlex.join(map(filled, given))
        for name, role in spec.roles.items()
        for given in [role.command]
    }
    if len(set(commands.values())) > 1:
        return "\n".join(f"{name}: {command}" for name, command in commands.items())
    return next(iter(commands.values()), None)


def _read(command: str | Sequence[str]) -> CommandLine:
    if not isinstance(command, str):
        return _read_words(command[: MAX_COMMAND_READ // 2])
    return _read_script(command[:MAX_COMMAND_READ])


@lru_cache(maxsize=256)
def _read_script(script: str) -> CommandLine:
    return _read_words(_words_of(script))


def _words_of(script: str) -> list[str]:
    words = _WORD.findall(REFERENCE.sub(OPENING, script).replace("\\\n", " "))
    # What follows `<<` is another program's text.
    words = words[: words.index("<<")] if "<<" in words else words
    return [_unquoted(word) for word in words if word[0] != "#"]


def _unquoted(word: str) -> str:
    return "".join(shlex.split(word)) if "'" in word or '"' in word or "\\" in word else word


def _read_words(words: Sequence[str]) -> CommandLine:
    if len(words) > 2 and _SHELL_WITH_SCRIPT.fullmatch(f"{words[0]} {words[1]}"):
        words = [*_words_of(words[2][:MAX_COMMAND_READ]), ";", *words[3:]]
    program, left = [], deque(words)
    texts: dict[str, list[str]] = {}
    while left:
        word = left.popleft()
        if assignment := _ASSIGNMENT.fullmatch(word):
            texts[assignment[1]] = [assignment[2]]
        elif not (flag := _FLAG.fullmatch(word)):
            program.append(word)
        elif left and _is_number(left[0]):
            texts[flag[2]] = []
            while left and _is_number(left[0]):
                texts[flag[2]].append(left.popleft())
        elif left and flag[1] == "--" and _may_be_a_value(left[0]):
            texts[flag[2]] = [left.popleft()]
        elif flag[1] == "--":
            texts[flag[2]] = ["true"]
        else:
            program.append(word)
    values = {
        name: list(map(parse_typed_text, each)) for name, each in texts.items() if OPENING not in each[0]
    }
    options = {name: each if each[1:] else each[0] for name, each in values.items()}
    return CommandLine(tuple(program), options)


def _may_be_a_value(word: str) -> bool:
    """In `torchrun --standalone train.py` and `--multirun lr=0.1`, the flag has no value."""
    is_script = word.endswith((".py", ".sh"))
    return not (is_script or word.startswith("-") or _OPERATOR.fullmatch(word) or _ASSIGNMENT.fullmatch(word))


def _is_number(text: str) -> bool:
    return len(text) <= 20 and type(resolve(text)) in (int, float)
