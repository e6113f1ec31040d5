"""Types, bounds and descriptions for a file's params, which a template shows to those who run it."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

from rota.spec.fields import Key, Line, Param, Section, in_any_case
from rota.spec.problems import Problem
from rota.spec.scalars import as_text
from rota.spec.sweeps import Bound
from rota.spec.units import describe

_Type = Literal["string", "integer", "number", "boolean"]
_KINDS: dict[_Type, tuple[str, tuple[type, ...]]] = {
    "string": ("text", (str,)),
    "integer": ("a whole number", (int,)),
    "number": ("a number", (int, float)),
    "boolean": ("true or false", (bool,)),
}


class ParamType(Section):
    type: Annotated[_Type, in_any_case(_Type)]
    description: Line | None = None
    min: Bound | None = None
    max: Bound | None = None
    choices: list[Param] | None = None

    @property
    def example(self) -> Any:
        """A value that it allows."""
        if self.choices:
            return self.choices[0]
        number = self.min if self.min is not None else min(self.max or 0, 0)
        return {"string": "0", "boolean": False}.get(self.type, number)

    def objection(self, value: Any) -> str | None:
        expected, kinds = _KINDS[self.type]
        if self.choices and value not in self.choices:
            expected = f"one of {', '.join(map(as_text, self.choices))}"
        elif (
            type(value) in kinds and not isinstance(value, str) and self.min is not None and value < self.min
        ):
            expected = f"at least {self.min}"
        elif (
            type(value) in kinds and not isinstance(value, str) and self.max is not None and value > self.max
        ):
            expected = f"at most {self.max}"
        elif type(value) in kinds:
            return None
        return f"expected {expected}, not {describe(as_text(value))}"


class Typed(Section):
    param_types: dict[Key, ParamType] = {}  # noqa: RUF012 - pydantic copies it


def type_problems(types: Mapping[str, ParamType], params: Mapping[str, Any]) -> Iterator[Problem]:
    for name, kind in types.items():
        if params.get(name) is None:
            about = f" ({kind.description})" if kind.description else ""
            yield Problem(("param_types", name), f"has no value{about}; give one with --param {name}=VALUE")
        elif objection := kind.objection(params[name]):
            yield Problem(("params", name), objection)
