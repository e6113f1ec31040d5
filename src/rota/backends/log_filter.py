"""Scans a task's output on its way to the log. Supervisors load this, so it imports little."""

import re

from rota.metrics import markers
from rota.text import format_duration

LINGER = 2
"""What a task left running, such as the end of a pipe, has this many seconds before it is stopped."""
_KEY = r"[\w.*-]{1,127}"
_PAIR = re.compile(rf"""(?:^|\s)({_KEY})=("[^"]*"(?=\s|$)|.*?(?=\s+{_KEY}=|$))""")


class ValueScanner:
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
    duration = format_duration(seconds)
    return f"exited with code {exit_code}, and is held for {duration}; enter it with `rota exec`"
