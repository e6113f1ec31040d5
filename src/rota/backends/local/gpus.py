import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import pynvml

from rota.scheduler.gpu_topology import Links

_log = logging.getLogger(__name__)

_NVLINK = 1000
"""NVLink outranks any path over PCIe, which the library ranks from 0, the nearest, to 50."""


class Gpus(NamedTuple):
    devices: list[str]
    """CUDA knows the GPUs by these names."""
    model: str = ""
    """The model is empty unless all the GPUs are of the same one."""
    links: Links = ()


NONE = Gpus([])
Users = dict[tuple[str, str], set[int]]


@contextmanager
def _library() -> Iterator[None]:
    pynvml.nvmlInit()
    try:
        yield
    finally:
        pynvml.nvmlShutdown()


def detect() -> Gpus:
    try:
        with _library():
            devices = _visible(_numbers())
            with suppress(pynvml.NVMLError):
                return _described(devices)
            return Gpus(devices)
    except pynvml.NVMLError as error:
        _log.info("no NVIDIA GPU: %s", error)
        return NONE


def use_of(devices: Iterable[str]) -> dict[str, tuple[int, int]]:
    """Returns the utilisation, in per cent, and the used memory of each GPU that reports them."""
    found: dict[str, tuple[int, int]] = {}
    if wanted := set(devices):
        with suppress(pynvml.NVMLError), _library():
            for name in wanted:
                with suppress(pynvml.NVMLError):
                    handle = _handle(name)
                    found[name] = pynvml.nvmlDeviceGetUtilizationRates(handle).gpu, _memory_used(handle)
    return found


def users_by_gpu() -> Users:
    """Returns the processes that compute on each GPU that reports them, by the GPU's number and UUID."""
    found: Users = {}
    with suppress(pynvml.NVMLError), _library():
        for number, uuid in _uuids(_numbers()).items():
            with suppress(pynvml.NVMLError):
                processes = pynvml.nvmlDeviceGetComputeRunningProcesses(_handle(number))
                found[number, uuid] = {each.pid for each in processes}
    return found


def _numbers() -> list[str]:
    return [str(number) for number in range(pynvml.nvmlDeviceGetCount())]


def _memory_used(handle: Any) -> int:
    """Leaves out what the driver reserves, as nvidia-smi does, unless the driver is too old to tell."""
    with suppress(pynvml.NVMLError):
        return int(pynvml.nvmlDeviceGetMemoryInfo(handle, pynvml.nvmlMemory_v2).used)
    return int(pynvml.nvmlDeviceGetMemoryInfo(handle).used)


def _handle(name: str) -> Any:
    if name.isdigit():
        return pynvml.nvmlDeviceGetHandleByIndex(int(name))
    return pynvml.nvmlDeviceGetHandleByUUID(name)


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
    found = {}
    for number in numbers:
        with suppress(pynvml.NVMLError):
            found[number] = pynvml.nvmlDeviceGetUUID(_handle(number))
    return found


def _described(devices: list[str]) -> Gpus:
    handles = list(map(_handle, devices))
    models = Counter(map(pynvml.nvmlDeviceGetName, handles))
    links = tuple(tuple(0 if one is other else _speed(one, other) for other in handles) for one in handles)
    return Gpus(devices, next(iter(models)) if len(models) == 1 else "", links)


def _speed(one: Any, other: Any) -> int:
    with suppress(pynvml.NVMLError):
        status = pynvml.nvmlDeviceGetP2PStatus(one, other, pynvml.NVML_P2P_CAPS_INDEX_NVLINK)
        if status == pynvml.NVML_P2P_STATUS_OK:
            return _NVLINK
    with suppress(pynvml.NVMLError):
        return int(pynvml.NVML_TOPOLOGY_SYSTEM - pynvml.nvmlDeviceGetTopologyCommonAncestor(one, other))
    return 0
