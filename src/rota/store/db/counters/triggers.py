"""Defines when the triggers fire.

SQLite's fire for each row. PostgreSQL's fire for each statement, since there each update of a count costs
more than the last in one transaction.
"""

Triggers = dict[str, tuple[str, str]]
"""Each trigger's name maps to when it fires, and to its statements."""

ON_INSERTS = "AFTER INSERT ON jobs REFERENCING NEW TABLE AS later"
ON_UPDATES = "AFTER UPDATE ON jobs REFERENCING OLD TABLE AS earlier NEW TABLE AS later"
ON_DELETES = "AFTER DELETE ON jobs REFERENCING OLD TABLE AS earlier"


def on_move(condition: str = "true") -> str:
    """Fires on a change of `state` or `removed_at`. The other columns that triggers read never change."""
    has_moved = "old.state <> new.state OR (old.removed_at IS NULL) <> (new.removed_at IS NULL)"
    return f"AFTER UPDATE OF state, removed_at ON jobs FOR EACH ROW WHEN (({has_moved}) AND {condition})"
