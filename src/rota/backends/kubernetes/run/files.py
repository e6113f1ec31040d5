"""A run's part in its attempt's files: it gets them before it starts, and has them saved when it ends."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from rota.backends.commands import input_trees
from rota.backends.kubernetes.files import sending
from rota.backends.kubernetes.files.live import LivePods
from rota.backends.kubernetes.files.saving import Outcome, Unsaved, off_the_loop
from rota.backends.kubernetes.files.task_files import TaskFiles
from rota.backends.kubernetes.link.api import Unreachable
from rota.backends.kubernetes.link.execute import Result
from rota.backends.kubernetes.link.streams import Keeper
from rota.backends.kubernetes.plan import scripts
from rota.backends.kubernetes.plan.areas import plan_in
from rota.backends.kubernetes.plan.names import OWNER
from rota.backends.kubernetes.run.driver import Driver
from rota.backends.kubernetes.run.gang import Gang
from rota.backends.working import given_trees
from rota.lifecycle.model import RunKey
from rota.store.working import SHARED

SAVING = "save its files"
_LOOK_AGAIN = 5.0
_WARNINGS_TO_A_TASK = 5


class RunFiles:
    def __init__(self, driver: Driver, gang: Gang, key: RunKey) -> None:
        self._driver, self._context, self._gang, self._key = driver, driver.context, gang, key
        self._plan = plan_in(gang.rendering)
        job = gang.job
        self._gate = self._plan["gate"] or ("code" if job.code else "")
        self._has_inputs = bool(input_trees(job) or given_trees(job))
        self.is_gated = bool(self._gate or self._has_inputs)

    def sendings(self, pod: str, containers: list[str]) -> dict[str, Callable[[], Awaitable[Result]]]:
        """What must be sent before it starts, by its name in messages."""
        files = {self._gate: partial(self._send, pod, OWNER in containers)} if self._gate else {}
        inputs = partial(sending.send_inputs, self._context, pod, self._gang.job)
        return files | ({"inputs": inputs} if self._has_inputs else {})

    async def keep_copying(self, pod: str) -> None:
        await self._gang.files.keep_copying(self._files(pod), partial(self._driver.held_up, "copy"))

    async def save(self, pod: str) -> tuple[bool, list[str]]:
        """Whether the job has any files, and warnings. It keeps the pod while some cannot be saved."""
        driver, was_cancelled = self._driver, self._driver.is_cancelled
        try:
            while True:
                # The cancel that stopped the task was not meant to give up its files, but a later one is.
                gives_up = driver.is_removed or (driver.is_cancelled and not was_cancelled)
                try:
                    outcome = await driver.persist(SAVING, partial(self._save, pod, gives_up))
                    return outcome.has_files, outcome.warnings[:_WARNINGS_TO_A_TASK]
                except Unsaved as error:
                    driver.held_up("unsaved", self._advice(error, was_cancelled))
                await asyncio.sleep(_LOOK_AGAIN)
        finally:
            driver.held_up("unsaved", "")

    async def _save(self, pod: str, gives_up: bool) -> Outcome:
        try:
            return await self._gang.files.save_at_the_end(self._files(pod), gives_up=gives_up)
        except EOFError as error:
            raise Unreachable(str(error)) from None

    def _advice(self, problem: Unsaved, was_cancelled: bool) -> str:
        job_id = self._key.job_id
        give_up = f"`rota rm --force {job_id}`" if was_cancelled else f"`rota cancel {job_id}`"
        fix = "have the limit raised" if problem.is_past_the_limit else "make it readable"
        return (
            f"its command has ended, and its pod is kept because {problem}. To go on, {fix}, or delete files "
            f"with `rota exec`. `rota download` can still read them, and {give_up} gives them up"
        )

    def _files(self, pod: str) -> TaskFiles:
        keeper = Keeper(asyncio.get_running_loop(), self._context.api, pod)
        return TaskFiles(self._context.stores, self._gang.job, self._key, self._plan, keeper)

    async def _send(self, pod: str, has_owner: bool) -> Result:
        context, job, key, plan = self._context, self._gang.job, self._key, self._plan
        await self._gang.gather_files()
        pods = LivePods(asyncio.get_running_loop(), context.api, context.cluster, context.stores)
        peers = [each for each in self._gang.running if each.task != key.task] if key.restart else []

        def pack() -> sending.Parcel:
            live = pods.folders(job, peers, plan)[1] if peers else {}
            return sending.files_for(context, job, key, plan, live)

        parcel = await off_the_loop(pack)
        shared = plan["areas"].get(SHARED, "")
        waits = "wait" if shared and has_owner else ""
        return await parcel.send(context, pod, scripts.RECEIVE_FILES, waits, self._gate, shared)
