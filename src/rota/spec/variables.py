"""A site's variables in a project, and what its peers may do with each."""

from typing import Annotated, Any, Self

from pydantic import model_validator

from rota.spec.fields import Param, Section, in_any_case
from rota.spec.param_types import ParamType
from rota.wire import Access

_LONGEST_TEXT = 256
_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string"}


class Variable(Section):
    value: Param
    access: Annotated[Access, in_any_case(Access)] = "private"
    bounds: ParamType | None = None
    """For text, `max` is its length."""

    @model_validator(mode="after")
    def _is_within_bounds(self) -> Self:
        bounds = self.bounds
        if self.access == "peer_writable":
            if bounds is None:
                raise ValueError("a value that peers may write is a number, a boolean or text")
            if (
                bounds.type in ("integer", "number")
                and not bounds.choices
                and None in (bounds.min, bounds.max)
            ):
                raise ValueError("a number that peers may write needs `min` and `max`, or `choices`")
        if objection := self.objection(self.value):
            raise ValueError(objection)
        return self

    def objection(self, value: Any) -> str | None:
        if self.bounds is None:
            return None
        if isinstance(value, str) and self.bounds.type == "string":
            longest = _LONGEST_TEXT if self.bounds.max is None else self.bounds.max
            if len(value) > longest:
                return f"expected at most {longest} characters, not {len(value):,}"
        return self.bounds.objection(value)


def type_of(value: object) -> str | None:
    return _TYPES.get(type(value))
