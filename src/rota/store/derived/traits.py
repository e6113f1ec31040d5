"""Tallies of the jobs that have ended, for each trait: a name, a project, a label, or being removed."""

from rota.store.derived.moves import ON_DELETES, ON_INSERTS, ON_UPDATES, Triggers, on_move
from rota.wire import FINAL_STATES

_KEY = "trait, is_top, value, state, owner, queue, kind"
_FINAL = ", ".join(f"'{state}'" for state in sorted(FINAL_STATES))
_READ = ("name", "folded", "project", "labels", "removed_at", "parent", "state", "owner", "queue", "kind")
_DROP_SPENT = "DELETE FROM traits WHERE jobs = 0;"


def triggers(is_sqlite: bool) -> Triggers:
    return _for_each_row() if is_sqlite else _for_each_statement()


def rebuilding(is_sqlite: bool) -> list[str]:
    return ["DELETE FROM traits", _count(_ended("jobs", 1), is_sqlite)]


def _for_each_row() -> Triggers:
    def count(row: str, change: int) -> str:
        columns = ", ".join(f"{row}.{each} AS {each}" for each in _READ)
        return _count(f"SELECT {columns}, {change} AS change", is_sqlite=True)

    join, leave = count("new", 1), count("old", -1) + _DROP_SPENT
    return {
        "trait_new": (f"AFTER INSERT ON jobs FOR EACH ROW WHEN (new.state IN ({_FINAL}))", join),
        "trait_joined": (on_move(f"new.state IN ({_FINAL})"), join),
        "trait_left": (on_move(f"old.state IN ({_FINAL})"), leave),
        "trait_gone": (f"AFTER DELETE ON jobs FOR EACH ROW WHEN (old.state IN ({_FINAL}))", leave),
    }


def _for_each_statement() -> Triggers:
    def count(rows: str) -> str:
        # Most statements have no job that has ended.
        return f"""IF EXISTS ({rows}) THEN {_count(rows, is_sqlite=False)}
            IF FOUND THEN {_DROP_SPENT} END IF; END IF;"""

    earlier, later = _ended("earlier", -1), _ended("later", 1)
    return {
        "trait_new": (ON_INSERTS, count(later)),
        "trait_moved": (ON_UPDATES, count(f"{earlier} UNION ALL {later}")),
        "trait_gone": (ON_DELETES, count(earlier)),
    }


def _ended(table: str, change: int) -> str:
    return f"SELECT {', '.join(_READ)}, {change} AS change FROM {table} WHERE state IN ({_FINAL})"


def _count(rows: str, is_sqlite: bool) -> str:
    """A removed job has no other trait. Only names are matched by their folded spelling."""
    kept, labels = "removed_at IS NULL", f", json_each{'' if is_sqlite else '_text'}(labels) AS label"
    each = " UNION ALL ".join(
        f"""SELECT '{trait}' AS trait, {value} AS value, {folded} AS folded, job.parent IS NULL AS is_top,
        state, owner, queue, kind, change FROM ({rows}) AS job {joined} WHERE {condition}"""
        for trait, value, folded, joined, condition in (
            ("name", "name", "folded", "", kept),
            ("project", "project", "''", "", f"{kept} AND project IS NOT NULL"),
            ("label", "label.key", "''", labels, kept),
            ("label", "label.key || '=' || label.value", "''", labels, kept),
            ("removed", "''", "''", "", f"NOT {kept}"),
        )
    )
    return f"""INSERT INTO traits ({_KEY}, folded, jobs)
        SELECT {_KEY}, max(folded), sum(change) FROM ({each}) AS each_trait
        GROUP BY {_KEY} HAVING sum(change) <> 0
        ON CONFLICT ({_KEY}) DO UPDATE SET jobs = traits.jobs + excluded.jobs;"""
