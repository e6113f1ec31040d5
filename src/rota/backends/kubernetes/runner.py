"""Keeps a driver going on the leader for each live task, and deletes the pods and objects that have none."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from rota.aio import Loop, TaskSet
from rota.backends.kubernetes.client import status
from rota.backends.kubernetes.client.api import object_path, pod_path
from rota.backends.kubernetes.context import Context
from rota.backends.kubernetes.drivers.batches import Batch
from rota.backends.kubernetes.drivers.driver import Driver
from rota.backends.kubernetes.drivers.gang import Gang
from rota.backends.kubernetes.drivers.pod_run import PodRun
from rota.backends.kubernetes.objects.object_run import ObjectRun
from rota.backends.kubernetes.render import batches, names, ssh
from rota.backends.kubernetes.services.replica_run import ReplicaRun
from rota.backends.kubernetes.services.workload import is_unclaimed, makers_of
from rota.backends.kubernetes.settings import Manifest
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
    """The drivers are keyed by the name of their pod or object."""


class KubernetesRunner:
    """The reconciler's thread calls the public methods. The rest runs on the loop."""

    def __init__(
        self,
        loop: Loop,
        context: Context,
        render: Callable[[Job, PortPool, str | None], Rendering],
        ports: PortPool,
    ) -> None:
        self._loop, self._context, self._render, self._ports = loop, context, render, ports
        self._rendered: dict[str, int] = {}
        self._launched: dict[str, int] = {}
        self._attempts: dict[str, _Attempt] = {}
        self._task_set = TaskSet()
        self._clearing: set[str] = set()
        self._recovered = asyncio.Event()
        self._batch_names: dict[tuple[str, str], str] = {}
        """Jobs may join these batches until the next flush. The keys are a namespace and an owner."""
        self._batches: dict[str, Batch] = {}
        self._unflushed: list[Callable[[], None]] = []
        self._watching: asyncio.Task[None] | None = None
        loop.soon(self._listen)

    def render(self, job: Job) -> tuple[Rendering, dict[str, str]]:
        self._ports.release(job.id)
        self._rendered[job.id] = job.attempt
        return self._render(job, self._ports, self._name_batch(job)), ssh.new_keys() if job.spec.ssh else {}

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
        snapshot = replace(job, tasks=[replace(task) for task in job.tasks])
        self._unflushed.append(partial(self._sync_or_report, snapshot, given, is_adopted=is_adopted))

    def flush(self) -> None:
        """Hands the jobs to the loop at once, so that a batch has all its members before any can leave."""
        steps, self._unflushed, self._batch_names = self._unflushed, [], {}

        def run() -> None:
            for step in steps:
                step()

        if steps:
            self._loop.soon(run)

    def recovered(self) -> None:
        self._loop.soon(self._clear_all)

    def last_output(self, job: Job) -> float:
        drivers = list(attempt.drivers.values()) if (attempt := self._attempts.get(job.id)) else []
        times = [driver.last_output_at or time.time() for driver in drivers] or [time.time()]
        # No output is seen while the server is suspended.
        return max(*times, self._context.heartbeat.awake.since)

    def seen_running(self, job: Job) -> float | None:
        if (attempt := self._attempts.get(job.id)) is None:
            return None
        live = [task for task in job.tasks if task.is_live]
        if live and all(task.not_before is not None for task in live):
            # Tasks that wait to restart have no driver, and have not ended.
            return time.time()
        times = [driver.seen_running() for driver in list(attempt.drivers.values())]
        return max(filter(None, times), default=None)

    def close(self) -> None:
        self._loop.wait_for(self._close())

    def _name_batch(self, job: Job) -> str | None:
        """Names the batch. An owner's first job in a pass joins none, since it may be the only one."""
        if not batches.may_join(job):
            return None
        key = self._context.config.namespace(job), job.owner
        if (name := self._batch_names.get(key)) is None:
            self._batch_names[key] = batches.new_name()
        return name

    def _listen(self) -> None:
        self._context.cluster.on_item = self._on_change
        self._context.cluster.on_nodes = self._on_nodes_changed

    async def _close(self) -> None:
        self._context.cluster.on_item = lambda _: None
        self._context.cluster.on_nodes = lambda _: None
        await self._task_set.cancel_all()

    def _sync_or_report(self, job: Job, launch: Launch | None, *, is_adopted: bool) -> None:
        """Runs `_sync`. Nobody waits for it, so an error becomes a fact, whose pass repeats the call."""
        try:
            self._sync(job, launch, is_adopted=is_adopted)
        except Exception as error:
            _log.exception("cannot act on job %s; trying again", job.id, extra={"job": job.id})
            if (attempt := self._attempts.get(job.id)) is None or attempt.gang.job.attempt != job.attempt:
                self._launched.pop(job.id, None)
            message = f"{internal_error(error).text}; trying again"
            facts = [Noticed(job.key_of(task), time.time(), message) for task in job.tasks if task.is_live]
            asyncio.get_running_loop().call_later(_RETRY_SECONDS, self._context.report, facts)

    def _sync(self, job: Job, launch: Launch | None, *, is_adopted: bool) -> None:
        if launch:
            self._forget_attempt(job.id)
            batch = self._batch_of(launch.rendering)
            self._attempts[job.id] = _Attempt(Gang(self._context, job, launch, batch, is_adopted=is_adopted))
        elif not job.has_live_attempt:
            self._forget_attempt(job.id)
            self._clear(job.id)
            if self._watching and not self._attempts:
                self._watching.cancel()
                self._watching = None
            return
        self._watching = self._watching or self._task_set.start(self._context.heartbeat.keep())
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
                self._task_set.start(attempt.drivers[name].drive())
            elif stopping:
                attempt.drivers[name].stop()
            driver = attempt.drivers[name]
            driver.is_cancelled, driver.is_removed = job.desired == "cancel", job.removed_at is not None
            if isinstance(driver, PodRun):
                driver.follow_timeout(job)
            if isinstance(driver, ReplicaRun) and is_draining(job):
                driver.drain()

    def _batch_of(self, rendering: Rendering) -> Batch | None:
        if "batch" not in rendering:
            return None
        name = rendering["batch"][0]["metadata"]["name"]
        if name not in self._batches:
            self._batches[name] = Batch(self._context, rendering["batch"], self._recovered)
        return self._batches[name]

    def _forget_attempt(self, job_id: str) -> None:
        if (attempt := self._attempts.pop(job_id, None)) and (batch := attempt.gang.batch):
            batch.members.discard((job_id, attempt.gang.job.attempt))
            self._drop_if_unused(batch)

    def _drop_if_unused(self, batch: Batch) -> None:
        """Deletes a batch whose last member could not: it ended before the recovery, or its driver failed."""
        if batch.members or not self._recovered.is_set():
            return
        if self._batches.pop(batch.name, None) and not batch.is_deleted:
            self._task_set.start(self._delete(batch.name, list(map(object_path, batch.objects))))

    def _on_change(self, item: Manifest) -> None:
        metadata = item["metadata"]
        job_id = metadata["labels"].get(names.JOB, "")
        if self._is_stray(item):
            self._clear(job_id)
        elif attempt := self._attempts.get(job_id):
            job = attempt.gang.job
            name = names.attempt_name(job_id, job.attempt) if job.spec.object else names.known_as(item)
            if driver := attempt.drivers.get(name):
                driver.observe(item)

    def _on_nodes_changed(self, affects_tasks: bool) -> None:
        self._context.report([])
        if affects_tasks:
            for attempt in self._attempts.values():
                for driver in attempt.drivers.values():
                    driver.wake()
            if self._recovered.is_set():
                self._clear_all()

    def _is_stray(self, item: Manifest) -> bool:
        labels = item["metadata"]["labels"]
        if names.HELPER in labels:
            return status.has_finished(item)
        if is_unclaimed(item):
            return all(each["name"] != labels[names.DEPLOYMENT] for each in self._workloads())
        attempt = self._attempts.get(labels.get(names.JOB, ""))
        return attempt is None or labels.get(names.ATTEMPT) != str(attempt.gang.job.attempt)

    def _workloads(self) -> list[Manifest]:
        """Returns the metadata of each live replica's Deployment."""
        renderings = (attempt.gang.rendering for attempt in self._attempts.values())
        return [each["object"]["metadata"] for each in renderings if "claim" in each]

    def _clear_all(self) -> None:
        self._recovered.set()
        for batch in list(self._batches.values()):
            self._drop_if_unused(batch)
        for job_id in {*self._context.cluster.pods.by_job, *self._context.cluster.objects.by_job}:
            self._clear(job_id)

    def _clear(self, job_id: str) -> None:
        """Deletes a job's strays, which a stale leader's late request or a restored database can leave."""
        cluster, settings = self._context.cluster, self._context.config.settings
        if not self._recovered.is_set() or cluster.error:
            return
        for owned in (cluster.pods, cluster.objects):
            for item in owned.of(job_id).values():
                metadata = item["metadata"]
                name, namespace = metadata["name"], metadata["namespace"]
                if not self._is_stray(item) or "deletionTimestamp" in metadata or name in self._clearing:
                    continue
                if owned is cluster.pods:
                    path = pod_path(namespace, name)
                else:
                    path = f"{settings.kind_path(item['kind'], namespace)}/{name}"
                self._clearing.add(name)
                self._task_set.start(self._delete(name, [path, *self._shared_with(item)]))

    def _shared_with(self, item: Manifest) -> list[str]:
        """Returns the paths of what a stray shared. Rota may not list those, so their names are derived."""
        metadata = item["metadata"]
        if is_unclaimed(item):
            served = (each["labels"][names.SERVICE] for each in self._workloads())
            return makers_of(item, with_service=metadata["labels"][names.SERVICE] not in served)
        if (attempt := metadata["labels"].get(names.ATTEMPT)) is None:
            return []
        name = names.attempt_name(metadata["labels"][names.JOB], attempt)
        within = f"namespaces/{metadata['namespace']}"
        core, policies = f"/api/v1/{within}", f"/apis/networking.k8s.io/v1/{within}/networkpolicies"
        paths = [
            *(f"{core}/secrets/{name}{ending}" for ending in ("", "-registry")),
            f"{core}/services/{name}",
            f"{policies}/{name}",
            f"/apis/scheduling.volcano.sh/v1beta1/{within}/podgroups/{name}",
        ]
        if (batch := metadata["labels"].get(names.BATCH)) and batch not in self._batches:
            paths += [f"{core}/secrets/{batch}", f"{policies}/{batch}"]
        return paths

    async def _delete(self, name: str, paths: list[str]) -> None:
        for path in reversed(paths):
            with suppress(Unavailable):
                await self._context.api.delete(path, gracePeriodSeconds=1)
        self._clearing.discard(name)
