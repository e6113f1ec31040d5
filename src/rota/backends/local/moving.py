"""Resumes an attempt that was planned before the home was moved or copied."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from rota.backends.local.journal import short_name
from rota.backends.protocol import Launch
from rota.store.files.layout import Layout, job_key


def former_folder(launch: Launch, job_id: str, layout: Layout) -> Path | None:
    """Returns where the job's folder was when the attempt was planned, or None if it is still there."""
    if "user" in launch.rendering:
        return None  # Another Unix user's folders are not in the home.
    folder = os.path.dirname(launch.rendering["tasks"][0]["env"]["ROTA_CHECKPOINT_DIR"])
    return None if folder == f"{layout.root}/{job_key(job_id)}" else Path(folder)


def relocated(launch: Launch, former: Path, job_id: str, layout: Layout) -> Launch:
    """Rewrites the paths in a launch, so that tasks that start from now on stay out of the old folder."""
    old, new = str(former), str(layout.root / job_key(job_id))

    def changed(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: changed(each) for name, each in value.items()}
        if isinstance(value, list):
            return [changed(each) for each in value]
        return value.replace(old, new) if isinstance(value, str) else value

    return launch._replace(rendering=changed(launch.rendering))


def was_moved_while_open(supervisor: int | None, journal: str) -> bool:
    """Returns whether a journal is missing only because the home was just moved under a live supervisor."""
    if supervisor is None or os.path.exists(journal):
        return False
    with suppress(psutil.Error):
        files = psutil.Process(supervisor).open_files()
        return any(short_name(file.path) == short_name(journal) for file in files)
    return False


def recover_outputs(former: Path, journal: str, warnings: Sequence[str]) -> dict[str, Any]:
    """Copies what a run wrote after the move, by making its old folders again. Those stay as they are.

    Returns what changes in the run's ending: its supervisor looked for outputs in the old place.
    """
    task_folder, name = os.path.split(journal)
    # With the journal still there, this home is a copy, and those are the original's files.
    if not os.path.exists(former / os.path.basename(task_folder) / name):
        warning = f"the home was moved, so anything that it wrote to {former} after that may have failed"
        try:
            # The old place is free for anyone to take.
            if former.is_dir() and former.lstat().st_uid == os.geteuid():
                _merge(former, Path(task_folder).parent)
        except OSError as error:
            warning = f"what it wrote after the home was moved is still in {former}: {error.strerror}"
        warnings = [*warnings, warning]
    return {"has_outputs": True, "warnings": warnings}


def _merge(source: Path, target: Path) -> None:
    """Copies newer files. It follows no link on either side, since tasks made both."""
    for entry in source.iterdir():
        copy, is_folder = target / entry.name, entry.is_dir() and not entry.is_symlink()
        if copy.is_symlink() or (is_folder and copy.is_file()):
            copy.unlink()
        if is_folder:
            copy.mkdir(exist_ok=True)
            _merge(entry, copy)
        elif entry.is_symlink() or entry.is_file():
            if copy.exists() and copy.stat().st_mtime_ns >= entry.lstat().st_mtime_ns:
                continue
            # The file that is there may be a hard link to one of an earlier attempt.
            copy.unlink(missing_ok=True)
            shutil.copy2(entry, copy, follow_symlinks=False)
