"""Reads the CSV files of nodes, queues and jobs into a workload, replacing what it had."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from rota.errors import InvalidInput
from rota.scheduler.constraints import Constraints
from rota.scheduler.requests import Roles
from rota.scheduler.resources import ANYWHERE, WHOLE, Node, ResourceRequest
from rota.scheduler.rules import DEFAULT_QUEUE
from rota.simulator.sheets import Row, Sheet
from rota.simulator.workload import Arrival, Workload
from rota.spec.queues import QueueSpec
from rota.text import quote, suggest

_MIB = 1024**2
_MAX_GPUS = 1024
_MAX_REPLICAS = 10_000
_WORDS = ("name", "queue", "gpu_model", "user", "preemptible")
_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)
_QUOTAS = {"gpu": "guarantee", "ceiling_gpu": "ceiling", "user_limit_gpu": "user_limit"}


def read_nodes(workload: Workload, path: Path) -> None:
    workload.nodes = [
        Node(
            name,
            round(row.number("cpu", most=1e6) * WHOLE),
            round(row.number("memory_mib") * _MIB),
            row.whole("gpu", 0, most=_MAX_GPUS),
            gpu_model=row.text("gpu_model"),
        )
        for name, row in _rows(workload, path, ["name", "cpu", "memory_mib", "gpu"], ["gpu_model"])
    ]


def read_queues(workload: Workload, path: Path) -> None:
    """A queue that is known already keeps the settings that the file does not give."""
    spellings, seen = {name.lower(): name for name in workload.queues}, set()
    for written, row in _rows(workload, path, ["name", "gpu"], ["ceiling_gpu", "user_limit_gpu", "weight"]):
        if (name := spellings.setdefault(written.lower(), written)) in seen:
            raise row.error("name", f"{quote(written)} differs from an earlier one only in letter case")
        seen.add(name)
        spec = workload.queues.get(name) or QueueSpec()
        changes: dict[str, object] = {"weight": row.number("weight", 0, most=1e7) or spec.weight}
        for column, key in _QUOTAS.items():
            if row.text(column):
                changes[key] = getattr(spec, key).model_copy(update={"gpu": row.number(column, most=1e7)})
        spec = workload.queues[name] = spec.model_copy(update=changes)
        if spec.ceiling.gpu is not None and (spec.guarantee.gpu or 0) > spec.ceiling.gpu:
            problem = f"is above the queue's ceiling of {spec.ceiling.gpu:g}; give a `ceiling_gpu`"
            raise row.error("gpu", problem)


def read_jobs(workload: Workload, path: Path, *, with_times: bool) -> None:
    """Reads the jobs. The queues must be known by now."""
    times, more = ["submit_s", "duration_s"], ["user", "priority", "preemptible", "timeout_s"]
    required = ["name", *(times if with_times else ()), "gpu"]
    optional = ["queue", "replicas", "cpu", "memory_mib", "gpu_model", *(() if with_times else times), *more]
    spellings = {name.lower(): name for name in (DEFAULT_QUEUE, *workload.queues)}
    workload.jobs, no_time = [], None if with_times else 0
    for name, row in _rows(workload, path, required, optional):
        queue = row.text("queue") or DEFAULT_QUEUE
        if workload.queues and queue.lower() not in spellings:
            advice = suggest(queue, workload.queues, "queues")
            raise row.error("queue", f"there is no queue {quote(queue)}; {advice}")
        timeout, duration = row.number("timeout_s", 0) or None, row.number("duration_s", no_time)
        workload.jobs.append(
            Arrival(
                name,
                spellings.setdefault(queue.lower(), queue),
                row.number("submit_s", no_time),
                min(duration, timeout or duration),
                _roles(row),
                row.text("user"),
                row.whole("priority", 0, least=-(10**9), most=10**9),
                row.flag("preemptible"),
                timeout,
            )
        )


@cache
def need_for(cpu: float, memory: int, gpu: float, models: tuple[str, ...]) -> ResourceRequest:
    constraints = Constraints(gpu_models=models) if models else ANYWHERE
    return ResourceRequest(round(cpu * WHOLE), memory, round(gpu * WHOLE), constraints=constraints)


def _roles(row: Row) -> Roles:
    gpu = row.number("gpu", 0, most=1e6)
    if gpu % 1 and not 1 / WHOLE <= gpu < 1:
        raise row.error("gpu", f"expected a whole number, or a fraction of one such as 0.5, not {gpu:g}")
    models = tuple(sorted({model.strip() for model in row.text("gpu_model").split("|")} - {""}))
    need = need_for(row.number("cpu", 1, most=1e6), round(row.number("memory_mib", 0) * _MIB), gpu, models)
    return ((need, row.whole("replicas", 1, least=1, most=_MAX_REPLICAS)),)


def _rows(
    workload: Workload, path: Path, required: Sequence[str], optional: Sequence[str]
) -> Iterator[tuple[str, Row]]:
    numeric = [each for each in (*required, *optional) if each not in _WORDS]
    sheet = Sheet(path, required, optional, numeric=numeric)
    workload.warnings += sheet.warnings
    names, gpus = set[str](), 0.0
    for row in sheet:
        name, gpu = row.text("name"), row.number("gpu", 0)
        # A job may be called `sum`, so the name alone does not tell.
        if _TOTAL.fullmatch(name) and gpu and math.isclose(gpu, gpus):
            workload.warnings.append(f"{path}: the row {quote(name)} adds up the others, and is ignored")
            continue
        gpus += gpu
        if not name or name in names:
            raise row.error("name", f"{quote(name)} is used twice; rename one" if name else "is empty")
        names.add(name)
        yield name, row
    if not names:
        raise InvalidInput(f"{path}: there is no row below the header")
