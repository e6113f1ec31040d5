"""Records what a resuming clone starts with, for its reviewer. Its own folders change once it runs."""

import io
import time
from operator import attrgetter

from rota.backends.capabilities import Files
from rota.control.context import Context
from rota.lifecycle.model import Job
from rota.snapshot.tree import Entry, decode, encode
from rota.spec.queues import QueueSpec
from rota.store.files.trees import TreeStore
from rota.store.files.working_folders import to_resume_from

WORK, CHECKPOINTS = "resumed", "checkpoints"
_UNREAD = "unread"
_MAX_FILE_BYTES, _MAX_BYTES, _MAX_FILES = 1024**2, 64 * 1024**2, 2000


def record(context: Context, queue: QueueSpec | None, original: Job, clone: Job) -> None:
    """Reads the clone's own copy, since the original may still be writing. Large files are only listed."""
    if not queue or not (queue.review == "always" or (queue.review_above_gpus is not None and clone.gpus)):
        return
    files = context.backends.of(clone, Files)
    work, checkpoints = files.task_files(clone, "outputs"), files.task_files(clone, "checkpoints")
    found = [(f"{WORK}/{path}", work, each) for path, each in to_resume_from(work.entries)]
    found += [(f"{CHECKPOINTS}/{each.path}", checkpoints, each) for each in checkpoints.entries]
    kept: list[Entry] = []
    unread, budget = [], _MAX_BYTES
    with context.stores.trees.staging() as staging:
        for path, merged, each in sorted(found, key=lambda row: row[2].size):
            entry = Entry(path, each.kind, each.size, each.content)
            if each.kind == "link":
                kept.append(entry)
            elif each.is_file and each.size <= min(budget, _MAX_FILE_BYTES) and len(kept) < _MAX_FILES:
                with merged.open(each) as file:
                    digest, size = staging.keep(file)
                kept.append(entry._replace(content=digest, size=size))
                budget -= size
            elif each.is_file:
                unread.append(entry._replace(content=""))
        digest, size = staging.keep(io.BytesIO(encode(unread)))
        kept.append(Entry(_UNREAD, "file", size, digest))
        tree = context.stores.trees.add(staging, kept, clone.owner, time.time())
    clone.inputs = clone.inputs | {"resumed": {"job": original.id, "tree": tree}}


def entries(trees: TreeStore, digest: str) -> list[Entry]:
    """Returns the recorded files. One that was only listed has no `content`."""
    kept = {entry.path: entry for entry in trees.entries(digest)}
    with trees.open(kept.pop(_UNREAD)) as file:
        return sorted([*kept.values(), *decode(file.read())], key=attrgetter("path"))
