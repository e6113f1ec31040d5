"""Describes the jobs of one list so that each can be told from those that are like it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from rota.spec.arguments import MAX_COMMAND_READ, command_line_of, command_of, params_of
from rota.spec.models import NativeSpec
from rota.spec.secret_names import names_a_secret
from rota.spec.yaml.scalars import as_text

_PYTHON = re.compile(r"python[0-9.]*")
_MAX_DETAIL = 300
_MAX_NUMBER = 15
_MAX_OWN_WORDS = 3
_MAX_SHORT_COMMAND = 25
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
        details = _details(alike, [lines[at].program for at in members], commands)
        for at, detail, command in zip(members, details, commands, strict=True):
            described[at] = described[at]._replace(detail=_cut(detail or command or None, _MAX_DETAIL))
    return described


def _details(
    alike: Sequence[Description], programs: Sequence[Sequence[str]], commands: Sequence[str]
) -> Iterator[str]:
    """Yields each job's own words and params, or the end of its command if it has little in common."""
    common = set(programs[0]).intersection(*programs)
    for program, command, params, end in zip(
        programs, commands, _differing_params(alike), _differing_ends(commands), strict=True
    ):
        own = [word for word in program if word not in common and not _PYTHON.fullmatch(word)]
        if not own:
            yield params
        elif len(own) > _MAX_OWN_WORDS or len(command) <= _MAX_SHORT_COMMAND:
            yield end
        else:
            yield " ".join(["…", *own, params]).rstrip()


def _differing_params(alike: Sequence[Description]) -> Iterator[str]:
    runs = [each.params | each.options for each in alike]
    same = {
        name for name, value in runs[0].items() if all(name in run and run[name] == value for run in runs)
    }
    holders = Counter(name for run in runs for name in run)
    for run in runs:
        names = sorted(run, key=lambda name: -holders[name])
        yield " ".join(
            f"{name}={_brief(run[name])}" for name in names if not (name in same or names_a_secret(name))
        )


def _differing_ends(commands: Sequence[str]) -> Iterator[str]:
    columns = zip(*(command.split(" ")[:-1] for command in commands), strict=False)
    shared = [words[0] for words in takewhile(lambda words: len(set(words)) == 1, columns)]
    if shared and shared[-1].startswith("-"):
        shared.pop()
    start = len(" ".join(shared))
    for command in commands:
        yield f"…{command[start:]}" if start > _MAX_SHARED_START else command


def _brief(value: object) -> str:
    """A sweep draws numbers with 17 digits."""
    text = as_text(value)
    return f"{value:.8g}" if isinstance(value, float) and len(text) > _MAX_NUMBER else text


def _one_line(command: str) -> str:
    lines = (" ".join(line.split()) for line in command.replace("\\\n", " ").splitlines())
    return "; ".join(filter(None, lines))


def _cut(text: str | None, most: int) -> str | None:
    return f"{text[:most]}…" if text and len(text) > most else text
