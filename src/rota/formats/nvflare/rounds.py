"""Tracks which clients get each of the server's tasks, and which answer. The launcher loads it from text."""

import random
import threading
from typing import Any
from weakref import WeakSet

from nvflare.apis.controller_spec import TaskCompletionStatus
from nvflare.apis.impl.wf_comm_server import WFCommServer
from nvflare.app_common.workflows.base_model_controller import BaseModelController


class ResultTracker:
    """Counts, for each client, the results that the server's workflows asked for and went on without."""

    def __init__(self, min_clients: int) -> None:
        self._min_clients = min_clients
        self.missed: dict[str, list[str]] = {}
        self.unusable: str | None = None
        self._answered: set[tuple[str, str]] = set()
        self._timed_out: set[tuple[str, str]] = set()
        self._short: list[tuple[str, int, set[str]]] = []
        self._open: list[Any] = []
        self._lock = threading.Lock()
        for method in ("broadcast", "relay"):
            setattr(WFCommServer, method, self._counting(getattr(WFCommServer, method)))

    def _counting(self, schedule: Any) -> Any:
        def counted(communicator: Any, task: Any, *args: Any, **kwargs: Any) -> None:
            schedule(communicator, task, *args, **kwargs)
            self.count(task)

        return counted

    def count(self, *new: Any) -> None:
        """Counts the tasks that have ended, and drops them, since each holds a model."""
        with self._lock:
            tasks, self._open = [*self._open, *new], []
            for task in tasks:
                if (status := task.completion_status) is None:
                    self._open.append(task)
                elif status == TaskCompletionStatus.ERROR:
                    self.unusable = f"its task {task.name} ended in an error: {task.exception!r}"
                elif status.name in ("OK", "TIMEOUT", "CLIENT_DEAD"):
                    answered = {each.client.name for each in task.client_tasks if each.result_received_time}
                    self._answered |= {(name, task.name) for name in answered}
                    absent = set(task.targets) - answered
                    if status.name != "OK" and len(answered) < self._min_clients <= len(task.targets):
                        self._short.append((task.name, len(answered), absent))
                    for name in absent:
                        self.missed.setdefault(name, []).append(task.name)
                        if status == TaskCompletionStatus.TIMEOUT:
                            self._timed_out.add((name, task.name))

    def complaint(self, client: str) -> str:
        """Returns why the client should fail, if it should. A slow one may be skipped, but not always."""
        for task in self.missed.get(client, ()):
            if (client, task) in self._timed_out or (client, task) not in self._answered:
                return f"the server went on without its result for the task {task}"
        return ""

    def shortfall(self, gone: set[str]) -> str:
        """Returns why the server should fail, if it should, in place of a site that left and so cannot."""
        for task, results, absent in self._short:
            if names := ", ".join(sorted(absent & gone)):
                had = f"{results} of the {self._min_clients} results that min_clients asks for"
                return f"{names} left, so the task {task} had {had}"
        return ""


class Sampling:
    """Keeps clients that have left out of samples, and replaces one that leaves after it was drawn."""

    def __init__(self, engine: Any, gone: set[str], meta: dict[str, Any]) -> None:
        self._everyone, self._gone, self._meta = engine.get_clients, gone, meta
        self._drawn: set[str] = set()
        self._tasks: WeakSet[Any] = WeakSet()
        self._lock = threading.Lock()
        sample, broadcast = BaseModelController.sample_clients, WFCommServer.broadcast

        def sampling(*args: Any, **keys: Any) -> Any:
            self._drawn = set(names := sample(*args, **keys))
            return names

        def broadcasting(communicator: Any, task: Any, *args: Any, **keys: Any) -> None:
            broadcast(communicator, task, *args, **keys)
            # A task for clients that the workflow chose by name is for them alone.
            self.replace_departed(*[task] if set(task.targets) == self._drawn else [])

        BaseModelController.sample_clients, WFCommServer.broadcast = sampling, broadcasting
        engine.get_clients = self._clients

    def _clients(self) -> Any:
        """Returns the remaining clients, or all if too few remain, so that NVFlare stops the run."""
        present = [each for each in self._everyone() if each.name not in self._gone]
        is_enough = len(present) >= self._meta["min_clients"]
        can_go_on = is_enough and self._gone.isdisjoint(self._meta.get("mandatory_clients") or ())
        return present if can_go_on else self._everyone()

    def replace_departed(self, *new: Any) -> None:
        with self._lock:
            self._tasks.update(new)
            for task in [each for each in self._tasks if each.completion_status is None]:
                answered = {each.client.name for each in task.client_tasks if each.result_received_time}
                spare = list({each.name for each in self._everyone()}.difference(self._gone, task.targets))
                for index, name in enumerate(task.targets):
                    if spare and name in self._gone and name not in answered:
                        task.targets[index] = other = spare.pop(random.randrange(len(spare)))
                        print(f"{name} has left, so its task {task.name} goes to {other}", flush=True)
