"""Replaces each reference in a shell script with a variable, quoted to suit its context.

No value is ever written into the script, so a misread context can at worst split a value into words.
"""

import re
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache

from rota.spec.references.syntax import ESCAPE, REFERENCE, Scope, look_up, substitute


class Context(Enum):
    SCRIPT = auto()
    PARENS = auto()
    CASE = auto()
    SINGLE = auto()
    ANSI = auto()
    DOUBLE = auto()
    HEREDOC = auto()
    BRACES = auto()
    QUOTED_BRACES = auto()
    MATH = auto()
    MATH_PARENS = auto()
    INDEX = auto()
    OFFSET = auto()


COMMANDS = (Context.SCRIPT, Context.PARENS, Context.CASE)
_ARITHMETIC = (Context.MATH, Context.MATH_PARENS, Context.INDEX, Context.OFFSET)
_SETTING_THE_MEANING = (*COMMANDS, *_ARITHMETIC, Context.HEREDOC)
_QUOTED = (Context.DOUBLE, Context.HEREDOC, Context.QUOTED_BRACES)
_CLOSERS = {
    Context.PARENS: ")",
    Context.SINGLE: "'",
    Context.ANSI: "'",
    Context.DOUBLE: '"',
    Context.BRACES: "}",
    Context.QUOTED_BRACES: "}",
    Context.MATH: "))",
    Context.MATH_PARENS: ")",
    Context.INDEX: "]",
    Context.OFFSET: "}",
}
_EXPANSIONS = {"$((": Context.MATH, "$(": Context.PARENS, "$[": Context.INDEX}
_QUOTES = {"$'": Context.ANSI, "'": Context.SINGLE, '"': Context.DOUBLE}
_OPENERS: dict[Context, dict[str, Context]] = {
    **{context: _EXPANSIONS | {"((": Context.MATH, "(": Context.PARENS} | _QUOTES for context in COMMANDS},
    **{context: _EXPANSIONS | {"(": Context.MATH_PARENS, "[": Context.INDEX} for context in _ARITHMETIC},
    Context.BRACES: _EXPANSIONS | _QUOTES,
    Context.QUOTED_BRACES: _EXPANSIONS | {'"': Context.DOUBLE},
    Context.DOUBLE: _EXPANSIONS,
    Context.HEREDOC: _EXPANSIONS,
}
_SPELLINGS = {
    Context.SINGLE: "'\"${%s}\"'",
    Context.ANSI: "'\"${%s}\"$'",
    Context.DOUBLE: "${%s}",
    Context.HEREDOC: "${%s}",
}

