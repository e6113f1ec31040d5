"""Copies one job's checkpoints for another to resume from."""

import os
import shutil
from contextlib import suppress

from rota.backends.local.accounts import Accounts
from rota.backends.protocol import nothing_to_resume
from rota.lifecycle.model import Job
from rota.store.written import Merged


def copy(merged: Merged, job: Job, clone: Job, accounts: Accounts) -> list[str]:
    entries = merged.entries
    if not entries:
        raise nothing_to_resume(job)
    target = accounts.prepared_layout(clone).checkpoints(clone.id)
    # The first of its tasks gives it to the clone's user.
    target.mkdir(0o700, parents=True)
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
