"""Drives one run of a service's replica, which claims its pod instead of creating it."""

import time

from rota.backends.kubernetes.client.api import Rejected
from rota.backends.kubernetes.client.status import Ending
from rota.backends.kubernetes.context import Context
from rota.backends.kubernetes.drivers.gang import Gang
from rota.backends.kubernetes.drivers.pod_run import PodRun
from rota.backends.kubernetes.render import names
from rota.backends.kubernetes.services.workload import Workload
from rota.errors import Unavailable
from rota.lifecycle.model import RunKey, Task


class ReplicaRun(PodRun):
    def __init__(self, context: Context, gang: Gang, key: RunKey, task: Task, *, stopping: bool) -> None:
        super().__init__(context, gang, key, task, stopping=stopping)
        self._workload = Workload(context, gang)
        self._gives_up_at = time.monotonic() + self._settings.start_timeout
        self._is_draining = False

    def drain(self) -> None:
        self._is_draining = True
        self.wake()

    async def _create(self) -> None:
        await self._gang.create_shared()
        try:
            await self._workload.claim_a_pod(lambda: self._exists)
        except Unavailable as error:
            if type(error) is Unavailable and not self.error and time.monotonic() > self._gives_up_at:
                raise Rejected(408, str(error)) from None
            raise

    def _step(self) -> Ending | None:
        if self._is_draining:
            change = {"metadata": {"labels": {names.SERVING: None}}}
            action = "take its pod out of the Service"
            self.once(action, lambda: self.retry(action, lambda: self.context.api.patch(self._path, change)))
        return super()._step()

    async def _remove(self) -> None:
        await super()._remove()
        await self.retry("scale its Deployment down", self._workload.shrink)
