"""Defines a site's variables in a project, and what its peers may do with each."""

from typing import Annotated, Any, Self

from pydantic import model_validator

from rota.spec.fields import Param, Section, in_any_case
from rota.spec.param_types import ParamType
from rota.wire import Access

_MAX_TEXT_LENGTH = 256
_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string"}


class Variable(Section):
    value: Param
    access: Annotated[Access, in_any_case(Access)] = "private"
    bounds: ParamType | None = None
    """The allowed values. For text, `max` limits the length."""

    @model_validator(mode="after")
    def _is_within_bounds(self) -> Self:
        bounds = self.bounds
        if self.access == "peer_writable":
            if bounds is None:
                raise ValueError("a value that peers may write is a number, a boolean or text")
            is_number = bounds.type in ("integer", "number")
            if is_number and not bounds.choices and None in (bounds.min, bounds.max):
                raise ValueError("a number that peers may write needs `min` and `max`, or `choices`")
        if problem := self.problem_with(self.value):
            raise ValueError(problem)
        return self

    def problem_with(self, value: Any) -> str | None:
        if self.bounds is None:
            return None
        if isinstance(value, str) and self.bounds.type == "string":
            longest = _MAX_TEXT_LENGTH if self.bounds.max is None else self.bounds.max
            if len(value) > longest:
                return f"expected at most {longest} characters, not {len(value):,}"
        return self.bounds.problem_with(value)


def type_of(value: object) -> str | None:
    return _TYPES.get(type(value))
