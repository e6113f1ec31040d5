"""The keys that say what a job reports: patterns for its metrics, and whom to notify."""

import re
from functools import lru_cache
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from rota.spec.cluster import parse_one_or_more
from rota.spec.fields import Identifier, Line, Section, in_any_case, reads

NUMBER = (
    r"[-+]?+(?:(?:\d{1,40}+(?:\.\d{1,40}+)?+|\.\d{1,40}+)(?:[eE][-+]?\d{1,3}+)?+|(?ai:nan|inf(?:inity)?+)\b)"
)
NAME = r"[\w./-]{1,127}+"
_PLACE = re.compile(rf"\{{({NAME})\}}")
_Occasion = Literal["end", "failure", "review"]


@lru_cache(maxsize=1024)
def compile_pattern(pattern: str) -> tuple[re.Pattern[str], tuple[str, ...]]:
    """And the names of its groups. It cannot backtrack, so no log can make it slow."""
    if re.fullmatch(NAME, pattern):
        return re.compile(rf"""(?<![\w./-]){re.escape(pattern)}["']?+[ \t]*+[=:][ \t]*+({NUMBER})"""), (
            pattern,
        )
    texts, names = (parts := _PLACE.split(pattern.strip()))[::2], tuple(parts[1::2])
    if not names:
        raise ValueError(
            "expected a name such as loss, or text with {NAME} where a number stands; not a regex"
        )
    escaped = ["[ \t]++".join(map(re.escape, re.split(r"\s+", text))) for text in texts]
    start = r"(?<![\w.])" if re.match(r"[\w{]", pattern.strip()) else ""
    return re.compile(start + f"[ \t]{{0,20}}+({NUMBER})".join(escaped)), names


def _checked_pattern(pattern: str) -> str:
    compile_pattern(pattern)
    return pattern


def _as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _parse_notices(value: object) -> object:
    return [
        {"to": each} if isinstance(each, str) else each
        for each in (value if isinstance(value, list) else [value])
    ]


class Notice(Section):
    to: Identifier
    """One of the destinations that the administrator allows."""
    on: Annotated[
        list[Annotated[_Occasion, in_any_case(_Occasion)]], reads(_as_list, _Occasion | list[_Occasion])
    ] = Field(default_factory=lambda: list[_Occasion](["end"]))


Patterns = Annotated[
    list[Annotated[Line, AfterValidator(_checked_pattern)]],
    Field(max_length=50),
    reads(parse_one_or_more, str | list[str]),
]
Notices = Annotated[
    list[Notice], Field(max_length=20), reads(_parse_notices, str | Notice | list[str | Notice])
]
