"""Explains a job's failure when a task could not find a file that another task wrote."""

import posixpath
from collections.abc import Callable
from pathlib import Path

from rota.backends.hostfile import slots_by_role
from rota.backends.kubernetes.render.names import WORK
from rota.backends.reports import last_output
from rota.lifecycle.causes import missing_paths
from rota.lifecycle.model import Job, Task
from rota.lifecycle.mpi_reports import RANK_FAILED
from rota.snapshot.tree import is_within
from rota.store.files.layout import Layout
from rota.store.files.overlay import FileOverlay
from rota.store.files.storage import Storage
from rota.store.files.working_folders import SHARED
from rota.text import quote


def explanation(storage: Storage, job: Job, read: Callable[[], FileOverlay]) -> str | None:
    """`read` lists what the tasks of a job wrote. It is called only if needed, which is rare."""
    task = next((each for each in job.tasks if each.failure and each.failure == job.failure), None)
    if not (task and task.failure) or task.failure["cause"] or len(job.tasks) == 1:
        return None
    tail = last_output(storage, job.key_of(task), 0)
    if not (paths := missing_paths(tail)):
        return None
    merged, readers = read(), _readers(job, task, tail)
    for written in paths:
        path = _in_the_working_folder(job, task, written)
        if writer := _only_writer(merged, path, readers):
            advice = "to share files, write them in a folder that `outputs` names"
            return f"it found no {quote(path)}, which {writer} wrote in a working folder of its own; {advice}"
    return None


def _readers(job: Job, task: Task, tail: bytes) -> set[str]:
    """Returns the tasks in whose folders the error may have happened. Local ranks all run in mpirun's."""
    if task.pod and RANK_FAILED.search(tail.decode(errors="replace")):
        roles = slots_by_role(job.spec)
        return {each.name for each in job.tasks if each.role in roles}
    return {task.name}


def _in_the_working_folder(job: Job, task: Task, path: str) -> str:
    """A path elsewhere stays absolute, and so matches no file of the job."""
    path, role = posixpath.normpath(path), f"{task.role}/" if task.role in job.spec.role_code else ""
    local = f"{Layout(Path('/')).working(job.id, task.name)}/{role}"
    return path.partition(local)[2] or path.removeprefix(f"{WORK}/{role}")


def _only_writer(merged: FileOverlay, path: str, readers: set[str]) -> str | None:
    """Returns a task that wrote that file, or in that folder, unless all the readers had some of it."""
    if not (entry := merged.by_path.get(path)):
        return None
    inside = (each for each in merged.by_path.values() if is_within(each.path, path))
    sources = {merged.source_of(each) for each in ([entry] if entry.is_file else inside) if each.is_file}
    # A source with no task is what an earlier attempt left, which every task is given.
    if any(each.area != "work" or each.task in ("", SHARED) for each in sources):
        return None
    writers = {each.task for each in sources}
    return None if readers <= writers else min(writers, default=None)
