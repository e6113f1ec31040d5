"""Finds the git repository around a folder."""

from pathlib import Path


def repository_of(folder: Path) -> Path | None:
    return next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), None)
