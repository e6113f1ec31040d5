"""Describes the jobs of one list so that each can be told from those that are like it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from rota.spec.arguments import MAX_COMMAND_READ, command_line_of, command_of, params_of
from rota.spec.models import NativeSpec
from rota.spec.yaml.scalars import as_text

_MAX_DETAIL = 300
_MAX_SHARED_START = 20
"""A start that several commands share is left out if it has more characters than this."""


class Description(NamedTuple):
    command: str | None
    params: dict[str, Any]
    options: dict[str, Any]
    detail: str | None


def describe(specs: Sequence[NativeSpec]) -> list[Description]:
    """Jobs are alike if they have one name or, failing that, if they run one program."""
    lines, names = list(map(command_line_of, specs)), Counter(spec.name for spec in specs)
    described, groups = [], defaultdict[object, list[int]](list)
    for at, (spec, line) in enumerate(zip(specs, lines, strict=True)):
        described.append(
            Description(_cut(command_of(spec), MAX_COMMAND_READ), params_of(spec), line.options, None)
        )
        groups[spec.name if names[spec.name] > 1 else line.program or spec.name].append(at)
    for members in groups.values():
        alike = [described[at] for at in members]
        commands = [_one_line(each.command or "") for each in alike]
        is_one_program = len({lines[at].program for at in members}) == 1
        details = _differing_params(alike) if is_one_program else _differing_ends(commands)
        for at, detail, command in zip(members, details, commands, strict=True):
            described[at] = described[at]._replace(detail=_cut(detail or command or None, _MAX_DETAIL))
    return described


def _differing_params(alike: Sequence[Description]) -> Iterator[str]:
    runs = [each.params | each.options for each in alike]
    same = {
        name for name, value in runs[0].items() if all(name in run and run[name] == value for run in runs)
    }
    for run in runs:
        yield " ".join(f"{name}={as_text(value)}" for name, value in run.items() if name not in same)


def _differing_ends(commands: Sequence[str]) -> Iterator[str]:
    columns = zip(*(command.split(" ")[:-1] for command in commands), strict=False)
    shared = [words[0] for words in takewhile(lambda words: len(set(words)) == 1, columns)]
    if shared and shared[-1].startswith("-"):
        shared.pop()
    start = len(" ".join(shared))
    for command in commands:
        yield f"…{command[start:]}" if start > _MAX_SHARED_START else command


def _one_line(command: str) -> str:
    lines = (" ".join(line.split()) for line in command.replace("\\\n", " ").splitlines())
    return "; ".join(filter(None, lines))


def _cut(text: str | None, most: int) -> str | None:
    return f"{text[:most]}…" if text and len(text) > most else text
