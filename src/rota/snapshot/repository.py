"""Finds the git repository around a folder."""

import os
from pathlib import Path


def repository_of(folder: Path) -> Path | None:
    return next((parent for parent in (folder, *folder.parents) if is_repository(parent)), None)


def is_repository(folder: Path) -> bool:
    """In a worktree or a submodule, `.git` is a file. Git passes over a `.git` folder with no HEAD."""
    return os.path.isfile(folder / ".git") or os.path.lexists(folder / ".git/HEAD") or _is_closed(folder)


def _is_closed(folder: Path) -> bool:
    """Another user's `.git` may not be readable, and what it hides is then unknown."""
    return os.path.isdir(folder / ".git") and not os.access(folder / ".git", os.X_OK)


def git_environment() -> dict[str, str]:
    """A hook sets GIT_DIR and GIT_INDEX_FILE, which would make git answer for another repository."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith("GIT_CONFIG_")
    }
