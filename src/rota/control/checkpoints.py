"""Copies one job's checkpoints for another to resume from."""

import os
import shutil
from contextlib import suppress

from rota.errors import Conflict
from rota.store.layout import Layout
from rota.store.written import Merged, Source


def copy(layout: Layout, from_job: str, to_job: str) -> None:
    merged = Merged([Source(layout.checkpoints(from_job))])
    entries = merged.entries
    if not entries:
        raise Conflict(f"job {from_job} wrote nothing to ROTA_CHECKPOINT_DIR; clone it without --resume")
    target = layout.checkpoints(to_job)
    target.mkdir(parents=True)
    for entry in entries:
        path = target / entry.path
        if entry.kind == "folder":
            path.mkdir()
        elif entry.kind == "link":
            path.symlink_to(entry.content)
        else:
            # A running job may delete an old checkpoint meanwhile.
            with suppress(FileNotFoundError), merged.open(entry) as original, path.open("wb") as file:
                shutil.copyfileobj(original, file)
                file.flush()
                # Scripts often pick the newest checkpoint by its time.
                status = os.fstat(original.fileno())
                os.utime(file.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))
                os.chmod(file.fileno(), status.st_mode & 0o777)
                os.fsync(file.fileno())
