"""What each queue and user holds, against its guarantee and its limits."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from rota.scheduler.constraints import is_model
from rota.scheduler.floor import Floor
from rota.scheduler.gangs import Holding, Request, Shape, charge_of
from rota.scheduler.line import Line
from rota.scheduler.resources import BASIC, MODEL
from rota.scheduler.rules import Amounts, QueueRules, Rules
from rota.scheduler.shares import Usage

LimitName = Literal["ceiling", "user", "guarantee", "unpromised"]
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
    """Of a queue."""

    name: str
    rules: QueueRules
    usage: Usage
    usage_of: defaultdict[str, Usage]
    due: dict[str, int] = field(default_factory=dict)
    """Its guarantee and, of a resource that only others are guaranteed, what they leave."""
    unpromised: dict[str, int] = field(default_factory=dict)
    held: Counter[str] = field(default_factory=Counter)
    held_by: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    firm: Counter[str] = field(default_factory=Counter)
    """By jobs that cannot be preempted."""
    staying: Counter[str] = field(default_factory=Counter)
    """By jobs that are not being stopped."""
    evictable: dict[str, Holding] = field(default_factory=dict)
    """Its staying, preemptible jobs, in the order that they started."""
    uncovered: dict[str, Holding] = field(default_factory=dict)
    """Those of them that its guarantee is not for."""
    _beyond: tuple[object, set[Shape]] = field(default_factory=lambda: (None, set()))

    def borrowers(self) -> dict[str, Holding]:
        """No other job of the queue borrows."""
        is_over = any(self.staying[resource] > due for resource, due in self.due.items())
        return self.evictable if is_over else self.uncovered

    def claimed(self, resource: str) -> int:
        """What it holds of its guarantee on the shared nodes."""
        return 0 if self.rules.nodes else min(self.staying[resource], self.rules.guarantee.get(resource, 0))

    def covers(self, charge: Amounts) -> bool:
        """Whether its guarantee is for this sort of job at all."""
        guarantee = self.rules.guarantee
        if "gpu" in charge:
            return "gpu" in guarantee or any(key.startswith(MODEL) for key in charge.keys() & guarantee)
        return not guarantee.keys().isdisjoint(charge)

    def beyond(self, line: Line) -> set[Shape]:
        """Those that would surely borrow. It is quick, and leaves the GPU models to `within_guarantee`."""
        lefts = {resource: max(due - self.staying[resource], 0) for resource, due in self.due.items()}
        if self._beyond[0] != (key := (line.edition, *lefts.items())):
            guarantee, shapes = self.rules.guarantee.keys(), line.shapes
            has_gpus = any(each == "gpu" or each.startswith(MODEL) for each in guarantee)
            if "gpu" not in lefts:
                lefts["gpu"] = max(
                    (left for each, left in lefts.items() if each.startswith(MODEL)), default=0
                )
            most = lefts.pop("gpu") * has_gpus
            found = {s for s in shapes if (s.gpu > most if s.gpu else guarantee.isdisjoint(s.charge))}
            for resource, left in lefts.items():
                found.update([each for each in shapes if each.charge.get(resource, 0) > left])
            self._beyond = key, found
        return self._beyond[1].copy()

    def borrows(self, charge: Amounts, less: Amounts) -> bool:
        """Whether a job that holds `charge` is beyond the guarantee, once `less` has been given back."""
        for resource, due in self.due.items():
            if resource in charge and self.staying[resource] - less.get(resource, 0) > due:
                return True
        return not self.covers(charge)


class Accounts:
    def __init__(self, rules: Rules, floor: Floor) -> None:
        self._rules, self._floor = rules, floor
        self.by_name: dict[str, Account] = {}
        self.capacity: Counter[str] = Counter()
        """Of the open nodes that no queue has to itself."""
        self._total = [0, 0, 0]
        self._firm_unpromised: Counter[str] = Counter()
        self._claimed: Counter[str] = Counter()
        """What queues on the shared nodes hold of their guarantees."""
        self._models = {
            key: _NONE
            for queue in rules.queues.values()
            for key in (*queue.guarantee, *queue.ceiling, *queue.user_limit)
            if key.startswith(MODEL)
        }
        """For each model that a rule names, what the nodes that have it call it."""
        self.promised: Counter[str] = Counter()
        for name, queue in rules.queues.items():
            if not queue.nodes:
                self.promised.update({**queue.guarantee, "gpu": queue.guaranteed_gpus})
            self.of(name)

    def of(self, queue: str) -> Account:
        if queue not in self.by_name:
            half_life = self._rules.half_life
            account = Account(
                queue, self._rules.of(queue), Usage(half_life), defaultdict(lambda: Usage(half_life))
            )
            self.by_name[queue] = account
            self._work_out_dues(account)
        return self.by_name[queue]

    def count_capacity(self) -> None:
        """Call when the nodes have changed."""
        kinds = self._floor.kinds.values()
        products = {kind.node.gpu_model for kind in kinds}
        self._models = {key: frozenset(p for p in products if _is(key, p)) for key in self._models}
        self._total = [sum(kind.node.amount(each) * kind.count for kind in kinds) for each in BASIC]
        self.capacity = Counter()
        for kind in kinds:
            if not ((node := kind.node).closed or node.queues):
                has = {each: node.amount(each) for each in (*BASIC, *node.others)}
                has |= {key: node.gpu for key, models in self._models.items() if node.gpu_model in models}
                self.capacity.update({resource: amount * kind.count for resource, amount in has.items()})
        for account in self.by_name.values():
            self._work_out_dues(account)

    def size_of(self, charge: Amounts) -> float:
        parts = (charge.get(each, 0) / total for each, total in zip(BASIC, self._total, strict=True) if total)
        return max(parts, default=0)

    def assess(self, holding: Holding) -> None:
        """Works out what it is charged."""
        shape = holding.request.shape
        is_whole = len(holding.tasks) == len(shape.needs)
        charge = shape.charge if is_whole else charge_of(Counter(need for need, _ in holding.tasks))
        if self._models and "gpu" in charge:
            charge = dict(charge)
            for need, placement in holding.tasks:
                if need.gpu and (room := self._floor.rooms.get(placement.node)):
                    for key in self._models:
                        if _is(key, room.node.gpu_model):
                            charge[key] = charge.get(key, 0) + need.gpu
        holding.charge, holding.size = charge, self.size_of(charge)

    def book(self, holding: Holding, sign: int, now: float) -> None:
        request = holding.request
        account, is_staying = self.of(request.queue), holding.leaves_by is None
        counters = [account.held, account.held_by[request.user]]
        counters += [account.staying] * is_staying + [account.firm] * (not request.preemptible)
        for resource, amount in holding.charge.items():
            claimed = account.claimed(resource)
            for counter in counters:
                counter[resource] += sign * amount
            self._claimed[resource] += account.claimed(resource) - claimed
            if not request.preemptible and resource in account.unpromised:
                self._firm_unpromised[resource] += sign * amount
        account.usage.change(sign * holding.size, now)
        account.usage_of[request.user].change(sign * holding.size, now)

    def limits(self, request: Request) -> list[Limit]:
        account = self.of(request.queue)
        rules, name = account.rules, account.name
        limits = [
            Limit("ceiling", (name,), rules.ceiling, account.held),
            Limit("user", (name, request.user), rules.user_limit, account.held_by[request.user]),
        ]
        if not request.preemptible:
            limits.append(Limit("guarantee", (name,), rules.guarantee, account.firm))
            limits.append(Limit("unpromised", (), account.unpromised, self._firm_unpromised))
        return [limit for limit in limits if limit.amounts]

    def excesses(self, request: Request, limits: Iterable[Limit]) -> Iterator[Excess]:
        """One in a GPU model only keeps the job off that model."""
        charge = request.shape.charge
        for limit in limits:
            for resource, most in limit.amounts.items():
                asked = charge.get("gpu" if resource.startswith(MODEL) else resource)
                if asked and limit.used.get(resource, 0) + asked > most:
                    yield Excess(limit, resource, asked)

    def barred(self, excesses: Sequence[Excess]) -> frozenset[str] | None:
        """The GPU models that the job must keep off, or None if it may not start at all."""
        if not all(excess.resource.startswith(MODEL) for excess in excesses):
            return None
        return _NONE.union(*(self._models[excess.resource] for excess in excesses))

    def within_guarantee(self, request: Request, less: Amounts | None = None) -> frozenset[str] | None:
        """None if the job would borrow, and else the GPU models on which it would."""
        account, charge = self.of(request.queue), request.shape.charge
        guarantee = account.rules.guarantee
        used = (
            {each: account.staying[each] - less.get(each, 0) for each in account.due}
            if less
            else account.staying
        )
        barred = self.barred(list(self.excesses(request, [Limit("guarantee", (), account.due, used)])))
        if barred is None or account.covers(charge):
            return barred
        if not (
            "gpu" in charge and (listed := [self._models[key] for key in guarantee if key in self._models])
        ):
            return None
        return barred | {kind.node.gpu_model for kind in self._floor.kinds.values()}.difference(*listed)

    def left_by_others(self, queue: str) -> Mapping[str, int]:
        """The most that a queue could hold while the others go on using their guarantees as they do now."""
        own = self.of(queue)
        if own.rules.nodes:
            return {}
        return {
            resource: self.capacity[resource] - self._claimed[resource] + own.claimed(resource)
            for resource in self.promised
            if not resource.startswith(MODEL)
        }

    def _work_out_dues(self, account: Account) -> None:
        rules = account.rules
        has = {*rules.guarantee, *(["gpu"] if rules.guaranteed_gpus else [])}
        account.unpromised = {
            resource: max(self.capacity[resource] - promised, 0)
            for resource, promised in self.promised.items()
            if promised and resource not in has and not rules.nodes
        }
        account.due = {**account.unpromised, **rules.guarantee}


def _is(key: str, product: str) -> bool:
    return is_model(key.removeprefix(MODEL), product)
