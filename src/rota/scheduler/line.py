"""One queue's waiting jobs: by priority, then by their users' usage, then by age."""

import bisect
import heapq
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter

from rota.scheduler.gangs import Request, Shape

_FEW_SHAPES = 64
_SEQ, _TURN = attrgetter("seq"), attrgetter("turn")


@dataclass(eq=False, slots=True)
class Lane:
    """Requests of one user that differ only in age. Where the first cannot start, none can."""

    shape: Shape
    requests: list[Request]
    turn: tuple[int, int] = (0, 0)


class Line:
    def __init__(self) -> None:
        self.head: Request | None = None
        """A job that later ones have passed. It stays ahead of all of its priority, and is in no lane."""
        self.is_head_overdue = False
        self.shapes: Counter[Shape] = Counter()
        self.gpu = 0
        """What they ask for together."""
        self.edition = object()
        """Another one whenever `shapes` gains or loses a key."""
        self._lanes: dict[tuple[object, ...], Lane] = {}
        self._lanes_of: dict[str, list[Lane]] = {}
        self._lanes_with: dict[Shape, set[Lane]] = {}
        self.by_age: list[Request] = []
        self.oldest_since: float | None = None
        """Since when the oldest job has been the oldest."""

    def __len__(self) -> int:
        return len(self.by_age)

    def add(self, request: Request) -> None:
        if request.shape not in self.shapes:
            self.edition = object()
        self.shapes[request.shape] += 1
        self.gpu += request.shape.gpu
        bisect.insort(self.by_age, request, key=_SEQ)
        self._enter_lane(request)

    def remove(self, request: Request) -> None:
        self.shapes[request.shape] -= 1
        self.gpu -= request.shape.gpu
        if not self.shapes[request.shape]:
            del self.shapes[request.shape]
            self.edition = object()
        if request is self.by_age[0] or (request is self.head and self.is_head_overdue):
            self.oldest_since = None
        del self.by_age[bisect.bisect_left(self.by_age, request.seq, key=_SEQ)]
        if request is self.head:
            self.head, self.is_head_overdue = None, False
        else:
            self._leave_lane(request)

    def set_head(self, request: Request | None, *, is_overdue: bool = False) -> None:
        if self.head:
            self._enter_lane(self.head)
        self.head, self.is_head_overdue = request, is_overdue
        if request:
            self._leave_lane(request)

    def goes_before_head(self, request: Request) -> bool:
        return self.head is not None and not self.is_head_overdue and request.priority > self.head.priority

    def in_order(
        self,
        usage_of: Callable[[str], float],
        skipped: Callable[[], Collection[Shape]],
        is_shut: Callable[[Request], bool],
    ) -> Iterator[Request]:
        """The head, and the first job of each lane, unless it is skipped or shut when its turn comes.

        If the caller takes a job out of the line, the next in its lane comes too.
        """
        head = self.head
        head_turn = (-math.inf if self.is_head_overdue else -head.priority) if head else math.inf
        heap: list[tuple[int, float, int, Request]] = []
        few: dict[str, list[Lane]] | None = None
        looked_at = 0

        def push(user: str, after: tuple[int, int] | None) -> None:
            shapes = skipped()
            if few is None:
                own = self._lanes_of.get(user, [])
                lanes: Iterable[Lane] = islice(own, after and bisect.bisect(own, after, key=_TURN), None)
            else:
                lanes = sorted(
                    (lane for lane in few.get(user, ()) if lane.requests and lane.turn > (after or ())),
                    key=_TURN,
                )
            for lane in lanes:
                if lane.shape not in shapes and not is_shut(request := lane.requests[0]):
                    heapq.heappush(heap, (lane.turn[0], usage_of(user), request.seq, request))
                    return

        for user in self._lanes_of:
            push(user, None)
        while heap or head:
            if few is None and len(shapes := skipped()) > 2 * looked_at:
                few, looked_at = self._few_lanes_left(shapes), len(shapes)
                heap[:] = sorted(each for each in heap if few is None or each[-1].user in few)
            elif head and (not heap or head_turn <= heap[0][0]):
                if head is self.head:
                    yield head
                head = None
            else:
                priority, _, seq, request = heapq.heappop(heap)
                if request.shape not in skipped() and not is_shut(request):
                    yield request
                push(request.user, (priority, seq))

    def _few_lanes_left(self, skipped: Iterable[Shape]) -> dict[str, list[Lane]] | None:
        """By user. None if they are so many that it is quicker to go through the whole line."""
        if len(left := set(self._lanes_with).difference(skipped)) > _FEW_SHAPES:
            return None
        few: dict[str, list[Lane]] = {}
        for shape in left:
            for lane in self._lanes_with[shape]:
                few.setdefault(lane.requests[0].user, []).append(lane)
        return few

    def _enter_lane(self, request: Request) -> None:
        key = _lane_key(request)
        lane = self._lanes[key] = self._lanes.get(key) or Lane(request.shape, [])
        self._lanes_with.setdefault(request.shape, set()).add(lane)
        is_first = not lane.requests or request.seq < lane.requests[0].seq
        if is_first and lane.requests:
            self._unlist(lane, request.user)
        bisect.insort(lane.requests, request, key=_SEQ)
        if is_first:
            self._list(lane, request.user)

    def _leave_lane(self, request: Request) -> None:
        lane = self._lanes[key := _lane_key(request)]
        at = bisect.bisect_left(lane.requests, request.seq, key=_SEQ)
        del lane.requests[at]
        if at == 0:
            self._unlist(lane, request.user)
            if lane.requests:
                self._list(lane, request.user)
            else:
                del self._lanes[key]
                self._lanes_with[request.shape].remove(lane)
                if not self._lanes_with[request.shape]:
                    del self._lanes_with[request.shape]

    def _list(self, lane: Lane, user: str) -> None:
        lane.turn = -lane.requests[0].priority, lane.requests[0].seq
        bisect.insort(self._lanes_of.setdefault(user, []), lane, key=_TURN)

    def _unlist(self, lane: Lane, user: str) -> None:
        lanes = self._lanes_of[user]
        del lanes[bisect.bisect_left(lanes, lane.turn, key=_TURN)]
        if not lanes:
            del self._lanes_of[user]


def _lane_key(request: Request) -> tuple[object, ...]:
    # A timeout matters only to a job that cannot backfill without one.
    return request.user, request.shape, request.priority, request.preemptible or (request.timeout,)
