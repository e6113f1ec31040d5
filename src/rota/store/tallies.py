"""Triggers that keep `tallies` and `names` in step with `jobs`, in the transaction that changes it."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection

# Of the columns read here, only `state` and `removed_at` change once a job is stored.
_HAS_MOVED = "old.state <> new.state OR (old.removed_at IS NULL) <> (new.removed_at IS NULL)"
_KEY = "state, owner, queue, kind, is_top"
_ADD = f"""
    ON CONFLICT ({_KEY}) DO UPDATE SET jobs = tallies.jobs + excluded.jobs,
    newest = CASE WHEN excluded.newest > tallies.newest THEN excluded.newest ELSE tallies.newest END"""
_ALIKE = "state = old.state AND owner = old.owner AND queue = old.queue AND kind = old.kind"
_LEFT = f"{_ALIKE} AND is_top = (old.parent IS NULL) AND old.removed_at IS NULL"
_LEAVE = f"""
    DELETE FROM tallies WHERE {_LEFT} AND jobs = 1;
    UPDATE tallies SET jobs = jobs - 1, newest = CASE WHEN newest <> old.seq THEN newest ELSE coalesce((
        SELECT seq FROM jobs WHERE {_ALIKE} AND (parent IS NULL) = (old.parent IS NULL) AND removed_at IS NULL
        ORDER BY seq DESC LIMIT 1
    ), 0) END WHERE {_LEFT};"""
_JOIN = f"""
    INSERT INTO tallies ({_KEY}, jobs, newest)
    SELECT new.state, new.owner, new.queue, new.kind, new.parent IS NULL, 1, new.seq
    WHERE new.removed_at IS NULL {_ADD};"""
_NAME = "INSERT INTO names (name, folded) VALUES (new.name, lower(new.name)) ON CONFLICT DO NOTHING;"
_UNNAME = "DELETE FROM names WHERE name = old.name AND NOT EXISTS (SELECT 1 FROM jobs WHERE name = old.name);"


def _count_all(rows: str) -> list[str]:
    return [
        f"""INSERT INTO tallies ({_KEY}, jobs, newest)
        SELECT state, owner, queue, kind, parent IS NULL, count(*), max(seq) FROM {rows}
        WHERE removed_at IS NULL GROUP BY 1, 2, 3, 4, 5 {_ADD};""",
        f"""INSERT INTO names (name, folded) SELECT name, lower(name) FROM {rows}
        WHERE true GROUP BY name ON CONFLICT DO NOTHING;""",
    ]


_TRIGGERS = {
    "tally_new": ("AFTER INSERT ON jobs FOR EACH ROW", _JOIN + _NAME),
    "tally_moved": (f"AFTER UPDATE ON jobs FOR EACH ROW WHEN ({_HAS_MOVED})", _LEAVE + _JOIN),
    "tally_gone": ("AFTER DELETE ON jobs FOR EACH ROW", _LEAVE + _UNNAME),
}
# Each update of a row costs PostgreSQL more than the last in one transaction, so a batch is counted at once.
_POSTGRES_TRIGGERS = _TRIGGERS | {
    "tally_new": ("AFTER INSERT ON jobs REFERENCING NEW TABLE AS added", "".join(_count_all("added")))
}


@contextmanager
def recounting(connection: Connection) -> Iterator[None]:
    """For a migration or a copy: the block runs with no triggers, and everything is counted anew after it."""
    is_sqlite, run = connection.dialect.name == "sqlite", connection.exec_driver_sql
    for name in _TRIGGERS:
        run(f"DROP TRIGGER IF EXISTS {name}" if is_sqlite else f"DROP FUNCTION IF EXISTS {name} CASCADE")
    yield
    for statement in ("DELETE FROM tallies", "DELETE FROM names", *_count_all("jobs")):
        run(statement)
    for name, (when, body) in (_TRIGGERS if is_sqlite else _POSTGRES_TRIGGERS).items():
        if is_sqlite:
            run(f"CREATE TRIGGER {name} {when} BEGIN {body} END")
        else:
            # A plan is kept for the session, and one made while a table was small must still suit it later.
            run(f"""CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off
                AS $$ BEGIN {body} RETURN NULL; END $$""")
            run(f"CREATE TRIGGER {name} {when} EXECUTE FUNCTION {name}()")
