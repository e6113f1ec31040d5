"""Finds the values of YAML or JSON text, many times faster than the parser. In doubt it finds too few."""

import re
from collections.abc import Generator, Iterator

# Before Python 3.11.5, `(?:...)*+` keeps part of a round that failed, unless its last choice is `(?!)`.
_QUOTED = r"""(?: "(?:[^"\\]++|\\.|(?!))*+" | '(?:[^']++|''|(?!))*+' )"""
_ANCHORS_AND_TAGS = r"(?: [&!][^ \t\n]*+[ \t]*+ | (?!) )*+"
_PLAIN_KEY = r"""(?![\[{"'\#|>]) (?: [^:\#\n]++ | :(?![ \t\n]) | (?<![ \t])\# | (?!) )++"""
_INDENT = re.compile(
    r"(?: [ \t]*+(?:\#[^\n]*+)?\n | %[^\n]*+\n | ---(?=[ \t\n]) | (?!) )*+ ([ ]*+)", re.VERBOSE
)
_MARK = re.compile(r"[-?:](?=[ \t\n])[ \t]*+")
_KEY = re.compile(
    rf"{_ANCHORS_AND_TAGS} (?: {_QUOTED}[ \t]*+ | {_PLAIN_KEY} ) :(?=[ \t\n])", re.VERBOSE | re.DOTALL
)
_BEFORE_TEXT = re.compile(rf"[ \t]*+ {_ANCHORS_AND_TAGS} (?: {_QUOTED}[ \t]*+ )?", re.VERBOSE | re.DOTALL)
_TOKEN = re.compile(
    rf"""
    (?: [ \t\n]++ | \#[^\n]*+ | (?!) )*+
    (
        [][{{}},:?] | {_QUOTED} | ![^ \t\n]*+ | [&*][^][{{}}, \t\n]*+
        | (?: [^][{{}},:\#]++ | :(?![ \t\n]) | (?<![ \t\n])\# | (?!) )++
    )
    """,
    re.VERBOSE | re.DOTALL,
)


def entries(text: str, max_depth: int) -> Iterator[int]:
    """Where each item of a list or mapping starts. Lines end in \\n, and so does the text."""
    at, parent, is_text = 0, -1, False
    while (line := _INDENT.match(text, at)) and (at := line.end()) < len(text):
        margin = line.start(1)
        # Text goes on for as long as it is indented under its key or dash.
        if not (is_text and at - margin > parent):
            while mark := _MARK.match(text, at):
                if text[at] == "-":
                    yield at
                parent, at = at - margin, mark.end()
            if key := _KEY.match(text, at):
                yield at
                parent, at = at - margin, key.end()
            if before := _BEFORE_TEXT.match(text, at):
                at = before.end()
            is_text = text[at] not in "[{#\n"
            if text[at] in "[{":
                at = yield from _in_brackets(text, at, max_depth)
        at = text.index("\n", at) + 1


def _in_brackets(text: str, at: int, max_depth: int) -> Generator[int, None, int]:
    """Returns where they close. What is too deep is left to the parser, which says so."""
    depth, last = 0, "]"
    while depth <= max_depth and (found := _TOKEN.match(text, at)):
        at, first = found.end(), found[1][0]
        if last in "[{," and first not in "]},":
            yield found.start(1)
        depth, last = depth + (first in "[{") - (first in "]}"), first
        if not depth:
            return at
    return len(text) - 1
