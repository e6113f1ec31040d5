"""Copies one job's checkpoints for another to resume from."""

import os
import shutil
from contextlib import suppress

from rota.backends.protocol import nothing_to_resume
from rota.lifecycle.model import Job
from rota.store.layout import Layout
from rota.store.written import FolderSource, Merged


def copy(layout: Layout, job: Job, clone: Job) -> list[str]:
    merged = Merged([FolderSource(layout.checkpoints(job.id))])
    entries = merged.entries
    if not entries:
        raise nothing_to_resume(job)
    target = layout.checkpoints(clone.id)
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
    return merged.warnings
