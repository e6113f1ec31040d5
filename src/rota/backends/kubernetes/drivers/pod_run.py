"""Drives one run of a task: creates its pod, starts it, copies its log and files, and deletes it."""

import asyncio
import time
from contextlib import suppress
from functools import partial

from rota.backends.kubernetes.client import status
from rota.backends.kubernetes.client.api import Unreachable, pod_path
from rota.backends.kubernetes.client.exec import Result, execute
from rota.backends.kubernetes.client.status import Ending, ended
from rota.backends.kubernetes.context import Context
from rota.backends.kubernetes.drivers.driver import Driver
from rota.backends.kubernetes.drivers.files import SAVING, RunFiles
from rota.backends.kubernetes.drivers.gang import Gang
from rota.backends.kubernetes.drivers.metric_files import MetricFiles
from rota.backends.kubernetes.drivers.spool import SpoolCopy, SpoolPosition
from rota.backends.kubernetes.drivers.startup import PodStartup
from rota.backends.kubernetes.drivers.timing import PodClock
from rota.backends.kubernetes.render import names, scripts
from rota.backends.kubernetes.render.names import SIDECAR, TASK_CONTAINER
from rota.backends.kubernetes.render.pods import merged
from rota.backends.kubernetes.render.shared import VOLCANO_GROUP
from rota.backends.kubernetes.settings import Manifest
from rota.backends.log_filter import held
from rota.backends.reports import last_output
from rota.errors import Unavailable
from rota.lifecycle.facts import Ended, Leaving, Noticed, Reported, Started
from rota.lifecycle.model import Job, RunKey, Task
from rota.store.files.layout import log_key, task_key

_PAST_GRACE = 30.0
"""A pod gets this many seconds past its grace to obey a stop."""
_UNREADABLE_TIMEOUT = 300.0
_READING = "read its metrics"


