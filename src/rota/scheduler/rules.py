"""Holds the queues' and the scheduler's settings, in the scheduler's units."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from rota.scheduler.resources import MODEL, WHOLE, Node, scale_of
from rota.spec.queues import QueueSpec, Quota

DEFAULT_QUEUE = "default"
Amounts = Mapping[str, int]


def amounts_of(quota: Quota) -> dict[str, int]:
    return {resource: round(amount * scale_of(resource)) for resource, amount in quota.entries()}


@dataclass(frozen=True)
class QueueRules:
    guarantee: Amounts = field(default_factory=dict)
    ceiling: Amounts = field(default_factory=dict)
    user_limit: Amounts = field(default_factory=dict)
    weight: float | None = None
    nodes: tuple[str, ...] = ()
    """The queue has these nodes to itself: names, where `*` matches anything, or `key=value` labels."""

    @classmethod
    def of(cls, spec: QueueSpec) -> "QueueRules":
        quotas = map(amounts_of, (spec.guarantee, spec.ceiling, spec.user_limit))
        return cls(next(quotas), next(quotas), next(quotas), spec.weight, tuple(spec.nodes))

    @property
    def guaranteed_gpus(self) -> int:
        by_model = sum(amount for key, amount in self.guarantee.items() if key.startswith(MODEL))
        return self.guarantee.get("gpu", by_model)

    @property
    def share(self) -> float:
        return self.weight or max(self.guaranteed_gpus / WHOLE, 1)

    def owns(self, node: Node) -> bool:
        return any(
            node.labels.get(key) == value if is_label else fnmatchcase(node.name, key)
            for key, is_label, value in (each.partition("=") for each in self.nodes)
        )


@dataclass(frozen=True)
class Rules:
    queues: Mapping[str, QueueRules] = field(default_factory=dict)
    half_life: float = 86400
    """The usage that fair share goes by halves in this many seconds."""
    patience: float = 86400
    """A job that has been its queue's oldest for this long goes ahead of all priorities."""
    backfill: bool = True

    def account_for(self, queue: str) -> str:
        """Until queues are defined, their names are only labels."""
        return queue if queue in self.queues else DEFAULT_QUEUE

    def of(self, queue: str) -> QueueRules:
        return self.queues.get(queue) or _NO_RULES

    def assigned(self, node: Node) -> Node:
        owners = frozenset(name for name, queue in self.queues.items() if queue.nodes and queue.owns(node))
        return replace(node, queues=owners) if owners else node


_NO_RULES = QueueRules()
