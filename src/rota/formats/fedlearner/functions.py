"""Implements expressions' functions and operators. Each takes resolved values, and is charged beforehand."""

import json
import operator
from ast import Add, Div, Eq, FloorDiv, Gt, GtE, In, Is, IsNot, Lt, LtE, Mod, Mult, NotEq, NotIn, Sub
from collections.abc import Callable
from typing import Any

from rota.formats.fedlearner.values import BadValue, TemplateError, Values
from rota.text import quote, suggest

_MAX_NUMBER = 1e30
_TRUTH = {
    **dict.fromkeys(("yes", "true", "t", "y", "1"), True),
    **dict.fromkeys(("no", "false", "f", "n", "0", ""), False),
}
_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    Add: operator.add,
    Sub: operator.sub,
    Mult: operator.mul,
    Div: operator.truediv,
    FloorDiv: operator.floordiv,
    Mod: operator.mod,
}
COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    Eq: operator.eq,
    NotEq: operator.ne,
    Lt: operator.lt,
    LtE: operator.le,
    Gt: operator.gt,
    GtE: operator.ge,
    Is: operator.is_,
    IsNot: operator.is_not,
    In: lambda item, whole: item in whole,
    NotIn: lambda item, whole: item not in whole,
}
_TEXT_METHODS: dict[str, Callable[..., Any]] = {
    method.__name__: method
    for method in (
        *(str.lower, str.upper, str.capitalize, str.strip, str.lstrip, str.rstrip),
        *(str.split, str.rsplit, str.startswith, str.endswith, str.replace, str.join),
    )
}


def number(value: Any) -> int | float:
    if not isinstance(value, int | float):
        raise BadValue(f"expected a number, not {quote(value)}")
    if not abs(value) < _MAX_NUMBER:
        raise TemplateError(f"has a number that is not below {_MAX_NUMBER:g}")
    return value


def calculate(sign: type, left: Any, right: Any) -> int | float:
    if sign not in _ARITHMETIC:
        raise TemplateError("only + - * / // and % work on numbers")
    return number(_ARITHMETIC[sign](number(left), number(right)))


def call_on_text(text: str, method: str, arguments: list[Any], values: Values) -> Any:
    if method not in _TEXT_METHODS:
        advice = suggest(method, _TEXT_METHODS, "methods")
        raise TemplateError(f"text has no method {quote(method)} here; {advice}")
    match method, arguments:
        case "replace", [str(old), str(new), *_]:
            values.spend(text.count(old) * len(new))
        case "join", [parts]:
            values.spend(len(parts) * len(text))
        case _, [str(sought), *_]:
            # The sought text may be tried at every position, and give as many parts.
            values.spend(len(text) * (len(sought) + 4))
    return _TEXT_METHODS[method](text, *arguments)


def _text(value: Any = None) -> str:
    return "" if value is None else json.dumps(value) if isinstance(value, dict) else str(value)


def _whole_number(value: Any = None) -> int | None:
    return None if value in (None, "") else int(number(float(value)))


def _truth(value: Any = None) -> bool:
    if value is None or isinstance(value, bool):
        return bool(value)
    if not (isinstance(value, str) and value.lower() in _TRUTH):
        raise BadValue(f"expected true or false, not {quote(value)}")
    return _TRUTH[value.lower()]


def _only(kind: type) -> Callable[[Any], Any]:
    def check(value: Any) -> Any:
        if not isinstance(value, kind):
            raise BadValue(f"expected a {kind.__name__}, not {quote(value)}")
        return value

    return check


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "str": _text,
    "int": _whole_number,
    "float": lambda value: number(float(value)),
    "bool": _truth,
    "list": _only(list),
    "dict": _only(dict),
}
KEEPS = {"str": str, "list": list, "dict": dict}
"""These functions return a value of their own type unchanged, so its holes need not be resolved."""
