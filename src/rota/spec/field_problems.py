"""Reports wrong values twice: as lines to print, and by field, so that a form can use its own labels."""

from collections.abc import Sequence
from typing import NamedTuple

from rota.errors import InvalidInput


class FieldProblem(NamedTuple):
    field: str
    """The path of keys, such as `guarantee.gpu`. It is empty if the problem is of the whole input."""
    place: str
    """The message names the field by this, which may be a flag or a file's line."""
    problem: str


def invalid_fields(problems: Sequence[FieldProblem], *, has_more: bool = False) -> InvalidInput:
    lines = [f"{each.place}: {each.problem}" for each in problems] + ["... and more"] * has_more
    return InvalidInput("\n".join(lines), {"fields": [each._asdict() for each in problems]})
