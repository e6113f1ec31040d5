from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, NamedTuple

from rota.scheduler.constraints import is_model
from rota.scheduler.placement.node_index import NodeIndex
from rota.scheduler.queueing.fair_share import Usage
from rota.scheduler.queueing.pending import PendingQueue
from rota.scheduler.requests import Allocation, Request, Shape, charge_of
from rota.scheduler.resources import BASIC, MODEL
from rota.scheduler.rules import Amounts, QueueRules, Rules

LimitName = Literal["ceiling", "user", "guarantee", "unguaranteed"]
_NONE: frozenset[str] = frozenset()


class Limit(NamedTuple):
    name: LimitName
    scope: tuple[str, ...]
    """Requests with the same name and scope count against the same amounts."""
    amounts: Amounts
    used: Amounts


class Excess(NamedTuple):
    limit: Limit
    resource: str
    asked: int


@dataclass(eq=False)
class Account:
    name: str
    rules: QueueRules
    usage: Usage
    usage_of: defaultdict[str, Usage]
    entitlement: dict[str, int] = field(default_factory=dict)
    """A queue is entitled to its guarantee and, of a resource guaranteed only to others, what they leave."""
    unguaranteed: dict[str, int] = field(default_factory=dict)
    held: Counter[str] = field(default_factory=Counter)
    held_by: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    non_preemptible: Counter[str] = field(default_factory=Counter)
    staying: Counter[str] = field(default_factory=Counter)
    """Jobs that are not being stopped hold this much."""
    evictable: dict[str, Allocation] = field(default_factory=dict)
    """The queue's preemptible jobs that are not being stopped are in the order that they started."""
    uncovered: dict[str, Allocation] = field(default_factory=dict)
    """These evictable jobs request nothing that the queue is guaranteed."""
    _beyond: tuple[object, set[Shape]] = field(default_factory=lambda: (None, set()))

    def borrowers(self) -> dict[str, Allocation]:
        """Returns the jobs that may be borrowing. No other job of the queue is."""
        is_over = any(self.staying[resource] > most for resource, most in self.entitlement.items())
        return self.evictable if is_over else self.uncovered

    def claimed(self, resource: str) -> int:
        """Returns how much of its guarantee the queue holds on the shared nodes."""
        return 0 if self.rules.nodes else min(self.staying[resource], self.rules.guarantee.get(resource, 0))

    def covers(self, charge: Amounts) -> bool:
        """Returns whether the guarantee applies to this sort of job at all."""
        guarantee = self.rules.guarantee
        if "gpu" in charge:
            return "gpu" in guarantee or any(key.startswith(MODEL) for key in charge.keys() & guarantee)
        return not guarantee.keys().isdisjoint(charge)

    def beyond(self, pending: PendingQueue) -> set[Shape]:
        """Returns the shapes that would surely borrow. It leaves GPU models to `within_guarantee`."""
        lefts = {each: max(most - self.staying[each], 0) for each, most in self.entitlement.items()}
        if self._beyond[0] != (key := (pending.version, *lefts.items())):
            guarantee, shapes = self.rules.guarantee.keys(), pending.shapes
            has_gpus = any(each == "gpu" or each.startswith(MODEL) for each in guarantee)
            if "gpu" not in lefts:
                lefts["gpu"] = max((lefts[each] for each in lefts if each.startswith(MODEL)), default=0)
            gpus_left = lefts.pop("gpu")
            most = gpus_left if has_gpus else 0
            found = {s for s in shapes if (s.gpu > most if s.gpu else guarantee.isdisjoint(s.charge))}
            for resource, left in lefts.items():
                found.update([each for each in shapes if each.charge.get(resource, 0) > left])
            self._beyond = key, found
        return self._beyond[1].copy()

    def borrows(self, charge: Amounts, less: Amounts) -> bool:
        """Returns whether a job that holds `charge` is beyond the guarantee once `less` is released."""
        for resource, most in self.entitlement.items():
            if resource in charge and self.staying[resource] - less.get(resource, 0) > most:
                return True
        return not self.covers(charge)


