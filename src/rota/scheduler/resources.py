"""What tasks need and nodes have. CPUs and GPUs are counted in thousandths, so that sums are exact."""

from collections.abc import Iterable
from dataclasses import dataclass

from rota.spec.models import NativeSpec, Role
from rota.text import format_bytes, plural

WHOLE = 1000


@dataclass(frozen=True)
class Need:
    """Of one task."""

    cpu: int
    memory: int = 0
    gpu: int = 0
    ports: frozenset[int] = frozenset()

    @property
    def devices(self) -> int:
        return -(-self.gpu // WHOLE)

    @property
    def share(self) -> int:
        """Of each of its devices."""
        return min(self.gpu, WHOLE)


@dataclass(frozen=True)
class Node:
    name: str
    cpu: int
    memory: int
    gpus: int = 0

    @property
    def gpu(self) -> int:
        return self.gpus * WHOLE


@dataclass
class Room:
    """What is left of a node."""

    node: Node
    cpu: int
    memory: int
    shares: list[int]
    """What is left of each GPU."""
    taken_ports: set[int]

    @classmethod
    def empty(cls, node: Node) -> "Room":
        return cls(node, node.cpu, node.memory, [WHOLE] * node.gpus, set())

    @property
    def gpu(self) -> int:
        return sum(max(share, 0) for share in self.shares)

    def copy(self) -> "Room":
        return Room(self.node, self.cpu, self.memory, self.shares.copy(), self.taken_ports.copy())

    def devices_for(self, need: Need) -> tuple[int, ...] | None:
        """The GPUs that the task would get, or None if it does not fit. Fractions fill used GPUs first."""
        if need.cpu > self.cpu or need.memory > max(self.memory, 0) or need.ports & self.taken_ports:
            return None
        if not need.gpu:
            return ()
        usable = sorted((left, device) for device, left in enumerate(self.shares) if left >= need.share)
        return tuple(device for _, device in usable[: need.devices]) if len(usable) >= need.devices else None

    def take(self, need: Need, devices: Iterable[int]) -> None:
        self._add(need, devices, -1)
        self.taken_ports |= need.ports

    def give_back(self, need: Need, devices: Iterable[int]) -> None:
        self._add(need, devices, +1)
        self.taken_ports -= need.ports

    def _add(self, need: Need, devices: Iterable[int], sign: int) -> None:
        self.cpu += sign * need.cpu
        self.memory += sign * need.memory
        for device in devices:
            # A task can outlast a setting that gave the node more GPUs.
            if device < len(self.shares):
                self.shares[device] += sign * need.share


def need_of(role: Role) -> Need:
    resources = role.resources
    fixed = (range(port.port, port.port + port.count) for port in role.ports.values() if port.port)
    ports = frozenset(number for numbers in fixed for number in numbers)
    return Need(round(resources.cpu * WHOLE), resources.memory or 0, round(resources.gpu * WHOLE), ports)


def needs_of(spec: NativeSpec) -> tuple[Need, ...]:
    """One for each task, in file order."""
    return tuple(need for role in spec.roles.values() for need in [need_of(role)] * role.replicas)


def format_amount(resource: str, amount: int) -> str:
    return format_bytes(amount) if resource == "memory" else f"{amount / WHOLE:g}"


def describe_amount(resource: str, amount: int) -> str:
    if resource == "memory":
        return f"{format_bytes(amount)} of memory"
    return plural(amount / WHOLE, resource.upper())
