"""What the triggers have in common.

SQLite's count each row. PostgreSQL's count each statement, since there every update of a tally costs more
than the last in one transaction.
"""

Triggers = dict[str, tuple[str, str]]
"""By name: when each fires, and its statements."""

ON_INSERTS = "AFTER INSERT ON jobs REFERENCING NEW TABLE AS later"
ON_UPDATES = "AFTER UPDATE ON jobs REFERENCING OLD TABLE AS earlier NEW TABLE AS later"
ON_DELETES = "AFTER DELETE ON jobs REFERENCING OLD TABLE AS earlier"


def on_move(condition: str = "true") -> str:
    """Of the columns that triggers read, only these two change once a job is stored."""
    has_moved = "old.state <> new.state OR (old.removed_at IS NULL) <> (new.removed_at IS NULL)"
    return f"AFTER UPDATE OF state, removed_at ON jobs FOR EACH ROW WHEN (({has_moved}) AND {condition})"
