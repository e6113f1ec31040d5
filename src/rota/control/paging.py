"""Pages through rows, newest first. A cursor is the `seq` of the previous page's last row."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row


class Pager:
    def __init__(self, cursor: str | None, size: int) -> None:
        self._size, self.before = size, int(cursor) if cursor else None
        self.limit = size + 1
        """One extra row is read, to learn whether another page follows."""

    def split(self, rows: Sequence[Row[Any]]) -> tuple[Sequence[Row[Any]], str | None]:
        """Returns the page's rows, and the cursor of the next page if there is one."""
        return rows[: self._size], str(rows[self._size - 1].seq) if len(rows) > self._size else None
