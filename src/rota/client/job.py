import base64
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

from rota import wire
from rota.client.comparison import compare
from rota.client.draft import Draft, variation
from rota.client.submission import Submission, warn_about
from rota.client.transport import Transport, path_of
from rota.errors import Conflict, Forbidden, NotFound, Unavailable
from rota.metrics.smoothing import smoothed
from rota.wire.comparison import Comparison

_LONG_POLL = 30.0


class LogChunk(NamedTuple):
    """A chunk holds bytes of one task's log, and may end in the middle of a line or a character."""

    task: str
    attempt: int
    offset: int
    data: bytes


class LogPage(NamedTuple):
    chunks: list[LogChunk]
    cursor: str
    """The next page starts at this cursor."""
    more: bool
    """True if more of the log is stored already."""
    done: bool
    """True if the log will never grow again."""
    tasks: int
    """The page covers this many tasks."""
    state: wire.JobState
    reason: str
    reason_code: str


def job_path(reference: str) -> str:
    return path_of("jobs", reference)


class Job:
    """A job on a server. Until it ends, each read of its state, reason or exit code is a request."""

    id: str
    name: str

    def __init__(self, transport: Transport, summary: wire.JobSummary) -> None:
        self.id = summary["id"]
        self.name = summary["name"]
        self._transport = transport
        self._summary = summary
        self._path = job_path(self.id)

    def __repr__(self) -> str:
        return f"<rota.Job {self.id} {self.name!r}>"

    @property
    def state(self) -> wire.JobState:
        return self._latest()["state"]

    @property
    def reason(self) -> str:
        return self._latest()["reason"]

    @property
    def reason_code(self) -> str:
        return self._latest()["reason_code"]

    @property
    def exit_code(self) -> int | None:
        return self._latest()["exit_code"]

    @property
    def cluster(self) -> str | None:
        """The cluster of its latest attempt, or None until it starts."""
        return self.info()["cluster"]

    def info(self) -> wire.JobInfo:
        """Returns everything that `rota show --json` prints."""
        return cast(wire.JobInfo, self._transport.call("GET", self._path))

    def record(self) -> wire.JobRecord:
        """Returns the job as it was submitted, its native form, and what each attempt was rendered to."""
        return cast(wire.JobRecord, self._transport.call("GET", f"{self._path}/record"))

    def why(self) -> wire.Explanation:
        return cast(wire.Explanation, self._transport.call("GET", f"{self._path}/why"))

    def wait(self, timeout: float | None = None) -> Self:
        """Returns once the job has ended, however it did. Raises TimeoutError after `timeout` seconds."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while True:
            left = max(deadline - time.monotonic(), 0)
            if (state := self._latest(wait=min(left, _LONG_POLL))["state"]) in wire.FINAL_STATES:
                return self
            if not left:
                raise TimeoutError(f"job {self.id} is still {state} after {timeout} s")

    def cancel(self) -> None:
        self._change("cancel")

    def pause(self) -> None:
        """Stops the tasks and frees their resources. The checkpoints stay."""
        self._change("pause")

    def resume(self) -> None:
        self._change("resume")

    def proceed(self) -> None:
        """Lets a federated job start without the sites that are still reviewing it."""
        self._change("proceed")

    def extend(self, timeout: str | float) -> None:
        """Sets a longer timeout, in total: `"3h"`, or seconds."""
        self._change("extend", {"timeout": timeout})

    def set_priority(self, priority: int) -> None:
        """Changes the priority of a job that still waits. A larger one runs first."""
        self._change("priority", {"priority": priority})

    def scale(self, replicas: int) -> None:
        """Sets a service's number of replicas."""
        self._change("scale", {"replicas": replicas})

    def approve(self, note: str | None = None, *, digest: str | None = None, standing: bool = False) -> None:
        """Approves the job. With `digest`, the digest in `info()["approval"]` must start with it.

        `standing` also approves every later job from the same site that has the same digest.
        """
        self._change("approve", {"note": note, "digest": digest, "standing": standing})

    def review(self) -> wire.ReviewDetails:
        """Returns all that an approval covers, and what has changed since the last one."""
        return cast(wire.ReviewDetails, self._transport.call("GET", f"{self._path}/review"))

    def share(self, *kinds: wire.Shared) -> None:
        """Sets all that a federated job's other sites may read of this site's part."""
        self._summary = self._transport.call("PUT", f"{self._path}/shares", {"shares": kinds})

    def at(self, site: str) -> "Job":
        """Returns the job's part at another site, for the `why`, logs, metrics and files shared there."""
        there = Job(self._transport, self._summary)
        there._path = job_path(self.id) + path_of("sites", site)
        return there

    def reject(self, note: str | None = None) -> None:
        self._change("reject", {"note": note})

    def remove(self, *, force: bool = False) -> None:
        """Hides the job until it is purged. `force` cancels it first."""
        self._summary = self._transport.call("DELETE", self._path, force=force)

    def purge(self, *, force: bool = False) -> int:
        """Deletes the job for good, also after `remove`, and returns how many bytes that has freed.

        `force` cancels it first, and waits for it to stop.
        """
        purged: wire.Purged = self._transport.call("POST", f"{self._path}/purge", force=force)
        if purged["problem"]:
            raise Unavailable(purged["problem"])
        return purged["freed"]

    def disk_usage(self) -> wire.JobDiskUsage:
        return cast(wire.JobDiskUsage, self._transport.call("GET", f"{self._path}/disk"))

    def clone(
        self,
        *,
        params: Mapping[str, Any] | None = None,
        overrides: Mapping[str, Any] | None = None,
        resume: bool = False,
        idempotency_key: str | None = None,
    ) -> "Job":
        """Submits a new job with the same code. With `resume`, it starts from a copy of the checkpoints."""
        return self._clone(variation(params, overrides, idempotency_key) | {"resume": resume})

    def rerun(self) -> "Job":
        """Runs an ended workflow again as a new one, which reuses the jobs that succeeded."""
        return self._clone(variation() | {"from_failed": True})

    def fork(
        self, *, params: Mapping[str, Any] | None = None, reuse: Iterable[str] = (), force: bool = False
    ) -> "Job":
        """Submits a copy of a workflow, which reuses the results of the jobs named in `reuse`.

        A job that depends on a changed param is a `Conflict`, unless `force` is set.
        """
        names = [reuse] if isinstance(reuse, str) else list(reuse)
        return self._clone(variation(params) | {"reuse": names} | ({"force": True} if force else {}))

    def diff(self, *others: "Job | str", same: bool = False, lines: bool = True) -> Comparison:
        """Returns what differs between this job and others, which may be given by id or name.

        `same` adds what they have in common. Without `lines`, files that differ are only named.
        """
        references = [self.id, *(each.id if isinstance(each, Job) else each for each in others)]
        return compare(self._transport, references, same=same, lines=lines)

    def metrics(
        self,
        *names: str,
        points: int | None = None,
        system: bool = False,
        attempt: int | None = None,
        smoothing: float = 0,
    ) -> list[wire.Series]:
        """Returns the job's series, or those of a sweep's best trial, across all attempts or for one.

        `points` thins each, and `system` adds what its tasks use. `smoothing` is a weight from 0 to below 1.
        """
        # Another site's part has no such parameter.
        found: list[wire.Series] = self._transport.call(
            "GET", f"{self._path}/metrics", name=names, points=points, system=system or None, attempt=attempt
        )
        return [series | {"values": [*smoothed(series["values"], smoothing)]} for series in found]

    def logs(
        self,
        *,
        follow: bool = False,
        tail: int | None = None,
        task: str | None = None,
        attempt: int | None = None,
        raw: bool = False,
    ) -> Iterator[LogChunk]:
        """Yields the job's logs, by default those of every task and attempt.

        `tail` counts lines of each. A progress bar among them comes as its last state, unless `raw` is set.
        """
        for page in self.log_pages(follow=follow, tail=tail, task=task, attempt=attempt, raw=raw):
            yield from page.chunks

    def log_pages(
        self,
        *,
        follow: bool = False,
        tail: int | None = None,
        task: str | None = None,
        attempt: int | None = None,
        cursor: str | None = None,
        limit: int | None = None,
        raw: bool = False,
    ) -> Iterator[LogPage]:
        """Yields pages of up to `limit` bytes from `cursor`. With `follow`, a new state yields one too."""
        wait = _LONG_POLL if follow else 0
        query = {"task": task, "attempt": attempt, "tail": tail, "limit": limit, "wait": wait}
        # Another site's part has no such parameter.
        if raw and tail and self._path == job_path(self.id):
            query["raw"] = True
        while True:
            page: wire.LogPage = self._transport.call("GET", f"{self._path}/logs", cursor=cursor, **query)
            chunks = [
                LogChunk(chunk["task"], chunk["attempt"], chunk["offset"], base64.b64decode(chunk["data"]))
                for chunk in page["chunks"]
            ]
            cursor, more, done = page["cursor"], page["more"], page["done"]
            code = page.get("reason_code", "unknown")
            yield LogPage(chunks, cursor, more, done, page["tasks"], page["state"], page["reason"], code)
            if done or not (follow or more):
                return

    def files(self, area: wire.Area = "outputs", *, path: str = "") -> list[wire.ListedFile]:
        return list(self._transport.call("GET", f"{self._path}/files/{area}", path=path))

    def download(
        self,
        folder: str | os.PathLike[str],
        area: wire.Area = "outputs",
        *,
        path: str = "",
        progress: Callable[[int, int], None] | None = None,
        force: bool = False,
    ) -> list[Path]:
        """Downloads the job's files, also while it runs, and returns their paths.

        `path` picks one file or folder, and `progress` is called with the bytes done and the total.

        At a path that its code has, a file that differs is replaced only with `force`.
        """
        from rota.client.download import unpack

        code = cache(self._paths_in_code)

        def may_replace(name: str) -> bool:
            return force or area == "checkpoints" or (area == "outputs" and name not in code())

        with self._transport.stream(f"{self._path}/archive/{area}", path=path) as response:
            return unpack(response, Path(folder), progress or (lambda *_: None), may_replace)

    def _paths_in_code(self) -> set[str]:
        try:
            return {each["path"] for each in Job(self._transport, self._summary).files("code")}
        except (NotFound, Forbidden, Conflict):
            return set()

    def _clone(self, request: dict[str, Any]) -> "Job":
        result = Submission(self._transport, [Draft(request, Path())]).clone(self.id)
        warn_about([result])
        return Job(self._transport, result["job"])

    def _change(self, action: str, body: object = None) -> None:
        self._summary = self._transport.call("POST", f"{self._path}/{action}", body)

    def _latest(self, wait: float = 0) -> wire.JobSummary:
        if self._summary["state"] not in wire.FINAL_STATES:
            path = f"{job_path(self.id)}/summary"
            self._summary = self._transport.call("GET", path, wait=wait, even_removed=True)
        return self._summary
