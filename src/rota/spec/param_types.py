from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

from rota.spec.fields import Key, Line, Param, Section, in_any_case
from rota.spec.sweeps import Bound
from rota.spec.units import describe
from rota.spec.yaml.problems import Problem
from rota.spec.yaml.scalars import as_text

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
        """Returns a value that this type allows."""
        if self.choices:
            return self.choices[0]
        number = self.min if self.min is not None else min(self.max or 0, 0)
        return {"string": "0", "boolean": False}.get(self.type, number)

    def problem_with(self, value: Any) -> str | None:
        expected, kinds = _KINDS[self.type]
        is_number = type(value) in kinds and not isinstance(value, str)
        if self.choices and value not in self.choices:
            expected = f"one of {', '.join(map(as_text, self.choices))}"
        elif is_number and self.min is not None and value < self.min:
            expected = f"at least {self.min}"
        elif is_number and self.max is not None and value > self.max:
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
            advice = f"give one in `params`, or with `--param {name}=VALUE`"
            yield Problem(("param_types", name), f"has no value{about}; {advice}")
        elif problem := kind.problem_with(params[name]):
            yield Problem(("params", name), problem)
