"""Uploads a tree: the list of its entries, and only the files that the server lacks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from rota.client.connection import Streamed
from rota.client.transport import Transport
from rota.errors import InvalidInput
from rota.snapshot.listing import Purpose, checked, line_of
from rota.snapshot.tree import Entry
from rota.text import quote

_HASHES_PER_REQUEST = 20_000
_CHUNK = 1024 * 1024


def upload_tree(
    transport: Transport, entries: list[Entry], purpose: Purpose, open_file: Callable[[str], IO[bytes]]
) -> str:
    """Returns the tree's digest. `open_file` is given an entry's path."""
    # The server checks this too, but its refusal would be read only after all the files were sent.
    files = {entry.content: entry for entry in checked(entries, purpose) if entry.is_file}
    contents, missing = list(files), list[str]()
    for start in range(0, len(contents), _HASHES_PER_REQUEST):
        batch = contents[start : start + _HASHES_PER_REQUEST]
        missing += transport.call("POST", "/trees/missing", {"contents": batch})

    def chunks() -> Iterator[bytes]:
        yield from map(line_of, entries)
        yield b"\n"
        for content in missing:
            yield f"{content}\n".encode()
            yield from _bytes_of(files[content], open_file)

    size = sum(len(line_of(entry)) for entry in entries) + 1
    size += sum(len(content) + 1 + files[content].size for content in missing)
    return str(transport.send("/trees", Streamed(size, chunks), purpose=purpose)["digest"])


@contextmanager
def errors_at(where: str, path: Path, advice: str = "") -> Iterator[None]:
    """Starts each error with `where`, the place in the job file that names `path`."""
    try:
        yield
    except InvalidInput as error:
        raise type(error)(f"{where}: {error}") from None
    except OSError as error:
        raise InvalidInput(f"{where}: {error.filename or path}: {error.strerror}{advice}") from None


def _bytes_of(entry: Entry, open_file: Callable[[str], IO[bytes]]) -> Iterator[bytes]:
    left = entry.size
    try:
        with open_file(entry.path) as file:
            while left and (chunk := file.read(min(left, _CHUNK))):
                left -= len(chunk)
                yield chunk
    except OSError as error:
        # The transport would take an OSError for a broken connection, and try again.
        raise InvalidInput(f"cannot read {quote(entry.path)}: {error.strerror}") from None
    if left:
        raise InvalidInput(f"{quote(entry.path)} changed while it was being sent; try again")