class Accounts:
    def __init__(self, rules: Rules, index: NodeIndex) -> None:
        self._rules, self._nodes = rules, index
        self.by_name: dict[str, Account] = {}
        self.capacity: Counter[str] = Counter()
        """The capacity is that of the schedulable nodes that no queue has to itself."""
        self._total = [0, 0, 0]
        self._non_preemptible_unguaranteed: Counter[str] = Counter()
        self._claimed: Counter[str] = Counter()
        """The queues on the shared nodes hold this much of their guarantees."""
        self._models = {
            key: _NONE
            for queue in rules.queues.values()
            for key in (*queue.guarantee, *queue.ceiling, *queue.user_limit)
            if key.startswith(MODEL)
        }
        """Maps each GPU model that a rule names to the names that nodes give it."""
        self.guaranteed: Counter[str] = Counter()
        for name, queue in rules.queues.items():
            if not queue.nodes:
                self.guaranteed.update({**queue.guarantee, "gpu": queue.guaranteed_gpus})
            self.of(name)

    def of(self, queue: str) -> Account:
        if queue not in self.by_name:
            usage = partial(Usage, self._rules.half_life)
            account = self.by_name[queue] = Account(queue, self._rules.of(queue), usage(), defaultdict(usage))
            self._compute_entitlement(account)
        return self.by_name[queue]

    def count_capacity(self) -> None:
        """Recounts the capacity after the nodes have changed."""
        classes = self._nodes.classes.values()
        products = {node_class.node.gpu_model for node_class in classes}
        self._models = {key: frozenset(p for p in products if _is(key, p)) for key in self._models}
        self._total = [sum(each.node.amount(name) * each.count for each in classes) for name in BASIC]
        self.capacity = Counter()
        for node_class in classes:
            if not ((node := node_class.node).closed or node.queues):
                has = {each: node.amount(each) for each in (*BASIC, *node.others)}
                has |= {key: node.gpu for key, models in self._models.items() if node.gpu_model in models}
                self.capacity.update({each: amount * node_class.count for each, amount in has.items()})
        for account in self.by_name.values():
            self._compute_entitlement(account)

    def size_of(self, charge: Amounts) -> float:
        parts = (charge.get(each, 0) / total for each, total in zip(BASIC, self._total, strict=True) if total)
        return max(parts, default=0)

    def set_charge(self, allocation: Allocation) -> None:
        shape = allocation.request.shape
        is_whole = len(allocation.tasks) == len(shape.needs)
        charge = shape.charge if is_whole else charge_of(Counter(need for need, _ in allocation.tasks))
        if self._models and "gpu" in charge:
            charge = dict(charge)
            for need, placement in allocation.tasks:
                if need.gpu and (node_state := self._nodes.by_name.get(placement.node)):
                    for key in self._models:
                        if _is(key, node_state.node.gpu_model):
                            charge[key] = charge.get(key, 0) + need.gpu
        allocation.charge, allocation.size = charge, self.size_of(charge)

    def record(self, allocation: Allocation, sign: int, now: float) -> None:
        request = allocation.request
        account = self.of(request.queue)
        counters = [account.held, account.held_by[request.user]]
        if allocation.leaves_by is None:
            counters.append(account.staying)
        if not request.preemptible:
            counters.append(account.non_preemptible)
        for resource, amount in allocation.charge.items():
            claimed = account.claimed(resource)
            for counter in counters:
                counter[resource] += sign * amount
            self._claimed[resource] += account.claimed(resource) - claimed
            if not request.preemptible and resource in account.unguaranteed:
                self._non_preemptible_unguaranteed[resource] += sign * amount
        account.usage.change(sign * allocation.size, now)
        account.usage_of[request.user].change(sign * allocation.size, now)

    def limits(self, request: Request) -> list[Limit]:
        account = self.of(request.queue)
        rules, name = account.rules, account.name
        limits = [
            Limit("ceiling", (name,), rules.ceiling, account.held),
            Limit("user", (name, request.user), rules.user_limit, account.held_by[request.user]),
        ]
        if not request.preemptible:
            limits.append(Limit("guarantee", (name,), rules.guarantee, account.non_preemptible))
            limits.append(Limit("unguaranteed", (), account.unguaranteed, self._non_preemptible_unguaranteed))
        return [limit for limit in limits if limit.amounts]

    def excesses(self, request: Request, limits: Iterable[Limit]) -> Iterator[Excess]:
        """Yields the limits that the job would exceed. A GPU model's limit only excludes that model."""
        charge = request.shape.charge
        for limit in limits:
            for resource, most in limit.amounts.items():
                asked = charge.get("gpu" if resource.startswith(MODEL) else resource)
                if asked and limit.used.get(resource, 0) + asked > most:
                    yield Excess(limit, resource, asked)

    def barred(self, excesses: Sequence[Excess]) -> frozenset[str] | None:
        """Returns the GPU models that the job must avoid, or None if it may not start at all."""
        if not all(excess.resource.startswith(MODEL) for excess in excesses):
            return None
        return _NONE.union(*(self._models[excess.resource] for excess in excesses))

    def within_guarantee(self, request: Request, less: Amounts | None = None) -> frozenset[str] | None:
        """Returns None if the job would borrow, and else the GPU models on which it would."""
        account, charge = self.of(request.queue), request.shape.charge
        used: Amounts = account.staying
        if less:
            used = {each: used[each] - less.get(each, 0) for each in account.entitlement}
        limit = Limit("guarantee", (), account.entitlement, used)
        barred = self.barred(list(self.excesses(request, [limit])))
        if barred is None or account.covers(charge):
            return barred
        listed = [self._models[key] for key in account.rules.guarantee if key in self._models]
        if not (listed and "gpu" in charge):
            return None
        return barred | {each.node.gpu_model for each in self._nodes.classes.values()}.difference(*listed)

    def left_by_others(self, queue: str) -> Mapping[str, int]:
        """Returns the most that a queue could hold while the others keep their guaranteed use."""
        own = self.of(queue)
        if own.rules.nodes:
            return {}
        return {
            resource: self.capacity[resource] - self._claimed[resource] + own.claimed(resource)
            for resource in self.guaranteed
            if not resource.startswith(MODEL)
        }

    def _compute_entitlement(self, account: Account) -> None:
        rules = account.rules
        has = {*rules.guarantee, *(["gpu"] if rules.guaranteed_gpus else [])}
        account.unguaranteed = {
            resource: max(self.capacity[resource] - guaranteed, 0)
            for resource, guaranteed in self.guaranteed.items()
            if guaranteed and resource not in has and not rules.nodes
        }
        account.entitlement = {**account.unguaranteed, **rules.guarantee}


def _is(key: str, product: str) -> bool:
    return is_model(key.removeprefix(MODEL), product)
