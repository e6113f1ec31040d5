"""Properties of one scheduling decision."""

from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from rota.scheduler.placement import place
from rota.scheduler.policy import Request, schedule
from rota.scheduler.reasons import never_fits
from rota.scheduler.resources import WHOLE, Need, Node, Room

needs = st.builds(
    Need,
    cpu=st.sampled_from([500, 1000, 4000]),
    memory=st.sampled_from([0, 4, 12]),
    gpu=st.sampled_from([0, 0, 250, 500, 1000, 2000]),
    ports=st.sampled_from([frozenset(), frozenset(), frozenset({22})]),
)
gangs = st.lists(needs, min_size=1, max_size=4).map(tuple)
clusters = st.lists(st.tuples(st.sampled_from([2000, 8000]), st.integers(0, 4)), min_size=1, max_size=3).map(
    lambda sizes: [Node(f"n{at}", cpu, 16, gpus) for at, (cpu, gpus) in enumerate(sizes)]
)


def line_of(gangs):
    return [Request(str(seq), 0, seq, gang) for seq, gang in enumerate(gangs)]


@given(clusters, st.lists(gangs, max_size=8))
def test_gangs_start_whole_and_nothing_is_given_twice(nodes, gangs):
    rooms = [Room.empty(node) for node in nodes]
    decision = schedule(rooms, line_of(gangs))
    assert rooms == [Room.empty(node) for node in nodes]
    assert decision == schedule(rooms, line_of(gangs))
    used = Counter()
    for id, placements in decision.starts.items():
        for need, (node, devices) in zip(gangs[int(id)], placements, strict=True):
            assert len(set(devices)) * min(need.gpu, WHOLE) == need.gpu
            used.update(
                {(node, "cpu"): need.cpu, (node, "memory"): need.memory, (node, "port"): len(need.ports)}
            )
            used.update({(node, device): min(need.gpu, WHOLE) for device in devices})
    for node in nodes:
        limits = {"cpu": node.cpu, "memory": node.memory, "port": 1} | dict.fromkeys(range(node.gpus), WHOLE)
        assert all(amount <= limits[what] for (name, what), amount in used.items() if name == node.name)


@given(clusters, gangs, st.lists(gangs, max_size=4), needs)
def test_a_waiting_gang_starts_by_the_time_that_those_before_it_have_ended(nodes, gang, earlier, small):
    rooms = {node.name: Room.empty(node) for node in nodes}
    if never_fits(gang, nodes):
        return
    running = [(needs, placed) for needs in earlier if (placed := place(needs, list(rooms.values())))]
    # Small jobs keep arriving, and those that start never end.
    while "0" not in (starts := schedule(list(rooms.values()), line_of([gang] + [(small,)] * 20)).starts):
        for (placement,) in starts.values():
            rooms[placement.node].take(small, placement.gpus)
        assert running, "the gang starved"
        for need, placement in zip(*running.pop(), strict=True):
            rooms[placement.node].give_back(need, placement.gpus)


def test_a_later_job_uses_what_a_blocked_one_does_not_need():
    room = Room.empty(Node("n", 8000, 0, 1))
    room.take(Need(1000, gpu=1000), [0])
    decision = schedule([room], line_of([(Need(1000, gpu=1000),), (Need(1000),)]))
    assert (list(decision.starts), decision.reasons) == (["1"], {"0": "waiting for 1 GPU: 0 of 1 free"})
