import os
import time
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self, Unpack, cast

from rota import wire
from rota.client import login
from rota.client.bulk import Filters, Selection, query_of
from rota.client.draft import Draft, variation
from rota.client.job import Job, job_path
from rota.client.service import Service
from rota.client.submission import Submission, warn_about
from rota.client.transport import Transport, path_of
from rota.errors import NotFound
from rota.home import Home

if TYPE_CHECKING:
    from rota.client.draft import JobLike

_METRICS_PATIENCE = 30.0
"""A list waits this many seconds for the server to read its jobs' metrics, as after an upgrade."""


class Client:
    """A client of one Rota server, which threads may share.

    It talks to the server at `url` or ROTA_URL, or else to the one of `rota login`, or else to the personal
    server, which it starts if need be.
    """

    def __init__(
        self, url: str | None = None, token: str | None = None, *, home: str | os.PathLike[str] | None = None
    ) -> None:
        if url is None and home is None:
            url = os.environ.get("ROTA_URL", "").strip() or None
        token, ca_file = (token or os.environ.get("ROTA_TOKEN", "")).strip(), os.environ.get("ROTA_CA_FILE")
        folder = Home(home)
        if (saved := login.load(folder)) and (url or saved.url).rstrip("/") == saved.url:
            saved.require_this_host()
            url, token, ca_file = saved.url, token or saved.token, ca_file or saved.ca_file
        self._transport = Transport(url, token, folder, ca_file or None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    def submit(
        self,
        job: "JobLike",
        *,
        params: Mapping[str, Any] | None = None,
        overrides: Mapping[str, Any] | None = None,
        idempotency_key: str | None = None,
    ) -> Job:
        """Submits a job file, an NVFlare job's folder or zip, `template:NAME`, a dict or a JobSpec.

        The job is on disk when this returns.
        `overrides` takes top-level keys of a job file, and `cpu`, `memory` and `gpu`. Its `inputs` and
        `env_file` start from the current folder, as those of a dict do.
        """
        draft = Draft.of(job, variation(params, overrides, idempotency_key))
        results = Submission(self._transport, [draft]).send()
        warn_about(results)
        return Job(self._transport, results[0]["job"])

    def submit_many(self, jobs: Iterable["JobLike"], *, idempotency_key: str | None = None) -> list[Job]:
        """Submits all the jobs in one request, or none of them. A key stands for the whole list."""
        drafts = [Draft.of(job, variation(), f"jobs[{at}]") for at, job in enumerate(jobs)]
        results = Submission(self._transport, drafts).send(idempotency_key)
        warn_about(results)
        return [Job(self._transport, result["job"]) for result in results]

    def job(self, reference: str) -> Job:
        """Finds a job by its id, a unique prefix, or a unique name. A service's name gives a Service."""
        summary = self._transport.call("GET", f"{_checked_path(reference)}/summary")
        is_whole = (summary["kind"], summary["name"]) == ("service", reference.strip())
        return (Service if is_whole else Job)(self._transport, summary)

    def latest(self) -> Job:
        """Returns the job that the caller submitted last."""
        if not (jobs := self.jobs(owner=self._transport.call("GET", "/me")["name"], limit=1)["jobs"]):
            raise NotFound("you have no jobs yet; name another user's job, or try `rota run -- echo hello`")
        return Job(self._transport, jobs[0])

    def restore(self, reference: str) -> Job:
        """Brings back a removed job that is not yet purged."""
        return Job(self._transport, self._transport.call("POST", f"{_checked_path(reference)}/restore"))

    def jobs(
        self,
        *,
        metric: str | Sequence[str] = (),
        sort: str | None = None,
        reverse: bool = False,
        limit: int = 50,
        cursor: str | None = None,
        **filters: Unpack[Filters],
    ) -> wire.JobPage:
        """Returns one page, newest first, or by the metric `sort` with the lowest first.

        The filters are `state`, `owner`, `queue`, `name`, `label`, `param`, `since`, `until`, `on`,
        `removed` and `within`. `name` may hold `*`. A `label` is `key`, `key=value` or a dict, and a `param`
        may also be a comparison such as `lr<0.1`. Times are datetimes, dates, or texts such as `7d`.
        The jobs of sweeps and workflows are listed only `within` their id or name, or `*`.
        """
        query = query_of(self._transport, filters) | {
            "metric": metric,
            "sort": sort,
            "reverse": reverse or None,
        }
        deadline = time.monotonic() + _METRICS_PATIENCE
        while True:
            page: wire.JobPage = self._transport.call("GET", "/jobs", limit=limit, cursor=cursor, **query)
            if not ((metric or sort) and page["is_reading_metrics"]) or time.monotonic() > deadline:
                return page
            time.sleep(0.1)

    def counts(self, **filters: Unpack[Filters]) -> dict[str, int]:
        """Returns how many of the jobs that pass the filters of `jobs` are in each state."""
        return dict(self._transport.call("GET", "/counts", **query_of(self._transport, filters)))

    def metric_names(self, **filters: Unpack[Filters]) -> list[str]:
        """Returns the names of the metrics of the newest 200 jobs that pass the filters of `jobs`."""
        return list(self._transport.call("GET", "/metric-names", **query_of(self._transport, filters)))

    def cancel(self, **filters: Unpack[Filters]) -> wire.BulkResult:
        """Cancels the jobs that pass the filters of `jobs`. At least one filter is required.

        They are the caller's own jobs, unless `owner` names another user or is `*`. A job that cannot take
        the action is listed under `refused`, and does not stop the rest.
        """
        return Selection(self._transport, "cancel", filters).apply()

    def pause(self, **filters: Unpack[Filters]) -> wire.BulkResult:
        """Pauses the jobs that pass the filters, which work as for `cancel`."""
        return Selection(self._transport, "pause", filters).apply()

    def resume(self, **filters: Unpack[Filters]) -> wire.BulkResult:
        """Resumes the jobs that pass the filters, which work as for `cancel`."""
        return Selection(self._transport, "resume", filters).apply()

    def remove(self, *, force: bool = False, **filters: Unpack[Filters]) -> wire.BulkResult:
        """Removes the jobs that pass the filters, which work as for `cancel`. `force` cancels open ones."""
        return Selection(self._transport, "remove", filters).apply(force=force)

    def status(self) -> wire.Status:
        return cast(wire.Status, self._transport.call("GET", "/status"))

    def queues(self) -> list[wire.QueueInfo]:
        return list(self._transport.call("GET", "/queues"))

    def nodes(self) -> list[wire.NodeInfo]:
        return list(self._transport.call("GET", "/nodes"))

    def usage(
        self,
        *,
        by: str | Sequence[str] = ("user", "queue"),
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> list[wire.UsageRow]:
        """Returns GPU- and CPU-hours by `user`, `queue` or `organisation`. A time with no zone is local."""
        start, end = (at and at.astimezone().isoformat() for at in (since, until))
        return list(self._transport.call("GET", "/usage", by=by, since=start, until=end))

    def reviews(self, *, limit: int = 50, cursor: str | None = None) -> wire.JobPage:
        """Returns the jobs that wait for a review which the caller may give."""
        return cast(wire.JobPage, self._transport.call("GET", "/reviews", limit=limit, cursor=cursor))

    def services(self) -> list[wire.ServiceInfo]:
        return list(self._transport.call("GET", "/services"))

    def disk_usage(self, *, limit: int = 20) -> wire.DiskUsage:
        """Returns what takes the server's disk space, with the `limit` largest jobs."""
        return cast(wire.DiskUsage, self._transport.call("GET", "/disk", limit=limit))

    def secrets(self) -> list[wire.SecretInfo]:
        return list(self._transport.call("GET", "/secrets"))

    def set_secret(self, name: str, value: str, *, project: str | None = None) -> None:
        self._transport.call("PUT", _secret_path(name, project), {"value": value})

    def delete_secret(self, name: str, *, project: str | None = None) -> None:
        self._transport.call("DELETE", _secret_path(name, project))

    def project(self, name: str) -> wire.ProjectInfo:
        return cast(wire.ProjectInfo, self._transport.call("GET", path_of("projects", name)))

    def grant_to_project(
        self,
        name: str,
        *,
        read: Iterable[str | os.PathLike[str]] = (),
        write: Iterable[str | os.PathLike[str]] = (),
        remove: Iterable[str | os.PathLike[str]] = (),
        network: bool | None = None,
        unconfined: bool | None = None,
    ) -> wire.Grants:
        """Changes what other sites' jobs may reach here. Paths are absolute, on the server's machine."""
        paths = {"add_read": read, "add_write": write, "remove_paths": remove}
        body = {
            key: [os.fspath(each) for each in ([given] if isinstance(given, str | os.PathLike) else given)]
            for key, given in paths.items()
        }
        switches = {"network": network, "unconfined": unconfined}
        project: wire.ProjectInfo = self._transport.call("PATCH", path_of("projects", name), body | switches)
        return project["grants"]


def _secret_path(name: str, project: str | None) -> str:
    return path_of(*(() if project is None else ("projects", project)), "secrets", name)


def _checked_path(reference: str) -> str:
    if not reference.strip():
        raise NotFound("the job's id or name is empty")
    return job_path(reference.strip())
