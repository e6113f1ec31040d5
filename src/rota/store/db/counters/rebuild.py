"""Fills the derived tables, and makes their triggers."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection

from rota.store.db.counters import counts, counts_by_attribute, names

_DERIVED = counts, counts_by_attribute, names


@contextmanager
def recounting(connection: Connection) -> Iterator[None]:
    """Runs a migration or a copy with no triggers, and counts everything again after it."""
    is_sqlite, run = connection.dialect.name == "sqlite", connection.exec_driver_sql
    triggers = {name: trigger for each in _DERIVED for name, trigger in each.triggers(is_sqlite).items()}
    for name in triggers:
        run(f"DROP TRIGGER IF EXISTS {name}" if is_sqlite else f"DROP FUNCTION IF EXISTS {name} CASCADE")
    yield
    for each in _DERIVED:
        for statement in each.rebuilding(is_sqlite):
            run(statement)
    for name, (when, body) in triggers.items():
        if is_sqlite:
            run(f"CREATE TRIGGER {name} {when} BEGIN {body} END")
        else:
            # A plan is kept for the session, and one made while a table was small must still suit it later.
            run(f"""CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off
                AS $$ BEGIN {body} RETURN NULL; END $$""")
            run(f"CREATE TRIGGER {name} {when} EXECUTE FUNCTION {name}()")
