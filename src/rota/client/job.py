"""A job on a server."""

import binascii
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

from rota import wire
from rota.client.submission import Draft, Submission, variation, warn_about
from rota.client.transport import Transport, path_of
from rota.errors import Conflict, Forbidden, NotFound, Unavailable

_LONG_POLL = 30.0


class LogChunk(NamedTuple):
    """Bytes of one task's log. A chunk may end in the middle of a line or a character."""

    task: str
    attempt: int
    offset: int
    data: bytes


class LogPage(NamedTuple):
    chunks: list[LogChunk]
    cursor: str
    """Where the next page starts."""
    more: bool
    """Whether more is stored already."""
    done: bool
    """Whether nothing more will ever come."""
    tasks: int
    """How many tasks the page covers."""
    state: wire.JobState
    reason: str
    reason_code: str


def job_path(reference: str) -> str:
    return path_of("jobs", reference)


class Job:
    """Made by `Client`. Until the job ends, its state, reason and exit code ask the server each time."""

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

    def info(self) -> wire.JobInfo:
        """Everything that `rota show --json` prints."""
        return cast(wire.JobInfo, self._transport.call("GET", self._path))

    def record(self) -> wire.JobRecord:
        """The job as it was submitted, its native form, and what each attempt was rendered to."""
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
        """While it waits. Larger runs first."""
        self._change("priority", {"priority": priority})

    def scale(self, replicas: int) -> None:
        """Of a service."""
        self._change("scale", {"replicas": replicas})

    def approve(self, note: str | None = None, *, digest: str | None = None, standing: bool = False) -> None:
        """With `digest`, only if that is how the digest in `info()["approval"]` starts.

        `standing` also approves every later job from the same site that has the same digest.
        """
        self._change("approve", {"note": note, "digest": digest, "standing": standing})

    def review(self) -> wire.Dossier:
        """All that an approval covers, and what has changed since the last one."""
        return cast(wire.Dossier, self._transport.call("GET", f"{self._path}/review"))

    def share(self, *kinds: wire.Shared) -> None:
        """Sets all that a federated job's other sites may read of this site's part."""
        self._summary = self._transport.call("PUT", f"{self._path}/shares", {"shares": kinds})

    def at(self, site: str) -> "Job":
        """Its part at another site, for `why`, `logs`, `metrics` and `download` of what that shares."""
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
        """A new job with the same code. With `resume` it starts from a copy of the checkpoints."""
        return self._clone(variation(params, overrides, idempotency_key) | {"resume": resume})

    def rerun(self) -> "Job":
        """Of a workflow that has ended: a new one, which reuses the jobs that succeeded."""
        return self._clone(variation() | {"from_failed": True})

    def fork(
        self, *, params: Mapping[str, Any] | None = None, reuse: Iterable[str] = (), force: bool = False
    ) -> "Job":
        """Of a workflow: a new one, which takes the results of the jobs named in `reuse` from this.

        A job that depends on a changed param is a `Conflict`, unless `force` is set.
        """
        names = [reuse] if isinstance(reuse, str) else list(reuse)
        return self._clone(variation(params) | {"reuse": names} | ({"force": True} if force else {}))

    def metrics(
        self, *names: str, points: int | None = None, system: bool = False, attempt: int | None = None
    ) -> list[wire.Series]:
        """Its series, or a sweep's best trial's, across all attempts or of one.

        `points` thins each, and `system` adds what its tasks use.
        """
        # Another site's part has no such parameter.
        found: list[wire.Series] = self._transport.call(
            "GET", f"{self._path}/metrics", name=names, points=points, system=system or None, attempt=attempt
        )
        return [series | {"values": list(map(float, series["values"]))} for series in found]

    def logs(
        self,
        *,
        follow: bool = False,
        tail: int | None = None,
        task: str | None = None,
        attempt: int | None = None,
        raw: bool = False,
    ) -> Iterator[LogChunk]:
        """By default every task and attempt.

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
        """Pages of up to `limit` bytes, from `cursor` on. A follower also gets one when the state changes."""
        query = {"task": task, "attempt": attempt, "tail": tail, "limit": limit, "wait": _LONG_POLL * follow}
        # Another site's part has no such parameter.
        if raw and tail and self._path == job_path(self.id):
            query["raw"] = True
        while True:
            page: wire.LogPage = self._transport.call("GET", f"{self._path}/logs", cursor=cursor, **query)
            chunks = [
                LogChunk(chunk["task"], chunk["attempt"], chunk["offset"], binascii.a2b_base64(chunk["data"]))
                for chunk in page["chunks"]
            ]
            cursor = page["cursor"]
            yield LogPage(
                chunks,
                cursor,
                page["more"],
                page["done"],
                page["tasks"],
                page["state"],
                page["reason"],
                page.get("reason_code", "unknown"),
            )
            if page["done"] or not (follow or page["more"]):
                return

    def files(self, area: wire.Area = "outputs", *, path: str = "") -> list[wire.FileInfo]:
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
        """Also while the job runs. `path` picks one file or folder; `progress` gets bytes done and in all.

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
        receipt = Submission(self._transport, [Draft(request, Path())]).clone(self.id)
        warn_about([receipt])
        return Job(self._transport, receipt["job"])

    def _change(self, action: str, body: object = None) -> None:
        self._summary = self._transport.call("POST", f"{self._path}/{action}", body)

    def _latest(self, wait: float = 0) -> wire.JobSummary:
        if self._summary["state"] not in wire.FINAL_STATES:
            self._summary = self._transport.call(
                "GET", f"{job_path(self.id)}/summary", wait=wait, even_removed=True
            )
        return self._summary
