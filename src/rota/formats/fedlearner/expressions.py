"""The newer dialect: one expression in Python's syntax. Python parses it, and runs none of it.

It has no loops, reaches no attribute of a real object, and pays for each step.
"""

import ast
from typing import Any

from rota.formats.fedlearner import functions
from rota.formats.fedlearner.names import ROOTS, Group, Names
from rota.formats.fedlearner.values import BadValue, Mistake, NotYet, checked, holes_in, without_holes
from rota.text import quote, suggest

_WORDS = {"true": True, "false": False, "null": None}
_DEEPEST = 100


def evaluate(text: str, names: Names) -> Any:
    try:
        tree = ast.parse(f"({text}\n)", mode="eval")
    except SyntaxError as error:
        # A placeholder with no value leaves a gap.
        raise BadValue(f"neither JSON nor an expression: {error.msg}").at_line(error.lineno) from None
    except (ValueError, RecursionError, MemoryError):
        raise Mistake("is nested too deeply to be read; flatten it") from None
    return _Evaluation(names, set(holes_in(text))).value_of(tree.body)


def member(holder: Any, key: Any, names: Names) -> Any:
    if isinstance(holder, Group):
        return names.step(holder, str(key))
    if isinstance(holder, str):
        holder = names.values.settle(holder)
    if isinstance(holder, dict) and key not in holder:
        names.values.spend(100 * len(holder))
        raise BadValue(f"there is no key {quote(key)}; {suggest(str(key), map(str, holder), 'keys')}")
    if not (isinstance(holder, dict) or (isinstance(holder, list | str) and isinstance(key, int | slice))):
        raise BadValue(f"{quote(names.values.settle(holder))} has no {quote(key)}")
    names.values.spend(len(holder) * isinstance(key, slice))
    return holder[key]


def require_a_value(value: Any) -> Any:
    if isinstance(value, Group):
        raise Mistake(f"{quote(value)} is not a value; name one in it")
    return value


class _Evaluation:
    def __init__(self, names: Names, holes: set[str]) -> None:
        """`holes` are those that placeholders have put into its text."""
        self._names, self._values, self._holes = names, names.values, holes
        self._depth = 0

    def value_of(self, node: ast.expr) -> Any:
        return require_a_value(self._reach(node))

    def _settled(self, node: ast.expr) -> Any:
        return self._values.settle(self.value_of(node))

    def _each(self, nodes: list[ast.expr]) -> list[Any]:
        """It goes on past one that is not known yet, so that all that is missing is found at once."""
        found, obstacle = [], None
        for node in nodes:
            try:
                found.append(self.value_of(node))
            except NotYet as error:
                obstacle = obstacle or error
        if obstacle:
            raise obstacle
        return found

    def _reach(self, node: ast.expr) -> Any:
        self._values.spend()
        self._depth += 1
        try:
            if self._depth > _DEEPEST:
                raise Mistake(f"is nested more than {_DEEPEST} levels deep; flatten it")
            return self._compute(node)
        except (ArithmeticError, IndexError, TypeError, ValueError) as error:
            raise BadValue(str(error)[:200]).at_line(node.lineno) from None
        except (Mistake, NotYet) as error:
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
                return Group((name,))
            case ast.Name(name) if name in _WORDS:
                return _WORDS[name]
            case ast.Name(name):
                raise Mistake(f"unknown name {quote(name)}; {suggest(name, ROOTS, 'names')}")
            case ast.List(items) | ast.Tuple(items):
                return self._each(items)
            case ast.Dict(keys, items) if all(keys):
                parts = self._each([*filter(None, keys), *items])
                return dict(zip(self._values.settle(parts[: len(keys)]), parts[len(keys) :], strict=True))
            case ast.Attribute(holder, name) if not name.startswith("_"):
                return member(self._reach(holder), name, self._names)
            case ast.Subscript(holder, ast.Slice(lower, upper, step)):
                bounds = (each and self._settled(each) for each in (lower, upper, step))
                return member(self.value_of(holder), slice(*bounds), self._names)
            case ast.Subscript(holder, key):
                return member(self._reach(holder), self._settled(key), self._names)
            case ast.Call(ast.Name(name), arguments, []):
                return self._call(name, arguments)
            case ast.Call(ast.Attribute(holder, name), arguments, []):
                return self._call_on(self._reach(holder), name, arguments)
        return self._operate(node)

    def _operate(self, node: ast.expr) -> Any:
        match node:
            case ast.IfExp(test, body, otherwise):
                return self._reach(body if self._is_true(self.value_of(test)) else otherwise)
            case ast.BoolOp(sign, [*earlier, last]):
                for value in map(self.value_of, earlier):
                    if self._is_true(value) == isinstance(sign, ast.Or):
                        return value
                return self.value_of(last)
            case ast.UnaryOp(ast.Not(), operand):
                return not self._is_true(self.value_of(operand))
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return functions.number(self._settled(operand)) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(left, sign, right):
                return self._combine(sign, *self._each([left, right]))
            case ast.Compare(left, signs, others):
                value = self._settled(left)
                for comparison, other in zip(signs, others, strict=True):
                    if not functions.COMPARISONS[type(comparison)](value, value := self._settled(other)):
                        return False
                return True
            case ast.JoinedStr(parts):
                texts = [self.value_of(part) for part in parts]
                self._values.spend(sum(map(len, texts)))
                return "".join(texts)
            case ast.FormattedValue(inner, -1, None):
                value = self.value_of(inner)
                return value if isinstance(value, str) else str(self._values.settle(value))
            case ast.Attribute(_, name):
                raise Mistake(f"{quote(name)} is refused, as is any name that starts with _")
        raise Mistake(f"a template cannot use this kind of expression ({type(node).__name__})")

    def _is_true(self, value: Any) -> bool:
        if isinstance(value, str):
            self._values.spend(len(value))
            return bool(without_holes(value) or self._values.settle(value))
        return bool(value)

    def _combine(self, sign: ast.operator, left: Any, right: Any) -> Any:
        if type(left) is not type(right) or not isinstance(sign, ast.Add):
            left, right = self._values.settle([left, right])
        if not (isinstance(sign, ast.Add) and isinstance(left, str | list)):
            return functions.calculate(type(sign), left, right)
        if not isinstance(right, type(left)):
            raise BadValue(f"cannot add {quote(right)} to {quote(left)}; they are of different types")
        self._values.spend((len(left) + len(right)) * (8 if isinstance(left, list) else 1))
        return left + right  # type: ignore[operator]

    def _call(self, name: str, arguments: list[ast.expr]) -> Any:
        if name not in functions.FUNCTIONS:
            raise Mistake(
                f"unknown function {quote(name)}; {suggest(name, functions.FUNCTIONS, 'functions')}"
            )
        given = [self.value_of(each) for each in arguments]
        if len(given) > 1:
            raise Mistake(f"{name} takes one value")
        if given and type(given[0]) is functions.KEEPS.get(name):
            return given[0]
        return functions.FUNCTIONS[name](*self._values.settle(given))

    def _call_on(self, holder: Any, method: str, arguments: list[ast.expr]) -> Any:
        if method == "get" and isinstance(holder, Group | dict) and len(arguments) in (1, 2):
            key, default = self._settled(arguments[0]), self.value_of(arguments[1]) if arguments[1:] else None
            if isinstance(holder, dict):
                return holder.get(key, default)
            return self._names.get(holder, str(key), default)
        if not isinstance(text := self._values.settle(holder), str):
            raise BadValue(f"{quote(text)} has no method {quote(method)} here")
        return functions.call_on_text(text, method, [self._settled(each) for each in arguments], self._values)
