"""Records what a resuming clone starts with, for its reviewer. Its own folders change once it runs."""

import io
import time
from operator import attrgetter

from rota.control.desk import Desk
from rota.lifecycle.model import Job
from rota.snapshot.tree import Entry, decode, encode
from rota.store.trees import TreeStore
from rota.store.working import to_resume_from

WORK, CHECKPOINTS = "resumed", "checkpoints"
_UNREAD = "unread"
_LARGEST_FILE, _MOST_BYTES, _MOST_FILES = 1024**2, 64 * 1024**2, 2000


def record(desk: Desk, original: Job, clone: Job) -> None:
    """Reads the clone's own copy, since the original may still be writing. Large files are only listed."""
    queue, engine = desk.queues.get(clone.queue), desk.engine
    if not queue or not (queue.review == "always" or (queue.review_above_gpus is not None and clone.gpus)):
        return
    work, checkpoints = (engine.backend.written(clone, area) for area in ("outputs", "checkpoints"))
    found = [(f"{WORK}/{path}", work, each) for path, each in to_resume_from(work.entries)]
    found += [(f"{CHECKPOINTS}/{each.path}", checkpoints, each) for each in checkpoints.entries]
    kept: list[Entry] = []
    unread, room = [], _MOST_BYTES
    with engine.stores.trees.staging() as staging:
        for path, merged, each in sorted(found, key=lambda row: row[2].size):
            entry = Entry(path, each.kind, each.size, each.content)
            if each.kind == "link":
                kept.append(entry)
            elif each.is_file and each.size <= min(room, _LARGEST_FILE) and len(kept) < _MOST_FILES:
                with merged.open(each) as file:
                    digest, size = staging.keep(file)
                kept.append(entry._replace(content=digest, size=size))
                room -= size
            elif each.is_file:
                unread.append(entry._replace(content=""))
        digest, size = staging.keep(io.BytesIO(encode(unread)))
        kept.append(Entry(_UNREAD, "file", size, digest))
        tree = engine.stores.trees.add(staging, kept, clone.owner, time.time())
    clone.inputs = clone.inputs | {"resumed": {"job": original.id, "tree": tree}}


def entries(trees: TreeStore, digest: str) -> list[Entry]:
    """Returns the recorded files. One that was only listed has no `content`."""
    kept = {entry.path: entry for entry in trees.entries(digest)}
    with trees.open(kept.pop(_UNREAD)) as file:
        return sorted([*kept.values(), *decode(file.read())], key=attrgetter("path"))
