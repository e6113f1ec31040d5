"""Finds the backend of the cluster that a job ran on."""

import logging
from collections.abc import Sequence
from typing import Literal

from rota.backends.capabilities import Files, SameMachine, Wanted, require
from rota.backends.protocol import Backend, PlacedBackend
from rota.errors import Conflict
from rota.lifecycle.model import Job

_log = logging.getLogger(__name__)

BackendName = Literal["local", "kubernetes"]


def runs_on_this_machine(name: BackendName) -> bool:
    """Returns whether a backend has `SameMachine`, for code that runs before any backend is built."""
    return name == "local"


class Backends:
    """Holds a server's backends by the names of their clusters. New attempts start on `default`."""

    def __init__(self, default: PlacedBackend) -> None:
        self.default = default
        self._by_cluster: dict[str, Backend] = {default.name: default}

    def find(self, job: Job) -> Backend | None:
        """Returns the backend that has the job's tasks and files, or None if the server has lost it."""
        return self._by_cluster.get(job.cluster or self.default.name)

    def of(self, job: Job, capability: type[Wanted]) -> Wanted:
        """Returns the job's backend. Raises Conflict if the server has lost it, or it lacks `capability`."""
        if (backend := self.find(job)) is None:
            raise Conflict(
                f"job {job.id} ran on the cluster {job.cluster}, which this server no longer uses; "
                f"set `backend: {job.cluster}` again to reach the files that it left there"
            )
        return require(backend, capability)

    def bytes_on_disk(self, job: Job) -> int:
        """Returns the size of the job's checkpoints and unsaved files on the server's own machine."""
        backend = self.find(job)
        return backend.bytes_on_disk(job) if isinstance(backend, SameMachine) else 0

    def purge(self, jobs: Sequence[Job]) -> None:
        """Deletes what the clusters keep of these jobs. A cluster that is no longer used keeps them."""
        for backend in self._by_cluster.values():
            if isinstance(backend, Files):
                backend.purge([job for job in jobs if self.find(job) is backend])
        for job in jobs:
            if self.find(job) is None:
                _log.warning("purged job %s may have left files on the cluster %s", job.id, job.cluster)
