import re
from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, Select, column, func, select, table

from rota.store.db.counters.names import GRAM
from rota.store.db.tables import names

_grams = table("name_grams", column("rowid"), column("name_grams"))


def names_matching(connection: Connection, parts: Sequence[str]) -> Select[str]:
    query = select(names.c.name).where(matches(names.c.folded, parts))
    if not (indexed := [part for part in map(str.casefold, parts) if len(part) >= GRAM]):
        return query
    if connection.dialect.name == "postgresql":
        stored = func.grams_of(names.c.folded)
        return query.where(*(stored.bool_op("@>")(func.grams_of(part)) for part in indexed))
    grams = {part[at : at + GRAM] for part in indexed for at in range(len(part) - GRAM + 1)}
    quoted = " ".join('"' + gram.replace('"', '""') + '"' for gram in grams)
    return query.join(_grams, (_grams.c.rowid == names.c.seq) & _grams.c.name_grams.match(quoted))


def matches(folded: ColumnElement[str], parts: Sequence[str]) -> ColumnElement[bool]:
    """Matches a name that is made of these parts, with any characters between them."""
    literals = (re.sub(r"[/%_]", r"/\g<0>", part.casefold()) for part in parts)
    return folded.like("%".join(literals), escape="/")
