"""Why a task failed, read from how it ended and what it printed last."""

import re

from rota.lifecycle.facts import Ended
from rota.wire import Failure

TAIL_BYTES = 64 * 1024
_LAST_LINES = 20
_LINE_CHARS = 500
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")

_SIGNS = [
    (cause, re.compile(pattern), summary)
    for cause, pattern, summary in [
        (
            "cuda_out_of_memory",
            r"CUDA out of memory|CUDA(?: error: |_ERROR_)(?i:out.of.memory)|OOM when allocating tensor"
            r"|RESOURCE_EXHAUSTED: Out of memory|CUBLAS_STATUS_ALLOC_FAILED|cupy\.\S+OutOfMemoryError",
            "CUDA out of memory; lower the batch size, or ask for more of a GPU",
        ),
        (
            "out_of_memory",
            r"MemoryError\b|std::bad_alloc|[Cc]an(?:not|'t) allocate memory",
            "out of memory; it could not allocate what it asked for",
        ),
        (
            "missing_module",
            r"No module named '?([\w.]{1,200})",
            "missing module {}; install it, or add it to `setup`",
        ),
        (
            "peer_lost",
            r"Connection (?:closed|reset) by (?:remote )?peer|ncclRemoteError|remote process exited",
            "it lost its connection to a peer",
        ),
        ("disk_full", r"No space left on device|Disk quota exceeded", "the disk is full"),
        (
            "port_in_use",
            r"[Aa]ddress already in use|EADDRINUSE",
            "its port is in use; take one from `ports` or MASTER_PORT",
        ),
    ]
]
_SHELL_LINE_AS_PROGRAM = re.compile(r"rota: [^\s:]+ [^:]*: command not found$")
_MISSING_COMMAND = re.compile(r": ([^\s:]{1,200}): (?:command not found|not found|No such file or directory)")


def diagnose(ended: Ended) -> Failure:
    lines = _screen_lines(ended.tail)
    cause, explanation = _cause(ended, lines)
    if ended.lost:
        summary = f"was lost: {ended.lost}"
    elif ended.problem:
        cause, summary = ended.cause, ended.problem
    else:
        summary = f"was killed by {ended.signal}" if ended.signal else f"exited with code {ended.exit_code}"
        summary += f": {explanation}" if explanation else ""
    return Failure(
        task=ended.key.task,
        attempt=ended.key.attempt,
        exit_code=ended.exit_code,
        signal=ended.signal,
        cause=cause,
        summary=f"{ended.key.task} {summary}",
        last_lines=lines[-_LAST_LINES:],
    )


def _cause(ended: Ended, lines: list[str]) -> tuple[str | None, str | None]:
    if ended.lost:
        return "lost", None
    if ended.out_of_memory:
        return "out_of_memory", f"out of memory; {ended.out_of_memory}"
    if ended.signal:
        return None, None
    if ended.exit_code == 127:
        if lines and _SHELL_LINE_AS_PROGRAM.match(lines[-1]):
            return "missing_command", "missing command; to run a line of shell, give `sh -c 'LINE'`"
        missing = next(filter(None, map(_MISSING_COMMAND.search, reversed(lines))), None)
        return (
            "missing_command",
            f"missing command{' ' + missing[1] if missing else ''}; install it, or fix its path",
        )
    # Only the end counts: an error further up was survived. A launcher adds a long report of its own.
    launcher_report = any("ChildFailedError" in line for line in lines[-100:])
    for line in reversed(lines[-200:] if launcher_report else lines[-10:]):
        for cause, pattern, summary in _SIGNS:
            if match := pattern.search(line):
                return cause, summary.format(*match.groups())
    return None, None


def _screen_lines(tail: bytes) -> list[str]:
    """The lines as a terminal would have left them."""
    redrawn = (line.rstrip("\r").rpartition("\r")[2] for line in tail.decode(errors="replace").split("\n"))
    return [plain for line in redrawn if (plain := _TERMINAL_CODES.sub("", line)[:_LINE_CHARS].rstrip())]
