"""What the triggers have in common."""

Triggers = dict[str, tuple[str, str]]
"""By name: when each fires, and its statements."""


def on_move(condition: str = "true") -> str:
    """Of the columns that triggers read, only these two change once a job is stored."""
    has_moved = "old.state <> new.state OR (old.removed_at IS NULL) <> (new.removed_at IS NULL)"
    return f"AFTER UPDATE OF state, removed_at ON jobs FOR EACH ROW WHEN (({has_moved}) AND {condition})"