class PodRun(Driver):
    _copy: SpoolCopy

    def __init__(self, context: Context, gang: Gang, key: RunKey, task: Task, *, stopping: bool) -> None:
        super().__init__(context, stopping=stopping)
        self.key, self.name = key, names.pod_name(key)
        self._gang, self._settings = gang, context.config.settings
        self._position = task.position
        self._records = task_key(key.job_id, key.attempt, key.task)
        self._files = RunFiles(self, gang, key)
        self._metric_files = MetricFiles(context, gang, key)
        self._is_gated = bool(gang.rendering["hosts"] or self._files.is_gated)
        is_pooled = task.position in gang.rendering["pooled"]
        self._startup = PodStartup(self, gang, key, self._files, is_pooled=is_pooled)
        self._has_started = task.state == "running"
        # An adopted pod may have started and ended while no server watched.
        self.is_alive = not self._has_started and key not in gang.adopted
        self._clock = PodClock(gang.job, task, is_adopted=key in gang.adopted)
        self._may_have_run = self._is_leaving = False
        self._pod: Manifest | None = None
        """The pod is kept as it was last seen, even if it is gone."""
        self._reported_status: tuple[str, str | None, str | None] = ("", None, None)
        gang.join(key)
        if gang.rendering["hosts"]:
            gang.hosts[key] = gang.rendering["hosts"][task.position]
            if not self._has_started:
                gang.all_up.expect(key)
                gang.all_resolved.expect(key)

    def observe(self, item: Manifest) -> None:
        self._pod = item
        self._startup.observe(item)
        self.wake()

    def follow_timeout(self, job: Job) -> None:
        self._clock.follow(job, job.tasks[self._position])

    @property
    def _exists(self) -> bool:
        return self.name in self.context.cluster.pods.of(self.key.job_id)

    @property
    def _pod_name(self) -> str:
        return str(self._pod["metadata"]["name"]) if self._pod else self.name

    @property
    def _path(self) -> str:
        return pod_path(self._gang.namespace, self._pod_name)

    @property
    def _node(self) -> str | None:
        return self._pod["spec"].get("nodeName") if self._pod else None

    async def _drive(self) -> None:
        record = f"{self._records}/end-{self.key.restart}"
        if (ending := await self.load_record(record)) is None:
            await self._open_log()
            ending = await self._live()
            self.is_alive = False
            if ending.get("lost") and self._clock.is_unseen:
                left_at = await self.retry("read its record", self.context.heartbeat.left_at)
                ending["at"] = min(ending["at"], max(self._clock.known_to_run_at, left_at))
            self._leave_the_gang(ending)
            await self._task_set.cancel_all()
            ending = await self._collect(ending)
            ending |= {"values": self._copy.mark.values, "log_start": self._copy.mark.log_start}
            # The ending is stored before the pod goes, or the next leader could take the task for lost.
            await self.save_record(record, ending)
        self._leave_the_gang(ending)
        self.last_output_at = self.last_output_at or ending["at"]
        await self._remove()
        await self.retry("report its end", partial(asyncio.to_thread, self._report, ending))

    async def _open_log(self) -> None:
        storage, log = self.context.stores.storage, log_key(*self.key[:2], self.key.task)
        record = f"{self._records}/mark-{self.key.restart}"
        if (mark := await self.load_record(record)) is None:
            start = 0
            if self.key.restart:
                start = await self.retry("read its log", partial(asyncio.to_thread, storage.log_size, log))
            mark = {"log_start": start, "written": start}
            if start:
                await self.save_record(record, mark)
        position = SpoolPosition(**mark)
        save, is_timed = partial(self.store, record), len(self._gang.job.tasks) > 1
        self._copy = SpoolCopy(storage, log, self._gang.masked, position, save, is_timed=is_timed)

    async def _live(self) -> Ending:
        await self.until(lambda: True)
        self._pod = self.context.cluster.pods.of(self.key.job_id).get(self.name, self._pod)
        if self._pod is None:
            if self._has_started:
                return ended(lost="its pod was deleted")
            if await self.retry("look for its pod", partial(self._gang.may_have_had_a_pod, self.key)):
                self._may_have_run = True
                return ended(lost="its pod was deleted, or never made, while the server was away")
            self.is_alive = True
            if ending := await self.create("its pod", self._create):
                return ending
        return await self.until(self._step)

    async def _create(self) -> None:
        await self._gang.create_shared()
        manifest = self._gang.rendering["pods"][self._position]
        # A task that restarts alone cannot make a whole gang for Volcano.
        alone = {"annotations": {VOLCANO_GROUP: None}} if self.key.restart else {}
        self._gang.unanswered_creates += 1
        await self.context.api.create(merged(manifest, {"metadata": {"name": self.name, **alone}}))
        self._gang.unanswered_creates -= 1

    def _step(self) -> Ending | None:
        """Checks the pod, starts whatever work is due, and returns the ending once there is one."""
        pod = self._pod or {"metadata": {}, "spec": {}}
        if not self._is_gated:
            self._start(status.started_at(pod, time.time()))
        if ending := status.ending(pod, stopping=self.stopping) or self._loss():
            return ending
        self.is_alive = True
        if self._node and self.context.cluster.is_ready(self._node):
            self._clock.is_unseen = False
        if status.runs(pod, SIDECAR):
            self.once("follow", self._follow)
        elif "terminated" in status.state(pod, SIDECAR) and not status.disruption(pod):
            return ended(lost="the container that keeps its log was killed")
        if self.stopping and self.has_lasted("stopping", True, self._gang.job.spec.grace + _PAST_GRACE):
            return ended(stopped=True)
        if disruption := status.disruption(pod):
            self._warn_the_gang(disruption)
            # The kubelet reports no container's end while it waits for the sidecar, so it is asked.
            is_late = self.has_lasted("disrupted", True, self._gang.job.spec.grace + _PAST_GRACE)
            if is_late or not status.runs(pod, TASK_CONTAINER):
                return ended(lost=disruption)
            note = self.once("await", lambda: self.retry("see it end", lambda: self._run(scripts.AWAIT_END)))
            return status.ending(pod, stopping=self.stopping, note=note.output) if note else None
        if self.stopping:
            return self.once("stop", self._stop)
        if not self._has_started:
            is_up = self._is_gated and status.runs(pod, TASK_CONTAINER) and status.runs(pod, SIDECAR)
            failure = self.once("release", lambda: self._open_gates(pod)) if is_up else None
            return failure or self._startup.failure(pod)
        if status.runs(pod, SIDECAR):
            self.once("timeout", lambda: self._clock.keep_sending(self._set_timeout))
            self.once("copy", lambda: self._files.keep_copying(self._path))
            self.once("metrics", lambda: self.retry(_READING, lambda: self._metric_files.follow(self._path)))
        if self._gang.job.spec.debug.hold and status.runs(pod, SIDECAR):
            self.once("hold", self._report_hold)
        return None

    def _warn_the_gang(self, disruption: str) -> None:
        """Reports a disruption early, since a checkpoint may need every rank to save at once."""
        has_peers = len(self._gang.job.tasks) > 1
        if has_peers and not (self._is_leaving or status.exceeded_its_limit(disruption)):
            self._is_leaving = True
            self.context.report([Leaving(self.key, time.time(), disruption)])

    async def _set_timeout(self, hundredths: int) -> None:
        await self.retry("tell it its timeout", lambda: self._run(scripts.SET_TIMEOUT, str(hundredths)))

    def _loss(self) -> Ending | None:
        if self._pod and not self._exists:
            return ended(lost=status.disruption(self._pod) or "its pod was deleted")
        is_away = self._node is not None and not self.context.cluster.is_ready(self._node)
        self.set_blocker("node", f"its node, {self._node}, is not ready" if is_away else "")
        if self.has_lasted("node", is_away, self._settings.node_timeout):
            return ended(lost=f"its node, {self._node}, stopped answering")
        return None

    async def _open_gates(self, pod: Manifest) -> Ending | None:
        if (failure := await self._startup.open_gates(pod)) is None:
            self._start(time.time())
        return failure

    def _start(self, at: float | None) -> None:
        if at is not None and not self._has_started:
            self._has_started = True
            for action in ("start", "events"):
                self.set_blocker(action, "")
            self.context.report([Started(self.key, at)])

    async def _report_hold(self) -> None:
        note = await self.retry("see whether it is held", lambda: self._run(scripts.AWAIT_HOLD))
        if note.output.isascii() and note.output.isdigit():
            self.set_blocker("hold", held(int(note.output[:3]), self._gang.job.spec.debug.hold or 0))

    async def _follow(self) -> None:
        async def follow() -> None:
            self.last_output_at = time.time()
            try:
                await self._copy_spool(follow=True)
            finally:
                self.last_output_at = None

        await self.retry("copy its log", follow)

    async def _copy_spool(self, *, follow: bool) -> None:
        """Copies the spool into the log. Without `follow`, it returns at the spool's present end."""
        context, offset = self.context, self._copy.mark.spooled

        async def take(data: bytes) -> None:
            nonlocal offset
            context.term.check()
            at, values = time.time(), await asyncio.to_thread(self._copy.feed, offset, data)
            offset += len(data)
            self.last_output_at = at
            self.set_blocker("copy its log", "")
            if values:
                context.report([Reported(self.key, at, values)])

        script = scripts.FOLLOW_SPOOL if follow else scripts.READ_SPOOL
        arguments, linger = [str(offset + 1)], context.stores.storage.linger
        result = await execute(context.api, self._path, SIDECAR, script, arguments, take=take, linger=linger)
        if result.code or follow:
            raise Unreachable(f"reading it ended with code {result.code}: {result.output}")

    async def _stop(self) -> Ending | None:
        """Signals the task. Deleting the pod would not do, since fetching outputs may outlast any grace."""

        async def signal() -> None:
            if (await self._run(scripts.STOP, container=names.task_container(self._pod))).code:
                raise Unavailable("its container is only just starting")

        if not status.runs(self._pod, TASK_CONTAINER):
            try:
                # The status lags, so the task may have started all the same.
                await signal()
            except Unavailable:
                return ended(stopped=True)
        else:
            await self.retry("stop it", signal)
        return None

    def _leave_the_gang(self, ending: Ending) -> None:
        self._gang.hosts.pop(self.key, None)
        # The task's peers are not started if it never came up.
        if self._has_started or ending.get("began"):
            self._gang.all_up.arrive(self.key)
            self._gang.all_resolved.arrive(self.key)

    async def _collect(self, ending: Ending) -> Ending:
        """Fetches the rest of the log, and saves the files."""
        gap = ""
        has_run = self._has_started or "exit_code" in ending or status.has_begun(self._pod)
        if has_run or self._may_have_run or await self._may_have_run_unseen():
            fetching = self.spawn(self._fetch(ending.get("exit_code") == 0 and not ending.get("stopped")))
            gap = await self.until(lambda: "" if fetching.done() else self._why_unreachable())
            if not gap:
                ending["has_outputs"], ending["warnings"] = fetching.result()
            await self._task_set.cancel_all()
        if gap:
            mark = partial(self._gang.files.saved.mark_as_lost, self.key.attempt, self.key.task)
            await self.retry("write its record", partial(asyncio.to_thread, mark))
        await self.retry("write its log", partial(asyncio.to_thread, self._copy.finish, gap))
        if gap and ending.get("stopped"):
            # The task was most likely lost before the stop, which is why its peers failed.
            ending = ended(lost=gap)
        elif gap and ending.get("exit_code") == 0:
            ending = ended(lost=f"it finished, but its outputs could not be fetched: {gap}")
        if gap:
            # The periodic copies are still there, and a container that was not seen to end may still run.
            has_ended = "terminated" in status.state(self._pod, TASK_CONTAINER)
            ending |= {"has_outputs": True, "is_cut_off": not has_ended}
            if self._gang.job.has_own_folder:
                warning = f"what {self.key.task} wrote since its last copy is lost, because {gap}"
                ending["warnings"] = [warning]
        return ending | {"status": status.without_secrets((self._pod or {}).get("status"), self._gang.masker)}

    async def _may_have_run_unseen(self) -> bool:
        """Deletes the pod and asks its sidecar whether the task began, since the pod's status lags."""
        pod = self._pod
        if (
            not (pod and self._node)
            or self._is_gated
            or status.waiting_reason(pod)
            or status.has_finished(pod)
        ):
            return False
        was_taken = bool(status.disruption(pod) or self._loss())
        timeout = self._gang.job.spec.grace + _PAST_GRACE
        await self._delete(grace=pod["spec"]["terminationGracePeriodSeconds"])
        asking = self.spawn(self.retry("see it end", lambda: self._run(scripts.AWAIT_END)))
        await self.until(
            lambda: asking.done() or self._why_unreachable() or self.has_lasted("unseen", True, timeout)
        )
        has_answered = asking.done()
        await self._task_set.cancel_all()
        return has_answered or was_taken

    async def _fetch(self, has_succeeded: bool) -> tuple[bool, list[str]]:
        await self.retry("copy its log", lambda: self._copy_spool(follow=False))
        finish = partial(self._metric_files.finish, self._path, has_succeeded=has_succeeded)
        warnings = await self.retry(_READING, finish)
        has_files, about_files = await self._files.save(self._path)
        return has_files, warnings + about_files

    def _why_unreachable(self) -> str | None:
        if self._pod is None:
            return "its pod was deleted"
        if loss := self._loss():
            return str(loss["lost"])
        if "terminated" in status.state(self._pod, SIDECAR) or status.has_finished(self._pod):
            return status.disruption(self._pod) or "its pod ended"
        # A job that is cancelled must end some day, even if nothing can be fetched from it.
        cannot = next(filter(None, map(self._blockers.get, ("copy its log", _READING, SAVING))), None)
        gives_up = self.has_lasted("unreadable", self.is_cancelled and cannot, _UNREADABLE_TIMEOUT)
        return cannot if gives_up else None

    async def _remove(self) -> None:
        await self.until(lambda: True)
        self._pod = self.context.cluster.pods.of(self.key.job_id).get(self.name, self._pod)
        restarts = status.restarts_containers(self._pod)
        has_sidecar = self._exists and status.runs(self._pod, SIDECAR)
        if has_sidecar and self.context.cluster.is_ready(str(self._node)):
            with suppress(Unavailable, TimeoutError):
                async with asyncio.timeout(5):
                    await self._run(scripts.STOP_SIDECAR_ON_TERM if restarts else scripts.STOP_SIDECAR)
        # With its task's container gone for good, the pod holds nothing that is worth the kubelet's three
        # seconds. But force on a container that is being restarted crashes a kubelet that has no cgroups.
        is_empty = not restarts and "terminated" in status.state(self._pod, TASK_CONTAINER)
        await self._delete(grace=0 if is_empty else 1)
        # No kubelet will confirm the deletion on a node that is lost.
        if await self.until(lambda: "gone" if not self._exists else self._loss()) != "gone":
            await self._delete(grace=0)
        self.set_blocker("node", "")
        await self.retry("delete what its pods shared", partial(self._gang.leave, self.key))

    async def _delete(self, grace: int) -> None:
        await self.retry(
            "delete its pod", lambda: self.context.api.delete(self._path, gracePeriodSeconds=grace)
        )

    async def _run(self, script: str, *arguments: str, container: str = SIDECAR) -> Result:
        return await execute(self.context.api, self._path, container, script, arguments)

    def _report(self, ending: Ending) -> None:
        how = {name: value for name, value in ending.items() if name not in ("values", "log_start", "began")}
        went_well = how.get("exit_code") == 0 or how.get("stopped")
        tail = b"" if went_well else last_output(self.context.stores.storage, self.key, ending["log_start"])
        began = [Started(self.key, ending["began"])] if ending.get("began") else []
        values = Reported(self.key, ending["at"], ending["values"])
        self.context.report([*began, values, Ended(self.key, tail=tail, **how)])

    def _report_status(self) -> None:
        # A pod is named only once its node is known, which saves a commit.
        now = self.blocker, self._node, self._pod_name if self._node or self.blocker else None
        if now != self._reported_status:
            self._reported_status = now
            self.context.report([Noticed(self.key, time.time(), *now)])
