"""Turns the bytes of a line into what a reader sees."""

import re

_CODE = rb"\x1b(?:\[[ -?]{0,60}[@-~]|\][^\x00-\x1f]{0,2000}(?:\x07|\x1b\\)?|[(-+][ -~]|[ -~])?"
_ANY_CODE = re.compile(_CODE)
_COLOUR = re.compile(rb"\x1b\[[0-9;:]{0,60}m")
_OTHER_CODE = re.compile(rb"(?!%b)%b" % (_COLOUR.pattern, _CODE))
_RESET = re.compile(rb"\x1b\[0*[;m]")
ERASE_ROW = b"\x1b[2K"
_UNSEEN = bytes(set(range(32)) - set(b"\b\t\n\x1b"))
_BACKSPACES = re.compile("(\b+)")
_MAX_COLOUR_CODES, _COLOUR_REACH = 8, 4096


def plain(data: bytes) -> bytes:
    """Takes any number of lines, and removes their codes and what backspaces have rubbed out."""
    data = (_ANY_CODE.sub(b"", data) if b"\x1b" in data else data).translate(None, _UNSEEN)
    if b"\b" not in data:
        return data
    return "\n".join(map(_rubbed_out, data.decode(errors="replace").split("\n"))).encode()


def coloured(data: bytes) -> str:
    """Takes one line, and keeps only its colours' codes. A line with backspaces loses those too."""
    if b"\b" in data or b"\x1b" not in data:
        return plain(data).decode(errors="replace")
    return _OTHER_CODE.sub(b"", data).translate(None, _UNSEEN).decode(errors="replace")


def after_erasing(data: bytes) -> bytes:
    return data.rpartition(ERASE_ROW)[2]


def colours_at(data: bytes, offset: int) -> bytes:
    """Returns the codes that still apply at `offset`, since a colour may span lines."""
    codes: list[bytes] = []
    earliest = max(offset - _COLOUR_REACH, 0)
    for _ in range(_MAX_COLOUR_CODES):
        if (offset := data.rfind(b"\x1b", earliest, offset)) < 0:
            break
        if code := _COLOUR.match(data, offset):
            codes.append(code[0])
            if _RESET.match(code[0]):
                break
    return b"".join(reversed(codes)).removeprefix(b"\x1b[0m")


def _rubbed_out(line: str) -> str:
    kept: list[str] = []
    for part in _BACKSPACES.split(line):
        if part.startswith("\b"):
            del kept[-len(part) :]
        else:
            kept += part
    return "".join(kept)
