"""Drives one attempt of an object: creates it, watches it until a rule holds, and deletes it.

Each task stands for one pod of a template at a time. A pod that replaces another goes on in its log.
"""

import asyncio
import math
import time
from copy import deepcopy
from dataclasses import asdict
from functools import partial

from rota.backends.kubernetes.client import status
from rota.backends.kubernetes.client.api import TimedOut, pod_path
from rota.backends.kubernetes.client.status import Ending, ended
from rota.backends.kubernetes.context import Context
from rota.backends.kubernetes.drivers.driver import Driver
from rota.backends.kubernetes.drivers.gang import Gang
from rota.backends.kubernetes.drivers.log_writer import LogWriter
from rota.backends.kubernetes.objects.kubelet_log import Cursor, LogReader
from rota.backends.kubernetes.objects.manifest import manifest_of, name_of
from rota.backends.kubernetes.render import names
from rota.backends.kubernetes.settings import Manifest
from rota.backends.log_filter import ValueScanner
from rota.backends.masking import Masker
from rota.backends.reports import last_output
from rota.errors import Unavailable
from rota.lifecycle.facts import MAX_VALUES, Ended, Fact, Noticed, Reported, Started
from rota.spec.objects import SPARK, at, holds, templates_of
from rota.store.files.layout import job_key, log_key
from rota.text import format_duration

_READ_TIMEOUT = 120.0
"""A log is reopened after this long with no data, since a stream can stall when the kubelet rotates it."""
_DRAIN_TIMEOUT = 30.0
_READ_BYTES = 1024**2


