"""Lines up the jobs' values by name."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from rota.spec.yaml.scalars import as_text
from rota.wire.comparison import ComparedRow


class Cell(NamedTuple):
    value: Any
    text: str
    is_rough: bool = False
    """Rough values that read alike count as the same."""


Cells = dict[str, Cell]
"""Holds one job's values in one section, by name."""


def cells_of(values: Mapping[str, Any]) -> Cells:
    return {name: Cell(value, as_text(value)) for name, value in values.items()}


def known(values: Mapping[str, Any]) -> Cells:
    return cells_of({name: value for name, value in values.items() if value is not None})


def rows_of(columns: Sequence[Cells]) -> list[ComparedRow]:
    names = dict.fromkeys(name for column in columns for name in column)
    return [row_of(name, [column.get(name) for column in columns]) for name in names]


def row_of(name: str, cells: Sequence[Cell | None]) -> ComparedRow:
    keys = [cell and _key(cell.text if cell.is_rough else cell.value) for cell in cells]
    texts = [cell.text if cell else None for cell in cells]
    # The text "1" and the number 1 would read alike.
    if len(set(zip(keys, texts, strict=True))) > len(set(texts)):
        texts = [json.dumps(cell.value, ensure_ascii=False) if cell else None for cell in cells]
    values = [cell.value if cell else None for cell in cells]
    return ComparedRow(name=name, differs=len(set(keys)) > 1, values=values, texts=texts)


def _key(value: Any) -> str:
    """Makes 1.0 equal to 1, but not to true."""
    return json.dumps(
        int(value) if isinstance(value, float) and value.is_integer() else value, sort_keys=True
    )
