"""This machine's GPUs, as NVIDIA's management library tells of them."""

import logging
import os
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from rota.scheduler.links import Links

_log = logging.getLogger(__name__)

_NVLINK = 1000
"""Worth more than any path over PCIe, which the library ranks from 0, the nearest, to 50."""


class Gpus(NamedTuple):
    devices: list[str]
    """What CUDA calls each."""
    model: str = ""
    """Empty unless all are of one."""
    links: Links = ()


NONE = Gpus([])


def detect() -> Gpus:
    import pynvml

    try:
        pynvml.nvmlInit()
        try:
            devices = _visible([str(number) for number in range(pynvml.nvmlDeviceGetCount())])
            with suppress(pynvml.NVMLError):
                return _described(devices)
            return Gpus(devices)
        finally:
            pynvml.nvmlShutdown()
    except pynvml.NVMLError as error:
        _log.info("no NVIDIA GPU: %s", error)
        return NONE


def use_of(devices: Iterable[str]) -> dict[str, tuple[int, int]]:
    """How busy each is, in per cent, and how much of its memory is taken. Some cannot say."""
    import pynvml

    found: dict[str, tuple[int, int]] = {}
    if not (wanted := set(devices)):
        return found
    with suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
        for name in wanted:
            with suppress(pynvml.NVMLError):
                handle = _handle(name)
                found[name] = pynvml.nvmlDeviceGetUtilizationRates(handle).gpu, _memory_used(handle)
        pynvml.nvmlShutdown()
    return found


def users_by_gpu() -> dict[tuple[str, str], set[int]]:
    """The processes that compute on each of the machine's GPUs, by its number and UUID. Some cannot say."""
    import pynvml

    found: dict[tuple[str, str], set[int]] = {}
    with suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
        try:
            for gpu in _uuids([str(number) for number in range(pynvml.nvmlDeviceGetCount())]).items():
                with suppress(pynvml.NVMLError):
                    found[gpu] = {
                        each.pid for each in pynvml.nvmlDeviceGetComputeRunningProcesses(_handle(gpu[0]))
                    }
        finally:
            pynvml.nvmlShutdown()
    return found


def _memory_used(handle: Any) -> int:
    """Without what the driver reserves for itself, as in nvidia-smi. An old driver cannot tell them apart."""
    import pynvml

    with suppress(pynvml.NVMLError):
        return int(pynvml.nvmlDeviceGetMemoryInfo(handle, pynvml.nvmlMemory_v2).used)
    return int(pynvml.nvmlDeviceGetMemoryInfo(handle).used)


def _handle(name: str) -> Any:
    import pynvml

    return (
        pynvml.nvmlDeviceGetHandleByIndex(int(name))
        if name.isdigit()
        else pynvml.nvmlDeviceGetHandleByUUID(name)
    )


def _visible(numbers: list[str]) -> list[str]:
    """Like CUDA, it takes the start of a UUID for the whole, and stops at a name that is no GPU's."""
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    if chosen is None:
        return numbers
    uuids = _uuids(numbers) if "GPU-" in chosen else {}
    found: dict[str, str] = {}
    for name in map(str.strip, chosen.split(",")):
        meant = [number for number, uuid in uuids.items() if uuid.lower().startswith(name.lower())]
        if name in numbers or name.startswith("MIG-"):
            found.setdefault(name, name)
        elif name.startswith("GPU-") and len(meant) == 1:
            found.setdefault(meant[0], uuids[meant[0]])
        else:
            break
    return list(found.values())


def _uuids(numbers: list[str]) -> dict[str, str]:
    import pynvml

    found = {}
    for number in numbers:
        with suppress(pynvml.NVMLError):
            found[number] = pynvml.nvmlDeviceGetUUID(_handle(number))
    return found


def _described(devices: list[str]) -> Gpus:
    import pynvml

    handles = list(map(_handle, devices))
    models = Counter(map(pynvml.nvmlDeviceGetName, handles))
    links = tuple(tuple(0 if one is other else _speed(one, other) for other in handles) for one in handles)
    return Gpus(devices, next(iter(models)) if len(models) == 1 else "", links)


def _speed(one: Any, other: Any) -> int:
    import pynvml

    with suppress(pynvml.NVMLError):
        if (
            pynvml.nvmlDeviceGetP2PStatus(one, other, pynvml.NVML_P2P_CAPS_INDEX_NVLINK)
            == pynvml.NVML_P2P_STATUS_OK
        ):
            return _NVLINK
    with suppress(pynvml.NVMLError):
        return int(pynvml.NVML_TOPOLOGY_SYSTEM - pynvml.nvmlDeviceGetTopologyCommonAncestor(one, other))
    return 0
