"""Defines the field types of job files and settings. Each parses what people write, or says what it wants."""

import json
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from rota.spec.env_files import VARIABLE_NAME
from rota.spec.units import describe, parse_duration, parse_number, parse_size
from rota.spec.yaml.scalars import Plain, as_text, resolve, typed
from rota.text import quote, suggest

MAX_VALUE_BYTES = 100_000
"""Linux refuses an argument or variable of more than 128 KiB."""

_NOT_UTF8 = "is not valid UTF-8 text; spell it in UTF-8"
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class StrictModel(BaseModel):
    """Refuses unknown keys, and describes each field in the schema by its docstring."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class Section(StrictModel):
    """A mapping with known keys. A key with no value counts as left out."""

    model_config = ConfigDict(frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return {} if is_null(given) else given
        known = cls.__pydantic_fields__
        return {key: value for key, value in given.items() if key not in known or not is_null(value)}


def is_null(value: object) -> bool:
    return value is None or (isinstance(value, Plain) and resolve(value) is None)


def reads(parse: Callable[[Any], Any], accepted: Any) -> BeforeValidator:
    """Parses a field with `parse`, and tells editors that it takes `accepted`."""
    return BeforeValidator(parse, json_schema_input_type=accepted)


def parse_text(value: object) -> str:
    if not isinstance(value, str | int | float):
        advice = "; quote it if it holds ': ' or starts with { or [" if value is not None else ""
        raise ValueError(f"expected text, not {describe(value)}{advice}")
    text = str(as_text(value))
    if "\0" in text:
        raise ValueError("holds a NUL character, which no process can be given; remove it")
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        raise ValueError(_NOT_UTF8) from None
    if size > MAX_VALUE_BYTES:
        raise ValueError(f"longer than {MAX_VALUE_BYTES:,} bytes; keep it in a file in the `code` folder")
    return text


def _parse_line(value: object) -> str:
    text = parse_text(value)
    if len(text) > 255:
        raise ValueError(f"is {len(text)} characters long; shorten it to 255")
    if not text.strip() or _CONTROL.search(text):
        raise ValueError(f"expected one line of text, not {quote(text)}")
    return text


def require_json(value: Any) -> Any:
    try:
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise ValueError(_NOT_UTF8) from None
    except ValueError:
        advice = 'write it as text, such as "inf"'
        raise ValueError(f"holds infinity or NaN, which JSON cannot; {advice}") from None
    except TypeError:
        found = type(value).__name__
        raise ValueError(f"expected a number, text, bool, list or mapping, not {found}") from None
    return value


def _parse_param(value: object) -> Any:
    parse_text(as_text(value := require_json(typed(value))))
    return value


def whole_number(least: int, most: int, *, unlimited: bool = False) -> BeforeValidator:
    expected = f"a whole number from {least:,} to {most:,}" + (', or "unlimited"' if unlimited else "")

    def parse(value: object) -> int | str:
        if unlimited and isinstance(value, str) and value.lower() == "unlimited":
            return "unlimited"
        number = parse_number(value, expected)
        if not (number.is_integer() and least <= number <= most):
            raise ValueError(f"expected {expected}, not {describe(value)}")
        return int(number)

    accepted: Any = Annotated[int, Field(ge=least, le=most)]
    return reads(parse, accepted | Literal["unlimited"] if unlimited else accepted)


def _parse_cpu(value: object) -> float:
    expected = "a number of CPUs such as 2, 0.5 or 500m"
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,9}m", value):
        cpu = int(value[:-1]) / 1000
    else:
        cpu = round(parse_number(value, expected), 3)
    if not 0 < cpu <= 1e6:
        raise ValueError(f"expected {expected}, not {describe(value)}")
    return cpu


def _parse_gpu(value: object) -> float:
    expected = "a whole number of GPUs, or a fraction of one such as 0.5"
    gpu = parse_number(value, expected)
    if not (0.001 <= gpu < 1 or (gpu.is_integer() and 0 <= gpu <= 1e6)):
        raise ValueError(f"expected {expected}, not {describe(value)}")
    return gpu


def _positive(seconds: float) -> float:
    if seconds <= 0:
        raise ValueError("must be longer than 0s; leave it out for no limit")
    return seconds


def in_any_case(choices: Any) -> BeforeValidator:
    by_lower = {word.lower(): word for word in get_args(choices)}

    def parse(value: object) -> object:
        if str(value).lower() not in by_lower:
            advice = suggest(str(value), by_lower.values(), "values")
            raise ValueError(f"unknown value {describe(value)}; {advice}")
        return by_lower[str(value).lower()]

    return BeforeValidator(parse)


def matching(pattern: str, expected: str) -> BeforeValidator:
    compiled = re.compile(pattern)

    def parse(value: object) -> str:
        if not (isinstance(value, str) and compiled.fullmatch(value)):
            raise ValueError(f"expected {expected}, not {describe(value)}")
        return str(value) if value.isascii() else parse_text(value)

    return BeforeValidator(parse)


Text = Annotated[str, reads(parse_text, str | float | bool)]
Line = Annotated[str, reads(_parse_line, str | float)]
Param = Annotated[Any, BeforeValidator(_parse_param)]
Cpu = Annotated[float, reads(_parse_cpu, float | str)]
Gpu = Annotated[float, BeforeValidator(_parse_gpu)]
Size = Annotated[int, reads(parse_size, str | int)]
Duration = Annotated[float, reads(parse_duration, str | float)]
TimeLimit = Annotated[Duration, AfterValidator(_positive)]
Limit = int | Literal["unlimited"]

VariableName = Annotated[str, matching(VARIABLE_NAME, "a variable name of letters, digits and _")]
IDENTIFIER = r"[A-Za-z][A-Za-z0-9_-]{0,62}"
AN_IDENTIFIER = "a name of up to 63 letters, digits, _ and -, starting with a letter"
Identifier = Annotated[str, matching(IDENTIFIER, AN_IDENTIFIER)]
_A_SITE_NAME = "a site's name of up to 63 letters, digits and -, starting with a letter"
SiteName = Annotated[str, matching(r"[A-Za-z][A-Za-z0-9-]{0,62}", _A_SITE_NAME), AfterValidator(str.lower)]
KEY = r"[\w][\w./-]{0,126}"
Key = Annotated[str, matching(KEY, "a name of up to 127 letters, digits and the characters _ . / -")]
