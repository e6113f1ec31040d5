"""The server's side of a local job's files: it reads them, copies them for a clone, and deletes them."""

import os
from contextlib import suppress
from pathlib import Path

from rota.backends.local import copying
from rota.backends.local.accounts import Accounts
from rota.backends.local.confinement.sandbox import SCRATCH, discard
from rota.backends.local.folders import FolderPlan, JobFolders, link_counter, of_all_tasks, previous
from rota.backends.protocol import nothing_to_resume
from rota.backends.working import code_time, placed_inputs, tasks_by_rank
from rota.lifecycle.model import Job, output_order
from rota.store.disk import remove_tree
from rota.store.layout import Layout, job_key
from rota.store.merging import Merged
from rota.store.storage import Folder, sync_all
from rota.store.stored import StoredSource, entries_of
from rota.store.working import to_resume_from
from rota.store.written import FolderSource

INPUT_FOLDERS = ("inputs", "given")
"""These are in a task's folder, for ROTA_INPUT_DIR and for what the job file and the submitter gave."""


def plan_of(job: Job, layout: Layout) -> FolderPlan | None:
    """None if its tasks run in the submitter's folder."""
    if job.workdir:
        return None
    root, inputs = str(layout.root / job_key(job.id)), list(placed_inputs(job))
    return FolderPlan(
        root, job.code, code_time(job), job.spec.outputs, inputs, tasks_by_rank(job), bool(job.unix_user)
    )


class LocalFiles:
    def __init__(self, storage: Folder, accounts: Accounts) -> None:
        self._storage, self._accounts = storage, accounts

    def outputs(self, job: Job) -> Merged:
        layout, is_foreign = self._accounts.layout(job), bool(job.unix_user)
        names_of = link_counter(self._root(job))
        sources = [
            FolderSource(
                layout.outputs(job.id, attempt, task), task, attempt, is_foreign=is_foreign, names_of=names_of
            )
            for attempt, task in output_order(job)
        ]
        plan = plan_of(job, layout) if job.spec.roles else None
        work = JobFolders(plan, self._storage).sources() if plan else []
        return Merged([*sources, *work], is_final=job.outcome is not None)

    def checkpoints(self, job: Job) -> Merged:
        folder = self._accounts.layout(job).checkpoints(job.id)
        return Merged([FolderSource(folder, is_foreign=bool(job.unix_user))])

    def drop_outputs(self, job: Job) -> None:
        layout, root = self._accounts.layout(job), self._root(job)
        folders = [*of_all_tasks(root), root / "kept", root / "kept.new", previous(root / "kept")]
        for attempt, task in output_order(job):
            folders += [layout.task(job.id, attempt, task) / name for name in ("outputs", *INPUT_FOLDERS)]
            if job.reach:
                discard(layout.task(job.id, attempt, task) / SCRATCH)
        for folder in filter(os.path.lexists, folders):
            remove_tree(folder)

    def used_bytes(self, job: Job) -> int:
        """The blocks that its folders take, apart from its logs. A file with several names counts once."""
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

    def copy_for_resuming(self, original: Job, clone: Job) -> list[str]:
        checkpoints = self.checkpoints(original)
        if original.outputs:
            work = Merged([StoredSource(self._storage, entries_of(self._storage, original.outputs))])
        else:
            work = self.outputs(original)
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
                sync_all(
                    [folder / path for path, entry in entries if entry.is_file and (folder / path).exists()]
                )
        clone.has_outputs = bool(resumed)
        return checkpoints.warnings

    def _root(self, job: Job) -> Path:
        return self._accounts.layout(job).root / job_key(job.id)