class ObjectRun(Driver):
    def __init__(self, context: Context, gang: Gang, *, stopping: bool) -> None:
        super().__init__(context, stopping=stopping)
        job = self._job = gang.job
        assert job.spec.object
        self._gang, self._given = gang, job.spec.object
        self._name, self._manifest = name_of(job), manifest_of(job)
        self._path = f"{gang.rendering['path']}/{self._name}"
        self._keys = {task.name: job.key_of(task) for task in job.tasks}
        self._templates = templates_of(self._manifest)
        self._record_key = f"{job_key(job.id)}/{job.attempt}.object"
        self._record: Manifest = {"tasks": {}, "drained": [], "values": {}}
        self._has_started = job.state == "running"
        self._object: Manifest | None = None
        self._pods: dict[str, Manifest] = {}
        """The pods are keyed by uid, and kept as they were last seen."""
        self._reported_status: dict[str, tuple[str, str | None, str | None]] = {}
        self._writers: dict[str, LogWriter] = {}
        self._writing = asyncio.Lock()
        gang.join(self)

    def observe(self, item: Manifest) -> None:
        if item.get("kind") == self._given.kind:
            self._object = item
        elif names.HELPER not in item["metadata"]["labels"]:
            self._pods[item["metadata"]["uid"]] = item
        self.wake()

    @property
    def _live_pods(self) -> dict[str, Manifest]:
        pods = self.context.cluster.pods.of(self._job.id).values()
        return {pod["metadata"]["uid"]: pod for pod in pods if self._is_of_this_attempt(pod)}

    def _is_of_this_attempt(self, item: Manifest) -> bool:
        return bool(item["metadata"].get("labels", {}).get(names.ATTEMPT) == str(self._job.attempt))

    async def _drive(self) -> None:
        self._record = await self.load_record(self._record_key) or self._record
        await self.until(lambda: True)
        self._pods |= self._live_pods
        listed = self.context.cluster.objects.of(self._job.id).get(self._name)
        self._object = listed if listed and self._is_of_this_attempt(listed) else self._object
        for task, state in self._record["tasks"].items():
            if state["uid"] not in (*self._pods, *self._record["drained"]):
                await self._mark_a_gap(task)
                await self._save(drained=[*self._record["drained"], state["uid"]])
        if "endings" not in self._record:
            ending = await self._live()
            self.is_alive = False
            await self.until(lambda: self._is_drained() or self.has_lasted("draining", True, _DRAIN_TIMEOUT))
            await self._save(endings=self._endings(ending))
        await self.retry("delete its object", lambda: self.context.api.delete(self._path))
        await self._remove_pods()
        await self.retry("delete what its pods shared", partial(self._gang.leave, self))
        await self.retry("report its end", partial(asyncio.to_thread, self._report))

    async def _live(self) -> Ending:
        if not self._record.get("created"):
            if ending := await self.create(f"its {self._given.kind}", self._create):
                return ending
            await self._save(created=True)
        return await self.until(self._step)

    async def _create(self) -> None:
        await self._gang.create_shared()
        await self.context.api.create(self._gang.rendering["object"], self._gang.rendering["path"])
        if self._given.names_itself and not self._is_of_this_attempt(
            await self.context.api.call("GET", self._path)
        ):
            raise Unavailable("that of an earlier attempt is still being deleted")

    def _step(self) -> Ending | None:
        kind, cluster, settings = self._given.kind, self.context.cluster, self.context.config.settings
        self._follow_pods()
        is_up = any(pod["status"].get("phase") != "Pending" for pod in self._pods.values())
        if is_up and not self._has_started:
            self._has_started, self.last_output_at = True, time.time()
            self.context.report([Started(key, time.time()) for key in self._keys.values()])
        succeeded, failed = self._given.rules()
        if self._object and holds(str(failed), self._object):
            problem = f"failed with its {kind}: {_message(self._object, self._gang.masker) or failed}"
            return ended(at=self._finished_at(), cause="object_failed", problem=problem)
        if self._object and holds(str(succeeded), self._object):
            return ended(at=self._finished_at(), exit_code=0)
        if self.stopping:
            return ended(stopped=True)
        watch = cluster.kinds.get(kind)
        unwatched = watch.error if watch else f"{kind} is no longer allowed here"
        is_missing = not unwatched and self._name not in cluster.objects.of(self._job.id)
        # An object that has only just been made may not have reached the watch yet.
        if self.has_lasted("missing", is_missing, 0 if self._object else _DRAIN_TIMEOUT):
            return ended(lost=f"its {kind} was deleted")
        self.is_alive = True
        hindrance = next(filter(None, map(status.waiting_reason, self._live_pods.values())), "")
        no_pods = "" if self._pods else f"no operator has made pods for its {kind} yet"
        self.set_blocker("start", unwatched or hindrance or no_pods)
        if unusable := next(filter(status.image_is_unusable, self._live_pods.values()), None):
            return ended(cause="bad_image", problem=f"could not start: {status.pull_failure(unusable)}")
        pending = [uid for uid, pod in self._live_pods.items() if pod["status"].get("phase") == "Pending"]
        waits = [self.has_lasted(uid, True, settings.start_timeout) for uid in pending]
        if self.has_lasted("start", not self._has_started, settings.start_timeout) or any(waits):
            late = f"its pods did not come up within {format_duration(settings.start_timeout)}"
            return ended(lost=f"{late}: {self.blocker}" if self.blocker else late)
        return None

    def seen_running(self) -> float | None:
        """Follows the wall clock once it has caught up after a suspend, since these pods keep no timeout."""
        steady, now = super().seen_running(), time.time()
        return now if steady and now - self.context.heartbeat.awake.since > _READ_TIMEOUT else steady

    def _finished_at(self) -> float:
        """Returns when the last pod ended, since the server may have been away."""
        ends = (
            status.finished_at(self._ended(task)) or time.time() for task in self._keys if self._pod_of(task)
        )
        return max(ends, default=time.time())

    def _follow_pods(self) -> None:
        """Gives each new pod to a task of its role: one that has had none, or else one whose pod is done."""
        tasks, drained = self._record["tasks"], self._record["drained"]
        names_by_uid = {uid: pod["metadata"]["name"] for uid, pod in self._pods.items()}
        for uid, pod in sorted(
            self._pods.items(), key=lambda item: (len(name := names_by_uid[item[0]]), name)
        ):
            if uid in drained:
                continue
            task = next((name for name, state in tasks.items() if state["uid"] == uid), None)
            if task is None:
                role = pod["metadata"]["labels"].get(names.ROLE)
                free = (
                    name
                    for name, key in self._keys.items()
                    if names.slug(key.role) == role
                    and (name not in tasks or self._is_done(tasks[name]["uid"]))
                )
                if (task := min(free, key=lambda name: name in tasks, default=None)) is None:
                    continue
                tasks[task] = {"uid": uid, "written": tasks.get(task, {}).get("written", 0), "cursor": {}}
            self.once(f"log {uid}", partial(self._copy_log, task, uid))

    def _is_done(self, uid: str) -> bool:
        return uid in self._record["drained"] or uid not in self._pods

    def _is_drained(self) -> bool:
        """Returns whether every finished pod's log is copied. Others are followed until they are gone."""
        self._follow_pods()
        return all(self._is_done(uid) for uid, pod in self._pods.items() if status.has_finished(pod))

    async def _copy_log(self, task: str, uid: str) -> None:
        pause, is_whole = 0.1, False
        while uid in self._live_pods:
            pod = self._pods[uid]
            container, was_over = self._main_container(task), status.has_finished(pod)
            run = status.of_container(pod, container).get("containerID")
            is_whole = run is None
            try:
                if run:
                    await self._read_log(task, pod, container, run, to_the_end=was_over)
                    pause, is_whole = 0.1, True
                self.set_blocker(f"log {task}", "")
                if was_over:
                    break
            except (Unavailable, OSError) as error:
                if pause >= 1 and not isinstance(error, TimedOut | TimeoutError):
                    self.set_blocker(f"log {task}", f"cannot copy the log of {task} yet: {error}")
                # The log of a pod that is being deleted goes first, after its stream has ended by itself.
                is_whole = pause < 1 and "deletionTimestamp" in pod["metadata"]
            await asyncio.sleep(pause := min(pause * 2, 1.0))
        self.set_blocker(f"log {task}", "")
        if not is_whole:
            await self._mark_a_gap(task)
        await self._save(drained=[*self._record["drained"], uid])

    async def _mark_a_gap(self, task: str) -> None:
        line = b"[rota: gap: output may be missing here, because its pod went before its log was read]\n"
        await self.retry("write its log", partial(self._write, task, line, Cursor()))

    def _main_container(self, task: str) -> str:
        """Returns the template's first container, since an injected sidecar may come first in the pod."""
        template = next(each for each in self._templates if each.role == self._keys[task].role)
        pod = at(self._manifest, template.path) if self._given.kind != SPARK else self._pod_of(task)["spec"]
        names_in_it = [str(container.get("name")) for container in pod["containers"]]
        return next((name for name in names_in_it if name.startswith("spark-kubernetes")), names_in_it[0])

    async def _read_log(
        self, task: str, pod: Manifest, container: str, run: str, *, to_the_end: bool
    ) -> None:
        cursor = Cursor(**self._record["tasks"][task]["cursor"])
        cursor = cursor if cursor.container == run else Cursor(run)
        query = {"container": container, "follow": "true", "timestamps": "true"}
        query |= {"sinceTime": cursor.second} if cursor.second else {}
        reader = LogReader(cursor, self._gang.masked)
        path = pod_path(self._gang.namespace, pod["metadata"]["name"])
        async with self.context.api.stream(f"{path}/log", _READ_TIMEOUT, **query) as stream:
            while data := await stream.read(_READ_BYTES):
                await self._write(task, reader.feed(data), cursor)
                await asyncio.sleep(self.context.stores.storage.linger)
        if to_the_end:
            await self._write(task, reader.finish(), cursor)

    async def _write(self, task: str, data: bytes, cursor: Cursor) -> None:
        if not data:
            return
        key, state, storage = self._keys[task], self._record["tasks"][task], self.context.stores.storage
        log = log_key(key.job_id, key.attempt, task)
        self.context.term.check()
        writer = self._writers.setdefault(task, LogWriter(storage, log, is_timed=len(self._keys) > 1))
        await asyncio.to_thread(writer.write, state["written"], data)
        await asyncio.to_thread(storage.sync_log, log)
        state |= {"written": state["written"] + len(data), "cursor": asdict(cursor)}
        self.last_output_at = time.time()
        if values := ValueScanner().feed(data):
            self.context.report([Reported(key, self.last_output_at, values)])
        await self._save(values=dict(list((self._record["values"] | values).items())[:MAX_VALUES]))

    async def _save(self, **changes: object) -> None:
        self._record |= changes
        async with self._writing:
            await self.save_record(self._record_key, deepcopy(self._record))

    async def _remove_pods(self) -> None:
        """Deletes the pods, since an operator may leave them to the garbage collector or not own them."""

        async def remove(name: str, grace: int) -> None:
            delete = partial(
                self.context.api.delete, pod_path(self._gang.namespace, name), gracePeriodSeconds=grace
            )
            await self.retry("delete its pods", delete)

        def are_gone() -> bool:
            self._follow_pods()
            grace = math.ceil(self._job.spec.grace) or 1
            is_late = self.has_lasted("deleting", True, grace + self.context.config.settings.node_timeout)
            for uid, pod in self._live_pods.items():
                removal = partial(remove, pod["metadata"]["name"], 0 if is_late else grace)
                self.once(f"delete {uid} {is_late}", removal)
            return not self._live_pods

        await self.until(are_gone)

    def _endings(self, ending: Ending) -> dict[str, Ending]:
        """Returns each task's ending. A failure goes to the first pod that failed, or else the first task."""
        pods = {task: self._pod_of(task) for task in self._keys}
        codes = {task: self._ended(task).get("exitCode") if pod else None for task, pod in pods.items()}
        culprit = next((task for task, code in codes.items() if code), next(iter(self._keys)))
        endings: dict[str, Ending] = {}
        for task, pod in pods.items():
            shares_it = task == culprit or ending.get("exit_code") == 0
            own = {"exit_code": 0} if codes[task] == 0 else {"stopped": True}
            endings[task] = (
                {"exit_code": codes[task], **ending} if shares_it else {"at": ending["at"] + 0.001, **own}
            )
            snapshot = {"object": self._object} if task == next(iter(self._keys)) and self._object else {}
            masked = status.without_secrets(pod.get("status", {}) | snapshot, self._gang.masker)
            endings[task]["status"] = masked or None
        return endings

    def _ended(self, task: str) -> Manifest:
        return dict(status.state(self._pod_of(task), self._main_container(task)).get("terminated", {}))

    def _pod_of(self, task: str) -> Manifest:
        return self._pods.get(self._record["tasks"].get(task, {}).get("uid"), {})

    def _report(self) -> None:
        facts: list[Fact] = []
        for task, ending in self._record["endings"].items():
            key = self._keys[task]
            tail = last_output(self.context.stores.storage, key, 0) if "cause" in ending else b""
            facts += [Reported(key, ending["at"], self._record["values"]), Ended(key, tail=tail, **ending)]
        self.context.report(facts)

    def _report_status(self) -> None:
        facts = []
        for task, key in self._keys.items():
            pod = self._pod_of(task)
            now = (self.blocker, pod.get("spec", {}).get("nodeName"), pod.get("metadata", {}).get("name"))
            if now != self._reported_status.get(task, ("", None, None)):
                self._reported_status[task] = now
                facts.append(Noticed(key, time.time(), *now))
        if facts:
            self.context.report(facts)


def _message(live: Manifest, masker: Masker) -> str:
    """Returns the error message, from where the operators that Rota knows put it."""
    state = live.get("status", {})
    failed = [each for each in state.get("conditions") or [] if each.get("type") in ("Failed", "succeeded")]
    message = state.get("applicationState", {}).get("errorMessage") or (failed and failed[0].get("message"))
    return " ".join(masker.mask(str(message or "")).split())[:600]
