"""Where a job's files lie on disk."""

from pathlib import Path


class Layout:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.blobs = root / "blobs"
        self.scratch = root / "scratch"
        """Emptied when the server starts."""
        self._jobs = root / "jobs"

    def job(self, job_id: str) -> Path:
        return self._jobs.joinpath(job_id[:2], job_id)

    def checkpoints(self, job_id: str) -> Path:
        return self._jobs.joinpath(job_id[:2], job_id, "checkpoints")

    def task(self, job_id: str, attempt: int, task: str) -> Path:
        return self._jobs.joinpath(job_id[:2], job_id, f"{attempt}.{task}")

    def log(self, job_id: str, attempt: int, task: str) -> Path:
        return self.task(job_id, attempt, task) / "log"

    def outputs(self, job_id: str, attempt: int, task: str) -> Path:
        return self.task(job_id, attempt, task) / "outputs"

    def blob(self, digest: str) -> Path:
        return self.blobs.joinpath(digest[:2], digest)
