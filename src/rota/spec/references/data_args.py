"""Finds the references that could choose which program runs, which a review must therefore cover.

The parser is narrow on purpose. A reference counts as mere data only if it is clearly an argument.
"""

import re
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rota.spec.models import NativeSpec
from rota.spec.references.syntax import REFERENCE
from rota.spec.references.validation import references_in

_WORD = r"""(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[^\s'"\\;&|<>()\#])+"""
_TOKEN = re.compile(rf"[ \t]*(?:(?P<word>{_WORD})|(?P<end>&&|;|\n|$))", re.DOTALL)
_MARKED = re.compile("\0([^\0]*)\0")
_ESCAPE = re.compile(r"\\.", re.DOTALL)
_NOT_SIMPLE = re.compile(r"`|\$(?![A-Za-z]|\{[A-Za-z]\w*\})|(?<![^\s;&])(alias|eval|trap)\s")
_REFERENCE_PREFIX = "ROTA_REF_"
"""The variables that carry references into a script have this prefix."""
_LITERAL = re.compile(r"[\w./=:,+-]+")
_AFFECTS_PROGRAMS = re.compile(
    r"\w*PATH|\w*HOME|ENV|IFS|SHELL\w*|PS\d|PROMPT_COMMAND"
    r"|(BASH|LD_|DYLD_|PYTHON|PIP_|UV_|CONDA_|NODE_|PERL|RUBY|R_|JULIA_|_?JAVA_|GIT_|PET_|NCCL_|OMPI_)\w*"
)
_INTERPRETER = re.compile(r"python[\d.]*|torchrun|(ba|da)?sh|Rscript|julia|node")
_SCRIPT = re.compile(r"[^-].*\.(py|sh|R|jl|js)")
_PLAIN_OPTION = re.compile(r"-[uOBIex]+|--standalone|--\w[\w-]*=.*")
_RUNS_OTHER_CODE = {*sys.stdlib_module_names, "pip", "uv", "torch", "accelerate", "deepspeed", "pytest"}


def program_references(spec: NativeSpec) -> set[str]:
    if spec.object:
        # Only the object's operator and images know how a value is used.
        return set(references_in(spec))
    found: set[str] = set()
    shared_env, shared = _marked_env(spec.env), _Script.of(spec.setup)
    affecting = set(filter(_AFFECTS_PROGRAMS.fullmatch, shared_env))
    for role in spec.roles.values():
        env = shared_env | _marked_env(role.env)
        # One shell runs them all, so each can change what the later ones mean.
        scripts = [shared, _Script.of(role.setup), _Script.of(role.command)]
        is_simple = all(each.is_simple for each in scripts)
        places = {word for each in scripts for word in (each.choosing if is_simple else each.words)}
        places = _with_variables(places.union(affecting, filter(_AFFECTS_PROGRAMS.fullmatch, role.env)), env)
        if any(_REFERENCE_PREFIX in word for word in places):
            places = _with_variables(places.union(*(each.words for each in scripts)), env)
        found.update(word.strip("\0") for word in places if word.startswith("\0"))
    return found


class _Script(NamedTuple):
    """Holds a script's or command's words. A reference is one word, marked by NULs, which no job file has."""

    words: set[str]
    choosing: set[str]
    """These words are not clearly arguments."""
    is_simple: bool

    @classmethod
    def of(cls, script: str | list[str] | None) -> "_Script":
        if isinstance(script, list):
            text, commands = " ".join(map(_marked, script)), [[_marked(word) for word in script]]
        else:
            text = _ESCAPE.sub(lambda match: "" if match[0] == "\\\n" else match[0], _marked(script or ""))
            commands = _commands_in(text)
        choosing = _words_in(" ".join(word for words in commands for word in _before_arguments(words)))
        return cls(_words_in(text), choosing, bool(commands))


def _marked(text: str) -> str:
    return REFERENCE.sub(lambda match: f"\0{match[1].strip(chr(39))}\0", text)


def _marked_env(env: Mapping[str, str]) -> dict[str, set[str]]:
    return {name: _words_in(_marked(text)) for name, text in env.items()}


def _words_in(text: str) -> set[str]:
    return set(re.findall(r"\0[^\0]*\0|\w+", text))


def _commands_in(script: str) -> list[list[str]]:
    """Splits a script into simple commands. Returns none if it contains anything else."""
    at, commands = 0, [list[str]()]
    if _NOT_SIMPLE.search(_MARKED.sub("\0", script)):
        return []
    while token := _TOKEN.match(script, at):
        if token["word"]:
            commands[-1].append(token["word"])
        elif token.end() == len(script):
            return commands
        else:
            commands.append([])
        at = token.end()
    return []


def _before_arguments(words: Sequence[str]) -> Sequence[str]:
    words = words[1:] if words[:1] == ["exec"] else words
    return words[: _first_argument(words)]


def _with_variables(words: set[str], env: Mapping[str, set[str]]) -> set[str]:
    """Adds the words in the values of the variables that `words` name, recursively."""
    found, new = set(words), words
    while new := set[str]().union(*(env[word] for word in new if word in env)) - found:
        found |= new
    return found


def _first_argument(words: Sequence[str]) -> int:
    """Returns the index from which the words are only arguments to a fixed program."""
    if not (words and _LITERAL.fullmatch(words[0])):
        return len(words)
    if words[0] in ("echo", "sleep") or (words[0].startswith("./") and ".." not in words[0]):
        return 1
    if _INTERPRETER.fullmatch(words[0].rpartition("/")[2]):
        for at, word in enumerate(words[1:], 1):
            if not _LITERAL.fullmatch(word):
                break
            if _SCRIPT.fullmatch(word):
                return at + 1
            if word == "-m" and _is_own_module("".join(words[at + 1 : at + 2])):
                return at + 2
            if not _PLAIN_OPTION.fullmatch(word):
                break
    return len(words)


def _is_own_module(word: str) -> bool:
    return bool(re.fullmatch(r"[\w.]+", word)) and word.partition(".")[0] not in _RUNS_OTHER_CODE
