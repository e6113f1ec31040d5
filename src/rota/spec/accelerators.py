"""Tells accelerators from the other devices that nodes offer, by the names of their resources."""

import re

from rota.spec.models import Resources

_ACCELERATOR = re.compile(r"gpu|npu|tpu|cuda|gaudi|ascend|neuron|^nvidia\.com/")
_NETWORK_DEVICE = re.compile(r"rdma|roce|sriov|hostdev|mlnx|nics?\b|\bib\b|imex")
"""NVIDIA's network operator offers its cards under nvidia.com too."""
_PART_OF_A_DEVICE = re.compile(r"mem|core|percent|ratio|shared")
"""Such resources count parts of one device."""
_OTHER_MAKER = re.compile(r"\b(amd|intel|habana|huawei|google|amazon)\b")


def is_accelerator(resource: str) -> bool:
    return bool(_ACCELERATOR.search(resource.lower()) and not _NETWORK_DEVICE.search(resource.lower()))


def may_be_nvidias(resource: str) -> bool:
    """Accepts any accelerator of no other maker, since plug-ins that share GPUs use names of their own."""
    return is_accelerator(resource) and not _OTHER_MAKER.search(resource)


def count_of(resources: Resources) -> int:
    """Returns how many GPUs or other accelerators a task uses. A fraction of one counts as one."""
    devices = (
        1 if _PART_OF_A_DEVICE.search(name) else amount
        for name, amount in resources.devices.items()
        if is_accelerator(name)
    )
    return max(int(resources.gpu), resources.gpu > 0, *devices)