_HEREDOC = re.compile(r"""<<(-?)[ \t]*((?:'[^'\n]*'|"[^"\n]*"|\\.|[^\s;&|<>()'"\\])+)""")
_BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*+)`", re.DOTALL)
_PARAMETER = re.compile(r"\$\{[#!]?(?:\w+|[@*])")
_OFFSET = re.compile(r"(?:\[[^\[\]]*\])?:[^-=?+]")
_ELEMENT = re.compile(r"[A-Za-z_]\w*\[(?=[^\[\]\n]*\]\+?=)")
_CASE = re.compile(r"case\s(?=[^;\n]{1,500}?\sin\s)")
_ESAC = re.compile(r"esac(?![^\s;&|<>)])")
_PLAIN_WORD = re.compile(r"[\w./=-]+")
_WORD_BREAKS = frozenset({"", " ", "\t", "\n", ";", "&", "|", "(", "$("})
_WHOLE_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)")
_MAX_NESTING = 50


@dataclass
class ShellVariables:
    """Rewrites scripts, and collects the variables that they then need."""

    scope: Scope
    values: dict[str, str] = field(default_factory=dict)
    _names: dict[str, str] = field(default_factory=dict)

    def rewrite(self, script: str) -> str:
        return Rewriter(script, self, Context.SCRIPT).run() if REFERENCE.search(script) else script

    def variable_for(self, reference: str) -> str:
        name = self._names.setdefault(reference, f"ROTA_REF_{len(self._names) + 1}")
        self.values[name] = look_up(reference, self.scope)
        return name


def rewritten_size(script: str, scope: Scope) -> int:
    """Returns the rewritten script's size, or raises what rewriting would.

    The result is cached, since the many jobs of a workflow may share one script.
    """
    names = dict.fromkeys(REFERENCE.findall(script))
    is_a_number = tuple((name, bool(_WHOLE_NUMBER.fullmatch(look_up(name, scope)))) for name in names)
    return _size_with(script, is_a_number)


@lru_cache(maxsize=16)
def _size_with(script: str, is_a_number: tuple[tuple[str, bool], ...]) -> int:
    scope = {name: "0" if is_number else "" for name, is_number in is_a_number}
    return len(ShellVariables(scope).rewrite(script).encode())


class Rewriter:
    def __init__(self, script: str, variables: ShellVariables, context: Context, depth: int = 0) -> None:
        self._script = script
        self._variables = variables
        self._contexts = [context]
        self._depth = depth
        self._heredocs: list[re.Match[str]] = []
        self._position = 0
        self._output = [""]

    def run(self) -> str:
        while self._position < len(self._script):
            if self._depth + len(self._contexts) > _MAX_NESTING:
                raise ValueError(f"nests more than {_MAX_NESTING} levels deep; move it into a script")
            self._step(self._contexts[-1])
        return "".join(self._output)

    def _inner(self, script: str, context: Context) -> str:
        return Rewriter(script, self._variables, context, self._depth + len(self._contexts)).run()

    def _at(self, text: str) -> bool:
        return self._script.startswith(text, self._position)

    def _match(self, pattern: re.Pattern[str], ahead: int = 0) -> re.Match[str] | None:
        return pattern.match(self._script, self._position + ahead)

    def _copy(self, length: int) -> None:
        self._output.append(self._script[self._position : self._position + length])
        self._position += length

    def _open(self, context: Context, length: int) -> None:
        self._contexts.append(context)
        self._copy(length)

    def _step(self, context: Context) -> None:
        if reference := self._match(REFERENCE):
            self._output.append(self._spell(reference[1], context))
            self._position = reference.end()
        elif context in _CLOSERS and self._at(_CLOSERS[context]):
            self._copy(len(_CLOSERS[self._contexts.pop()]))
        elif context is Context.SINGLE:
            self._copy(1)
        elif self._at("\\") and (plain := self._match(REFERENCE, ahead=1)) and plain[1] == ESCAPE:
            # The backslash is the author's own way to keep the shell from reading it.
            self._output.append(substitute(f"\\{plain[0]}", {}))
            self._position = plain.end()
        elif self._script[self._position] in "\\$" and self._match(REFERENCE, ahead=1):
            # Left alone, this character would change the meaning of the quote or $ that comes next.
            self._output.append("" if context is Context.ANSI and self._at("$") else "\\")
            self._copy(1)
        elif self._at("\\") or self._at("$$"):
            self._copy(2)
        elif context is Context.ANSI:
            self._copy(1)
        elif backticks := self._match(_BACKTICKS):
            self._backticks(backticks, context)
        elif parameter := self._match(_PARAMETER):
            self._parameter(parameter[0], context)
        elif context not in COMMANDS or not self._step_command(context):
            self._open_or_copy(context)

    def _open_or_copy(self, context: Context) -> None:
        for opener, inner in _OPENERS[context].items():
            if self._at(opener):
                self._open(inner, len(opener))
                return
        self._copy(len(word[0]) if (word := self._match(_PLAIN_WORD)) else 1)

    def _step_command(self, context: Context) -> bool:
        starts_word = self._starts_word()
        if starts_word and self._at("#"):
            end = self._script.find("\n", self._position)
            self._copy((len(self._script) if end < 0 else end) - self._position)
        elif starts_word and self._match(_CASE):
            # The `)` after a pattern closes nothing.
            self._open(Context.CASE, len("case"))
        elif starts_word and context is Context.CASE and self._match(_ESAC):
            self._contexts.pop()
            self._copy(len("esac"))
        elif starts_word and (element := self._match(_ELEMENT)):
            self._open(Context.INDEX, len(element[0]))
        elif self._at("<<<"):
            self._copy(3)
        elif heredoc := self._match(_HEREDOC):
            self._heredocs.append(heredoc)
            self._copy(len(heredoc[0]))
        elif self._at("\n") and self._heredocs:
            self._copy(1)
            for heredoc in self._heredocs:
                self._heredoc_body(tabs=heredoc[1], word=heredoc[2])
            self._heredocs.clear()
            self._output.append("")
        else:
            return False
        return True

    def _starts_word(self) -> bool:
        # An escaped space is one piece with its backslash, so it breaks no word.
        pieces = self._output[-2:]
        return pieces[0 if pieces[-1] == "\\\n" else -1] in _WORD_BREAKS

    def _parameter(self, opening: str, context: Context) -> None:
        """Handles `${name`. bash reads an index or an offset after it as arithmetic."""
        if self._match(_OFFSET, ahead=len(opening)):
            self._open(Context.OFFSET, len(opening))
            return
        self._open(Context.QUOTED_BRACES if context in _QUOTED else Context.BRACES, len(opening))
        if self._at("["):
            self._open(Context.INDEX, 1)

    def _backticks(self, backticks: re.Match[str], context: Context) -> None:
        """Rewrites a backquoted command, which the shell reads after removing one level of backslashes."""
        if not REFERENCE.search(body := backticks[1]):
            self._copy(len(backticks[0]))
            return
        quote = '"' if context is Context.DOUBLE else ""
        script = self._inner(re.sub(rf"\\([\\`{quote}]|\$(?!\{{\{{))", r"\1", body), Context.SCRIPT)
        self._output.append("`" + re.sub(rf"[\\`{quote}]", r"\\\g<0>", script) + "`")
        self._position = backticks.end()

    def _heredoc_body(self, tabs: str, word: str) -> None:
        delimiter = re.sub(r"""['"\\]""", "", word)
        indent = "\t*" if tabs else ""
        last_line = re.compile(f"^{indent}{re.escape(delimiter)}$\n?", re.MULTILINE)
        last = last_line.search(self._script, self._position)
        body_end, end = last.span() if last else (len(self._script), len(self._script))
        body = self._script[self._position : body_end]
        if delimiter != word:
            if set(REFERENCE.findall(body)) - {ESCAPE}:
                problem = f"a quoted here-document (<<{word}) expands nothing, so it cannot hold a reference"
                raise ValueError(f"{problem}; pass the value through `env`")
            body = substitute(body, {})
        elif REFERENCE.search(body):
            body = self._inner(body, Context.HEREDOC)
        self._output.append(body)
        self._position = body_end
        self._copy(end - body_end)

    def _spell(self, reference: str, context: Context) -> str:
        name = self._variables.variable_for(reference)
        around = next(each for each in reversed(self._contexts) if each in _SETTING_THE_MEANING)
        if around not in _ARITHMETIC:
            return _SPELLINGS.get(context, '"${%s}"') % name
        # Arithmetic evaluates the text of a variable, and in bash that can run commands.
        if not _WHOLE_NUMBER.fullmatch(self._variables.values[name]):
            rule = "it must be a whole number with no leading zero"
            raise ValueError(f"{reference} stands in shell arithmetic, so {rule}")
        return f"${{{name}}}"
