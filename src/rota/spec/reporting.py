"""Defines the keys that say what a job reports: patterns for its metrics, and whom to notify."""

import re
from functools import lru_cache
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, Field

from rota.spec.cluster import ONE_OR_MORE
from rota.spec.fields import Identifier, Line, Section, in_any_case, reads

# These use atomic groups, since before Python 3.11.5 a possessive group keeps part of a round that failed.
_PLAIN = (
    r"[-+]?+(?>(?:\d{1,40}+(?>\.\d{1,40}+|\.(?=[eE][-+]?\d|[),])|)|\.\d{1,40}+)(?>[eE][-+]?\d{1,3}+|)"
    r"|(?ai:nan|infinity|inf)\b)"
)
# A lone comma could be a decimal one, so 1,234 is no number. 1,234.5 and 1,234,567 are.
NUMBER = rf"(?>[-+]?+[1-9]\d{{0,2}}+(?:(?:,\d{{3}}){{1,9}}\.\d{{1,40}}+|(?:,\d{{3}}){{2,9}})|{_PLAIN})"
OPENING = r"""(?>["']|[A-Za-z][\w.]{0,20}+\(\[?+|\[(?=[^\s,\]]{1,40}+\])|)"""
"""An opening may come before a number, as in `'0.5'`, `tensor(0.5)` or `[0.5]`."""
_NUMBER_ENDS = r"(?![.,:_'-]?+\d|[A-Za-z]{1,3}+\d|[kKMGBT](?![a-z])|\.?+[*…])"
"""More digits, or a letter that multiplies, would make a number part of another."""
_NUMBER_STARTS = r"(?<![\w.*\u2212-])(?<!\d[,:'])"
NAME = r"[\w./@-]{1,127}+"
_PLACEHOLDER = re.compile(rf"\{{({NAME})\}}")
_WORD_BEFORE = re.compile(r"(?<![\w=./-])([^\W\d_][\w-]*+) $")
_LOG_LEVELS = {"trace", "debug", "info", "warn", "warning", "error"}
_NO_PART_OF_A_NAME = _LOG_LEVELS | {"and", "with", "done", "finished", "s", "ms", "sec"}
_Event = Literal["end", "failure", "review"]


class Pattern(NamedTuple):
    regex: re.Pattern[str]
    """The regex cannot backtrack, so no log can make it slow."""
    names: tuple[str, ...]
    starts_with_a_name: bool

    def pairs_in(self, line: str) -> dict[str, str]:
        for match in self.regex.finditer(line):
            if not (self.starts_with_a_name and word_before(line, match.start())):
                return dict(zip(self.names, match.groups(), strict=True))
        return {}


def word_before(line: str, at: int) -> str:
    """Returns the word before this position if it is part of the metric's name, as `val` is in `val loss`."""
    match = _WORD_BEFORE.search(line, max(at - 40, 0), at)
    is_part = match and match[1].lower() not in _NO_PART_OF_A_NAME and not match[1][-1].isdigit()
    return match[1] if match and is_part else ""


@lru_cache(maxsize=1024)
def pattern_of_name(name: str) -> Pattern:
    regex = rf"""(?<![\w./@*-]){re.escape(name)}["']?+[ \t]*+[=:][ \t]*+{OPENING}({NUMBER}){_NUMBER_ENDS}"""
    return Pattern(re.compile(regex), (name,), True)


@lru_cache(maxsize=1024)
def compile_pattern(pattern: str) -> Pattern:
    if re.fullmatch(rf"{NAME}(?: {NAME}){{0,3}}", pattern):
        return pattern_of_name(pattern)
    texts, names = (parts := _PLACEHOLDER.split(pattern.strip()))[::2], tuple(parts[1::2])
    if not names:
        expected = "a name such as loss, or text with {NAME} where a number stands"
        raise ValueError(f"expected {expected}; not a regex")
    regex = r"(?<![\w.])" if re.match(r"\w", texts[0]) else ""
    regex += _as_regex(texts[0])
    for at, after in enumerate(texts[1:], 1):
        is_joined = at < len(names) and bool(after) and not re.search(r"\s", after)
        starts = _NUMBER_STARTS if at == 1 and not texts[0] else r"[ \t]{0,20}+"
        # Where the pattern itself says what follows the number, as in `{a},{b}` or `{n}k`, that decides.
        ends = "" if is_joined or after[:1].isalpha() else _NUMBER_ENDS
        regex += f"{starts}({_PLAIN if is_joined and after == ',' else NUMBER}){ends}{_as_regex(after)}"
    return Pattern(re.compile(regex), names, texts[0].rstrip(" =:").lower() == names[0].lower())


def _as_regex(text: str) -> str:
    return "[ \t]++".join(map(re.escape, re.split(r"\s+", text)))


def _checked_pattern(pattern: str) -> str:
    compile_pattern(pattern)
    return pattern


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _parse_notices(value: object) -> object:
    return [{"to": each} if isinstance(each, str) else each for each in _as_list(value)]


_Events = Annotated[list[Annotated[_Event, in_any_case(_Event)]], reads(_as_list, _Event | list[_Event])]


class Notice(Section):
    to: Identifier
    """One of the destinations that the administrator allows."""
    on: _Events = Field(default_factory=lambda: list[_Event](["end"]))


_Pattern = Annotated[Line, AfterValidator(_checked_pattern)]
Patterns = Annotated[list[_Pattern], Field(max_length=50), ONE_OR_MORE]
Notices = Annotated[
    list[Notice], Field(max_length=20), reads(_parse_notices, str | Notice | list[str | Notice])
]
