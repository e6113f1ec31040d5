"""Tallies of the jobs that are alike in state, owner, queue and kind, and not removed."""

from rota.store.derived.moves import ON_DELETES, ON_INSERTS, ON_UPDATES, Triggers, on_move

_KEY = "state, owner, queue, kind, is_top"
_ADD = f"""
    ON CONFLICT ({_KEY}) DO UPDATE SET jobs = tallies.jobs + excluded.jobs,
    newest = CASE WHEN excluded.newest > tallies.newest THEN excluded.newest ELSE tallies.newest END"""


def triggers(is_sqlite: bool) -> Triggers:
    return _for_each_row() if is_sqlite else _for_each_statement()


def rebuilding(is_sqlite: bool) -> list[str]:
    return ["DELETE FROM tallies", _join_all(_kept("jobs"))]


def _for_each_row() -> Triggers:
    join = f"""INSERT INTO tallies ({_KEY}, jobs, newest)
        SELECT new.state, new.owner, new.queue, new.kind, new.parent IS NULL, 1, new.seq
        WHERE new.removed_at IS NULL {_ADD};"""
    leave = _leave("old", "(old.parent IS NULL)", "1", "old.removed_at IS NULL")
    return {
        "tally_new": ("AFTER INSERT ON jobs FOR EACH ROW", join),
        "tally_moved": (on_move(), leave + join),
        "tally_gone": ("AFTER DELETE ON jobs FOR EACH ROW", leave),
    }


def _for_each_statement() -> Triggers:
    earlier, later = _kept("earlier"), _kept("later")
    return {
        "tally_new": (ON_INSERTS, _join_all(later)),
        "tally_moved": (
            ON_UPDATES,
            _leave_all(f"{earlier} EXCEPT {later}") + _join_all(f"{later} EXCEPT {earlier}"),
        ),
        "tally_gone": (ON_DELETES, _leave_all(earlier)),
    }


def _kept(table: str) -> str:
    return f"""SELECT seq, state, owner, queue, kind, parent IS NULL AS is_top
        FROM {table} WHERE removed_at IS NULL"""


def _grouped(kept: str) -> str:
    return f"SELECT {_KEY}, count(*) AS jobs, max(seq) AS seq FROM ({kept}) AS kept GROUP BY {_KEY}"


def _join_all(kept: str) -> str:
    return f"INSERT INTO tallies ({_KEY}, jobs, newest) {_grouped(kept)} {_ADD};"


def _leave_all(kept: str) -> str:
    leave = _leave("gone", "gone.is_top", "gone.jobs")
    return f"DECLARE gone record; BEGIN FOR gone IN {_grouped(kept)} LOOP {leave} END LOOP; END;"


def _leave(last: str, is_top: str, count: str, condition: str = "true") -> str:
    """Takes `count` jobs from their tally. `last` names the newest of them."""
    alike = " AND ".join(f"{each} = {last}.{each}" for each in ("state", "owner", "queue", "kind"))
    theirs = f"{alike} AND is_top = {is_top} AND {condition}"
    newest = f"""SELECT seq FROM jobs WHERE {alike} AND (parent IS NULL) = {is_top} AND removed_at IS NULL
        ORDER BY seq DESC LIMIT 1"""
    return f"""DELETE FROM tallies WHERE {theirs} AND jobs = {count};
        UPDATE tallies SET jobs = jobs - {count},
        newest = CASE WHEN newest <> {last}.seq THEN newest ELSE coalesce(({newest}), 0) END
        WHERE {theirs};"""
