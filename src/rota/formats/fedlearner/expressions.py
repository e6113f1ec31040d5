"""Evaluates Fedlearner's newer dialect, which is one expression in Python's syntax.

Python only parses it. The evaluator has no loops, reads no attribute of a real object, and charges each step
against a budget.
"""

import ast
from typing import Any

from rota.formats.fedlearner import functions
from rota.formats.fedlearner.names import ROOTS, Names, Namespace
from rota.formats.fedlearner.values import (
    BadValue,
    TemplateError,
    Unresolved,
    checked,
    holes_in,
    without_holes,
)
from rota.text import quote, suggest

_WORDS = {"true": True, "false": False, "null": None}
_MAX_DEPTH = 100


def evaluate(text: str, names: Names) -> Any:
    try:
        tree = ast.parse(f"({text}\n)", mode="eval")
    except SyntaxError as error:
        # A placeholder with no value leaves a gap.
        raise BadValue(f"neither JSON nor an expression: {error.msg}").at_line(error.lineno) from None
    except (ValueError, RecursionError, MemoryError):
        raise TemplateError("is nested too deeply to be read; flatten it") from None
    return _Evaluation(names, set(holes_in(text))).value_of(tree.body)


def member(container: Any, key: Any, names: Names) -> Any:
    if isinstance(container, Namespace):
        return names.step(container, str(key))
    if isinstance(container, str):
        container = names.values.resolve(container)
    if isinstance(container, dict) and key not in container:
        names.values.spend(100 * len(container))
        raise BadValue(f"there is no key {quote(key)}; {suggest(str(key), map(str, container), 'keys')}")
    is_indexed = isinstance(container, list | str) and isinstance(key, int | slice)
    if not (is_indexed or isinstance(container, dict)):
        raise BadValue(f"{quote(names.values.resolve(container))} has no {quote(key)}")
    names.values.spend(len(container) if isinstance(key, slice) else 0)
    return container[key]


def require_a_value(value: Any) -> Any:
    if isinstance(value, Namespace):
        raise TemplateError(f"{quote(value)} is not a value; name one in it")
    return value


