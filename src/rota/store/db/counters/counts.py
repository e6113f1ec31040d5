"""Counts the jobs that are alike in state, owner, queue and kind, and not removed."""

from rota.store.db.counters.triggers import ON_DELETES, ON_INSERTS, ON_UPDATES, Triggers, on_move

_KEY = "state, owner, queue, kind, is_top"
_ADD = f"""
    ON CONFLICT ({_KEY}) DO UPDATE SET jobs = job_counts.jobs + excluded.jobs,
    newest = CASE WHEN excluded.newest > job_counts.newest THEN excluded.newest ELSE job_counts.newest END"""


def triggers(is_sqlite: bool) -> Triggers:
    if is_sqlite:
        join = f"""INSERT INTO job_counts ({_KEY}, jobs, newest)
            SELECT new.state, new.owner, new.queue, new.kind, new.parent IS NULL, 1, new.seq
            WHERE new.removed_at IS NULL {_ADD};"""
        leave = _leave("old", "(old.parent IS NULL)", "1", "old.removed_at IS NULL")
        return {
            "count_insert": ("AFTER INSERT ON jobs FOR EACH ROW", join),
            "count_update": (on_move(), leave + join),
            "count_delete": ("AFTER DELETE ON jobs FOR EACH ROW", leave),
        }
    earlier, later = _kept("earlier"), _kept("later")
    move = _leave_all(f"{earlier} EXCEPT {later}") + _join_all(f"{later} EXCEPT {earlier}")
    return {
        "count_insert": (ON_INSERTS, _join_all(later)),
        "count_update": (ON_UPDATES, move),
        "count_delete": (ON_DELETES, _leave_all(earlier)),
    }


def rebuilding(is_sqlite: bool) -> list[str]:
    return ["DELETE FROM job_counts", _join_all(_kept("jobs"))]


def _kept(table: str) -> str:
    return f"""SELECT seq, state, owner, queue, kind, parent IS NULL AS is_top
        FROM {table} WHERE removed_at IS NULL"""


def _grouped(kept: str) -> str:
    return f"SELECT {_KEY}, count(*) AS jobs, max(seq) AS seq FROM ({kept}) AS kept GROUP BY {_KEY}"


def _join_all(kept: str) -> str:
    return f"INSERT INTO job_counts ({_KEY}, jobs, newest) {_grouped(kept)} {_ADD};"


def _leave_all(kept: str) -> str:
    leave = _leave("gone", "gone.is_top", "gone.jobs")
    return f"DECLARE gone record; BEGIN FOR gone IN {_grouped(kept)} LOOP {leave} END LOOP; END;"


def _leave(last: str, is_top: str, count: str, condition: str = "true") -> str:
    """Takes `count` jobs from their row. `last` names the newest of them."""
    alike = " AND ".join(f"{each} = {last}.{each}" for each in ("state", "owner", "queue", "kind"))
    theirs = f"{alike} AND is_top = {is_top} AND {condition}"
    newest = f"""SELECT seq FROM jobs WHERE {alike} AND (parent IS NULL) = {is_top} AND removed_at IS NULL
        ORDER BY seq DESC LIMIT 1"""
    return f"""DELETE FROM job_counts WHERE {theirs} AND jobs = {count};
        UPDATE job_counts SET jobs = jobs - {count},
        newest = CASE WHEN newest <> {last}.seq THEN newest ELSE coalesce(({newest}), 0) END
        WHERE {theirs};"""
