import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from rota.errors import InvalidInput, TooLarge
from rota.spec.yaml.scalars import Plain
from rota.spec.yaml.source import check_size
from rota.text import quote

KeyPath = tuple[str | int, ...]

MAX_DEPTH = 32
MAX_VALUES = 200_000
MAX_EXPANDED_CHARS = 4 * 1024 * 1024

_TOO_MUCH = (
    f"expands to more than {MAX_VALUES:,} values or {MAX_EXPANDED_CHARS:,} characters; "
    "keep data in the `code` folder"
)
_OLD_LINE_BREAKS = re.compile("[\x85\u2028\u2029]")
"""These characters are text in YAML 1.2 and JSON, but the parser would fold them as line breaks."""

_SYNTAX_HINTS = {
    "'\\t'": "indent with spaces, not tabs",
    "mapping values are not allowed": "check the indentation, and quote a value that holds ': '",
    "but got '{'": 'inside [...] or {...}, quote a reference: "${{ params.name }}"',
    "unknown escape": "inside double quotes write \\\\ for a backslash, or use single quotes",
    "could not find expected ':'": "write `key: value`, with a space after the colon",
}
_PASTE_HINTS = {
    r"^```": "remove the ``` lines around it",
    r"(^|\s)(//|/\*)\s": "a comment starts with #",
    r"(^ *|:)\xa0": "replace the no-break space (U+00A0) on or above this line with a plain one",
}


@dataclass
class Document:
    name: str
    value: Any
    lines: dict[KeyPath, int] = field(default_factory=dict)
    flags: dict[KeyPath, str] = field(default_factory=dict)
    """Each value that came from an override, and not from the text, maps to its flag."""
    root: KeyPath = ()
    """The value stands at this path in the text."""

    def part(self, root: KeyPath, value: Any) -> "Document":
        return Document(self.name, value, self.lines, self.flags, root)

    def where(self, path: KeyPath) -> str:
        """Returns `file:line: key.path`, for a message about the value at `path`."""
        path = (*self.root, *path)
        prefixes = [path[:length] for length in range(len(path), -1, -1)]
        if flag := next((self.flags[prefix] for prefix in prefixes if prefix in self.flags), None):
            return flag
        line = next((self.lines[prefix] for prefix in prefixes if prefix in self.lines), None)
        place = self.name if line is None else f"{self.name}:{line}"
        keys = "".join(f"[{key}]" if isinstance(key, int) else f".{quote(key)[1:-1]}" for key in path)
        return f"{place}: {keys[1:]}" if path else place


def parse_document(text: str, name: str) -> Document:
    check_size(name, len(text))
    text = text.removeprefix("\ufeff")
    if odd := _OLD_LINE_BREAKS.search(text):
        raise _unwanted_character(name, text, odd.start())
    if len(text) > MAX_VALUES:
        _require_few_values(text, name)
    try:
        return _Builder(name, YAML(typ="safe", pure=True).parse(text)).document()
    except MarkedYAMLError as error:
        problem = str(error.problem)
        mark = error.problem_mark
        if error.context_mark and re.search("simple key|quoted scalar", error.context or ""):
            mark = error.context_mark
        # The parser often notices a mistake a line or two late.
        advice = _advise(problem, "\n".join(text.split("\n")[max(mark.line - 2, 0) : mark.line + 1]))
        raise InvalidInput(f"{name}:{mark.line + 1}: not valid YAML or JSON: {problem}; {advice}") from None
    except ReaderError as error:
        raise _unwanted_character(name, text, error.position) from None
    except (AssertionError, ValueError, OverflowError) as error:
        # ruamel reports an unknown %YAML version and an impossible escape in these ways.
        raise InvalidInput(f"{name}: not valid YAML or JSON: {error}") from None


def _require_few_values(text: str, name: str) -> None:
    """Counts the values with libyaml, since the pure parser would take seconds to reach the limit.

    libyaml knows only YAML 1.1, so it builds nothing, and every other problem is left to the pure parser.
    """
    import yaml

    if not yaml.__with_libyaml__:
        return
    # Each open collection has the weight of its nodes. A key and its value count as one value.
    values, weights = 0.0, [1.0]
    with suppress(yaml.YAMLError, ValueError):
        for event in yaml.parse(text, yaml.CBaseLoader):
            if isinstance(event, yaml.NodeEvent) and (values := values + weights[-1]) > MAX_VALUES:
                break
            if isinstance(event, yaml.CollectionStartEvent):
                weights.append(0.5 if isinstance(event, yaml.MappingStartEvent) else 1.0)
            elif isinstance(event, yaml.CollectionEndEvent):
                weights.pop()
            if len(weights) > MAX_DEPTH + 2:
                return
    if values > MAX_VALUES:
        raise InvalidInput(f"{name}:{event.start_mark.line + 1}: {_TOO_MUCH}")


def _advise(problem: str, lines: str) -> str:
    hints = [hint for sign, hint in _PASTE_HINTS.items() if re.search(sign, lines, re.MULTILINE)]
    hints += [hint for sign, hint in _SYNTAX_HINTS.items() if sign in problem]
    return hints[0] if hints else "check the indentation, quotes and brackets"


