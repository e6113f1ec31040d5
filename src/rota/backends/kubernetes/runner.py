"""The leader's side: keeps a driver going for each live task, and clears away what has none."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from rota.backends.kubernetes.link.api import pod_path
from rota.backends.kubernetes.objects.object_run import ObjectRun
from rota.backends.kubernetes.plan import names, ssh
from rota.backends.kubernetes.run import status
from rota.backends.kubernetes.run.context import Context
from rota.backends.kubernetes.run.driver import Driver
from rota.backends.kubernetes.run.gang import Gang
from rota.backends.kubernetes.run.pod_run import PodRun
from rota.backends.kubernetes.serving.replica_run import ReplicaRun
from rota.backends.kubernetes.serving.workload import is_unclaimed, makers_of
from rota.backends.kubernetes.settings import Manifest
from rota.backends.loop import Crew, Loop
from rota.backends.ports import PortPool
from rota.backends.protocol import Launch, Rendering
from rota.errors import Unavailable
from rota.lifecycle.facts import Noticed
from rota.lifecycle.model import Job
from rota.lifecycle.services import is_draining
from rota.lifecycle.setbacks import internal_error

_log = logging.getLogger(__name__)
_RETRY_SECONDS = 2.0


@dataclass
class _Attempt:
    gang: Gang
    drivers: dict[str, Driver] = field(default_factory=dict)
    """By the name of the pod or object."""


class KubernetesRunner:
    """The reconciler's thread calls the public methods. The rest runs on the loop."""

    def __init__(
        self, loop: Loop, context: Context, render: Callable[[Job, PortPool], Rendering], ports: PortPool
    ) -> None:
        self._loop, self._context, self._render, self._ports = loop, context, render, ports
        self._rendered: dict[str, int] = {}
        self._launched: dict[str, int] = {}
        self._attempts: dict[str, _Attempt] = {}
        self._crew = Crew()
        self._clearing: set[str] = set()
        self._has_recovered = False
        self._watching: asyncio.Task[None] | None = None
        loop.soon(self._listen)

    def render(self, job: Job) -> tuple[Rendering, dict[str, str]]:
        self._ports.release(job.id)
        self._rendered[job.id] = job.attempt
        return self._render(job, self._ports), ssh.new_keys() if job.spec.ssh else {}

    def sync(self, job: Job, launch: Callable[[], Launch]) -> None:
        given, is_adopted = None, self._rendered.pop(job.id, None) != job.attempt
        if not job.has_live_attempt:
            self._ports.release(job.id)
            if self._launched.pop(job.id, None) is None:
                return
        elif self._launched.get(job.id) != job.attempt:
            given = launch()
            self._ports.hold(job.id, given.rendering["ports"])
            self._launched[job.id] = job.attempt
        twin = replace(job, tasks=[replace(task) for task in job.tasks])
        self._loop.soon(partial(self._sync_or_tell, twin, given, is_adopted=is_adopted))

    def flush(self) -> None:
        """Nothing is held back."""

    def recovered(self) -> None:
        self._loop.soon(self._clear_all)

    def last_output(self, job: Job) -> float:
        drivers = list(attempt.drivers.values()) if (attempt := self._attempts.get(job.id)) else []
        heard_at = max((driver.heard_at or time.time() for driver in drivers), default=time.time())
        # Nothing is heard while the server is suspended.
        return max(heard_at, self._context.presence.awake.since)

    def seen_running(self, job: Job) -> float | None:
        if (attempt := self._attempts.get(job.id)) is None:
            return None
        # With no driver, its tasks all wait to restart.
        times = [driver.seen_running() for driver in list(attempt.drivers.values())] or [time.time()]
        return max(filter(None, times), default=None)

    def close(self) -> None:
        self._loop.wait_for(self._close())

    def _listen(self) -> None:
        self._context.cluster.on_item = self._see
        self._context.cluster.on_nodes = self._see_nodes

    async def _close(self) -> None:
        self._context.cluster.on_item = lambda _: None
        self._context.cluster.on_nodes = lambda _: None
        await self._crew.dismiss()

    def _sync_or_tell(self, job: Job, launch: Launch | None, *, is_adopted: bool) -> None:
        """Nobody waits for this step, so an error comes back as a fact, whose pass repeats the step."""
        try:
            self._sync(job, launch, is_adopted=is_adopted)
        except Exception as error:
            _log.exception("cannot act on job %s; trying again", job.id, extra={"job": job.id})
            if (attempt := self._attempts.get(job.id)) is None or attempt.gang.job.attempt != job.attempt:
                self._launched.pop(job.id, None)
            told = f"{internal_error(error).text}; trying again"
            facts = [Noticed(job.key_of(task), time.time(), told) for task in job.tasks if task.is_live]
            asyncio.get_running_loop().call_later(_RETRY_SECONDS, self._context.report, facts)

    def _sync(self, job: Job, launch: Launch | None, *, is_adopted: bool) -> None:
        if launch:
            self._attempts[job.id] = _Attempt(Gang(self._context, job, launch, is_adopted=is_adopted))
        elif not job.has_live_attempt:
            self._attempts.pop(job.id, None)
            self._clear(job.id)
            if self._watching and not self._attempts:
                self._watching.cancel()
                self._watching = None
            return
        self._watching = self._watching or self._crew.start(self._context.presence.keep())
        attempt, stopping = self._attempts[job.id], job.state == "stopping"
        run = ReplicaRun if "claim" in attempt.gang.rendering else PodRun
        makers: dict[str, Callable[[], Driver]] = {
            names.pod_name(key): partial(run, self._context, attempt.gang, key, task, stopping=stopping)
            for task in job.tasks
            if task.is_live and task.not_before is None
            for key in [job.key_of(task)]
        }
        if job.spec.object:
            name = names.attempt_name(job.id, job.attempt)
            makers = {name: partial(ObjectRun, self._context, attempt.gang, stopping=stopping)}
        attempt.drivers = {name: driver for name, driver in attempt.drivers.items() if name in makers}
        for name, make in makers.items():
            if name not in attempt.drivers:
                attempt.drivers[name] = make()
                self._crew.start(attempt.drivers[name].drive())
            elif stopping:
                attempt.drivers[name].stop()
            driver = attempt.drivers[name]
            driver.is_cancelled, driver.is_removed = job.request == "cancel", job.removed_at is not None
            if isinstance(driver, PodRun):
                driver.hold_to_the_timeout_of(job)
            if isinstance(driver, ReplicaRun) and is_draining(job):
                driver.drain()

    def _see(self, item: Manifest) -> None:
        metadata = item["metadata"]
        job_id = metadata["labels"].get(names.JOB, "")
        if self._is_stray(item):
            self._clear(job_id)
        elif attempt := self._attempts.get(job_id):
            name = (
                names.attempt_name(job_id, attempt.gang.job.attempt)
                if attempt.gang.job.spec.object
                else names.known_as(item)
            )
            if driver := attempt.drivers.get(name):
                driver.see(item)

    def _see_nodes(self, is_serious: bool) -> None:
        self._context.report([])
        if is_serious:
            for attempt in self._attempts.values():
                for driver in attempt.drivers.values():
                    driver.wake()
            if self._has_recovered:
                self._clear_all()

    def _is_stray(self, item: Manifest) -> bool:
        labels = item["metadata"]["labels"]
        if names.ERRAND in labels:
            return status.is_over(item)
        if is_unclaimed(item):
            return all(each["name"] != labels[names.DEPLOYMENT] for each in self._workloads())
        attempt = self._attempts.get(labels.get(names.JOB, ""))
        return attempt is None or labels.get(names.ATTEMPT) != str(attempt.gang.job.attempt)

    def _workloads(self) -> list[Manifest]:
        """The metadata of each live replica's."""
        renderings = (attempt.gang.rendering for attempt in self._attempts.values())
        return [each["object"]["metadata"] for each in renderings if "claim" in each]

    def _clear_all(self) -> None:
        self._has_recovered = True
        for job_id in {*self._context.cluster.pods.by_job, *self._context.cluster.objects.by_job}:
            self._clear(job_id)

    def _clear(self, job_id: str) -> None:
        """A stale leader's last request may have landed late, or a database been restored."""
        cluster, settings = self._context.cluster, self._context.site.settings
        if not self._has_recovered or cluster.trouble:
            return
        for owned in (cluster.pods, cluster.objects):
            for item in owned.of(job_id).values():
                metadata, name = item["metadata"], item["metadata"]["name"]
                if (
                    self._is_stray(item)
                    and "deletionTimestamp" not in metadata
                    and name not in self._clearing
                ):
                    namespace = metadata["namespace"]
                    is_pod = owned is cluster.pods
                    path = (
                        pod_path(namespace, name)
                        if is_pod
                        else f"{settings.kind_path(item['kind'], namespace)}/{name}"
                    )
                    self._clearing.add(name)
                    self._crew.start(self._delete(name, [path, *self._shared_with(item)]))

    def _shared_with(self, item: Manifest) -> list[str]:
        """Rota may not list these, so they are found by the name of the stray's attempt or Deployment."""
        metadata = item["metadata"]
        if is_unclaimed(item):
            served = (each["labels"][names.SERVICE] for each in self._workloads())
            return makers_of(item, with_service=metadata["labels"][names.SERVICE] not in served)
        if (attempt := metadata["labels"].get(names.ATTEMPT)) is None:
            return []
        name, within = (
            names.attempt_name(metadata["labels"][names.JOB], attempt),
            f"namespaces/{metadata['namespace']}",
        )
        return [
            *(f"/api/v1/{within}/secrets/{name}{ending}" for ending in ("", "-registry")),
            f"/api/v1/{within}/services/{name}",
            f"/apis/networking.k8s.io/v1/{within}/networkpolicies/{name}",
            f"/apis/scheduling.volcano.sh/v1beta1/{within}/podgroups/{name}",
        ]

    async def _delete(self, name: str, paths: list[str]) -> None:
        for path in reversed(paths):
            with suppress(Unavailable):
                await self._context.api.delete(path, gracePeriodSeconds=1)
        self._clearing.discard(name)
