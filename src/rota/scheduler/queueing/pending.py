"""Orders one queue's waiting jobs: by priority, then by their users' usage, then by age."""

import bisect
import heapq
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter

from rota.scheduler.requests import Request, Shape

_FEW_SHAPES = 64
_SEQ, _ORDER = attrgetter("seq"), attrgetter("order")


@dataclass(eq=False, slots=True)
class ShapeBucket:
    """A bucket holds one user's requests that differ only in age. If the first cannot start, none can."""

    shape: Shape
    requests: list[Request]
    order: tuple[int, int] = (0, 0)


class PendingQueue:
    def __init__(self) -> None:
        self.head: Request | None = None
        """The head is a job that later ones have passed. It leads its priority, and is in no bucket."""
        self.is_head_overdue = False
        self.shapes: Counter[Shape] = Counter()
        self.gpu = 0
        self.version = object()
        """This object is replaced whenever `shapes` gains or loses a key."""
        self._buckets: dict[tuple[object, ...], ShapeBucket] = {}
        self._buckets_by_user: dict[str, list[ShapeBucket]] = {}
        self._buckets_by_shape: dict[Shape, set[ShapeBucket]] = {}
        self.by_age: list[Request] = []
        self.oldest_since: float | None = None
        """The oldest job has been the oldest since this time."""

    def __len__(self) -> int:
        return len(self.by_age)

    def add(self, request: Request) -> None:
        if request.shape not in self.shapes:
            self.version = object()
        self.shapes[request.shape] += 1
        self.gpu += request.shape.gpu
        bisect.insort(self.by_age, request, key=_SEQ)
        self._add_to_bucket(request)

    def remove(self, request: Request) -> None:
        self.shapes[request.shape] -= 1
        self.gpu -= request.shape.gpu
        if not self.shapes[request.shape]:
            del self.shapes[request.shape]
            self.version = object()
        if request is self.by_age[0] or (request is self.head and self.is_head_overdue):
            self.oldest_since = None
        del self.by_age[bisect.bisect_left(self.by_age, request.seq, key=_SEQ)]
        if request is self.head:
            self.head, self.is_head_overdue = None, False
        else:
            self._remove_from_bucket(request)

    def set_head(self, request: Request | None, *, is_overdue: bool = False) -> None:
        if self.head:
            self._add_to_bucket(self.head)
        self.head, self.is_head_overdue = request, is_overdue
        if request:
            self._remove_from_bucket(request)

    def goes_before_head(self, request: Request) -> bool:
        return self.head is not None and not self.is_head_overdue and request.priority > self.head.priority

    def in_order(
        self,
        usage_of: Callable[[str], float],
        skipped: Callable[[], Collection[Shape]],
        is_blocked: Callable[[Request], bool],
    ) -> Iterator[Request]:
        """Yields the head, and the first job of each bucket that is not skipped or blocked by then.

        If the caller removes a job from the queue, the next job in its bucket is yielded too.
        """
        head = self.head
        head_turn = (-math.inf if self.is_head_overdue else -head.priority) if head else math.inf
        heap: list[tuple[int, float, int, Request]] = []
        few: dict[str, list[ShapeBucket]] | None = None
        looked_at = 0

        def push(user: str, after: tuple[int, int] | None) -> None:
            shapes = skipped()
            if few is None:
                own = self._buckets_by_user.get(user, [])
                start = after and bisect.bisect(own, after, key=_ORDER)
                buckets: Iterable[ShapeBucket] = islice(own, start, None)
            else:
                later = (each for each in few.get(user, ()) if each.requests and each.order > (after or ()))
                buckets = sorted(later, key=_ORDER)
            for bucket in buckets:
                if bucket.shape not in shapes and not is_blocked(request := bucket.requests[0]):
                    heapq.heappush(heap, (bucket.order[0], usage_of(user), request.seq, request))
                    return

        for user in self._buckets_by_user:
            push(user, None)
        while heap or head:
            if few is None and len(shapes := skipped()) > 2 * looked_at:
                few, looked_at = self._few_buckets_left(shapes), len(shapes)
                heap[:] = sorted(each for each in heap if few is None or each[-1].user in few)
            elif head and (not heap or head_turn <= heap[0][0]):
                if head is self.head:
                    yield head
                head = None
            else:
                priority, _, seq, request = heapq.heappop(heap)
                if request.shape not in skipped() and not is_blocked(request):
                    yield request
                push(request.user, (priority, seq))

    def _few_buckets_left(self, skipped: Iterable[Shape]) -> dict[str, list[ShapeBucket]] | None:
        """Returns the buckets that are not skipped, by user, or None if a full scan is quicker."""
        if len(left := set(self._buckets_by_shape).difference(skipped)) > _FEW_SHAPES:
            return None
        few: dict[str, list[ShapeBucket]] = {}
        for shape in left:
            for bucket in self._buckets_by_shape[shape]:
                few.setdefault(bucket.requests[0].user, []).append(bucket)
        return few

    def _add_to_bucket(self, request: Request) -> None:
        key = _bucket_key(request)
        bucket = self._buckets[key] = self._buckets.get(key) or ShapeBucket(request.shape, [])
        self._buckets_by_shape.setdefault(request.shape, set()).add(bucket)
        is_first = not bucket.requests or request.seq < bucket.requests[0].seq
        if is_first and bucket.requests:
            self._unlist(bucket, request.user)
        bisect.insort(bucket.requests, request, key=_SEQ)
        if is_first:
            self._list(bucket, request.user)

    def _remove_from_bucket(self, request: Request) -> None:
        bucket = self._buckets[key := _bucket_key(request)]
        at = bisect.bisect_left(bucket.requests, request.seq, key=_SEQ)
        del bucket.requests[at]
        if at == 0:
            self._unlist(bucket, request.user)
            if bucket.requests:
                self._list(bucket, request.user)
            else:
                del self._buckets[key]
                self._buckets_by_shape[request.shape].remove(bucket)
                if not self._buckets_by_shape[request.shape]:
                    del self._buckets_by_shape[request.shape]

    def _list(self, bucket: ShapeBucket, user: str) -> None:
        bucket.order = -bucket.requests[0].priority, bucket.requests[0].seq
        bisect.insort(self._buckets_by_user.setdefault(user, []), bucket, key=_ORDER)

    def _unlist(self, bucket: ShapeBucket, user: str) -> None:
        buckets = self._buckets_by_user[user]
        del buckets[bisect.bisect_left(buckets, bucket.order, key=_ORDER)]
        if not buckets:
            del self._buckets_by_user[user]


def _bucket_key(request: Request) -> tuple[object, ...]:
    # A timeout matters only to a job that cannot backfill without one.
    return request.user, request.shape, request.priority, request.preemptible or (request.timeout,)
