"""Keeps secrets out of a container's output, which the kubelet stores and `kubectl logs` shows.

An image may have nothing but BusyBox. So the spellings that the server masks become one POSIX regular
expression, which mask.sh gives to sed or awk. It holds the secrets, and so comes from the attempt's Secret.
"""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache
from itertools import groupby

from rota.backends.kubernetes.plan import scripts
from rota.backends.kubernetes.plan.names import attempt_name
from rota.backends.kubernetes.plan.secrets import hidden
from rota.backends.kubernetes.settings import Manifest
from rota.backends.spellings import PART, SHORT_NUMBER, is_plain, spellings_of, texts_to_mask
from rota.lifecycle.model import Job
from rota.metrics.markers import MASK

MOUNT = {"name": "rota-mask", "mountPath": "/rota-mask"}
_LONGEST, _MOST_PARTS = 128, 32
"""A longer text is known by its beginning."""
_ROOM_FOR_ESCAPES, _ROOM = 60_000, 200_000
"""In characters of the expression. Past the first, texts are found only as they are. Past the second, every
line is hidden, since a Secret holds no more."""
_TOKEN = re.compile(r"\\{1,8}|.", re.DOTALL)
_BACKSLASHES = r"[\\]{1,8}"
"""With no bound, a long run of them would take quadratic time."""
_QUOTED = {"\\": r"[\\]", "/": r"\/", "^": r"\^", "]": "[]]"} | {each: f"[{each}]" for each in ".[(){}*+?|$"}
"""Brackets mean the same to every sed and awk, which backslashes do not."""


def is_needed(job: Job) -> bool:
    return not job.unmasked_variables.issuperset(job.secret_variables)


def entries(job: Job) -> dict[str, str]:
    """Returns entries of the attempt's Secret, with stand-ins for the programs."""
    if not is_needed(job):
        return {}
    files = {tool: hidden(f"mask for {tool}") for tool in ("sed", "awk")} | {"mask": scripts.MASK}
    files |= {"run": scripts.MASKED_COMMAND} if job.spec.object else {}
    return {f"mask.{name}": content for name, content in files.items()}


def volume(job: Job) -> Manifest:
    items = [{"key": key, "path": key.removeprefix("mask.")} for key in entries(job)]
    return {
        "name": MOUNT["name"],
        "secret": {"secretName": attempt_name(job.id, job.attempt), "items": items},
    }


def programs(secrets: Iterable[str]) -> dict[str, str]:
    """Returns the values of the stand-ins."""
    texts = sorted(texts_to_mask(secrets), key=len)
    numbers = [_literal(text) for text in texts if SHORT_NUMBER.fullmatch(text)]
    sed, awk = [], []
    if others := _expression(text for text in texts if not SHORT_NUMBER.fullmatch(text)):
        sed.append(f"s/{others}/{MASK}/g")
        awk.append(f'gsub(/{others}/, "{MASK}")')
    if numbers:
        alone = f"(^[.]?|[^0-9.]|[^0-9][.])({'|'.join(numbers)})([.]?$|[^0-9.]|[.][^0-9])"
        # Twice, since one match takes the character that the next must look at.
        sed += [rf"s/{alone}/\1{MASK}\3/g"] * 2
        awk += [rf'$0 = gensub(/{alone}/, "\\1{MASK}\\3", "g")'] * 2
    return {
        "mask for sed": "\n".join([*sed, ""]),
        "mask for awk": "\n".join(["NR > skip {", *awk, "print; fflush() }", ""]),
    }


def _expression(texts: Iterable[str]) -> str:
    choices: dict[str, None] = {}
    size = 0
    for text in texts:
        parts = PART.findall(text[:_LONGEST])[:_MOST_PARTS]
        if size < _ROOM_FOR_ESCAPES:
            choice = "".join(part if is_plain(part) else _any_spelling(part) for part in parts)
        elif "\n" in text:
            continue
        else:
            choice = _literal("".join(parts))
        if rest := text[sum(map(len, parts)) :]:
            choice += ".*" if " " in rest else "[^ ]*"
        choices[choice] = None
        if (size := size + len(choice)) > _ROOM:
            return ".+"
    return "|".join(choices)


def _literal(text: str) -> str:
    return "".join(_QUOTED.get(each, each) for each in text)


@lru_cache(maxsize=1024)
def _any_spelling(part: str) -> str:
    spellings = (each.decode() for each in spellings_of(part) if not {*each} & {*b"\n\0"})
    return _any_of(
        {
            tuple(_BACKSLASHES if token[0] == "\\" else _literal(token) for token in _TOKEN.findall(each))
            for each in spellings
        }
    )


def _any_of(choices: Collection[tuple[str, ...]]) -> str:
    """Choices that begin alike share their beginning, which keeps the expression small."""
    branches = [
        first + _any_of([each[1:] for each in alike])
        for first, alike in groupby(sorted(filter(None, choices)), key=lambda each: each[0])
    ]
    if branches and () in choices:
        return f"({'|'.join(branches)})?"
    return f"({'|'.join(branches)})" if len(branches) > 1 else "".join(branches)
