"""Which references are plainly data. Whatever is not could choose the program, so a review must cover it.

The reading is narrow on purpose: what it does not understand, it counts as choosing the program.
"""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence

from rota.spec.models import NativeSpec
from rota.spec.references import REFERENCE

_WORD = r"""(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[^\s'"\\;&|<>()\#])+"""
_TOKEN = re.compile(rf"[ \t]*(?:(?P<word>{_WORD})|(?P<end>&&|;|\n|$))", re.DOTALL)
_MARKED = re.compile("\0([^\0]*)\0")
_LITERAL = re.compile(r"[\w./=:,+-]+")
_STEERS_PROGRAMS = re.compile(
    r"\w*PATH|\w*HOME|ENV|IFS|SHELL\w*|PS\d|PROMPT_COMMAND"
    r"|(BASH|LD_|DYLD_|PYTHON|PIP_|UV_|CONDA_|NODE_|PERL|RUBY|R_|JULIA_|_?JAVA_|GIT_|PET_|NCCL_|OMPI_)\w*"
)
_INTERPRETER = re.compile(r"python[\d.]*|torchrun|(ba|da)?sh|Rscript|julia|node")
_SCRIPT = re.compile(r"[^-].*\.(py|sh|R|jl|js)")
_PLAIN_OPTION = re.compile(r"-[uOBIex]+|--standalone|--\w[\w-]*=.*")
_RUNS_OTHER_CODE = {*sys.stdlib_module_names, "pip", "uv", "torch", "accelerate", "deepspeed", "pytest"}


def choosing_the_program(spec: NativeSpec) -> set[str]:
    found: set[str] = set()
    for role in spec.roles.values():
        env = {name: _marked(text) for name, text in (spec.env | role.env).items()}
        places = [text for name, text in env.items() if _STEERS_PROGRAMS.fullmatch(name)]
        for script in (spec.setup, role.setup, role.command):
            if isinstance(script, str):
                places += _in_script(_marked(script), env)
            elif script:
                places += _in_command([_marked(word) for word in script], env)
        found.update(name for text in places for name in _MARKED.findall(text))
    return found


def _marked(text: str) -> str:
    """No job file holds a NUL."""
    return REFERENCE.sub(lambda match: f"\0{match[1].strip(chr(39))}\0", text)


def _in_script(script: str, env: Mapping[str, str]) -> Iterator[str]:
    script, at, words = script.replace("\\\n", ""), 0, list[str]()
    is_simple = not re.search(r"`|\$[(\['\"]|\$\{(?!\w+\})", script)
    while is_simple and (token := _TOKEN.match(script, at)):
        if token["word"]:
            words.append(token["word"])
        else:
            yield from _in_command(words, env)
            words = []
            if token.end() == len(script):
                return
        at = token.end()
    yield from _with_variables(script, env)


def _in_command(words: Sequence[str], env: Mapping[str, str]) -> Iterator[str]:
    words = words[1:] if words[:1] == ["exec"] else words
    for word in words[: _first_argument(words)]:
        yield from _with_variables(word, env)


def _with_variables(text: str, env: Mapping[str, str]) -> Iterator[str]:
    yield text
    yield from (env[word] for word in set(re.findall(r"\w+", text)) if word in env)


def _first_argument(words: Sequence[str]) -> int:
    """From here on, the words go to a program that is settled."""
    if not (words and _LITERAL.fullmatch(words[0])):
        return len(words)
    if words[0] in ("echo", "sleep") or words[0].startswith("./"):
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
