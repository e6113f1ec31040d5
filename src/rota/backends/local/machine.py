import os
from typing import NamedTuple

import psutil

from rota.backends.local import gpus
from rota.backends.local.settings import LocalSettings
from rota.scheduler.resources import WHOLE, Node


class Machine(NamedTuple):
    node: Node
    devices: list[str]


def detect(settings: LocalSettings) -> Machine:
    devices, model, links = gpus.NONE if settings.gpu == 0 else gpus.detect()
    if settings.gpu is not None:
        unnamed = (str(number) for number in range(settings.gpu + len(devices)) if str(number) not in devices)
        devices = [*devices, *unnamed][: settings.gpu]
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    memory = settings.memory or psutil.virtual_memory().total
    millicpus, model = round((settings.cpu or cpus) * WHOLE), settings.gpu_model or model
    links = links if len(links) >= len(devices) else ()
    return Machine(Node("local", millicpus, memory, len(devices), gpu_model=model, links=links), devices)
