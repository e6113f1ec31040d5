"""What happens to a task's output on its way to the log. Supervisors load this, so it imports little."""

import re
from collections.abc import Iterable

from rota.metrics import markers
from rota.text import format_duration

LINGER = 2
"""Seconds for what a task left running, such as the end of a pipe, to finish before it is stopped."""
MASK = markers.MASK.encode()
MIN_SECRET_BYTES = 4
"""Masking anything shorter would shred the log, and give the secret away by what is missing."""
_SHORT_NUMBER = re.compile(rb"[0-9.]{1,8}")
_KEY = r"[\w.*-]{1,127}"
_PAIR = re.compile(rf"""(?:^|\s)({_KEY})=("[^"]*"(?=\s|$)|.*?(?=\s+{_KEY}=|$))""")


class Masker:
    """Replaces secrets in a stream, wherever the writes happen to split them."""

    def __init__(self, secrets: Iterable[str]) -> None:
        spellings = {
            part.encode() for secret in secrets for part in (secret, *map(str.strip, secret.splitlines()))
        }
        masked = sorted((s for s in spellings if len(s) >= MIN_SECRET_BYTES), key=len, reverse=True)
        self._pattern = re.compile(b"|".join(map(_pattern_for, masked))) if masked else None
        # What follows a short number decides whether it is masked.
        self._secrets = [each + b".0" if _SHORT_NUMBER.fullmatch(each) else each for each in masked]
        self._before = self._held = b""

    @property
    def is_idle(self) -> bool:
        """Whether it holds nothing back."""
        return not self._held

    def feed(self, data: bytes) -> bytes:
        return self._take(data, is_last=False)

    def finish(self) -> bytes:
        return self._take(b"", is_last=True)

    def mask(self, text: str) -> str:
        """For text that is whole, and no part of the stream."""
        return self._pattern.sub(MASK, text.encode(errors="replace")).decode() if self._pattern else text

    def _take(self, data: bytes, *, is_last: bool) -> bytes:
        if self._pattern is None:
            return data
        data, done, pieces = self._before + self._held + data, len(self._before), []
        undecided = len(data) if is_last else self._undecided_from(data, done)
        for match in self._pattern.finditer(data, done):
            if match.start() >= undecided:
                break
            pieces += [data[done : match.start()], MASK]
            done = match.end()
            if done > undecided:
                undecided = self._undecided_from(data, done)
        self._before, self._held = data[max(undecided - 2, 0) : undecided], data[undecided:]
        return b"".join([*pieces, data[done:undecided]])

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


def _pattern_for(secret: bytes) -> bytes:
    """A short number within a longer one is there by chance, and masking it would change a result."""
    if _SHORT_NUMBER.fullmatch(secret):
        return rb"(?<![0-9])(?<![0-9]\.)" + re.escape(secret) + rb"(?!\.?[0-9])"
    return re.escape(secret)


class ValueScanner:
    """Finds `::value key=text` in a stream."""

    def __init__(self) -> None:
        self._open_line = b""

    def feed(self, data: bytes) -> dict[str, str]:
        data = self._open_line + data
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        self._open_line = data[max(end, len(data) - 2 * markers.MAX_REPORT) :]
        values: dict[str, str] = {}
        if data.find(markers.VALUE.encode(), 0, end) >= 0:
            text = markers.without_colours(data[:end].decode(errors="replace").replace("\0", ""))
            for line in re.split("[\r\n]", text):
                for report in markers.reports_in(line, markers.VALUE) if markers.VALUE in line else ():
                    values.update(_PAIR.findall(report.strip()))
        return values

    def finish(self) -> dict[str, str]:
        return self.feed(b"\n")


def held(exit_code: int, seconds: float) -> str:
    return (
        f"exited with code {exit_code}, and is held for {format_duration(seconds)}; enter it with `rota exec`"
    )
