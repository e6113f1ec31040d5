"""Tallies of the jobs that are alike in state, owner, queue and kind, and not removed."""

from rota.store.derived.moves import Triggers, on_move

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


def triggers(is_sqlite: bool) -> Triggers:
    # Each update of a row costs PostgreSQL more than the last in one transaction, so a batch counts at once.
    in_batch = "AFTER INSERT ON jobs REFERENCING NEW TABLE AS added", _count_all("added")
    return {
        "tally_new": ("AFTER INSERT ON jobs FOR EACH ROW", _JOIN) if is_sqlite else in_batch,
        "tally_moved": (on_move(), _LEAVE + _JOIN),
        "tally_gone": ("AFTER DELETE ON jobs FOR EACH ROW", _LEAVE),
    }


def rebuilding(is_sqlite: bool) -> list[str]:
    return ["DELETE FROM tallies", _count_all("jobs")]


def _count_all(rows: str) -> str:
    return f"""INSERT INTO tallies ({_KEY}, jobs, newest)
        SELECT state, owner, queue, kind, parent IS NULL, count(*), max(seq) FROM {rows}
        WHERE removed_at IS NULL GROUP BY 1, 2, 3, 4, 5 {_ADD};"""
