"""What this machine has."""

import logging
import os
from typing import Annotated, NamedTuple

import psutil

from rota.scheduler.resources import WHOLE, Node
from rota.spec.fields import Cpu, Section, Size, whole_number

_log = logging.getLogger(__name__)


class LocalSettings(Section):
    """Each overrides what is detected."""

    cpu: Cpu | None = None
    memory: Size | None = None
    gpu: Annotated[int, whole_number(0, 1024)] | None = None


class Machine(NamedTuple):
    node: Node
    devices: list[str]
    """What CUDA calls each GPU."""


def detect(settings: LocalSettings) -> Machine:
    devices = [] if settings.gpu == 0 else _visible_gpus()
    if settings.gpu is not None:
        unnamed = (str(number) for number in range(settings.gpu + len(devices)) if str(number) not in devices)
        devices = [*devices, *unnamed][: settings.gpu]
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    memory = settings.memory or psutil.virtual_memory().total
    return Machine(Node("local", round((settings.cpu or cpus) * WHOLE), memory, len(devices)), devices)


def _visible_gpus() -> list[str]:
    import pynvml

    try:
        pynvml.nvmlInit()
        try:
            numbers = [str(number) for number in range(pynvml.nvmlDeviceGetCount())]
        finally:
            pynvml.nvmlShutdown()
    except pynvml.NVMLError as error:
        _log.info("no NVIDIA GPU: %s", error)
        return []
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    if chosen is None:
        return numbers
    names = dict.fromkeys(name.strip() for name in chosen.split(","))
    return [name for name in names if name in numbers or name.startswith(("GPU-", "MIG-"))]
