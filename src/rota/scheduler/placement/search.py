"""Places all the tasks of a job, or none. It leaves the nodes' states unchanged."""

from collections.abc import Iterable, Mapping, Sequence

from rota.lifecycle.model import Placement
from rota.scheduler.placement.node_index import NodeIndex
from rota.scheduler.requests import Shape
from rota.scheduler.resources import NodeState, ResourceRequest


def has_room(index: NodeIndex, shape: Shape) -> bool:
    """Tests quickly whether the job may fit. It is exact if the tasks are alike and may go anywhere."""
    for need, missing in shape.counts.items():
        for bucket in index.fitting(need):
            if (missing := missing - bucket.node_state.copies(need) * len(bucket.names)) <= 0:
                break
        else:
            return False
    return True


def place(
    index: NodeIndex, shape: Shape, spare: Mapping[str, NodeState] | None = None
) -> list[Placement] | None:
    """Places the job where it fragments GPUs least. On the nodes in `spare` it uses only what that leaves."""
    spare = spare or {}
    if not has_room(index, shape):
        return None
    if not shape.together and (placements := _by_rank(index, shape, spare)):
        return placements
    names = {name: None for need in shape.counts for bucket in index.fitting(need) for name in bucket.names}
    return first_fit(shape, [spare.get(name) or index.by_name[name] for name in names])


def first_fit(shape: Shape, node_states: Iterable[NodeState]) -> list[Placement] | None:
    """Fills the fullest nodes first."""
    for domain in topology_domains(shape, sorted(node_states, key=_fullness)):
        if placements := _first_fit_within(shape, domain):
            return placements
    return None


def topology_domains(shape: Shape, node_states: Sequence[NodeState]) -> list[Sequence[NodeState]]:
    """Returns the sets of nodes that the job may spread over, the fullest first."""
    if shape.together is None:
        return [node_states]
    domains: dict[str | None, list[NodeState]] = {}
    for node_state in node_states:
        domains.setdefault(node_state.node.labels.get(shape.together), []).append(node_state)
    return sorted(
        domains.values(),
        key=lambda domain: [sum(each) for each in zip(*(_fullness(r)[:3] for r in domain), strict=True)],
    )


def _fullness(node_state: NodeState) -> tuple[int, int, int, str]:
    return node_state.node.pool is not None, node_state.gpu, node_state.cpu, node_state.node.name


def _by_rank(index: NodeIndex, shape: Shape, avoiding: Mapping[str, NodeState]) -> list[Placement] | None:
    if len(shape.needs) == 1:
        return [found] if (found := index.best(shape.needs[0], avoiding)) else None
    placed: dict[int, Placement] = {}
    for position in shape.order:
        if (found := index.best(shape.needs[position], avoiding)) is None:
            break
        index.take(shape.needs[position], found)
        placed[position] = found
    for position, placement in placed.items():
        index.release(shape.needs[position], placement)
    return [placed[position] for position in sorted(placed)] if len(placed) == len(shape.needs) else None


def _first_fit_within(shape: Shape, node_states: Sequence[NodeState]) -> list[Placement] | None:
    node_states = list(node_states)
    placed: dict[int, Placement] = {}
    first_with_room: dict[ResourceRequest, int] = {}
    for position in shape.order:
        need = shape.needs[position]
        untried = range(first_with_room.get(need, 0), len(node_states))
        if (at := next((at for at in untried if node_states[at].fits(need)), None)) is None:
            return None
        first_with_room[need] = at
        node_state = node_states[at] = node_states[at].copy()
        placed[position] = Placement(node_state.node.name, node_state.devices_for(need))
        node_state.take(need, placed[position].gpus)
    return [placed[position] for position in sorted(placed)]
