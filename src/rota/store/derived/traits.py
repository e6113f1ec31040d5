"""Tallies of the jobs that have ended, for each trait: a name, a project, a label, or being removed."""

from rota.store.derived.moves import Triggers, on_move
from rota.wire import FINAL_STATES

_KEY = "trait, is_top, value, state, owner, queue, kind"
_FINAL = ", ".join(f"'{state}'" for state in sorted(FINAL_STATES))
_READ = ("name", "project", "labels", "removed_at", "parent", "state", "owner", "queue", "kind")


def triggers(is_sqlite: bool) -> Triggers:
    join = _count(_as_table("new"), is_sqlite)
    leave = _count(_as_table("old"), is_sqlite, "-") + "DELETE FROM traits WHERE jobs = 0;"
    return {
        "trait_new": (f"AFTER INSERT ON jobs FOR EACH ROW WHEN (new.state IN ({_FINAL}))", join),
        "trait_joined": (on_move(f"new.state IN ({_FINAL})"), join),
        "trait_left": (on_move(f"old.state IN ({_FINAL})"), leave),
        "trait_gone": (f"AFTER DELETE ON jobs FOR EACH ROW WHEN (old.state IN ({_FINAL}))", leave),
    }


def rebuilding(is_sqlite: bool) -> list[str]:
    return ["DELETE FROM traits", _count(f"(SELECT * FROM jobs WHERE state IN ({_FINAL}))", is_sqlite)]


def _as_table(row: str) -> str:
    return f"(SELECT {', '.join(f'{row}.{each} AS {each}' for each in _READ)})"


def _count(rows: str, is_sqlite: bool, sign: str = "") -> str:
    """A removed job has no other trait."""
    kept, labels = "removed_at IS NULL", f", json_each{'' if is_sqlite else '_text'}(labels) AS label"
    each = " UNION ALL ".join(
        f"""SELECT '{trait}' AS trait, {value} AS value, job.parent IS NULL AS is_top,
        state, owner, queue, kind FROM {rows} AS job {joined} WHERE {condition}"""
        for trait, value, joined, condition in (
            ("name", "name", "", kept),
            ("project", "project", "", f"{kept} AND project IS NOT NULL"),
            ("label", "label.key", labels, kept),
            ("label", "label.key || '=' || label.value", labels, kept),
            ("removed", "''", "", f"NOT {kept}"),
        )
    )
    return f"""INSERT INTO traits ({_KEY}, folded, jobs)
        SELECT {_KEY}, lower(value), {sign}count(*) FROM ({each}) AS each_trait GROUP BY {_KEY}
        ON CONFLICT ({_KEY}) DO UPDATE SET jobs = traits.jobs + excluded.jobs;"""
