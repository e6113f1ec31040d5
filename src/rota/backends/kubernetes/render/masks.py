"""Keeps secrets out of a container's output, which the kubelet stores and `kubectl logs` shows.

An image may have nothing but BusyBox. So the spellings that the server masks become one POSIX regular
expression, which mask.sh gives to sed or awk. It holds the secrets, and so comes from the attempt's Secret.
"""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache
from itertools import groupby

from rota.backends.kubernetes.render import scripts
from rota.backends.kubernetes.render.names import attempt_name
from rota.backends.kubernetes.render.secrets import placeholder
from rota.backends.kubernetes.settings import Manifest
from rota.backends.spellings import PART, SHORT_NUMBER, is_plain, spellings_of, texts_to_mask
from rota.lifecycle.model import Job
from rota.metrics.markers import MASK

MOUNT = {"name": "rota-mask", "mountPath": "/rota-mask"}
_MAX_LENGTH, _MAX_PARTS = 256, 32
"""A longer text is matched by its beginning. Spaces do not count as parts."""
_MAX_WITH_ESCAPES, _MAX_EXPRESSION = 60_000, 200_000
"""Both limits count the expression's characters. Past the first, only exact texts match. Past the second,
every line is hidden, since a Secret holds no more."""
_TOKEN = re.compile(r"\\{1,8}|.", re.DOTALL)
_BACKSLASHES = r"[\\]{1,8}"
"""The run of backslashes is bounded, since a long one would take quadratic time."""
_QUOTED = {"\\": r"[\\]", "/": r"\/", "^": r"\^", "]": "[]]"} | {each: f"[{each}]" for each in ".[(){}*+?|$"}
"""Brackets mean the same to every sed and awk, which backslashes do not."""
_LINE_END = r""" *(['"\\]| [A-Za-z0-9_.-]+:[0-9]+)?""" + "\r?"
_WRAP = _LINE_END + r"""\n *['"\\]? ?"""
"""The pattern matches a space at which pprint, YAML or Rich broke a line, as in masking.py."""
_COLOUR = "\x1b[[][0-9;:]*[mK]"
# Both programs add lines while the first may begin a wrapped secret, mask them, and let the first go.
# They mask the text without its colours, and put those back if they have found nothing.
_SED_JOIN = ":more\nh\ns/{colour}//g\n/{unfinished}/{{\n$!{{\ng\nN\nbmore\n}}\n}}\ng\n"
_SED = "h\ns/{colour}//g\ntplain\n:plain\n{masking}\ntmasked\ng\n:masked\nP\nD\n"
_AWK_JOIN = (
    'while (gensub(/{colour}/, "", "g", text) ~ /{unfinished}/ && (getline more) > 0) text = text "\\n" more'
)
_AWK = """NR > skip {{
text = $0
do {{
{join}
$0 = text
gsub(/{colour}/, "")
plain = $0
{masking}
if ($0 "" != plain "") text = $0
end = index(text, "\\n")
print (end ? substr(text, 1, end - 1) : text)
if (end) text = substr(text, end + 1)
}} while (end)
fflush() }}
"""


def is_needed(job: Job) -> bool:
    return not job.unmasked_variables.issuperset(job.secret_variables)


def entries(job: Job) -> dict[str, str]:
    """Returns entries of the attempt's Secret, with placeholders for the programs."""
    if not is_needed(job):
        return {}
    files = {tool: placeholder(f"mask for {tool}") for tool in ("sed", "awk")} | {"mask": scripts.MASK}
    files |= {"run": scripts.MASKED_COMMAND} if job.spec.object else {}
    return {f"mask.{name}": content for name, content in files.items()}


def volume(job: Job) -> Manifest:
    items = [{"key": key, "path": key.removeprefix("mask.")} for key in entries(job)]
    return {
        "name": MOUNT["name"],
        "secret": {"secretName": attempt_name(job.id, job.attempt), "items": items},
    }


