"""Parses a line of an ignore file. As in git, it is matched against a path itself, never its parents."""

import re
import string
from typing import NamedTuple

_TOKEN = re.compile(r"\\.|\[[!^]?+\]?+(?:\[:[a-z]+:\]|\\.|[^\]])*+\]|\*+|.", re.DOTALL)
_MEMBER = re.compile(r"\[:([a-z]+):\]|(\\.|.)(?:-(\\.|.))?", re.DOTALL)
_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": re.escape(string.punctuation),
    "space": r" \t\n\r",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}
_MAX_LINE = 4096
_NOTHING = "(?!)"
_ANY_NAME = "[^/]+/"


class Pattern(NamedTuple):
    regex: re.Pattern[str]
    ignores: bool
    folders_only: bool

    def matches(self, path: str, *, is_folder: bool) -> bool:
        return (is_folder or not self.folders_only) and self.regex.fullmatch(path + "/") is not None


def parse_pattern(line: str) -> Pattern | None:
    """Returns the line's pattern, or None for a comment, a blank line, or a line longer than any path."""
    if len(line) > _MAX_LINE:
        return None
    tokens: list[str] = _TOKEN.findall(line.removeprefix("!"))
    while tokens[-1:] == [" "]:
        tokens.pop()
    if folders_only := tokens[-1:] == ["/"]:
        tokens.pop()
    if not tokens or line.startswith("#"):
        return None
    anchored = any("/" in token for token in tokens)
    names: list[list[str]] = [[]]
    for token in tokens[tokens[0] == "/" :]:
        if token in ("/", "\\/"):
            names.append([])
        else:
            names[-1].append(token)
    runs = [""] if anchored else ["", ""]
    for name in names:
        if _is_any_depth(name):
            runs.append("")
        else:
            runs[-1] += _name_regex(name) + "/"
    if _is_any_depth(names[-1]):
        runs[-1] = _ANY_NAME  # `a/**` matches what is in `a`, but not `a` itself.
    return Pattern(re.compile(_joined(runs, _ANY_NAME)), not line.startswith("!"), folders_only)


def _is_any_depth(name: list[str]) -> bool:
    return len(name) == 1 and name[0].startswith("**")


def _name_regex(tokens: list[str]) -> str:
    runs = [""]
    for token in tokens:
        if token.startswith("*"):
            runs.append("")
        elif token in ("[", "\\"):
            return _NOTHING  # A bracket is unclosed, or a backslash has nothing to escape.
        elif token.startswith("["):
            runs[-1] += _set_regex(token[1:-1])
        else:
            runs[-1] += "[^/]" if token == "?" else re.escape(token[-1])
    return _joined(runs, "[^/]")


def _set_regex(text: str) -> str:
    negated = text.startswith(("!", "^"))
    members = ""
    for kind, first, last in _MEMBER.findall(text[negated:]):
        if kind and kind not in _CLASSES:
            return _NOTHING
        members += _CLASSES[kind] if kind else re.escape(first[-1])
        if last and last[-1] > first[-1]:
            members += "-" + re.escape(last[-1])
    return f"(?!/)[{'^' if negated else ''}{members}]"


def _joined(runs: list[str], gap: str) -> str:
    """Joins `runs` with any number of `gap`. Each keeps its first match, so backtracking cannot explode."""
    first, *rest = runs
    middle = "".join(f"(?>(?:{gap})*?{run})" for run in rest[:-1])
    return f"{first}{middle}(?:{gap})*{rest[-1]}" if rest else first
