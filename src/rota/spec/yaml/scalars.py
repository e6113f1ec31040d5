"""Gives unquoted YAML scalars their YAML 1.2 types."""

import json
import math
import re
from typing import Any

_INTEGER = re.compile(r"[-+]?[0-9]{1,100}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+\.[0-9]*|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?")
_OTHER_BASE = re.compile(r"0x[0-9a-fA-F]{1,100}|0o[0-7]{1,100}")
_PADDED = re.compile(r"-?0[0-9xo].*|\+.*|-?[0-9]*\.[0-9]+0")
_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys(("", "~", "null", "Null", "NULL"), None),
}


class Plain(str):
    """An unquoted scalar keeps its spelling, so that `VERSION: 1.10` reaches a task as `1.10`."""


def resolve(text: str) -> str | int | float | bool | None:
    """Returns the value of an unquoted scalar. Infinity and NaN stay text, since JSON cannot hold them."""
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _OTHER_BASE.fullmatch(text):
        return int(text, 0)
    if _FLOAT.fullmatch(text) and math.isfinite(number := float(text)):
        return number
    return str(text)


def typed(value: Any) -> Any:
    """Returns `value` with every unquoted scalar in it resolved."""
    if isinstance(value, Plain):
        return resolve(value)
    if isinstance(value, list):
        return [typed(item) for item in value]
    if isinstance(value, dict):
        return {key: typed(item) for key, item in value.items()}
    return value


def parse_typed_text(text: str, default: object = None) -> str | int | float | bool:
    """Returns the value of a typed `K=text`. Text stays text unless it is plainly a number or a bool.

    `default` is the value that it replaces: a string stays a string, and `1.10` is a number only where
    a number stood.
    """
    if len(text) > 2 and text[0] == text[-1] == '"' and not isinstance(resolve(text[1:-1]), str):
        return text[1:-1]
    value = resolve(text)
    if value is None or isinstance(default, str):
        return text
    return text if _PADDED.fullmatch(text) and not isinstance(default, int | float) else value


def as_text(value: object) -> str:
    """Returns the text that a task gets for a param."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