class _Evaluation:
    def __init__(self, names: Names, holes: set[str]) -> None:
        """Takes the `holes` that placeholders have put into the expression's text."""
        self._names, self._values, self._holes = names, names.values, holes
        self._depth = 0

    def value_of(self, node: ast.expr) -> Any:
        return require_a_value(self._evaluate(node))

    def _resolved(self, node: ast.expr) -> Any:
        return self._values.resolve(self.value_of(node))

    def _each(self, nodes: list[ast.expr]) -> list[Any]:
        """Evaluates every node, even after one is unresolved, to find all missing values at once."""
        found, unresolved = [], None
        for node in nodes:
            try:
                found.append(self.value_of(node))
            except Unresolved as error:
                unresolved = unresolved or error
        if unresolved:
            raise unresolved
        return found

    def _evaluate(self, node: ast.expr) -> Any:
        self._values.spend()
        self._depth += 1
        try:
            if self._depth > _MAX_DEPTH:
                raise TemplateError(f"is nested more than {_MAX_DEPTH} levels deep; flatten it")
            return self._compute(node)
        except (ArithmeticError, IndexError, TypeError, ValueError) as error:
            raise BadValue(str(error)[:200]).at_line(node.lineno) from None
        except (TemplateError, Unresolved) as error:
            error.at_line(node.lineno)
            raise
        finally:
            self._depth -= 1

    def _compute(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(str(text)):
                checked(without_holes(text) if self._holes.issuperset(holes_in(text)) else text)
                return text
            case ast.Constant(int() | float() as value):
                return functions.number(value)
            case ast.Constant(None):
                return None
            case ast.Name(name) if name in ROOTS:
                return Namespace((name,))
            case ast.Name(name) if name in _WORDS:
                return _WORDS[name]
            case ast.Name(name):
                raise TemplateError(f"unknown name {quote(name)}; {suggest(name, ROOTS, 'names')}")
            case ast.List(items) | ast.Tuple(items):
                return self._each(items)
            case ast.Dict(keys, items) if all(keys):
                parts = self._each([*filter(None, keys), *items])
                return dict(zip(self._values.resolve(parts[: len(keys)]), parts[len(keys) :], strict=True))
            case ast.Attribute(container, name) if not name.startswith("_"):
                return member(self._evaluate(container), name, self._names)
            case ast.Subscript(container, ast.Slice(lower, upper, step)):
                bounds = (each and self._resolved(each) for each in (lower, upper, step))
                return member(self.value_of(container), slice(*bounds), self._names)
            case ast.Subscript(container, key):
                return member(self._evaluate(container), self._resolved(key), self._names)
            case ast.Call(ast.Name(name), arguments, []):
                return self._call(name, arguments)
            case ast.Call(ast.Attribute(container, name), arguments, []):
                return self._call_on(self._evaluate(container), name, arguments)
        return self._operate(node)

    def _operate(self, node: ast.expr) -> Any:
        match node:
            case ast.IfExp(test, body, otherwise):
                return self._evaluate(body if self._is_true(self.value_of(test)) else otherwise)
            case ast.BoolOp(sign, [*earlier, last]):
                for value in map(self.value_of, earlier):
                    if self._is_true(value) == isinstance(sign, ast.Or):
                        return value
                return self.value_of(last)
            case ast.UnaryOp(ast.Not(), operand):
                return not self._is_true(self.value_of(operand))
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return functions.number(self._resolved(operand)) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(left, sign, right):
                return self._combine(sign, *self._each([left, right]))
            case ast.Compare(left, signs, others):
                value = self._resolved(left)
                for comparison, other in zip(signs, others, strict=True):
                    if not functions.COMPARISONS[type(comparison)](value, value := self._resolved(other)):
                        return False
                return True
            case ast.JoinedStr(parts):
                texts = [self.value_of(part) for part in parts]
                self._values.spend(sum(map(len, texts)))
                return "".join(texts)
            case ast.FormattedValue(inner, -1, None):
                value = self.value_of(inner)
                return value if isinstance(value, str) else str(self._values.resolve(value))
            case ast.Attribute(_, name):
                raise TemplateError(f"{quote(name)} is refused, as is any name that starts with _")
        raise TemplateError(f"a template cannot use this kind of expression ({type(node).__name__})")

    def _is_true(self, value: Any) -> bool:
        if isinstance(value, str):
            self._values.spend(len(value))
            return bool(without_holes(value) or self._values.resolve(value))
        return bool(value)

    def _combine(self, sign: ast.operator, left: Any, right: Any) -> Any:
        if type(left) is not type(right) or not isinstance(sign, ast.Add):
            left, right = self._values.resolve([left, right])
        if not (isinstance(sign, ast.Add) and isinstance(left, str | list)):
            return functions.calculate(type(sign), left, right)
        if not isinstance(right, type(left)):
            raise BadValue(f"cannot add {quote(right)} to {quote(left)}; they are of different types")
        self._values.spend((len(left) + len(right)) * (8 if isinstance(left, list) else 1))
        return left + right  # type: ignore[operator]

    def _call(self, name: str, arguments: list[ast.expr]) -> Any:
        if name not in functions.FUNCTIONS:
            advice = suggest(name, functions.FUNCTIONS, "functions")
            raise TemplateError(f"unknown function {quote(name)}; {advice}")
        given = [self.value_of(each) for each in arguments]
        if len(given) > 1:
            raise TemplateError(f"{name} takes one value")
        if given and type(given[0]) is functions.KEEPS.get(name):
            return given[0]
        return functions.FUNCTIONS[name](*self._values.resolve(given))

    def _call_on(self, container: Any, method: str, arguments: list[ast.expr]) -> Any:
        if method == "get" and isinstance(container, Namespace | dict) and len(arguments) in (1, 2):
            key = self._resolved(arguments[0])
            default = self.value_of(arguments[1]) if arguments[1:] else None
            if isinstance(container, dict):
                return container.get(key, default)
            return self._names.get(container, str(key), default)
        if not isinstance(text := self._values.resolve(container), str):
            raise BadValue(f"{quote(text)} has no method {quote(method)} here")
        return functions.call_on_text(text, method, list(map(self._resolved, arguments)), self._values)
