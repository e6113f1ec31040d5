import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from rota.backends.commands import input_trees
from rota.backends.kubernetes.client.api import Unreachable
from rota.backends.kubernetes.client.exec import Result
from rota.backends.kubernetes.client.sidecar import Sidecar
from rota.backends.kubernetes.drivers.driver import Driver
from rota.backends.kubernetes.drivers.gang import Gang
from rota.backends.kubernetes.files import sending
from rota.backends.kubernetes.files.live import LivePods
from rota.backends.kubernetes.files.saving import CannotSave, Outcome, in_transfer_thread
from rota.backends.kubernetes.files.task_files import TaskFiles
from rota.backends.kubernetes.render import scripts
from rota.backends.kubernetes.render.areas import plan_in
from rota.backends.kubernetes.render.names import OWNER
from rota.backends.working_folder import placed_trees
from rota.lifecycle.model import RunKey
from rota.store.files.working_folders import SHARED

SAVING = "save its files"
_RETRY_SECONDS = 5.0
_MAX_WARNINGS = 5


class RunFiles:
    def __init__(self, driver: Driver, gang: Gang, key: RunKey) -> None:
        self._driver, self._context, self._gang, self._key = driver, driver.context, gang, key
        self._plan = plan_in(gang.rendering)
        job = gang.job
        self._gate = self._plan["gate"] or ("code" if job.code else "")
        self._has_inputs = bool(input_trees(job) or placed_trees(job))
        self.is_gated = bool(self._gate or self._has_inputs)

    def uploads(self, pod: str, containers: list[str]) -> dict[str, Callable[[], Awaitable[Result]]]:
        """Returns the uploads that the task needs before it starts, by their names in messages."""
        files = {self._gate: partial(self._send, pod, OWNER in containers)} if self._gate else {}
        inputs = partial(sending.send_inputs, self._context, pod, self._gang.job)
        return files | ({"inputs": inputs} if self._has_inputs else {})

    async def keep_copying(self, pod: str) -> None:
        await self._gang.files.keep_copying(self._files(pod), partial(self._driver.set_blocker, "copy"))

    async def save(self, pod: str) -> tuple[bool, list[str]]:
        """Saves the files, waiting while some cannot be saved. Returns whether any exist, and warnings."""
        driver, was_cancelled = self._driver, self._driver.is_cancelled
        try:
            while True:
                # The cancel that stopped the task was not meant to give up its files, but a later one is.
                gives_up = driver.is_removed or (driver.is_cancelled and not was_cancelled)
                try:
                    outcome = await driver.retry(SAVING, partial(self._save, pod, gives_up))
                    return outcome.has_files, outcome.warnings[:_MAX_WARNINGS]
                except CannotSave as error:
                    driver.set_blocker("unsaved", self._advice(error, was_cancelled))
                await asyncio.sleep(_RETRY_SECONDS)
        finally:
            driver.set_blocker("unsaved", "")

    async def _save(self, pod: str, gives_up: bool) -> Outcome:
        try:
            return await self._gang.files.save_at_the_end(self._files(pod), gives_up=gives_up)
        except EOFError as error:
            raise Unreachable(str(error)) from None

    def _advice(self, problem: CannotSave, was_cancelled: bool) -> str:
        job_id = self._key.job_id
        give_up = f"`rota rm --force {job_id}`" if was_cancelled else f"`rota cancel {job_id}`"
        fix = "have the limit raised" if problem.is_past_the_limit else "make it readable"
        return (
            f"its command has ended, and its pod is kept because {problem}. To go on, {fix}, or delete files "
            f"with `rota exec`. `rota download` can still read them, and {give_up} gives them up"
        )

    def _files(self, pod: str) -> TaskFiles:
        sidecar = Sidecar(asyncio.get_running_loop(), self._context.api, pod)
        return TaskFiles(self._context.stores, self._gang.job, self._key, self._plan, sidecar)

    async def _send(self, pod: str, has_owner: bool) -> Result:
        context, job, key, plan = self._context, self._gang.job, self._key, self._plan
        await self._gang.gather_files()
        pods = LivePods(asyncio.get_running_loop(), context.api, context.cluster, context.stores)
        peers = [each for each in self._gang.running if each.task != key.task] if key.restart else []

        def pack() -> sending.Upload:
            live = pods.folders(job, peers, plan)[1] if peers else {}
            return sending.files_for(context, job, key, plan, live)

        upload = await in_transfer_thread(pack)
        shared = plan["areas"].get(SHARED, "")
        waits = "wait" if shared and has_owner else ""
        return await upload.send(context, pod, scripts.RECEIVE_FILES, waits, self._gate, shared)
