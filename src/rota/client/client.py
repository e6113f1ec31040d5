"""The SDK's entry point."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, cast

from rota import wire
from rota.client import login
from rota.client.job import Job, job_path
from rota.client.submission import Draft, Submission, variation, warn_about
from rota.client.transport import Transport, path_of
from rota.errors import NotFound
from rota.home import Home

if TYPE_CHECKING:
    from datetime import datetime

    from rota.client.submission import JobLike


class Client:
    """Talks to the server at `url` or ROTA_URL, or else to the one of `rota login`, or else to the personal
    server, which it starts if need be.

    One client may be shared between threads.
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
        receipts = Submission(
            self._transport, [Draft.of(job, variation(params, overrides, idempotency_key))]
        ).send()
        warn_about(receipts)
        return Job(self._transport, receipts[0]["job"])

    def submit_many(self, jobs: Iterable["JobLike"], *, idempotency_key: str | None = None) -> list[Job]:
        """Submits all the jobs in one request, or none of them. A key stands for the whole list."""
        drafts = [Draft.of(job, variation(), f"jobs[{at}]") for at, job in enumerate(jobs)]
        receipts = Submission(self._transport, drafts).send(idempotency_key)
        warn_about(receipts)
        return [Job(self._transport, receipt["job"]) for receipt in receipts]

    def job(self, reference: str) -> Job:
        """Finds a job by its id, a unique prefix of that, or a unique name."""
        return Job(self._transport, self._transport.call("GET", f"{_checked_path(reference)}/summary"))

    def restore(self, reference: str) -> Job:
        """Brings back a removed job that is not yet purged."""
        return Job(self._transport, self._transport.call("POST", f"{_checked_path(reference)}/restore"))

    def jobs(
        self,
        *,
        state: str | Sequence[str] = (),
        owner: str | None = None,
        queue: str | None = None,
        name: str | None = None,
        label: str | Sequence[str] = (),
        removed: bool = False,
        within: str | None = None,
        limit: int = 50,
        cursor: str | None = None,
    ) -> wire.JobPage:
        """One page, newest first. `name` may hold `*`; a `label` is `key` or `key=value`.

        The jobs of sweeps and workflows are listed only `within` their id, or `*`.
        """
        wanted = {
            "state": state,
            "owner": owner,
            "queue": queue,
            "name": name,
            "label": label,
            "removed": removed,
            "within": within,
        }
        return cast(wire.JobPage, self._transport.call("GET", "/jobs", limit=limit, cursor=cursor, **wanted))

    def counts(
        self,
        *,
        state: str | Sequence[str] = (),
        owner: str | None = None,
        queue: str | None = None,
        name: str | None = None,
        label: str | Sequence[str] = (),
        removed: bool = False,
        within: str | None = None,
    ) -> dict[str, int]:
        """How many jobs are in each state."""
        wanted = {
            "state": state,
            "owner": owner,
            "queue": queue,
            "name": name,
            "label": label,
            "removed": removed,
            "within": within,
        }
        return dict(self._transport.call("GET", "/counts", **wanted))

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
        since: "datetime | None" = None,
        until: "datetime | None" = None,
    ) -> list[wire.UsageRow]:
        """GPU- and CPU-hours by any of `user`, `queue` and `organisation`. A time with no zone is local."""
        start, end = (at and at.astimezone().isoformat() for at in (since, until))
        return list(self._transport.call("GET", "/usage", by=by, since=start, until=end))

    def reviews(self, *, limit: int = 50, cursor: str | None = None) -> wire.JobPage:
        """The jobs that wait for a review which the caller may give."""
        return cast(wire.JobPage, self._transport.call("GET", "/reviews", limit=limit, cursor=cursor))

    def services(self) -> list[wire.ServiceInfo]:
        return list(self._transport.call("GET", "/services"))

    def disk_usage(self, *, limit: int = 20) -> wire.DiskUsage:
        """What takes the space, with the `limit` largest jobs."""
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
        """Changes what other sites' jobs may reach here. Paths are whole ones, on the server's machine."""
        paths = {"add_read": read, "add_write": write, "remove_paths": remove}
        body = {
            key: [os.fspath(each) for each in ([given] if isinstance(given, str | os.PathLike) else given)]
            for key, given in paths.items()
        }
        switches = {"network": network, "unconfined": unconfined}
        return cast(
            wire.Grants, self._transport.call("PATCH", path_of("projects", name), body | switches)["grants"]
        )


def _secret_path(name: str, project: str | None) -> str:
    return path_of(*(() if project is None else ("projects", project)), "secrets", name)


def _checked_path(reference: str) -> str:
    if not reference.strip():
        raise NotFound("the job's id or name is empty")
    return job_path(reference.strip())