def _unwanted_character(name: str, text: str, position: int) -> InvalidInput:
    line, code = text.count("\n", 0, position) + 1, ord(text[position])
    advice = f'remove it, or write "\\u{code:04x}" in double quotes' if code else "save the file as UTF-8"
    return InvalidInput(f"{name}:{line}: holds control character U+{code:04X}; {advice}")


def document_of(value: Any, name: str) -> Document:
    """Wraps a job that was given as data, under the same limits as text."""
    level, values = [value], 0
    for _ in range(MAX_DEPTH + 1):
        if (values := values + len(level)) > MAX_VALUES:
            break
        level = [item for node in level for item in _children(node)]
    if level:
        raise TooLarge(
            f"{name}: has more than {MAX_VALUES:,} values, or more than {MAX_DEPTH} levels; "
            "keep data in the `code` folder"
        )
    return Document(name, value)


def _children(node: object) -> Iterable[object]:
    return node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()


class _Anchor(NamedTuple):
    value: Any
    values: int
    chars: int
    depth: int


class _Builder:
    """Builds from parser events, so that the limits apply before anything large exists."""

    def __init__(self, name: str, stream: Iterator[Any]) -> None:
        self._name = name
        self._stream = stream
        self._lines: dict[KeyPath, int] = {}
        self._anchors: dict[str, _Anchor] = {}
        self._values = 0
        self._chars = 0
        self._deepest = 0

    def document(self) -> Document:
        found = None
        for event in self._stream:
            if isinstance(event, events.DocumentStartEvent):
                value = self._node(next(self._stream), ())
                if isinstance(value, Plain) and not value:
                    continue
                if found is not None:
                    self._refuse(event, "a second document starts here; keep one in each file")
                found = value
        return Document(self._name, {} if found is None else found, self._lines)

    def _refuse(self, event: Any, message: str) -> NoReturn:
        raise InvalidInput(f"{self._name}:{event.start_mark.line + 1}: {message}")

    def _count(self, event: Any, values: int, chars: int, depth: int) -> None:
        self._values += values
        self._chars += chars
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            self._refuse(event, f"nested more than {MAX_DEPTH} levels deep; flatten it")
        if self._values > MAX_VALUES or self._chars > MAX_EXPANDED_CHARS:
            self._refuse(event, _TOO_MUCH)

    def _node(self, event: Any, path: KeyPath) -> Any:
        self._lines.setdefault(path, event.start_mark.line + 1)
        if isinstance(event, events.AliasEvent):
            anchor = self._anchors.get(event.anchor)
            if anchor is None:
                name = quote(event.anchor)
                self._refuse(event, f"no anchor is named {name}; quote a value that starts with *")
            self._count(event, anchor.values, anchor.chars, len(path) + anchor.depth)
            return anchor.value
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            tag = quote(event.tag)
            self._refuse(event, f"the tag {tag} is not supported; quote a value that starts with !")

        values, chars, deepest = self._values, self._chars, self._deepest
        self._deepest = 0
        self._count(event, 1, len(getattr(event, "value", "")), len(path))
        value: Any
        if isinstance(event, events.ScalarEvent):
            value = self._scalar(event)
        elif isinstance(event, events.SequenceStartEvent):
            value = []
            while not isinstance(item := next(self._stream), events.SequenceEndEvent):
                value.append(self._node(item, (*path, len(value))))
        else:
            value = self._mapping(path)
        if event.anchor:
            self._anchors[event.anchor] = _Anchor(
                value, self._values - values, self._chars - chars, self._deepest - len(path)
            )
        self._deepest = max(self._deepest, deepest)
        return value

    def _scalar(self, event: Any) -> str:
        if event.style is None and event.tag is None:
            return Plain(event.value)
        try:
            # JSON spells a character past U+FFFF as two escapes, which the parser leaves apart.
            return str(event.value.encode("utf-16", "surrogatepass").decode("utf-16"))
        except UnicodeDecodeError:
            self._refuse(event, "holds half of a \\u surrogate pair; write the character itself")

    def _mapping(self, path: KeyPath) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merge_key = None
        while not isinstance(event := next(self._stream), events.MappingEndEvent):
            if not isinstance(event, events.ScalarEvent):
                self._refuse(event, "a key must be text; quote a value that starts with { or [")
            key = str(self._scalar(event))
            if key in own:
                first = self._lines[(*path, key)]
                self._refuse(event, f"duplicate key {quote(key)}, first on line {first}; keep one of them")
            if key == "<<" and event.style is None:
                merge_key = event
            self._count(event, 0, len(key), len(path))
            self._lines[(*path, key)] = event.start_mark.line + 1
            own[key] = self._node(next(self._stream), (*path, key))
        merged = own.pop("<<") if merge_key else []
        for source in merged if isinstance(merged, list) else [merged]:
            if not isinstance(source, dict):
                self._refuse(merge_key, "`<<` merges mappings only; point it at one, as in `<<: *defaults`")
            own |= {key: value for key, value in source.items() if key not in own}
        return own
