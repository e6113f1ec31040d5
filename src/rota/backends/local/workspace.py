"""Makes a run's folders before its command starts, and tidies them after it has ended."""

import os
from pathlib import Path

from rota.backends.local import copying, mounts
from rota.backends.local.folders import FolderPlan, JobFolders
from rota.backends.local.launch_request import LaunchRequest
from rota.backends.local.working_folder import WorkingFolder, hand_over
from rota.snapshot.tree import is_within
from rota.store.files.disk import remove_tree
from rota.store.files.storage import Folder
from rota.store.files.stored import entries_of


class Workspace:
    def __init__(self, request: LaunchRequest) -> None:
        self._request = request
        self._owner = request.user[:2] if request.user else None
        self._working: WorkingFolder | None = None
        self._tops = {os.path.dirname(folder) for folder in request.inputs}
        self.is_slow = bool(request.folders or request.inputs)
        self.has_own_mounts = False
        if request.folders:
            folders = JobFolders(FolderPlan(*request.folders), Folder(Path(request.storage)))
            self._working = WorkingFolder(folders, request.task, request.attempt, self._owner)

    def prepare(self) -> None:
        request = self._request
        if request.user:
            os.umask(0o022)
        for folder in (request.outputs, request.checkpoints):
            os.makedirs(folder, 0o700 if request.user else 0o777, exist_ok=True)
            hand_over(folder, self._owner)
        for path, text in request.listings.items():
            with open(path, "wb", buffering=0) as listing:
                listing.write(text.encode())
        for folder in request.leftovers:
            remove_tree(Path(folder))
        if self._working:
            self._working.make(request.links, is_restart=request.restart > 0)
        if request.inputs or request.links:
            self._give_inputs()
        os.chdir(request.workdir)

    def tidy(self) -> bool:
        """Returns whether the task left anything to save."""
        for top in self._tops:
            if self.has_own_mounts:
                mounts.unmount(top)
            remove_tree(Path(top))
        has_work = self._working is not None and self._working.tidy()
        try:
            os.rmdir(self._request.outputs)
        except OSError:
            return has_work or os.path.lexists(self._request.outputs)
        return has_work

    def _give_inputs(self) -> None:
        request, storage = self._request, Folder(Path(self._request.storage))
        trees = {folder: entries_of(storage, tree) if tree else [] for folder, tree in request.inputs.items()}
        links = request.links.values()
        given = [path for path in links if not any(is_within(path, top) for top in self._tops)]
        for path in given:
            os.stat(path)
        # An input that holds the task's own folders must stay writable.
        real = map(os.path.realpath, given)
        in_place = [path for path in real if not is_within(request.outputs, path.rstrip("/"))]
        has_large = any(entry.size >= copying.LARGE for entries in trees.values() for entry in entries)
        self.has_own_mounts = bool(in_place or has_large) and mounts.unshare()
        is_root = os.geteuid() == 0 and not request.user
        put = copying.read_only_from_the_store(storage, may_link=self.has_own_mounts or not is_root)
        for top in self._tops:
            remove_tree(Path(top))
            os.mkdir(top, 0o700)
        for folder, entries in trees.items():
            os.mkdir(folder)
            copying.lay_out(((entry.path, entry) for entry in entries), folder, put)
        for top in self._tops:
            for folder, _, _ in os.walk(top):
                os.chmod(folder, 0o500 if folder == top else 0o555)
            if self._owner:
                # The top folder's mode keeps other users out, and what is in it stays root's.
                os.chown(top, *self._owner)
        if self.has_own_mounts:
            mounts.make_read_only(in_place)
            if not mounts.make_read_only(self._tops) and is_root:
                raise OSError(0, "its inputs cannot be made read-only")
