"""What happens to a task's output on its way to the log. Supervisors load this, so it imports little."""

import re
from collections.abc import Iterable

from rota.text import format_duration

LINGER = 2
"""Seconds for what a task left running, such as the end of a pipe, to finish before it is stopped."""
MASK = b"***"
MIN_SECRET_BYTES = 4
"""Masking anything shorter would shred the log, and give the secret away by what is missing."""
_MAX_REPORT_BYTES = 16 * 1024
_VALUE_LINE = re.compile(rb"[\n\r]::value[ \t]([^\n\r]*)(?=[\n\r])")
_PAIR = re.compile(r"""(?:^|\s)([\w.-]{1,127})=("[^"]*"(?=\s|$)|.*?(?=\s+[\w.-]{1,127}=|$))""")


class Masker:
    """Replaces secrets in a stream, wherever the writes happen to split them."""

    def __init__(self, secrets: Iterable[str]) -> None:
        spellings = {
            part.encode() for secret in secrets for part in (secret, *map(str.strip, secret.splitlines()))
        }
        self._secrets = sorted((s for s in spellings if len(s) >= MIN_SECRET_BYTES), key=len, reverse=True)
        self._pattern = re.compile(b"|".join(map(re.escape, self._secrets))) if self._secrets else None
        self._held = b""

    @property
    def is_idle(self) -> bool:
        """Whether it holds nothing back."""
        return not self._held

    def feed(self, data: bytes) -> bytes:
        if self._pattern is None:
            return data
        data = self._held + data
        undecided = self._undecided_from(data, 0)
        pieces, done = [], 0
        for match in self._pattern.finditer(data):
            if match.start() >= undecided:
                break
            pieces += [data[done : match.start()], MASK]
            done = match.end()
            if done > undecided:
                undecided = self._undecided_from(data, done)
        self._held = data[undecided:]
        return b"".join([*pieces, data[done:undecided]])

    def finish(self) -> bytes:
        held, self._held = self._held, b""
        return self._pattern.sub(MASK, held) if self._pattern else held

    def _undecided_from(self, data: bytes, start: int) -> int:
        """Where the end of `data` begins to spell a secret that it does not finish."""
        earliest = len(data)
        for secret in self._secrets:
            at = max(start, len(data) - len(secret) + 1)
            while (at := data.find(secret[:1], at, earliest)) >= 0:
                if secret.startswith(data[at:]):
                    earliest = at
                    break
                at += 1
        return earliest


class ValueScanner:
    """Finds `::value key=text` lines in a stream."""

    def __init__(self) -> None:
        self._open_line = b"\n"

    def feed(self, data: bytes) -> dict[str, str]:
        data = self._open_line + data
        start = max(data.rfind(b"\n"), data.rfind(b"\r"))
        self._open_line = data[start:] if start >= 0 and len(data) - start <= _MAX_REPORT_BYTES else b""
        values: dict[str, str] = {}
        if b"::value" in data:
            for line in _VALUE_LINE.findall(data):
                if len(line) <= _MAX_REPORT_BYTES:
                    values.update(_PAIR.findall(line.decode(errors="replace").replace("\0", "").strip()))
        return values

    def finish(self) -> dict[str, str]:
        return self.feed(b"\n")


def held(exit_code: int, seconds: float) -> str:
    return (
        f"exited with code {exit_code}, and is held for {format_duration(seconds)}; enter it with `rota exec`"
    )
