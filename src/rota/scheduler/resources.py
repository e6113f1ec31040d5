"""What tasks need and nodes have. CPUs and GPUs are counted in thousandths, so that sums are exact."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from rota.scheduler.constraints import Constraints, Taint, is_model
from rota.spec.models import Role
from rota.text import format_bytes, plural

WHOLE = 1000
BASIC = ("gpu", "cpu", "memory")
ANYWHERE = Constraints()


@dataclass(frozen=True)
class Need:
    """Of one task."""

    cpu: int
    memory: int = 0
    gpu: int = 0
    ports: frozenset[int] = frozenset()
    others: tuple[tuple[str, int], ...] = ()
    """Whatever else nodes count, such as other accelerators."""
    constraints: Constraints = ANYWHERE

    @property
    def devices(self) -> int:
        return -(-self.gpu // WHOLE)

    @property
    def share(self) -> int:
        """Of each of its devices."""
        return min(self.gpu, WHOLE)

    def amount(self, resource: str) -> int:
        return int(getattr(self, resource)) if resource in BASIC else dict(self.others).get(resource, 0)


NOTHING = Need(0)


@dataclass(frozen=True)
class Node:
    name: str
    cpu: int
    memory: int
    gpus: int = 0
    numbers_gpus: bool = True
    """Whether Rota picks the devices. Kubernetes picks its own, so there they are only counted."""
    gpu_model: str = ""
    others: Mapping[str, int] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    closed: str = ""
    """Why nothing may start on it for now, such as `cordoned`."""
    foreign: Need = NOTHING
    """What other workloads hold."""
    pool: str | None = None
    """It does not exist yet, but this autoscaling pool can add it."""

    @property
    def gpu(self) -> int:
        return self.gpus * WHOLE

    def amount(self, resource: str) -> int:
        return int(getattr(self, resource)) if resource in BASIC else self.others.get(resource, 0)

    def at_its_best(self) -> "Node":
        """Without what may be gone tomorrow."""
        return replace(self, taints=(), closed="", foreign=NOTHING)

    def mismatch(self, need: Need) -> str:
        """Why the task may not go here, as words that follow "a node that is". Empty if it may."""
        if self.closed:
            return self.closed
        rules = need.constraints
        for taint in self.taints:
            if not any(tolerance.covers(taint) for tolerance in rules.tolerances):
                return f"tainted {taint.key}"
        if rules is ANYWHERE:
            return ""
        for key, value in rules.labels:
            if self.labels.get(key) != value:
                return f"not labelled {key}={value}"
        if rules.together and rules.together not in self.labels:
            return f"not labelled {rules.together}"
        if rules.gpu_models and not any(is_model(model, self.gpu_model) for model in rules.gpu_models):
            return f"fitted with {self.gpu_model}" if self.gpu_model else "of no known GPU model"
        return ""


@dataclass
class Room:
    """What is left of a node."""

    node: Node
    cpu: int
    memory: int
    shares: list[int]
    """What is left of each GPU or, where they are only counted, of all."""
    taken_ports: set[int]
    others: dict[str, int]

    @classmethod
    def empty(cls, node: Node) -> "Room":
        """With no task of Rota's."""
        shares = [WHOLE] * node.gpus if node.numbers_gpus else [node.gpu]
        room = cls(node, node.cpu, node.memory, shares, set(), dict(node.others))
        room.take(node.foreign, ())
        return room

    @property
    def gpu(self) -> int:
        return sum(max(share, 0) for share in self.shares)

    def amount(self, resource: str) -> int:
        return max(getattr(self, resource) if resource in BASIC else self.others.get(resource, 0), 0)

    def copy(self) -> "Room":
        return Room(
            self.node, self.cpu, self.memory, self.shares.copy(), self.taken_ports.copy(), self.others.copy()
        )

    def devices_for(self, need: Need) -> tuple[int, ...] | None:
        """The GPUs that the task would get, or None if it does not fit. Fractions fill used GPUs first."""
        if need.cpu > self.cpu or need.memory > max(self.memory, 0) or need.ports & self.taken_ports:
            return None
        if any(count > self.others.get(name, 0) for name, count in need.others) or self.node.mismatch(need):
            return None
        if not (need.gpu and self.node.numbers_gpus):
            return () if need.gpu <= self.gpu else None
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
        for name, count in need.others:
            self.others[name] = self.others.get(name, 0) + sign * count
        if not self.node.numbers_gpus:
            self.shares[0] += sign * need.gpu
            return
        for device in devices:
            # A task can outlast a setting that gave the node more GPUs.
            if device < len(self.shares):
                self.shares[device] += sign * need.share


def fixed_ports(role: Role) -> frozenset[int]:
    runs = (range(port.port, port.port + port.count) for port in role.ports.values() if port.port)
    return frozenset(number for run in runs for number in run)


def need_of(role: Role) -> Need:
    """On a machine whose ports and GPUs Rota hands out."""
    resources = role.resources
    return Need(
        round(resources.cpu * WHOLE), resources.memory or 0, round(resources.gpu * WHOLE), fixed_ports(role)
    )


def format_amount(resource: str, amount: int) -> str:
    if resource == "memory":
        return format_bytes(amount)
    return f"{amount / WHOLE:g}" if resource in BASIC else f"{amount:,}"


def describe_amount(resource: str, amount: int) -> str:
    if resource in ("cpu", "gpu"):
        return plural(amount / WHOLE, resource.upper())
    return f"{format_amount(resource, amount)} of {resource}"
