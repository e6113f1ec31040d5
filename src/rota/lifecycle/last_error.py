"""Finds the error that ended a task, among its warnings, survived errors and launchers' reports."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rota.lifecycle.mpi_reports import RANK_FAILED, without_reports

PEER_LOST = re.compile(
    r"Connection (?:closed|reset) by (?:remote )?peer|ncclRemoteError|remote process exited"
)
LIGHTNING_GAVE_UP = "Forcefully terminating all other processes"

# These are the prefixes of torchrun's --tee and mpirun's --tag-output, and then that of PyTorch itself.
_PREFIX = re.compile(r"(\[default\d+\]:|\[\d+,\d+\]<std(?:out|err)>: ?)?(\[rank\d+\]: ?)?")
_HEADER = "Traceback (most recent call last)"
_FRAME = ("  ", "│", "╰")
_RAISED = re.compile(r" ?(?:[\w.<>]*\.)?(_?[A-Z]\w*)(?::|$)")
_SURVIVABLE = ("Exception ignored", "Exception in thread", "Error in atexit")
_DIRECT_CAUSE, _CONTEXT = "The above exception was the direct cause", "During handling of the above exception"
_ONE_LINE_ERRORS = ("NotFoundError", "MemoryError", "KeyError", "OSError")
_CHILD_ERRORS = ("ChildFailedError", "ProcessExitedException", "CalledProcessError")
_STOP_REQUESTS = ("SignalException", "KeyboardInterrupt")
_LAUNCHER = re.compile(
    "ChildFailedError|ProcessExitedException|exits with return code"
    f"|{RANK_FAILED.pattern}|{LIGHTNING_GAVE_UP}"
)
_CHILD_CRASHED = re.compile(
    r"(?:failed \(exitcode:|exits with return code =|terminated with code) -(?:4|7|8|9|11)\b"
    r"|(?:terminated with signal |died with <Signals\.)SIG(?:ILL|BUS|FPE|KILL|SEGV)"
    r"|on signal (?:4|7|8|9|11) \("
)
_WARNING = re.compile(
    r"Warning\b|WARN|\bINFO\b|\bwarn(?:ing)?s?\b|^\[?W\d{3,4} |^wandb:|^\[notice\]"
    r"|(?i:retrying|falling back|skipping|ignoring)"
)
_BAR = re.compile(r"\d(?:it/s|s/it)|\?it/s")
# Shells, launchers, Hydra and C++'s stack traces print these after an error.
_AFTER_AN_ERROR = re.compile(
    r"^[-=]{5}|^ {2}[\w<]+ *[:_]|^\[\d+\]:$|^(?:Failures:|Root Cause|Last error:)"
    r"|^frame #|^Exception raised from|^(?:real|user|sys)\s|^make\b|HYDRA_FULL_ERROR"
    r"|sigkill_handler|SIGTERM"
    r"|(?i:\b(?:aborted|done|finished|failed|exit\w*|terminat\w+|elapsed|clean\w*|shut\w*)\b)"
)
_TRAINING = re.compile(r"(?i).{0,40}?\b(?:epoch|step|iter\w{0,5})[\s:=\[]{1,3}\d")
"""A program that prints such a line after an exception has survived it."""
_BAD_LOSS = re.compile(r"(?i)\bnan\b|non-?finite|diverg")
_LATER_COMMAND = re.compile(r"(?!make|srun)[a-z][\w./-]{0,40}: (?!.*Aborted)")
# CUDA, NCCL, TensorFlow, JAX and Python print these below the line that says what went wrong.
_DETAIL = re.compile(
    r"\s|CUDA kernel errors|For debugging consider|Compile with `|Search for `|Device-side assert"
    r"|nccl\w+Error|Hint: |Current allocation summary|Buffer|Peak buffers|For simplicity, JAX"
    r"|Original Traceback"
)
_LOGGED = re.compile(r"(?:ERROR|CRITICAL|WARNING)\b")
_OUTERMOST = re.compile(r", in (?:<module>|_run_module_as_main|_bootstrap)$")
_AN_ERROR = re.compile(r"(?i:error|fatal|exception)\b")
_LINES_OF_A_MESSAGE = 10
_LINES_OF_OTHER_RANKS = 40
_PLAIN_LINES = 3


class Message(NamedTuple):
    text: str
    ending: str
    """Nothing else followed this part of the text. What comes before it may have been survived."""
    is_last: bool = True


@dataclass
class _Raised:
    kind: str
    line: str
    rank: str
    begins: int
    ends: int
    cause: "_Raised | None"
    was_caught: bool
    """The program printed the exception itself, and so may have continued."""
    later: list[str] = field(default_factory=list)
    """The same rank printed these lines before its next exception. Warnings are left out."""

    @property
    def text(self) -> str:
        more = () if self.kind.endswith(_ONE_LINE_ERRORS) else self.later[: 5 * _LINES_OF_A_MESSAGE]
        return "\n".join([self.line, *more])

    @property
    def was_uncaught(self) -> bool:
        """PyTorch prefixes a traceback with its rank only when it ends the process."""
        return "[rank" in self.rank


def last_error(lines: list[str]) -> list[Message]:
    """Returns the error's message and then those of its causes, or with no traceback the last lines."""
    errors, plain = _read(without_reports(lines))
    has_launcher = any(map(_LAUNCHER.search, lines[-200:]))
    has_crashed = any(map(_CHILD_CRASHED.search, lines[-200:]))
    significant = [(at, text) for at, text in plain if _is_significant(text)]
    end, lost = len(lines), None
    for error in reversed(errors):
        if lost and (error.rank == lost.rank if lost.rank else not has_launcher):
            continue
        if lost and lost.was_uncaught and not error.was_uncaught:
            continue
        between = [text for at, text in significant if error.ends < at < end]
        if len(between) > _max_lines_after(error, has_launcher):
            break
        # Under a launcher, what follows an error that ended one rank comes from the others.
        is_final = error.was_uncaught or (has_launcher and not error.was_caught)
        # Under a launcher, a rank may also be killed just as it logs what the others have survived.
        first = next(each for each in errors if each.line == error.line) if has_launcher else error
        since = first.ends if error.was_caught else error.ends
        if not is_final and any(_has_continued(text) for at, text in significant if since < at < end):
            break
        end = error.begins
        if error.kind in (*_CHILD_ERRORS, *_STOP_REQUESTS):
            continue
        if PEER_LOST.search(error.text):
            # The peer may be a rank of this same task, whose error is further up.
            lost = lost or error
        elif error.was_uncaught or not has_crashed:
            return _with_causes(error, () if is_final else between)
    if has_crashed:
        return []
    return _with_causes(lost) if lost else _last_of([text for at, text in plain if at < end])


