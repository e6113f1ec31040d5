"""A log as a terminal would show it: a window of its lines, and the lines that match a search."""

from typing import NotRequired

from typing_extensions import TypedDict


class LogLine(TypedDict):
    task: str
    place: int
    """`TASK:PLACE` names the line. It changes only while the task may still draw the line again."""
    text: str
    """Of escape codes, only those for colours and styles are left."""
    continues: bool
    """True for each part of a very long line but the first."""


class LogWindow(TypedDict):
    lines: list[LogLine]
    index: int
    """This many of the lines come before the place that was asked for."""
    start: int
    stop: int
    size: int
    """The lines lie between the offsets `start` and `stop` of this many bytes."""
    has_earlier: bool
    has_later: bool
    partial: bool
    """True if time ran out among redraws. Asking again returns more lines."""
    done: bool
    """True if the log will never grow again."""
    only_the_end: NotRequired[bool]
    """True if earlier lines are left out, because the site that has them runs an earlier release."""


class LogMatch(TypedDict):
    task: str
    place: int
    order: int
    """Sorting by this puts the matches of several tasks in the order of their lines."""
    text: str
    """The text around the match, without codes."""


class LogMatches(TypedDict):
    matches: list[LogMatch]
    next: str | None
    """The cursor to go on from, or null at the end."""
    searched: int
    size: int
    """This many bytes are to be searched, of which `searched` have been."""
