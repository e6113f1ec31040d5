"""Counts the jobs that have ended by each attribute: a name, a project, a label, or being removed."""

from rota.store.db.counters.triggers import ON_DELETES, ON_INSERTS, ON_UPDATES, Triggers, on_move
from rota.wire import FINAL_STATES

_KEY = "attribute, is_top, value, state, owner, queue, kind"
_FINAL = ", ".join(f"'{state}'" for state in sorted(FINAL_STATES))
_READ = ("name", "folded", "project", "labels", "removed_at", "parent", "state", "owner", "queue", "kind")
_DROP_ZEROS = "DELETE FROM job_counts_by_attribute WHERE jobs = 0;"


def triggers(is_sqlite: bool) -> Triggers:
    if is_sqlite:
        join, leave = _count_row("new", 1), _count_row("old", -1) + _DROP_ZEROS
        return {
            "attribute_insert": (f"AFTER INSERT ON jobs FOR EACH ROW WHEN (new.state IN ({_FINAL}))", join),
            "attribute_update_new": (on_move(f"new.state IN ({_FINAL})"), join),
            "attribute_update_old": (on_move(f"old.state IN ({_FINAL})"), leave),
            "attribute_delete": (f"AFTER DELETE ON jobs FOR EACH ROW WHEN (old.state IN ({_FINAL}))", leave),
        }
    earlier, later = _ended("earlier", -1), _ended("later", 1)
    return {
        "attribute_insert": (ON_INSERTS, _count_if_any(later)),
        "attribute_update": (ON_UPDATES, _count_if_any(f"{earlier} UNION ALL {later}")),
        "attribute_delete": (ON_DELETES, _count_if_any(earlier)),
    }


def rebuilding(is_sqlite: bool) -> list[str]:
    return ["DELETE FROM job_counts_by_attribute", _count(_ended("jobs", 1), is_sqlite)]


def _count_row(row: str, change: int) -> str:
    columns = ", ".join(f"{row}.{each} AS {each}" for each in _READ)
    return _count(f"SELECT {columns}, {change} AS change", is_sqlite=True)


def _count_if_any(rows: str) -> str:
    # Most statements have no job that has ended.
    return f"""IF EXISTS ({rows}) THEN {_count(rows, is_sqlite=False)}
        IF FOUND THEN {_DROP_ZEROS} END IF; END IF;"""


def _ended(table: str, change: int) -> str:
    return f"SELECT {', '.join(_READ)}, {change} AS change FROM {table} WHERE state IN ({_FINAL})"


def _count(rows: str, is_sqlite: bool) -> str:
    """Returns the SQL that counts the rows. A removed job has no other attribute. Only names are folded."""
    kept, labels = "removed_at IS NULL", f", json_each{'' if is_sqlite else '_text'}(labels) AS label"
    each = " UNION ALL ".join(
        f"""SELECT '{attribute}' AS attribute, {value} AS value, {folded} AS folded,
        job.parent IS NULL AS is_top, state, owner, queue, kind, change
        FROM ({rows}) AS job {joined} WHERE {condition}"""
        for attribute, value, folded, joined, condition in (
            ("name", "name", "folded", "", kept),
            ("project", "project", "''", "", f"{kept} AND project IS NOT NULL"),
            ("label", "label.key", "''", labels, kept),
            ("label", "label.key || '=' || label.value", "''", labels, kept),
            ("removed", "''", "''", "", f"NOT {kept}"),
        )
    )
    return f"""INSERT INTO job_counts_by_attribute ({_KEY}, folded, jobs)
        SELECT {_KEY}, max(folded), sum(change) FROM ({each}) AS each_attribute
        GROUP BY {_KEY} HAVING sum(change) <> 0
        ON CONFLICT ({_KEY}) DO UPDATE SET jobs = job_counts_by_attribute.jobs + excluded.jobs;"""
