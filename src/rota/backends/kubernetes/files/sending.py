import asyncio
import json
from collections.abc import Callable, Iterator, Mapping
from typing import IO

from rota.backends.commands import input_trees
from rota.backends.kubernetes.client.exec import Result, execute
from rota.backends.kubernetes.context import Context
from rota.backends.kubernetes.files.saved import Live, SavedFiles, name_of
from rota.backends.kubernetes.files.task_files import borrowed_key
from rota.backends.kubernetes.render import names, scripts
from rota.backends.kubernetes.render.areas import CHECKPOINTS, OUTPUTS, WORK, FilePlan
from rota.backends.kubernetes.render.names import SIDECAR
from rota.backends.working_folder import code_time, input_links, placed_trees, selection_of, tasks_by_rank
from rota.lifecycle.model import Job, RunKey
from rota.snapshot.tree import Entry
from rota.store.files.overlay import FileOverlay
from rota.store.files.tars import as_tar
from rota.store.files.working_folders import (
    SHARED,
    Code,
    beneath,
    borrowed_from,
    layers,
    resumable,
    take_parent,
)

Opener = Callable[[Entry], IO[bytes]]


class Upload:
    """An upload holds the files to send into a pod, by their paths there."""

    def __init__(self) -> None:
        self._entries: dict[str, tuple[Entry, Opener]] = {}

    def add(self, folder: str, entries: list[tuple[str, Entry]], opener: Opener) -> None:
        self._entries |= {f"{folder}/{path}": (entry, opener) for path, entry in entries}

    async def send(self, context: Context, pod: str, script: str, *arguments: str) -> Result:
        has_holes = any(entry.extents is not None for entry, _ in self._entries.values())
        is_gnu = has_holes and not (await execute(context.api, pod, SIDECAR, scripts.HAS_GNU_TAR)).code
        tar = as_tar(self.in_order(), self._open, keep_holes=is_gnu)
        return await execute(context.api, pod, SIDECAR, script, arguments, feed=tar)

    def in_order(self) -> Iterator[Entry]:
        """Yields the entries with folders last and deepest first, since a new file changes their times."""
        paths = sorted(self._entries)
        folders = [path for path in reversed(paths) if self._entries[path][0].kind == "folder"]
        for path in (*(path for path in paths if self._entries[path][0].kind != "folder"), *folders):
            yield self._entries[path][0]._replace(path=path)
        yield Entry(scripts.LAST_MEMBER, "folder")

    def _open(self, sent: Entry) -> IO[bytes]:
        entry, opener = self._entries[sent.path]
        return opener(entry)


def files_for(context: Context, job: Job, key: RunKey, plan: FilePlan, live: Live) -> Upload:
    """Collects a run's files, and blocks. `live` has its peers' folders, for a task that restarts alone."""
    stores, areas, upload = context.stores, plan["areas"], Upload()
    saved = SavedFiles(stores, job, context.term)
    held = saved.held() if job.has_outputs or key.restart else {}
    # A first run starts from the base alone, whatever its peers have saved since.
    visible = held if key.restart else {name: held[name] for name in held if name.count(".") == 1}
    left = {
        area: FileOverlay(saved.merged(area, visible, live, key.task) if area in areas else ())
        for area in (WORK, CHECKPOINTS)
    }
    if key.restart:
        borrowed = {area: borrowed_from(merged, key.task) for area, merged in left.items()}
        stores.storage.put(borrowed_key(key), json.dumps(borrowed).encode())
        own = saved.entries(held.get(name_of(key.attempt, key.task, OUTPUTS)))
        upload.add(OUTPUTS, [(each.path, each) for each in own], stores.trees.open)
    upload.add(CHECKPOINTS, list(resumable(left[CHECKPOINTS]).items()), left[CHECKPOINTS].open)
    if job.has_own_folder:
        _add_working_folder(upload, context, job, key, areas, left[WORK])
    return upload


def _add_working_folder(
    upload: Upload, context: Context, job: Job, key: RunKey, areas: Mapping[str, str], left: FileOverlay
) -> None:
    trees, tasks = context.stores.trees, tasks_by_rank(job)
    entries, resumed = trees.entries(job.code) if job.code else [], resumable(left)
    code = Code(entries, tasks[key.task], code_time(job))
    selection = selection_of(job, has_common_disk=SHARED in areas)
    files = {path for path, entry in code.entries.items() if entry.kind != "folder"}
    shared = {name: f"{areas[SHARED]}/{name}" for name in selection.shared if name not in files}
    if not tasks[key.task]:
        upload.add(".", take_parent(resumed, names.OWN_NAMES), left.open)
    links = shared | input_links(job, names.GIVEN)
    from_code, from_left = layers(Code(entries, "", code_time(job)), code, tasks[key.task], resumed, links)
    upload.add(WORK, from_code, trees.open)
    upload.add(WORK, from_left, left.open)
    if shared and key.task == next(iter(tasks)) and not key.restart:
        folder = areas[SHARED].removeprefix(f"{names.HOME}/")
        upload.add(folder, [(name, Entry(name, "folder")) for name in shared], trees.open)
        for found, opener in ((beneath(code.entries, resumed), trees.open), (resumed.values(), left.open)):
            in_shared = [(each.path, each) for each in found if selection.is_shared(each.path)]
            upload.add(folder, in_shared, opener)


async def send_inputs(context: Context, pod: str, job: Job) -> Result:
    trees, upload = context.stores.trees, Upload()
    given = names.GIVEN.removeprefix(f"{names.INPUTS}/")
    digests = input_trees(job) | {f"{given}/{at}": tree for at, tree in placed_trees(job).items()}
    for name, digest in digests.items():
        entries = await asyncio.to_thread(trees.entries, digest) if digest else []
        upload.add(".", [(name, Entry(name, "folder"))], trees.open)
        upload.add(f"./{name}", [(each.path, each) for each in entries], trees.open)
    return await upload.send(context, pod, scripts.RECEIVE_INPUTS)
