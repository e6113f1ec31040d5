"""What templates compute with: JSON's values, and text with holes for what is known only later.

A hole stays a reference in the native file, unless a template looks at its value. It is then settled.
"""

import re
from dataclasses import dataclass, field
from typing import Any, Self

from rota.formats.translation import verbatim
from rota.spec.document import MAX_DEPTH
from rota.spec.scalars import as_text

_HOLE = re.compile("\ufdd0([^\ufdd1]*)\ufdd1")
"""Unicode sets these two aside for a program's own use."""
_UNWANTED = re.compile("[\0\ufdd0\ufdd1\ud800-\udfff]")
MAX_EFFORT = 8_000_000
"""Characters that one file's templates may read and make. A value or a step counts as `_STEP` of them."""
_STEP = 20


class _TemplateError(Exception):
    line: int | None = None

    def at_line(self, line: int | None) -> Self:
        """Keeps the first line that it is given, which is the innermost expression's."""
        self.line = self.line or line
        return self

    def __str__(self) -> str:
        return f"line {self.line}: {self.args[0]}" if self.line else str(self.args[0])


class Mistake(_TemplateError):
    """The template is wrong."""


class BadValue(Mistake):
    """With other values, it might not be."""


class NotYet(_TemplateError):
    """The template may be right, but cannot be evaluated with what is known."""


def hole(reference: str) -> str:
    return f"\ufdd0{reference}\ufdd1"


def holes_in(text: str) -> list[str]:
    return _HOLE.findall(text)


def without_holes(text: str) -> str:
    return _HOLE.sub("", text)


def checked(text: str) -> str:
    """For all text that comes from outside, so that none can pose as a hole."""
    if found := _UNWANTED.search(text):
        raise Mistake(f"holds U+{ord(found[0]):04X}, which is no character; remove it")
    return text


@dataclass
class Values:
    """One for a whole file."""

    known: dict[str, Any] = field(default_factory=dict)
    """What holes hold, by their references."""
    unknown: dict[str, str] = field(default_factory=dict)
    """Why the others cannot be settled."""
    settled: set[str] = field(default_factory=set)
    effort: int = 0

    def spend(self, characters: int = 0) -> None:
        """Call before the work is done."""
        self.effort += _STEP + characters
        if self.effort > MAX_EFFORT:
            raise Mistake(
                f"the templates read and make more than {MAX_EFFORT:,} characters; make them smaller"
            )

    def settle(self, value: Any, depth: int = 0) -> Any:
        """The same with no holes."""
        self.spend(len(value) if isinstance(value, str) else 0)
        if depth > MAX_DEPTH:
            raise Mistake(f"is nested more than {MAX_DEPTH} levels deep; flatten it")
        if isinstance(value, list):
            return [self.settle(item, depth + 1) for item in value]
        if isinstance(value, dict):
            return {self.settle(key): self.settle(item, depth + 1) for key, item in value.items()}
        if not isinstance(value, str):
            return value
        if whole := _HOLE.fullmatch(value):
            return self._value_of(whole[1])
        return _HOLE.sub(lambda match: as_text(self._value_of(match[1])), value)

    def native(self, text: str) -> str:
        """Once every template has been evaluated, so that a value is a reference everywhere or nowhere."""
        self.spend(len(text))
        filled = _HOLE.sub(
            lambda match: as_text(self._value_of(match[1])) if match[1] in self.settled else match[0], text
        )
        return _HOLE.sub(r"${{ \1 }}", verbatim(filled))

    def _value_of(self, reference: str) -> Any:
        if reference not in self.known:
            raise NotYet(self.unknown[reference])
        self.spend(len(as_text(self.known[reference])))
        self.settled.add(reference)
        return self.known[reference]
