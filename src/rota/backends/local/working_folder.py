"""Makes a task's working folder from the code and what earlier runs left, and tidies it after the run."""

import fcntl
import json
import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from rota.backends.local import copying
from rota.backends.local.folders import FILES, RECORD, JobFolders, of_all_tasks, previous
from rota.snapshot.tree import Entry, file_kind, parents
from rota.store.files.disk import open_descriptor, remove_tree
from rota.store.files.overlay import OTHER_TASKS, FileOverlay
from rota.store.files.task_files import is_left_out
from rota.store.files.working_folders import SHARED, beneath, borrowed_from, layers, resumable, take_parent

Owner = tuple[int, int] | None
"""An owner is the tasks' uid and gid, or None if they are the server's."""


class WorkingFolder:
    def __init__(self, folders: JobFolders, task: str, attempt: int, owner: Owner) -> None:
        self._folders, self._task, self._attempt, self._owner = folders, task, attempt, owner
        self._selection, self._within = folders.selection, folders.plan.tasks[task]
        self._place = folders.of_task(task)

    def make(self, inputs: Mapping[str, str], *, is_restart: bool) -> None:
        """`inputs` are the links to put in it, by their paths."""
        folders, left = self._folders, FileOverlay(())
        if has_kept := self._attempt > 1 or self._selection.shared or os.path.lexists(folders.kept):
            with open_descriptor(folders.root / "lock", os.O_RDWR | os.O_CREAT, 0o600) as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if folders.gathered_for < self._attempt:
                    self._gather()
        if is_restart:
            left = _whole(FileOverlay(folders.sources(first=self._task), is_final=True))
        elif has_kept:
            left = _whole(FileOverlay(folders.sources(of_tasks=False)))
        borrowed = borrowed_from(left, self._task)
        shared = {name: str(folders.kept / SHARED / name) for name in self._selection.shared}
        links = {name: path for name, path in shared.items() if os.path.isdir(path)} | dict(inputs)
        record = {"borrowed": borrowed, "warnings": left.permanent_warnings}
        with self._replacing(self._place, record, FILES) as new:
            self._fill(new, left, links)
        if has_kept and len(folders.plan.tasks) == 1:
            # The only task now has these files, and its deleting an old checkpoint must free the space.
            remove_tree(folders.kept / "work")

    def tidy(self) -> bool:
        """Deletes the copy of the code, and all else that is not kept. Returns whether anything is."""
        root = f"{self._place}/{FILES}"
        # The folder may be gone, if the task removed it or a full disk kept it from being made.
        with suppress(OSError):
            self._delete_what_is_not_kept(root)
        if os.path.lexists(self._folders.kept):
            return True
        try:
            os.rmdir(self._place)
        except OSError:
            return os.path.lexists(self._place)
        return False

    def _gather(self) -> None:
        """Merges the folders of the last attempt's tasks. It is done once, by the first task of the next."""
        folders, selection = self._folders, self._selection
        kept = _whole(folders.as_kept(is_final=True))
        first_role = folders.code_in(next(iter(folders.plan.tasks.values()))).entries
        shared_code = {
            f"{SHARED}/{path}": each._replace(path=f"{SHARED}/{path}")
            for path, each in first_role.items()
            if selection.is_shared(path)
        }
        record = {"warnings": kept.permanent_warnings}
        with self._replacing(folders.kept, record, "work", "aside", SHARED) as new:
            for entries, put in (
                (beneath(shared_code, kept.by_path), copying.from_the_store(folders.storage)),
                (kept.entries, copying.from_tasks(kept, lambda _: True)),
            ):
                copying.lay_out(((each.path, each) for each in entries), new, put)
            for name in selection.shared:
                if not any(os.path.islink(f"{new}/{SHARED}/{each}") for each in (*parents(name), name)):
                    # A path that turns out to be a file stays each task's own.
                    with suppress(FileExistsError, NotADirectoryError):
                        os.makedirs(f"{new}/{SHARED}/{name}")
        for folder in of_all_tasks(folders.root):
            remove_tree(folder)

    def _fill(self, place: str, left: FileOverlay, links: Mapping[str, str]) -> None:
        folders, within, root, resumed = self._folders, self._within, f"{place}/{FILES}", resumable(left)
        above = take_parent(resumed, (FILES, RECORD)) if folders.keeps_parent(self._task) else []
        code, over = layers(folders.code_in(""), folders.code_in(within), within, resumed, links)
        clashed = {path.split("/", 4)[-1] for path in left.by_path if f"/{OTHER_TASKS}/" in path}

        def is_linked(entry: Entry) -> bool:
            """A large file that only one task has written is one file for all, as on a common disk."""
            writer = left.source_of(entry).task
            is_common = not writer and entry.size >= copying.LARGE and entry.path not in clashed
            return len(folders.plan.tasks) == 1 or writer == self._task or is_common

        if within:
            os.makedirs(f"{root}/{within}")
        copying.lay_out(code, root, copying.from_the_store(folders.storage))
        copying.lay_out(over, root, copying.from_tasks(left, is_linked))
        copying.lay_out(above, place, copying.from_tasks(left, is_linked))

    def _delete_what_is_not_kept(self, root: str) -> None:
        selection, within = self._selection, self._within
        prefix, emptied = f"{within}/" if within else "", set()
        for folder, subfolders, names, descriptor in os.fwalk(root):
            above = folder.removeprefix(root).removeprefix("/")
            for name in (*subfolders, *names):
                whole = f"{above}/{name}".removeprefix("/")
                is_own = whole.startswith(prefix)
                code = self._folders.code_in(within if is_own else "")
                with suppress(OSError):
                    entry = _entry_of(whole.removeprefix(prefix), name, descriptor)
                    is_folder = entry.kind == "folder"
                    kinds = {"is_folder": is_folder, "is_link": entry.kind == "link"}
                    is_other = is_left_out(selection, entry.path, descriptor, **kinds)
                    is_unwanted = code.holds(entry) or not selection.keeps(entry.path, is_folder=is_folder)
                    if not is_folder and (is_other or is_unwanted):
                        os.unlink(name, dir_fd=descriptor)
                    elif is_other:
                        subfolders.remove(name)
                        shutil.rmtree(name, ignore_errors=True, dir_fd=descriptor)
                    elif is_unwanted:
                        emptied.add(os.path.join(folder, name))
        for folder, subfolders, _, descriptor in os.fwalk(root, topdown=False) if emptied else ():
            for name in subfolders:
                if os.path.join(folder, name) in emptied:
                    with suppress(OSError):
                        os.rmdir(name, dir_fd=descriptor)
        os.rmdir(root)

    @contextmanager
    def _replacing(self, folder: Path, record: Mapping[str, object], *theirs: str) -> Iterator[str]:
        """Yields a new folder with the subfolders `theirs`, which replaces `folder` once it is whole."""
        new = f"{folder}.new"
        if os.path.lexists(new):
            remove_tree(Path(new))
        os.mkdir(new, 0o700)
        try:
            for name in theirs:
                os.mkdir(f"{new}/{name}", 0o700 if self._owner else 0o777)
            yield new
            if self._attempt > 1 or any(record.values()) or folder != self._place:
                Path(new, RECORD).write_text(json.dumps({"attempt": self._attempt, **record}))
            for name in theirs if self._owner else ():
                hand_over(f"{new}/{name}", self._owner)
        except BaseException:
            remove_tree(Path(new))
            raise
        if self._owner:
            os.chmod(new, 0o711)
        if replaces := os.path.lexists(folder):
            remove_tree(previous(folder))
            folder.rename(previous(folder))
        os.rename(new, folder)
        if replaces:
            remove_tree(previous(folder))


def hand_over(folder: str, owner: Owner) -> None:
    """Gives a private folder to the task's user. It does so once, since the user may then put links in it."""
    if owner is None:
        return
    with open_descriptor(folder, os.O_RDONLY | os.O_DIRECTORY) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        if os.fstat(descriptor).st_uid == os.geteuid():
            for parent, folders, files in os.walk(folder):
                for name in folders + files:
                    os.lchown(os.path.join(parent, name), *owner)
            os.fchown(descriptor, *owner)


def _whole(merged: FileOverlay) -> FileOverlay:
    """Raises OSError unless every file could be read, since the old folders are deleted next."""
    if merged.unread:
        raise OSError(0, f"an earlier run left what cannot be read, {merged.unread}")
    return merged


def _entry_of(path: str, name: str, folder: int) -> Entry:
    status = os.lstat(name, dir_fd=folder)
    if stat.S_ISLNK(status.st_mode):
        return Entry(path, "link", content=os.readlink(name, dir_fd=folder))
    if stat.S_ISDIR(status.st_mode):
        return Entry(path, "folder")
    return Entry(path, file_kind(status.st_mode), status.st_size, mtime=status.st_mtime_ns)
