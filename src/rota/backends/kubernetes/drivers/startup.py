"""Brings a pod from its creation to the start of its command, or says why it will not get there."""

import asyncio
from contextlib import suppress

from rota.backends.kubernetes.client import status
from rota.backends.kubernetes.client.api import pod_path
from rota.backends.kubernetes.client.exec import execute
from rota.backends.kubernetes.client.status import Ending, ended
from rota.backends.kubernetes.drivers.driver import Driver
from rota.backends.kubernetes.drivers.files import RunFiles
from rota.backends.kubernetes.drivers.gang import Gang
from rota.backends.kubernetes.render import scripts
from rota.backends.kubernetes.render.names import SIDECAR, TASK_CONTAINER
from rota.backends.kubernetes.settings import Manifest
from rota.errors import Unavailable
from rota.lifecycle.model import RunKey
from rota.text import format_duration

_SLOW_START = 10.0
_PEER_WAIT_EXTRA = 30.0
"""A pod that only waits for its peers waits this much longer, so that theirs is the error reported."""


class PodStartup:
    def __init__(self, run: Driver, gang: Gang, key: RunKey, files: RunFiles, *, is_pooled: bool) -> None:
        self._run, self._gang, self._key, self._files = run, gang, key, files
        self._settings, self._api = run.context.config.settings, run.context.api
        self._waits_for_a_pool = is_pooled
        self._is_up = False

    def observe(self, pod: Manifest) -> None:
        self._is_up = status.runs(pod, TASK_CONTAINER)

    def failure(self, pod: Manifest) -> Ending | None:
        """Reports what blocks the pod, and returns an ending once there is no point in waiting."""
        run, settings = self._run, self._settings
        self.observe(pod)
        is_slow = run.has_lasted("slow", not self._is_up, _SLOW_START)
        if is_slow and (failed := run.once("events", lambda: self._read_events(pod))):
            return failed
        run.set_blocker("start", status.waiting_reason(pod))
        if failure := status.pull_failure(pod):
            if status.image_is_unusable(pod):
                return ended(cause="bad_image", problem=f"could not start: {failure}")
            if run.has_lasted("pull", True, settings.pull_timeout):
                return ended(cause="image_pull", problem=f"could not start: {failure}")
        # There was room for the pod, unless it waits for a pool to grow or is in another scheduler's hands.
        had_room = not (settings.scheduler or self._waits_for_a_pool)
        if run.has_lasted("schedule", had_room and status.unschedulable(pod), settings.schedule_timeout):
            return ended(lost=status.unschedulable(pod))
        only_waits = self._gang.all_up.missing and self._key not in self._gang.all_up.missing
        if run.has_lasted("start", True, settings.start_timeout + (_PEER_WAIT_EXTRA if only_waits else 0)):
            late = f"its pod did not come up within {format_duration(settings.start_timeout)}"
            return ended(lost=f"{late}: {run.blocker}" if run.blocker else late)
        return None

    async def open_gates(self, pod: Manifest) -> Ending | None:
        """Sends in the task's files and waits for its peers. Returns None once its command may start."""
        run, gang = self._run, self._gang
        path = pod_path(gang.namespace, pod["metadata"]["name"])
        containers = [each["name"] for each in pod["spec"]["containers"]]
        for what, send in self._files.uploads(path, containers).items():
            sent = await run.retry(f"send its {what}", send)
            if sent.code == 127:
                problem = f"could not start: its image needs tar: {sent.output}"
                return ended(cause="bad_image", problem=problem)
            if sent.code:
                return ended(lost=f"its {what} could not be unpacked: {sent.output}")
        if gang.hosts:
            await gang.all_up.arrive_and_wait(self._key)
            await run.retry("look its peers up", lambda: self._resolve(path))
            await gang.all_resolved.arrive_and_wait(self._key)
            await run.retry("start it", lambda: execute(self._api, path, SIDECAR, scripts.OPEN_PEERS_GATE))
        return None

    async def _read_events(self, pod: Manifest) -> Ending | None:
        """Polls the pod's events, which alone report a volume that cannot be mounted or a slow pull."""
        pause, metadata = _SLOW_START, pod["metadata"]
        try:
            while not self._is_up:
                with suppress(Unavailable):
                    events = await self._api.events_of(self._gang.namespace, metadata["name"])
                    if missing := status.missing_folder(events):
                        return ended(cause="missing_folder", problem=f"could not start: {missing}")
                    self._run.set_blocker("events", status.latest_event(events))
                await asyncio.sleep(pause := pause * 1.5)
        finally:
            self._run.set_blocker("events", "")
        return None

    async def _resolve(self, path: str) -> None:
        hosts = "".join(f"{host}\n" for host in self._gang.hosts.values()).encode()
        result = await execute(self._api, path, SIDECAR, scripts.RESOLVE, feed=iter([hosts]))
        if result.code:
            raise Unavailable(f"the cluster's DNS does not know {result.output}")