def _is_significant(text: str) -> bool:
    """Returns whether a line says more than that an error has happened."""
    if _BAR.search(text) or _DETAIL.match(text):
        return False
    return _has_continued(text) or bool(_LATER_COMMAND.match(text)) or not _AFTER_AN_ERROR.search(text)


def _has_continued(text: str) -> bool:
    return bool(_TRAINING.match(text) or _BAD_LOSS.search(text))


def _max_lines_after(error: _Raised, has_launcher: bool) -> int:
    """An exception that more lines follow was survived."""
    if error.was_uncaught or error.kind in _CHILD_ERRORS:
        return _LINES_OF_OTHER_RANKS
    # Programs often log a failed import and go on, and one that ends a rank ends them all.
    if error.kind == "ModuleNotFoundError" and (error.was_caught or not has_launcher):
        return 0
    own = 0 if error.kind.endswith(_ONE_LINE_ERRORS) else _LINES_OF_A_MESSAGE
    return own + _LINES_OF_OTHER_RANKS if has_launcher and not error.was_caught else own


def _with_causes(error: _Raised | None, significant: Sequence[str] = ()) -> list[Message]:
    """An exception that was merely being handled is no cause, so `during handling` is not followed.

    `significant` has the lines after it, which are more of its message or from a program that continued.
    """
    if error and significant and error.was_caught:
        return [Message(significant[-1], significant[-1])]
    found = []
    while error:
        found.append(Message(error.text, significant[-1] if significant else error.text))
        error = error.cause
    return found


def _last_of(plain: list[str]) -> list[Message]:
    found, others = [], 0
    for text in reversed(plain[-200:]):
        found.append(Message(text, "" if others else text, is_last=not others))
        if _is_significant(text):
            others += 1
            if others == _PLAIN_LINES or _AN_ERROR.search(text):
                break
    return found


@dataclass
class _Stream:
    opened_at: int | None = None
    is_survivable: bool = False
    was_caught: bool = False
    follows: str = ""
    last: _Raised | None = None


def _read(lines: list[str]) -> tuple[list[_Raised], list[tuple[int, str]]]:
    """Returns the exceptions that may have ended a process, and the lines outside tracebacks and warnings."""
    errors: list[_Raised] = []
    plain: list[tuple[int, str]] = []
    streams: dict[str, _Stream] = {}
    for at, line in enumerate(lines):
        rank = prefix[0] if (prefix := _PREFIX.match(line)) else ""
        text, rank = line[len(rank) :], rank.rstrip()
        stream = streams.setdefault(rank, _Stream())
        if stream.opened_at is None and (_HEADER in text or text.startswith('  File "')):
            is_chained = stream.follows.startswith((_DIRECT_CAUSE, _CONTEXT))
            stream.opened_at = at
            first = next((each for each in lines[at : at + 2] if '  File "' in each), "")
            # Only a traceback that a handler prints can start inside a function.
            is_inner = text.startswith(_HEADER) and first and not _OUTERMOST.search(first)
            is_logged = _LOGGED.search(stream.follows) or (is_chained and stream.was_caught)
            stream.was_caught = bool(is_inner or is_logged)
            if not is_chained:
                stream.is_survivable = stream.follows.startswith(_SURVIVABLE)
        elif stream.opened_at is not None and (_HEADER in text or text.startswith(_FRAME)):
            continue
        elif stream.opened_at is not None and (raised := _RAISED.match(text)):
            cause = stream.last if stream.follows.startswith(_DIRECT_CAUSE) else None
            stream.last = _Raised(raised[1], text, rank, stream.opened_at, at, cause, stream.was_caught)
            errors += [] if stream.is_survivable else [stream.last]
            stream.opened_at, stream.follows = None, ""
        elif text:
            stream.follows = text if stream.opened_at is None else stream.follows
            if not (text.startswith((_DIRECT_CAUSE, _CONTEXT, *_SURVIVABLE)) or _WARNING.search(text)):
                plain.append((at, text))
                if stream.last:
                    stream.last.later.append(text)
    return errors, plain
