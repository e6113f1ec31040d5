"""Defines the values that templates compute with: JSON's, and strings with holes for what is known later.

A hole becomes a reference in the native file, unless a template needs its value, which resolves it.
"""

import re
from dataclasses import dataclass, field
from typing import Any, Self

from rota.formats.translation import verbatim
from rota.spec.yaml.document import MAX_DEPTH
from rota.spec.yaml.scalars import as_text

_HOLE = re.compile("\ufdd0([^\ufdd1]*)\ufdd1")
"""Unicode reserves these two characters for a program's own use."""
_UNWANTED = re.compile("[\0\ufdd0\ufdd1\ud800-\udfff]")
MAX_EFFORT = 8_000_000
"""One file's templates may read and make this many characters. A value or a step counts as `_STEP`."""
_STEP = 20


class _LineError(Exception):
    line: int | None = None

    def at_line(self, line: int | None) -> Self:
        """Keeps the first line that it is given, which is the innermost expression's."""
        self.line = self.line or line
        return self

    def __str__(self) -> str:
        return f"line {self.line}: {self.args[0]}" if self.line else str(self.args[0])


class TemplateError(_LineError):
    """The template is wrong."""


class BadValue(TemplateError):
    """The template fails with these values, but might work with others."""


class Unresolved(_LineError):
    """The template may be right, but cannot be evaluated with what is known."""


def hole(reference: str) -> str:
    return f"\ufdd0{reference}\ufdd1"


def holes_in(text: str) -> list[str]:
    return _HOLE.findall(text)


def without_holes(text: str) -> str:
    return _HOLE.sub("", text)


def checked(text: str) -> str:
    """Refuses the characters that mark holes. All outside text passes here, so none can pose as a hole."""
    if found := _UNWANTED.search(text):
        raise TemplateError(f"holds U+{ord(found[0]):04X}, which is no character; remove it")
    return text


@dataclass
class Values:
    """Tracks the holes and the effort spent for one whole file."""

    known: dict[str, Any] = field(default_factory=dict)
    """Maps the reference of each known hole to its value."""
    unknown: dict[str, str] = field(default_factory=dict)
    """Maps the reference of each other hole to the reason that it cannot be resolved."""
    resolved: set[str] = field(default_factory=set)
    effort: int = 0

    def spend(self, characters: int = 0) -> None:
        """Charges work against the file's budget. Call it before doing the work."""
        self.effort += _STEP + characters
        if self.effort > MAX_EFFORT:
            problem = f"the templates read and make more than {MAX_EFFORT:,} characters"
            raise TemplateError(f"{problem}; make them smaller")

    def resolve(self, value: Any, depth: int = 0) -> Any:
        self.spend(len(value) if isinstance(value, str) else 0)
        if depth > MAX_DEPTH:
            raise TemplateError(f"is nested more than {MAX_DEPTH} levels deep; flatten it")
        if isinstance(value, list):
            return [self.resolve(item, depth + 1) for item in value]
        if isinstance(value, dict):
            return {self.resolve(key): self.resolve(item, depth + 1) for key, item in value.items()}
        if not isinstance(value, str):
            return value
        if whole := _HOLE.fullmatch(value):
            return self._value_of(whole[1])
        return _HOLE.sub(lambda match: as_text(self._value_of(match[1])), value)

    def native(self, text: str) -> str:
        """Turns holes into references. Call it last, so that a value is a reference everywhere or nowhere."""
        self.spend(len(text))
        filled = _HOLE.sub(
            lambda match: as_text(self._value_of(match[1])) if match[1] in self.resolved else match[0], text
        )
        return _HOLE.sub(r"${{ \1 }}", verbatim(filled))

    def _value_of(self, reference: str) -> Any:
        if reference not in self.known:
            raise Unresolved(self.unknown[reference])
        self.spend(len(as_text(self.known[reference])))
        self.resolved.add(reference)
        return self.known[reference]
