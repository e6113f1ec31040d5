"""One run of a task. It has ended once its pod is created, let go, followed, emptied and deleted."""

import asyncio
import time
from contextlib import suppress
from functools import partial

from rota.backends.kubernetes.link.api import pod_path
from rota.backends.kubernetes.link.execute import Result, execute
from rota.backends.kubernetes.plan import names, scripts
from rota.backends.kubernetes.plan.names import KEEPER, TASK_CONTAINER
from rota.backends.kubernetes.plan.pods import merged
from rota.backends.kubernetes.plan.shared import VOLCANO_GROUP
from rota.backends.kubernetes.run import status, transfers
from rota.backends.kubernetes.run.context import Context
from rota.backends.kubernetes.run.driver import Driver, Ending, ended
from rota.backends.kubernetes.run.files import SAVING, RunFiles
from rota.backends.kubernetes.run.gang import Gang
from rota.backends.kubernetes.run.metric_files import MetricFiles
from rota.backends.kubernetes.run.spool import Mark, SpoolCopy
from rota.backends.kubernetes.run.starting import Starting
from rota.backends.kubernetes.run.timing import Timing
from rota.backends.kubernetes.settings import Manifest
from rota.backends.output import held
from rota.backends.reports import last_output
from rota.errors import Unavailable
from rota.lifecycle.facts import Ended, Leaving, Noticed, Reported, Started
from rota.lifecycle.model import Job, RunKey, Task
from rota.store.layout import log_key, task_key

_PAST_GRACE = 30.0
"""How long past its grace a pod is given to obey a stop."""
_LAST_PATIENCE = 300.0
_READING = "read its metrics"


