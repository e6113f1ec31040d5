"""Finds where a shell script assigns to a variable, as opposed to reading it or printing its name."""

import re

from rota.spec.references.shell import COMMANDS, Context, Rewriter, ShellVariables
from rota.spec.references.syntax import OPENING

# After one of these words, or its flags and numbers, the next word may still be an assignment.
_BEFORE_ASSIGNMENT = re.compile(
    r"\w++\+?=|[-\d]|(?:if|then|elif|else|while|until|do|!|\{|time|export|declare|typeset|local|readonly"
    r"|(?:/usr)?(?:/bin/)?env|exec|command|nohup|nice|timeout|stdbuf|setsid|taskset)(?=\s)"
)


def assigned_values(script: str, name: str) -> list[tuple[int, int]]:
    """Returns where each value starts and ends. Quoted text and here-documents are not searched."""
    # Whatever looks like a reference by now is plain text.
    finder = _Finder(script.replace(OPENING, "${_") + "\n", f"{name}=")
    try:
        finder.run()
    except ValueError:
        return []
    return finder.found


def reads(script: str, name: str) -> bool:
    return bool(re.search(rf"\$\{{?{name}\b", script))


class _Finder(Rewriter):
    def __init__(self, script: str, assignment: str) -> None:
        super().__init__(script, ShellVariables({}), Context.SCRIPT)
        self.found: list[tuple[int, int]] = []
        self._assignment = assignment
        self._may_assign: list[bool] = []
        """Each depth has an item, which is true if its command's next word may be an assignment."""
        self._value: tuple[int, int] | None = None
        """The value that is being read has this start and depth."""

    def _step(self, context: Context) -> None:
        if context in COMMANDS:
            self._follow(self._script[self._position], len(self._contexts))
        super()._step(context)

    def _follow(self, character: str, depth: int) -> None:
        self._may_assign = (self._may_assign + [True] * depth)[:depth]
        if self._value and self._value[1] == depth and character in " \t\n;&|<>()":
            if character != "(":
                self.found.append((self._value[0], self._position))
            self._value = None
        if character in "\n;&|()":
            is_a_redirection = character == "&" and self._script[self._position - 1] in "<>"
            self._may_assign[-1] |= not is_a_redirection
        elif self._may_assign[-1] and self._starts_word() and character not in " \t" and not self._at("\\\n"):
            if self._at(self._assignment) and not self._value:
                self._value = self._position + len(self._assignment), depth
            self._may_assign[-1] = bool(self._match(_BEFORE_ASSIGNMENT))
