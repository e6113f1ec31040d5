"""Describes what tasks request and nodes have. CPUs and GPUs are in thousandths, so that sums are exact."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from rota.scheduler.constraints import Constraints, Taint, is_model
from rota.scheduler.gpu_topology import Links, best_linked
from rota.spec.models import Role
from rota.text import format_bytes, plural

WHOLE = 1000
BASIC = ("gpu", "cpu", "memory")
ANYWHERE = Constraints()
MODEL = "gpu:"
"""This prefix and a GPU model name a resource in which queues can be limited."""
_ANY_NUMBER = 1 << 40


@dataclass(frozen=True)
class ResourceRequest:
    cpu: int
    memory: int = 0
    gpu: int = 0
    ports: frozenset[int] = frozenset()
    others: tuple[tuple[str, int], ...] = ()
    """Nodes may count other resources, such as other accelerators."""
    constraints: Constraints = ANYWHERE

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.cpu, self.memory, self.gpu, self.ports, self.others, self.constraints))

    @cached_property
    def devices(self) -> int:
        return -(-self.gpu // WHOLE)

    @cached_property
    def share(self) -> int:
        """Returns how much of each of its GPUs the task takes."""
        return min(self.gpu, WHOLE)

    def amount(self, resource: str) -> int:
        return int(getattr(self, resource)) if resource in BASIC else dict(self.others).get(resource, 0)


NOTHING = ResourceRequest(0)


@dataclass(frozen=True)
class Node:
    name: str
    cpu: int
    memory: int
    gpus: int = 0
    numbers_gpus: bool = True
    """Rota picks this node's GPUs. Kubernetes picks its own, so there they are only counted."""
    gpu_model: str = ""
    others: Mapping[str, int] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    closed: str = ""
    """The text says why nothing may start on the node for now, such as `cordoned`."""
    foreign: ResourceRequest = NOTHING
    """Workloads other than Rota's hold this much."""
    pool: str | None = None
    """The node does not exist yet, but this autoscaling pool can add it."""
    links: Links = ()
    queues: frozenset[str] = frozenset()
    """These queues have the node to themselves."""

    @property
    def gpu(self) -> int:
        return self.gpus * WHOLE

    def amount(self, resource: str) -> int:
        return int(getattr(self, resource)) if resource in BASIC else self.others.get(resource, 0)

    def healthy(self) -> "Node":
        """Returns the node without its temporary conditions: taints, closure and other workloads."""
        return replace(self, taints=(), closed="", foreign=NOTHING)

    def mismatch(self, need: ResourceRequest) -> str:
        """Returns why the task may not run here, as words that follow "a node that is", or else ""."""
        if self.closed:
            return self.closed
        rules = need.constraints
        if rules.own_nodes_of and rules.own_nodes_of not in self.queues:
            return f"not one of the queue {rules.own_nodes_of}'s own"
        if self.queues and not rules.own_nodes_of:
            return f"kept for the queue {min(self.queues)}"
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
        if need.gpu and self.gpu_model in rules.barred:
            return f"fitted with {self.gpu_model}, of which it may have no more"
        return ""


@dataclass(slots=True)
class NodeState:
    """Tracks a node's free capacity, which is negative while a nominated job waits for its victims."""

    node: Node
    cpu: int
    memory: int
    shares: list[int]
    """This list has the free part of each GPU or, where GPUs are only counted, their total."""
    taken_ports: list[int]
    others: dict[str, int]

    @classmethod
    def empty(cls, node: Node) -> "NodeState":
        """Returns the node's state with no task of Rota's on it."""
        shares = [WHOLE] * node.gpus if node.numbers_gpus else [node.gpu]
        node_state = cls(node, node.cpu, node.memory, shares, [], dict(node.others))
        node_state.take(node.foreign, ())
        return node_state

    @property
    def gpu(self) -> int:
        return sum([share for share in self.shares if share > 0])

    def amount(self, resource: str) -> int:
        return max(getattr(self, resource) if resource in BASIC else self.others.get(resource, 0), 0)

    def copy(self) -> "NodeState":
        return NodeState(
            self.node, self.cpu, self.memory, self.shares.copy(), self.taken_ports.copy(), self.others.copy()
        )

    def copies(self, need: ResourceRequest) -> int:
        """Returns how many such tasks fit, without regard to their constraints."""
        most = self.cpu // need.cpu if need.cpu else _ANY_NUMBER
        if need.gpu and self.node.numbers_gpus:
            share = need.share
            most = min(most, sum([left // share for left in self.shares if left >= share]) // need.devices)
        elif need.gpu:
            most = min(most, self.shares[0] // need.gpu)
        if most <= 0:
            return 0
        if need.memory:
            most = min(most, self.memory // need.memory)
        for name, count in need.others:
            most = min(most, self.others.get(name, 0) // count if count else most)
        if need.ports:
            most = min(most, need.ports.isdisjoint(self.taken_ports))
        return max(most, 0)

    def fits(self, need: ResourceRequest) -> bool:
        return self.copies(need) > 0 and not self.node.mismatch(need)

    def devices_for(self, need: ResourceRequest, left: int | None = None) -> tuple[int, ...]:
        """Picks GPUs for a task that fits. A fraction takes one with `left` free, by default the fullest."""
        if not (need.gpu and self.node.numbers_gpus):
            return ()
        left = left or min(share for share in self.shares if share >= need.share)
        free = [device for device, share in enumerate(self.shares) if share == left]
        if self.node.links and left == WHOLE:
            return best_linked(self.node.links, free, need.devices)
        return tuple(free[: need.devices])

    def is_overcommitted(self, need: ResourceRequest, devices: Iterable[int]) -> bool:
        """Returns whether a task that was placed here must still wait for others to leave."""
        lefts = [self.shares[device] for device in (devices if self.node.numbers_gpus else [0]) if need.gpu]
        lefts += [self.cpu, need.memory and self.memory, *(self.others[name] for name, _ in need.others)]
        return min(lefts) < 0 or any(self.taken_ports.count(port) > 1 for port in need.ports)

    def take(self, need: ResourceRequest, devices: Iterable[int]) -> None:
        self._add(need, devices, -1)
        self.taken_ports += need.ports

    def release(self, need: ResourceRequest, devices: Iterable[int]) -> None:
        self._add(need, devices, +1)
        for port in need.ports:
            self.taken_ports.remove(port)

    def _add(self, need: ResourceRequest, devices: Iterable[int], sign: int) -> None:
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


def need_of(role: Role) -> ResourceRequest:
    """Returns what one task requests on a machine whose ports and GPUs Rota assigns."""
    asked = role.resources
    return ResourceRequest(
        round(asked.cpu * WHOLE), asked.memory or 0, round(asked.gpu * WHOLE), fixed_ports(role)
    )


def counted_as(resource: str) -> str:
    return "gpu" if resource.startswith(MODEL) else resource


def scale_of(resource: str) -> int:
    """Returns how many of the scheduler's units make one of the user's."""
    return WHOLE if resource in ("cpu", "gpu") or resource.startswith(MODEL) else 1


def format_amount(resource: str, amount: int) -> str:
    return format_bytes(amount) if resource == "memory" else f"{amount / scale_of(resource):,.10g}"


def describe_amount(resource: str, amount: int) -> str:
    if resource in ("cpu", "gpu"):
        return plural(amount / WHOLE, resource.upper())
    if resource.startswith(MODEL):
        return plural(amount / WHOLE, f"{resource.removeprefix(MODEL)} GPU")
    return f"{format_amount(resource, amount)} of {resource}"