def programs(secrets: Iterable[str]) -> dict[str, str]:
    texts = sorted(texts_to_mask(secrets), key=len)
    numbers = [_literal(text) for text in texts if SHORT_NUMBER.fullmatch(text)]
    sed, awk = [], []
    others, unfinished = _expressions(text for text in texts if not SHORT_NUMBER.fullmatch(text))
    if others:
        sed.append(f"s/{others}/{MASK}/g")
        awk.append(f'gsub(/{others}/, "{MASK}")')
    if numbers:
        alone = f"(^[.]?|[^0-9.]|[^0-9][.])({'|'.join(numbers)})([.]?$|[^0-9.]|[.][^0-9])"
        # The rule runs twice, since one match takes the character that the next must look at.
        sed += [rf"s/{alone}/\1{MASK}\3/g"] * 2
        awk += [rf'$0 = gensub(/{alone}/, "\\1{MASK}\\3", "g")'] * 2
    sed_join, awk_join = (
        each.format(colour=_COLOUR, unfinished=rf"^[^\n]*({unfinished}){_LINE_END}$") if unfinished else ""
        for each in (_SED_JOIN, _AWK_JOIN)
    )
    return {
        "mask for sed": sed_join + _SED.format(colour=_COLOUR, masking="\n".join(sed)),
        "mask for awk": _AWK.format(colour=_COLOUR, join=awk_join, masking="\n".join(awk)),
    }


def _expressions(texts: Iterable[str]) -> tuple[str, str]:
    """Returns one expression for the texts, and one for their beginnings up to any space."""
    choices: dict[str, None] = {}
    beginnings: dict[str, None] = {}
    size = 0
    for text in texts:
        parts = _first_parts(text)
        if size < _MAX_WITH_ESCAPES:
            words = [
                "".join(part if is_plain(part) else _any_spelling(part) for part in PART.findall(word))
                for word in "".join(parts).split(" ")
            ]
            space = f"({_any_spelling(' ')}|{_WRAP})"
            choice = space.join(words)
            if len(words) > 1 and "\n" not in text:
                later = words[1:-1]
                beginnings[words[0] + "".join(f"({space}{word}" for word in later) + ")?" * len(later)] = None
                size += len(choice)
        elif "\n" in text:
            continue
        else:
            choice = _literal("".join(parts))
        if rest := text[sum(map(len, parts)) :]:
            choice += r"[^\n]*" if " " in rest else r"[^ \n]*"
        choices[choice] = None
        if (size := size + len(choice)) > _MAX_EXPRESSION:
            return ".+", ""
    return "|".join(choices), "|".join(beginnings)


def _first_parts(text: str) -> list[str]:
    parts = PART.findall(text[: _MAX_LENGTH if " " in text else _MAX_LENGTH // 2])
    counted = [at for at, part in enumerate(parts) if part != " "]
    return parts[: counted[_MAX_PARTS]] if len(counted) > _MAX_PARTS else parts


def _literal(text: str) -> str:
    return "".join(_QUOTED.get(each, each) for each in text)


@lru_cache(maxsize=1024)
def _any_spelling(part: str) -> str:
    spellings = (each.decode() for each in spellings_of(part) if not {*each} & {*b"\n\0"})
    tokens = (_TOKEN.findall(each) for each in spellings)
    return _any_of({tuple(_BACKSLASHES if t[0] == "\\" else _literal(t) for t in each) for each in tokens})


def _any_of(choices: Collection[tuple[str, ...]]) -> str:
    """Returns an alternation in which choices share their common prefixes, to keep it small."""
    branches = [
        first + _any_of([each[1:] for each in alike])
        for first, alike in groupby(sorted(filter(None, choices)), key=lambda each: each[0])
    ]
    if branches and () in choices:
        return f"({'|'.join(branches)})?"
    return f"({'|'.join(branches)})" if len(branches) > 1 else "".join(branches)
