"""References in shell commands. Each becomes a variable, quoted to suit the place where it stands.

No value is ever written into the script, so a misread context can at worst split a value into words.
"""

import re
from dataclasses import dataclass, field

from rota.spec.references import REFERENCE, Scope, look_up

_HEREDOC = re.compile(r"""<<(-?)[ \t]*((?:'[^'\n]*'|"[^"\n]*"|\\.|[^\s;&|<>()'"\\])+)""")
_WHOLE_NUMBER = re.compile(r"-?[0-9]+")

# Contexts, named by what opens them.
_BARE, _SINGLE, _ANSI, _DOUBLE, _PARENS, _BACKTICK, _MATH, _HERE = "", "'", "$'", '"', "(", "`", "((", "<<"
_CLOSERS = {_SINGLE: "'", _ANSI: "'", _DOUBLE: '"', _PARENS: ")", _BACKTICK: "`", _MATH: "))"}
_EXPANSIONS = (("$((", _MATH), ("$(", _PARENS), ("`", _BACKTICK))
_OPENERS = {
    _SINGLE: (),
    _ANSI: (),
    _DOUBLE: _EXPANSIONS,
    _HERE: _EXPANSIONS,
    _MATH: (*_EXPANSIONS, ("(", _PARENS)),
}
_UNQUOTED_OPENERS = (
    *_EXPANSIONS,
    ("((", _MATH),
    ("(", _PARENS),
    ("$'", _ANSI),
    ("'", _SINGLE),
    ('"', _DOUBLE),
)
_SPELLINGS = {
    _SINGLE: "'\"${%s}\"'",
    _ANSI: "'\"${%s}\"$'",
    _DOUBLE: "${%s}",
    _HERE: "${%s}",
}


@dataclass
class ShellVariables:
    """Rewrites scripts, and collects the variables that they then need."""

    scope: Scope
    values: dict[str, str] = field(default_factory=dict)
    _names: dict[str, str] = field(default_factory=dict)

    def rewrite(self, script: str) -> str:
        return _Rewriter(script, self, _BARE).run() if REFERENCE.search(script) else script

    def variable_for(self, reference: str) -> str:
        name = self._names.setdefault(reference, f"ROTA_REF_{len(self._names) + 1}")
        self.values[name] = look_up(reference, self.scope)
        return name


class _Rewriter:
    def __init__(self, script: str, variables: ShellVariables, context: str) -> None:
        self._script = script
        self._variables = variables
        self._contexts = [context]
        self._open_math = 0
        self._heredocs: list[re.Match[str]] = []
        self._position = 0
        self._output: list[str] = []

    def run(self) -> str:
        while self._position < len(self._script):
            self._step(self._contexts[-1])
        return "".join(self._output)

    def _at(self, text: str) -> bool:
        return self._script.startswith(text, self._position)

    def _copy(self, length: int) -> None:
        self._output.append(self._script[self._position : self._position + length])
        self._position += length

    def _line_end(self) -> int:
        end = self._script.find("\n", self._position)
        return len(self._script) if end < 0 else end

    def _step(self, context: str) -> None:
        if reference := REFERENCE.match(self._script, self._position):
            self._output.append(self._spell(reference[1], context))
            self._position = reference.end()
        elif context != _SINGLE and self._script[self._position] in "\\$" and self._reference_follows():
            # Left alone, this character would change the meaning of the quote or $ that comes next.
            self._output.append("" if context == _ANSI and self._at("$") else "\\")
            self._copy(1)
        elif context != _SINGLE and self._at("\\"):
            self._copy(2)
        elif context in _CLOSERS and self._at(_CLOSERS[context]):
            self._open_math -= context == _MATH
            self._copy(len(_CLOSERS[self._contexts.pop()]))
        elif context in _OPENERS or not self._step_unquoted():
            self._open_or_copy(context)

    def _reference_follows(self) -> bool:
        return REFERENCE.match(self._script, self._position + 1) is not None

    def _open_or_copy(self, context: str) -> None:
        for opener, inner in _OPENERS.get(context, _UNQUOTED_OPENERS):
            if self._at(opener):
                self._contexts.append(inner)
                self._open_math += inner == _MATH
                self._copy(len(opener))
                return
        self._copy(1)

    def _step_unquoted(self) -> bool:
        if self._at("#") and self._script[max(self._position - 1, 0) : self._position] in " \t\n;&|(":
            self._copy(self._line_end() - self._position)
        elif self._at("<<<"):
            self._copy(3)
        elif not self._open_math and (heredoc := _HEREDOC.match(self._script, self._position)):
            self._heredocs.append(heredoc)
            self._copy(len(heredoc[0]))
        elif self._at("\n") and self._heredocs:
            self._copy(1)
            for heredoc in self._heredocs:
                self._heredoc_body(tabs=heredoc[1], word=heredoc[2])
            self._heredocs.clear()
        else:
            return False
        return True

    def _heredoc_body(self, tabs: str, word: str) -> None:
        delimiter = re.sub(r"""['"\\]""", "", word)
        indent = "\t*" if tabs else ""
        last = re.compile(f"^{indent}{re.escape(delimiter)}$\n?", re.MULTILINE).search(
            self._script, self._position
        )
        body_end, end = last.span() if last else (len(self._script), len(self._script))
        body = self._script[self._position : body_end]
        if REFERENCE.search(body):
            if delimiter != word:
                raise ValueError(
                    f"a quoted here-document (<<{word}) expands nothing, so it cannot hold a reference; "
                    "pass the value through `env`"
                )
            body = _Rewriter(body, self._variables, _HERE).run()
        self._output.append(body)
        self._position = body_end
        self._copy(end - body_end)

    def _spell(self, reference: str, context: str) -> str:
        name = self._variables.variable_for(reference)
        if self._open_math and context in (_MATH, _PARENS, _DOUBLE):
            # Arithmetic evaluates the text of a variable, and in bash that can run commands.
            if not _WHOLE_NUMBER.fullmatch(self._variables.values[name]):
                raise ValueError(f"{reference} stands in shell arithmetic, so it must be a whole number")
            return f"${{{name}}}"
        return _SPELLINGS.get(context, '"${%s}"') % name
