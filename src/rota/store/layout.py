"""Where a job's files lie: as keys in any storage, and as paths where that is a folder."""

from pathlib import Path


def job_key(job_id: str) -> str:
    return f"jobs/{job_id[:2]}/{job_id}"


def task_key(job_id: str, attempt: int, task: str) -> str:
    return f"{job_key(job_id)}/{attempt}.{task}"


def log_key(job_id: str, attempt: int, task: str) -> str:
    return f"{task_key(job_id, attempt, task)}/log"


def points_key(job_id: str, attempt: int, task: str) -> str:
    """What has been read of the task's event files and CSV logs. It is stored as a log is."""
    return f"{task_key(job_id, attempt, task)}/points"


def receipt_key(job_id: str) -> str:
    return f"{job_key(job_id)}/receipt"


def saved_key(job_id: str) -> str:
    """A copy of the names of the trees that its pods have saved, for a database that is restored."""
    return f"{job_key(job_id)}/saved"


def volume_key(job_id: str) -> str:
    """The record of which folder on the volume has the job's checkpoints."""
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

    def log(self, job_id: str, attempt: int, task: str) -> Path:
        return self.root / log_key(job_id, attempt, task)

    def outputs(self, job_id: str, attempt: int, task: str) -> Path:
        return self.root / f"{task_key(job_id, attempt, task)}/outputs"

    def working(self, job_id: str, task: str) -> Path:
        return self.root / f"{job_key(job_id)}/work.{task}/files"
