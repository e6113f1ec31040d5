"""The folders of one run: made before its command, and tidied after it."""

import os
from pathlib import Path

from rota.backends.local import copying, mounts
from rota.backends.local.folders import FolderPlan, JobFolders
from rota.backends.local.order import Order
from rota.backends.local.working_folder import WorkingFolder, hand_over
from rota.snapshot.tree import is_within
from rota.store.disk import remove_tree
from rota.store.storage import Folder
from rota.store.stored import entries_of


class Workspace:
    def __init__(self, order: Order) -> None:
        self._order = order
        self._owner = order.user[:2] if order.user else None
        self._working: WorkingFolder | None = None
        self._tops = {os.path.dirname(folder) for folder in order.inputs}
        self.is_slow = bool(order.folders or order.inputs)
        self.has_own_mounts = False
        if order.folders:
            folders = JobFolders(FolderPlan(*order.folders), Folder(Path(order.storage)))
            self._working = WorkingFolder(folders, order.task, order.attempt, self._owner)

    def prepare(self) -> None:
        order = self._order
        if order.user:
            os.umask(0o022)
        for folder in (order.outputs, order.checkpoints):
            os.makedirs(folder, 0o700 if order.user else 0o777, exist_ok=True)
            hand_over(folder, self._owner)
        for path, text in order.listings.items():
            with open(path, "wb", buffering=0) as listing:
                listing.write(text.encode())
        for folder in order.leftovers:
            remove_tree(Path(folder))
        if self._working:
            self._working.make(order.links, is_restart=order.restart > 0)
        if order.inputs or order.links:
            self._give_inputs()
        os.chdir(order.workdir)

    def tidy(self) -> bool:
        """Returns whether the task left anything to save."""
        for top in self._tops:
            if self.has_own_mounts:
                mounts.unmount(top)
            remove_tree(Path(top))
        has_work = self._working is not None and self._working.tidy()
        try:
            os.rmdir(self._order.outputs)
        except OSError:
            return has_work or os.path.lexists(self._order.outputs)
        return has_work

    def _give_inputs(self) -> None:
        order, storage = self._order, Folder(Path(self._order.storage))
        trees = {folder: entries_of(storage, tree) if tree else [] for folder, tree in order.inputs.items()}
        given = [path for path in order.links.values() if not any(is_within(path, top) for top in self._tops)]
        for path in given:
            os.stat(path)
        # An input that holds the task's own folders must stay writable.
        in_place = [
            path for path in map(os.path.realpath, given) if not is_within(order.outputs, path.rstrip("/"))
        ]
        has_large = any(entry.size >= copying.LARGE for entries in trees.values() for entry in entries)
        self.has_own_mounts = bool(in_place or has_large) and mounts.unshare()
        is_root = os.geteuid() == 0 and not order.user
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
                # Its mode keeps other users out, and what is in it stays root's.
                os.chown(top, *self._owner)
        if self.has_own_mounts:
            mounts.make_read_only(in_place)
            if not mounts.make_read_only(self._tops) and is_root:
                raise OSError(0, "its inputs cannot be made read-only")
