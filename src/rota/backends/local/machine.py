"""What this machine has."""

import os
from typing import Annotated, NamedTuple

import psutil

from rota.backends.local import gpus
from rota.scheduler.resources import WHOLE, Node
from rota.spec.cluster import AbsolutePath
from rota.spec.fields import Cpu, Line, Section, Size, whole_number


class LocalSettings(Section):
    """The first four override what is detected."""

    cpu: Cpu | None = None
    memory: Size | None = None
    gpu: Annotated[int, whole_number(0, 1024)] | None = None
    gpu_model: Line | None = None
    trusted_users: bool = False
    """Everybody's tasks run as the server's own user, and can read all that it can."""
    task_folder: AbsolutePath = "/var/lib/rota-tasks"
    """For the files of tasks that run as other users, who cannot enter the home."""


class Machine(NamedTuple):
    node: Node
    devices: list[str]
    """What CUDA calls each GPU."""


def detect(settings: LocalSettings) -> Machine:
    devices, model, links = gpus.NONE if settings.gpu == 0 else gpus.detect()
    if settings.gpu is not None:
        unnamed = (str(number) for number in range(settings.gpu + len(devices)) if str(number) not in devices)
        devices = [*devices, *unnamed][: settings.gpu]
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    memory = settings.memory or psutil.virtual_memory().total
    node = Node(
        "local",
        round((settings.cpu or cpus) * WHOLE),
        memory,
        len(devices),
        gpu_model=settings.gpu_model or model,
        links=links if len(links) >= len(devices) else (),
    )
    return Machine(node, devices)
