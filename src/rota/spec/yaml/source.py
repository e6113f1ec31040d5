"""Reads job files as text. The client imports it to send the text, which the server parses."""

from pathlib import Path
from typing import IO

from rota.errors import InvalidInput, TooLarge
from rota.text import format_bytes

MAX_FILE_BYTES = 2 * 1024 * 1024


def check_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise TooLarge(
            f"{name}: larger than the limit of {format_bytes(MAX_FILE_BYTES)}; "
            "keep scripts and data in the `code` folder"
        )


def read_source(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return decode_source(file, str(path))
    except OSError as error:
        raise InvalidInput(f"{path}: {error.strerror}") from None


def decode_source(file: IO[bytes], name: str) -> str:
    data = file.read(MAX_FILE_BYTES + 1)
    check_size(name, len(data))
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidInput(f"{name}:{line}: not UTF-8 text; save the file as UTF-8") from None


def job_named_by(source: str) -> str | None:
    """Returns the name or id in an input's `job:NAME`, or None if the input is a folder or file."""
    return source.removeprefix("job:").strip() if source.startswith("job:") else None
