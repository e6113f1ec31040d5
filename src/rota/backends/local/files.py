import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from rota.backends.capabilities import FileArea, Files, nothing_to_resume
from rota.backends.local import copying
from rota.backends.local.accounts import Accounts
from rota.backends.local.confinement.sandbox import SCRATCH, discard
from rota.backends.local.folders import FolderPlan, JobFolders, link_counter, of_all_tasks, previous
from rota.backends.working_folder import code_time, placed_inputs, tasks_by_rank
from rota.lifecycle.model import Job, output_order
from rota.store.files.disk import remove_tree
from rota.store.files.layout import Layout, job_key
from rota.store.files.overlay import FileOverlay
from rota.store.files.storage import Folder, sync_all
from rota.store.files.stored import StoredSource, entries_of
from rota.store.files.task_files import FolderSource
from rota.store.files.working_folders import to_resume_from

INPUT_FOLDERS = ("inputs", "given")
"""These folders of a task hold ROTA_INPUT_DIR, and the inputs from the job file and the submitter."""


def plan_of(job: Job, layout: Layout) -> FolderPlan | None:
    """Returns None if the job's tasks run in the submitter's folder."""
    if job.workdir:
        return None
    root, inputs = str(layout.root / job_key(job.id)), list(placed_inputs(job))
    tasks, is_foreign = tasks_by_rank(job), bool(job.unix_user)
    return FolderPlan(root, job.code, code_time(job), job.spec.outputs, inputs, tasks, is_foreign)


class LocalFiles(Files):
    def __init__(self, storage: Folder, accounts: Accounts) -> None:
        self._storage, self._accounts = storage, accounts

    def task_files(self, job: Job, area: FileArea) -> FileOverlay:
        return self._outputs(job) if area == "outputs" else self._checkpoints(job)

    def keeps_checkpoints(self, job: Job) -> bool:
        return True

    def _outputs(self, job: Job) -> FileOverlay:
        layout, is_foreign = self._accounts.layout(job), bool(job.unix_user)
        source = partial(FolderSource, is_foreign=is_foreign, names_of=link_counter(self._root(job)))
        sources = [source(layout.outputs(job.id, at, task), task, at) for at, task in output_order(job)]
        plan = plan_of(job, layout) if job.spec.roles else None
        work = JobFolders(plan, self._storage).sources() if plan else []
        return FileOverlay([*sources, *work], is_final=job.pending_state is not None)

    def _checkpoints(self, job: Job) -> FileOverlay:
        folder = self._accounts.layout(job).checkpoints(job.id)
        return FileOverlay([FolderSource(folder, is_foreign=bool(job.unix_user))])

    def drop_outputs(self, job: Job) -> None:
        layout, root = self._accounts.layout(job), self._root(job)
        folders = [*of_all_tasks(root), root / "kept", root / "kept.new", previous(root / "kept")]
        for attempt, task in output_order(job):
            folders += [layout.task(job.id, attempt, task) / name for name in ("outputs", *INPUT_FOLDERS)]
            if job.reach:
                discard(layout.task(job.id, attempt, task) / SCRATCH)
        for folder in filter(os.path.lexists, folders):
            remove_tree(folder)

    def purge(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            if job.unix_user:
                remove_tree(self._root(job))

    def bytes_on_disk(self, job: Job) -> int:
        """Returns the disk space of the job's folders, without logs. A hard-linked file counts once."""
        total, seen = 0, set()
        with suppress(OSError):
            for folder, _, names, descriptor in os.fwalk(root := self._root(job)):
                is_records = Path(folder).parent == root and Path(folder).name[0].isdigit()
                for name in () if is_records or folder == str(root) else names:
                    with suppress(OSError):
                        status = os.lstat(name, dir_fd=descriptor)
                        if status.st_ino not in seen:
                            total += min(status.st_size, status.st_blocks * 512)
                        if status.st_nlink > 1:
                            seen.add(status.st_ino)
        return total

    def copy_checkpoints(self, original: Job, clone: Job) -> list[str]:
        checkpoints = self._checkpoints(original)
        if original.outputs:
            work = FileOverlay([StoredSource(self._storage, entries_of(self._storage, original.outputs))])
        else:
            work = self._outputs(original)
        resumed = [] if clone.workdir else list(dict(to_resume_from(work.entries)).items())
        if not (resumed or checkpoints.by_path):
            raise nothing_to_resume(original)
        layout = self._accounts.prepared_layout(clone)
        copies = {
            layout.checkpoints(clone.id): ([(each.path, each) for each in checkpoints.entries], checkpoints),
            self._root(clone) / "kept/work": (resumed, work),
        }
        for folder, (entries, merged) in copies.items():
            if entries:
                folder.mkdir(0o700, parents=True)
                copying.lay_out(entries, str(folder), copying.from_tasks(merged, lambda _: False))
                files = (folder / path for path, entry in entries if entry.is_file)
                sync_all(list(filter(Path.exists, files)))
        clone.has_outputs = bool(resumed)
        return checkpoints.warnings

    def _root(self, job: Job) -> Path:
        return self._accounts.layout(job).root / job_key(job.id)
