import math
from decimal import Context, Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from rota.spec.fields import Key, Limit, Param, Section, in_any_case, matching, reads, whole_number
from rota.spec.units import describe, parse_number
from rota.spec.yaml.scalars import typed

MAX_TRIALS = 1_000_000
_EXACT = Context(prec=700)
"""This precision is exact for any two floats."""
_Goal = Literal["min", "max"]
_Summary = Literal["last", "best"]
_Method = Literal["grid", "random", "tpe"]
_FORMS = "a list, {start, end, step} or {min, max}"


def _parse_bound(value: object) -> int | float:
    number = parse_number(value, "a number")
    if abs(number) > 1e100:
        raise ValueError(f"{describe(value)} is too large")
    return whole if type(whole := typed(value)) is int else number


Bound = Annotated[int | float, reads(_parse_bound, float)]


class Space(Section):
    """The values that one param takes."""

    values: list[Param] | None = None
    start: Bound | None = None
    end: Bound | None = None
    """The last value, which is included."""
    step: Bound | None = None
    min: Bound | None = None
    max: Bound | None = None
    log: bool = False
    """With min and max: every order of magnitude is equally likely."""
    integer: bool = False
    """With min and max: only whole numbers are drawn."""

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        given = {key for key, value in self if value is not None and value is not False}
        if given - {"log", "integer"} == {"min", "max"}:
            self._check_range(self.min or 0, self.max or 0)
        elif given == {"start", "end", "step"}:
            self._check_steps(self.start or 0, self.end or 0)
        elif given != {"values"}:
            raise ValueError(f"expected {_FORMS}, which may have `log` and `integer`")
        elif not self.values or None in self.values:
            raise ValueError("has an empty value" if self.values else "is empty, so the grid would be too")
        return self

    def _check_range(self, least: float, most: float) -> None:
        if least > most:
            raise ValueError("its `min` is above its `max`")
        if self.log and least <= 0:
            raise ValueError("a log range must start above 0")
        if self.integer and (least % 1 or most % 1 or max(-least, most) > 2**53):
            raise ValueError("an integer range must start and end at whole numbers, below 2^53")

    def _check_steps(self, start: float, end: float) -> None:
        if not self.step:
            raise ValueError("its `step` is zero, so it would never reach its `end`")
        if end != start and (end > start) != (self.step > 0):
            raise ValueError(f"a `step` of {self.step} leads away from {end}; change its sign")
        if (self.count or 0) > 2**53:
            raise ValueError("its `step` is too small; use {min, max}")

    @property
    def count(self) -> int | None:
        """Returns the number of values, or None for a {min, max} range."""
        if self.step is None:
            return None if self.values is None else len(self.values)
        span = _EXACT.subtract(_decimal(self.end), _decimal(self.start))
        return int(_EXACT.divide_int(span, _decimal(self.step))) + 1

    def at(self, index: int) -> Any:
        """Returns the value at this index. A {min, max} range gives its minimum."""
        if self.step is None:
            return self.values[index] if self.values else int(self.min or 0) if self.integer else self.min
        value = _EXACT.fma(index, _decimal(self.step), _decimal(self.start))
        return int(value) if type(self.start) is type(self.step) is int else float(value)


def _decimal(number: float | None) -> Decimal:
    """Returns the number as it was written, without binary rounding error."""
    return Decimal(repr(number))


def _parse_space(value: object) -> object:
    if not isinstance(value, list | dict | Space):
        raise ValueError(f"expected {_FORMS}, not {describe(value)}")
    return {"values": value} if isinstance(value, list) else value


class Objective(Section):
    name: Annotated[str, matching(r"\S(?:[^\x00-\x1f]{0,254}\S)?", "a metric's name, on one line")]
    """A metric or a value that the trials report."""
    goal: Annotated[_Goal, in_any_case(_Goal)]
    summary: Annotated[_Summary, in_any_case(_Summary)] = "last"
    """A trial's score is the metric's last point or its best."""


class EarlyStopping(Section):
    min_steps: Annotated[int, whole_number(1, 10**15)] = 1
    """The first step at which trials are compared."""
    reduction: Annotated[int, whole_number(2, 100)] = 3
    """One trial in this many continues, for this many times as many steps."""


def _parse_stopping(value: object) -> object:
    switch = typed(value)
    return value if not isinstance(switch, bool) else {} if switch else None


class Sweep(Section):
    params: dict[Key, Annotated[Space, reads(_parse_space, list[Any] | Space)]]
    """Each param's values are a list, {start, end, step} or {min, max}."""
    method: Annotated[_Method, in_any_case(_Method)] | None = None
    """The search method. The default is grid, or tpe if any param is a range."""
    metric: Objective | None = None
    """The metric that ranks the trials."""
    max_trials: Annotated[int, whole_number(1, MAX_TRIALS)] | None = None
    parallel: Annotated[int, whole_number(1, 10_000)] = 4
    """The most trials that may be queued or running at once."""
    seed: Annotated[int, whole_number(0, 2**32 - 1)] = 0
    max_failures: Annotated[Limit, whole_number(0, MAX_TRIALS, unlimited=True)] = "unlimited"
    """The sweep fails once more than this many trials have failed."""
    early_stopping: Annotated[EarlyStopping | None, reads(_parse_stopping, bool | EarlyStopping)] = None
    """Early stopping ends poor trials, by asynchronous successive halving."""

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if not self.params:
            raise ValueError("its `params` are empty, so the grid would be too")
        ranges = [name for name, space in self.params.items() if space.count is None]
        if self.search == "grid" and ranges:
            raise ValueError(f"a grid cannot cover the range of {ranges[0]}; give it {{start, end, step}}")
        if self.search != "grid" and not self.max_trials:
            raise ValueError(f"a {self.search} search has no end; give `max_trials`")
        if self.trials > MAX_TRIALS:
            raise ValueError(f"its grid has more than {MAX_TRIALS:,} trials; use `method: random`")
        if not self.metric and (self.early_stopping or self.search == "tpe"):
            feature = "early stopping" if self.early_stopping else "a tpe search"
            raise ValueError(f"{feature} needs a `metric`, such as {{name: loss, goal: min}}")
        return self

    @property
    def search(self) -> _Method:
        return self.method or ("grid" if all(space.count for space in self.params.values()) else "tpe")

    @property
    def trials(self) -> int:
        if self.search != "grid":
            return self.max_trials or 0
        size = math.prod(space.count or 1 for space in self.params.values())
        return min(size, self.max_trials or size)

    def grid_point(self, number: int) -> dict[str, Any]:
        """Returns the params of the grid's trial of this number. The last param changes fastest."""
        point = {}
        for name, space in reversed(self.params.items()):
            number, index = divmod(number, space.count or 1)
            point[name] = space.at(index)
        return dict(reversed(point.items()))
