"""Names a job's files: as keys in any storage, and as paths where the storage is a folder."""

from pathlib import Path


def job_key(job_id: str) -> str:
    return f"jobs/{job_id[:2]}/{job_id}"


def task_key(job_id: str, attempt: int, task: str) -> str:
    return f"{job_key(job_id)}/{attempt}.{task}"


def log_key(job_id: str, attempt: int, task: str) -> str:
    return f"{task_key(job_id, attempt, task)}/log"


def times_key(log: str) -> str:
    """Names the times at which the log with this key or path was written. They are stored as a log is."""
    return f"{log.removesuffix('log')}times"


def points_key(job_id: str, attempt: int, task: str) -> str:
    """Names the points read from the task's event files and CSV logs. They are stored as a log is."""
    return f"{task_key(job_id, attempt, task)}/points"


def output_marker_key(job_id: str) -> str:
    return f"{job_key(job_id)}/receipt"


def saved_key(job_id: str) -> str:
    """Names a copy of the list of trees that the job's pods have saved, which a restored database needs."""
    return f"{job_key(job_id)}/saved"


def volume_key(job_id: str) -> str:
    """Names the record of which folder on the volume has the job's checkpoints."""
    return f"{job_key(job_id)}/volume"


def blob_key(digest: str) -> str:
    return f"blobs/{digest[:2]}/{digest}"


class Layout:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.blobs = root / "blobs"

    def checkpoints(self, job_id: str) -> Path:
        return self.root / f"{job_key(job_id)}/checkpoints"

    def task(self, job_id: str, attempt: int, task: str) -> Path:
        return self.root / task_key(job_id, attempt, task)

    def outputs(self, job_id: str, attempt: int, task: str) -> Path:
        return self.root / f"{task_key(job_id, attempt, task)}/outputs"

    def working(self, job_id: str, task: str) -> Path:
        return self.root / f"{job_key(job_id)}/work.{task}/files"