class PodRun(Driver):
    _copy: SpoolCopy

    def __init__(self, context: Context, gang: Gang, key: RunKey, task: Task, *, stopping: bool) -> None:
        super().__init__(context, stopping=stopping)
        self.key, self.name = key, names.pod_name(key)
        self._gang, self._settings = gang, context.site.settings
        self._position = task.position
        self._records = task_key(key.job_id, key.attempt, key.task)
        self._files = RunFiles(self, gang, key)
        self._metric_files = MetricFiles(context, gang, key)
        self._is_gated = bool(gang.rendering["hosts"] or self._files.is_gated)
        is_pooled = task.position in gang.rendering["pooled"]
        self._starting = Starting(self, gang, key, self._files, is_pooled=is_pooled)
        self._has_started = task.state == "running"
        self.is_under_way = not self._has_started
        self._timing = Timing(gang.job, task, is_adopted=gang.has_adopted(key))
        self._may_have_run = self._is_leaving = False
        self._pod: Manifest | None = None
        """As it was last seen, even if it is gone."""
        self._noticed: tuple[str, str | None, str | None] = ("", None, None)
        gang.join(key)
        if gang.rendering["hosts"]:
            gang.hosts[key] = gang.rendering["hosts"][task.position]
            if not self._has_started:
                gang.all_up.expect(key)
                gang.all_resolved.expect(key)

    def see(self, item: Manifest) -> None:
        self._pod = item
        self._starting.see(item)
        self.wake()

    def hold_to_the_timeout_of(self, job: Job) -> None:
        self._timing.follow(job, job.tasks[self._position])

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
        if (ending := await self.recall(record)) is None:
            await self._open_log()
            ending = await self._live()
            self.is_under_way = False
            if ending.get("lost") and self._timing.is_unseen:
                left_at = await self.persist("read its record", self.context.presence.left_at)
                ending["at"] = min(ending["at"], self._timing.last_known_to_run(left_at))
            self._leave_the_gang(ending)
            await self._crew.dismiss()
            ending = await self._collect(ending)
            ending |= {"values": self._copy.mark.values, "log_start": self._copy.mark.log_start}
            # On disk before the pod goes, or the next leader would take it for lost, or run it again.
            await self.remember(record, ending)
        self._leave_the_gang(ending)
        self.heard_at = self.heard_at or ending["at"]
        await self._remove()
        await self.persist("report its end", partial(asyncio.to_thread, self._report, ending))

    async def _open_log(self) -> None:
        storage, log = self.context.stores.storage, log_key(*self.key[:2], self.key.task)
        record = f"{self._records}/mark-{self.key.restart}"
        if (mark := await self.recall(record)) is None:
            start = (
                await self.persist("read its log", partial(asyncio.to_thread, storage.log_size, log))
                if self.key.restart
                else 0
            )
            mark = {"log_start": start, "written": start}
            if start:
                await self.remember(record, mark)
        self._copy = SpoolCopy(storage, log, self._gang.masked, Mark(**mark), partial(self.store, record))

    async def _live(self) -> Ending:
        await self.until(lambda: True)
        self._pod = self.context.cluster.pods.of(self.key.job_id).get(self.name, self._pod)
        if self._pod is None:
            if self._has_started:
                return ended(lost="its pod was deleted")
            if await self.persist("look for its pod", partial(self._gang.may_have_had_a_pod, self.key)):
                self._may_have_run = True
                return ended(lost="its pod was deleted, or never made, while the server was away")
            if ending := await self.create("its pod", self._create):
                return ending
        return await self.until(self._step)

    async def _create(self) -> None:
        await self._gang.create_shared()
        manifest = self._gang.rendering["pods"][self._position]
        # A task that restarts alone cannot make a whole gang for Volcano.
        alone = {"annotations": {VOLCANO_GROUP: None}} if self.key.restart else {}
        await self.context.api.create(merged(manifest, {"metadata": {"name": self.name, **alone}}))

    def _step(self) -> Ending | None:
        """Looks at the pod, sets going whatever is due, and returns the ending once there is one."""
        pod = self._pod or {"metadata": {}, "spec": {}}
        if not self._is_gated:
            self._start(status.started_at(pod, time.time()))
        if ending := status.ending(pod, stopping=self.stopping) or self._loss():
            return ending
        self.is_under_way = True
        if self._node and self.context.cluster.is_ready(self._node):
            self._timing.is_unseen = False
        if status.runs(pod, KEEPER):
            self.once("follow", self._follow)
        elif "terminated" in status.state(pod, KEEPER) and not status.disruption(pod):
            return ended(lost="the container that keeps its log was killed")
        if self.stopping and self.has_lasted("stopping", True, self._gang.job.spec.grace + _PAST_GRACE):
            return ended(stopped=True)
        if disruption := status.disruption(pod):
            self._warn_the_gang(disruption)
            # The kubelet reports no container's end while it waits for the keeper, so the keeper is asked.
            is_late = self.has_lasted("disrupted", True, self._gang.job.spec.grace + _PAST_GRACE)
            if is_late or not status.runs(pod, TASK_CONTAINER):
                return ended(lost=disruption)
            note = self.once(
                "await", lambda: self.persist("see it end", lambda: self._run(scripts.AWAIT_END))
            )
            return status.ending(pod, stopping=self.stopping, note=note.said) if note else None
        if self.stopping:
            return self.once("stop", self._stop)
        if not self._has_started:
            is_up = self._is_gated and status.runs(pod, TASK_CONTAINER) and status.runs(pod, KEEPER)
            failure = self.once("release", lambda: self._let_go(pod)) if is_up else None
            return failure or self._starting.failure(pod)
        if status.runs(pod, KEEPER):
            self.once("timeout", lambda: self._timing.keep_telling(self._set_timeout))
            self.once("copy", lambda: self._files.keep_copying(self._path))
            self.once(
                "metrics", lambda: self.persist(_READING, lambda: self._metric_files.follow(self._path))
            )
        if self._gang.job.spec.debug.hold and status.runs(pod, KEEPER):
            self.once("hold", self._tell_of_the_hold)
        return None

    def _warn_the_gang(self, disruption: str) -> None:
        """The others must save while this one does, since a checkpoint may need every rank."""
        has_peers = len(self._gang.job.tasks) > 1
        if has_peers and not (self._is_leaving or status.is_for_its_own_excess(disruption)):
            self._is_leaving = True
            self.context.report([Leaving(self.key, time.time(), disruption)])

    async def _set_timeout(self, hundredths: int) -> None:
        await self.persist("tell it its timeout", lambda: self._run(scripts.SET_TIMEOUT, str(hundredths)))

    def _loss(self) -> Ending | None:
        if self._pod and not self._exists:
            return ended(lost=status.disruption(self._pod) or "its pod was deleted")
        is_away = self._node is not None and not self.context.cluster.is_ready(self._node)
        self.held_up("node", f"its node, {self._node}, is not ready" if is_away else "")
        if self.has_lasted("node", is_away, self._settings.node_timeout):
            return ended(lost=f"its node, {self._node}, stopped answering")
        return None

    async def _let_go(self, pod: Manifest) -> Ending | None:
        if (failure := await self._starting.let_go(pod)) is None:
            self._start(time.time())
        return failure

    def _start(self, at: float | None) -> None:
        if at is not None and not self._has_started:
            self._has_started = True
            for doing in ("start", "events"):
                self.held_up(doing, "")
            self.context.report([Started(self.key, at)])

    async def _tell_of_the_hold(self) -> None:
        note = await self.persist("see whether it is held", lambda: self._run(scripts.AWAIT_HOLD))
        if note.said.isascii() and note.said.isdigit():
            self.held_up("hold", held(int(note.said[:3]), self._gang.job.spec.debug.hold or 0))

    async def _follow(self) -> None:
        async def follow() -> None:
            self.heard_at = time.time()
            try:
                await transfers.copy_spool(self.context, self._path, self._copy, self._heard, follow=True)
            finally:
                self.heard_at = None

        await self.persist("copy its log", follow)

    def _heard(self, at: float, values: dict[str, str]) -> None:
        self.heard_at = at
        self.held_up("copy its log", "")
        if values:
            self.context.report([Reported(self.key, at, values)])

    async def _stop(self) -> Ending | None:
        """The pod is not deleted to stop it, since its outputs may take longer to fetch than any grace."""

        async def signal() -> None:
            if (await self._run(scripts.STOP, container=names.task_container(self._pod))).code:
                raise Unavailable("its container is only just starting")

        if not status.runs(self._pod, TASK_CONTAINER):
            try:
                # The status lags, so it may have started all the same.
                await signal()
            except Unavailable:
                return ended(stopped=True)
        else:
            await self.persist("stop it", signal)
        return None

    def _leave_the_gang(self, ending: Ending) -> None:
        self._gang.hosts.pop(self.key, None)
        # Its peers are not let go if it never came up.
        if self._has_started or ending.get("began"):
            self._gang.all_up.excuse(self.key)
            self._gang.all_resolved.excuse(self.key)

    async def _collect(self, ending: Ending) -> Ending:
        """Fetches the rest of the log, and saves the files."""
        gap = ""
        has_run = self._has_started or "exit_code" in ending or status.has_begun(self._pod)
        if has_run or self._may_have_run or await self._may_have_run_unseen():
            fetching = self.aside(self._fetch(ending.get("exit_code") == 0 and not ending.get("stopped")))
            gap = await self.until(lambda: "" if fetching.done() else self._why_out_of_reach())
            if not gap:
                ending["has_outputs"], ending["warnings"] = fetching.result()
            await self._crew.dismiss()
        if gap:
            mark = partial(self._gang.files.saved.mark_as_lost, self.key.attempt, self.key.task)
            await self.persist("write its record", partial(asyncio.to_thread, mark))
        await self.persist("write its log", partial(asyncio.to_thread, self._copy.finish, gap))
        if gap and ending.get("stopped"):
            # Most likely it was lost before the stop, and is why its peers failed.
            ending = ended(lost=gap)
        elif gap and ending.get("exit_code") == 0:
            ending = ended(lost=f"it finished, but its outputs could not be fetched: {gap}")
        if gap:
            # Its periodic copies are still there, and a container that was not seen to end may still run.
            has_ended = "terminated" in status.state(self._pod, TASK_CONTAINER)
            ending |= {"has_outputs": True, "is_cut_off": not has_ended}
            if self._gang.job.has_own_folder:
                ending["warnings"] = [
                    f"what {self.key.task} wrote since its last copy is lost, because {gap}"
                ]
        return ending | {"status": status.without_secrets((self._pod or {}).get("status"), self._gang.masker)}

    async def _may_have_run_unseen(self) -> bool:
        """The status lags, and the task may start until its pod is deleted. Then only the keeper can tell."""
        pod = self._pod
        if not (pod and self._node) or self._is_gated or status.hindrance(pod) or status.is_over(pod):
            return False
        was_taken, patience = (
            bool(status.disruption(pod) or self._loss()),
            self._gang.job.spec.grace + _PAST_GRACE,
        )
        await self._delete(grace=pod["spec"]["terminationGracePeriodSeconds"])
        asking = self.aside(self.persist("see it end", lambda: self._run(scripts.AWAIT_END)))
        await self.until(
            lambda: asking.done() or self._why_out_of_reach() or self.has_lasted("unseen", True, patience)
        )
        has_answered = asking.done()
        await self._crew.dismiss()
        return has_answered or was_taken

    async def _fetch(self, has_succeeded: bool) -> tuple[bool, list[str]]:
        context, path = self.context, self._path
        await self.persist(
            "copy its log", lambda: transfers.copy_spool(context, path, self._copy, self._heard, follow=False)
        )
        warnings = await self.persist(
            _READING, lambda: self._metric_files.finish(path, has_succeeded=has_succeeded)
        )
        has_files, about_files = await self._files.save(path)
        return has_files, warnings + about_files

    def _why_out_of_reach(self) -> str | None:
        if self._pod is None:
            return "its pod was deleted"
        if loss := self._loss():
            return str(loss["lost"])
        if "terminated" in status.state(self._pod, KEEPER) or status.is_over(self._pod):
            return status.disruption(self._pod) or "its pod ended"
        # A job that is cancelled must end some day, even if nothing can be fetched from it.
        cannot = next(filter(None, map(self._obstacles.get, ("copy its log", _READING, SAVING))), None)
        return cannot if self.has_lasted("unreadable", self.is_cancelled and cannot, _LAST_PATIENCE) else None

    async def _remove(self) -> None:
        await self.until(lambda: True)
        self._pod = self.context.cluster.pods.of(self.key.job_id).get(self.name, self._pod)
        restarts = status.restarts_containers(self._pod)
        if self._exists and status.runs(self._pod, KEEPER) and self.context.cluster.is_ready(str(self._node)):
            with suppress(Unavailable, TimeoutError):
                async with asyncio.timeout(5):
                    await self._run(scripts.RELEASE_ON_TERM if restarts else scripts.RELEASE)
        # With its task's container gone for good, the pod holds nothing that is worth the kubelet's three
        # seconds. But force on a container that is being restarted crashes a kubelet that has no cgroups.
        is_empty = not restarts and "terminated" in status.state(self._pod, TASK_CONTAINER)
        await self._delete(grace=0 if is_empty else 1)
        # No kubelet will confirm it on a node that is lost.
        if await self.until(lambda: "gone" if not self._exists else self._loss()) != "gone":
            await self._delete(grace=0)
        self.held_up("node", "")
        await self.persist("delete what its pods shared", partial(self._gang.leave, self.key))

    async def _delete(self, grace: int) -> None:
        await self.persist(
            "delete its pod", lambda: self.context.api.delete(self._path, gracePeriodSeconds=grace)
        )

    async def _run(self, script: str, *arguments: str, container: str = KEEPER) -> Result:
        return await execute(self.context.api, self._path, container, script, arguments)

    def _report(self, ending: Ending) -> None:
        how = {name: value for name, value in ending.items() if name not in ("values", "log_start", "began")}
        went_well = how.get("exit_code") == 0 or how.get("stopped")
        tail = b"" if went_well else last_output(self.context.stores.storage, self.key, ending["log_start"])
        began = [Started(self.key, ending["began"])] if ending.get("began") else []
        self.context.report(
            [
                *began,
                Reported(self.key, ending["at"], ending["values"]),
                Ended(self.key, tail=tail, **how),
            ]
        )

    def _notice(self) -> None:
        # A pod is named only once its node is known, which saves a commit.
        now = self.obstacle, self._node, self._pod_name if self._node or self.obstacle else None
        if now != self._noticed:
            self._noticed = now
            self.context.report([Noticed(self.key, time.time(), *now)])
