"""Lending, preemption, fair share and backfill, each on a site small enough to work out by hand."""

import random
from collections import Counter

import pytest

from rota.scheduler.gpu_topology import best_linked
from rota.simulator.replay import pack, replay
from tests.support.workloads import job, nodes, preempted, runs, workload

LONG = 100_000


def test_an_idle_share_is_lent_and_comes_back_after_one_grace():
    jobs = [job("borrower", 0, 1000, 4, "a"), job("lender", 100, 50, 2, "b")]
    assert runs(nodes(1), jobs, a=2, b=2) == {"borrower": [(0, 110), (160, 1110)], "lender": [(110, 160)]}


def test_the_fewest_jobs_are_stopped():
    small = [job(f"small{at}", 50, LONG, 1, "a") for at in range(4)]
    jobs = [job("large", 0, LONG, 4, "a"), *small, job("lender", 100, 50, 4, "b")]
    assert preempted(runs(nodes(2), jobs, a=0, b=8)) == {"large"}


@pytest.mark.parametrize(("gpu", "replicas"), [(1, 4), (2, 2)])
def test_the_fewest_jobs_are_stopped_for_a_gang(gpu, replicas):
    small = [job(f"small{at}", 3000, LONG, gpu, "a") for at in range(replicas)]
    jobs = [job("large", 0, LONG, 4, "a"), *small, job("lender", 3100, 50, gpu, "b", replicas)]
    assert preempted(runs(nodes(2), jobs, a=0, b=8)) == {"large"}


@pytest.mark.parametrize("count", [1, 200])
def test_a_job_stays_if_a_later_victim_leaves_enough_for_the_gang(count):
    firm = [job(f"firm{at}", 0, LONG, 4, "c", preemptible=False) for at in range(count - 1)]
    jobs = [job("one", 1, LONG, 1, "a"), job("two", 2, LONG, 2, "a"), job("gang", 100, 9, 1, "b", 3)]
    assert preempted(runs(nodes(count), firm + jobs, a=0, b=4, c=4 * len(firm))) == {"two"}


def test_a_job_does_not_wait_for_the_victims_of_a_later_one():
    """Both are short of the node's CPUs."""
    borrowers = [job(name, 0, LONG, 1, "a", cpu=32) for name in ("one", "other")]
    lenders = [job(name, at, 50, 1, "b", cpu=32) for name, at in (("first", 100), ("second", 105))]
    ran = runs(nodes(1), borrowers + lenders, a=0, b=4)
    assert (ran["first"][0][0], ran["second"][0][0]) == (110, 115)


def test_a_search_that_failed_for_another_job_does_not_delay_one_that_is_due():
    """No node can be freed for `stuck`. One can once the queue b borrows."""
    firm = [job(f"firm{at}", 0, LONG, 1, "c", cpu=40, preemptible=False) for at in range(249)]
    lent = [job(f"lent{at}", 1, LONG, 3 if at else 2, "a") for at in range(249)]
    own = job("own", 0, LONG, 4, "b", cpu=64)
    later = [job("stuck", 100, 9, 4, "d"), job("more", 104, LONG, 1, "b"), job("due", 105, 9, 4, "e")]
    ran = runs(nodes(250), [own, *firm, *lent, *later], a=0, b=4, c=249, d=4, e=4)
    assert ran["due"][0][0] == 115


def test_a_job_that_starts_in_its_reserved_turn_is_not_stopped_for_an_older_reservation():
    jobs = [
        job("first", 145, 3049, 4, "c"),
        job("second", 340, 3010, 1, "c"),
        job("brief", 387, 94, 1, "a"),
        job("long", 395, 20023, 1, "b", 3),
        job("older", 469, 3035, 4, "a"),
        job("in-turn", 1545, 20012, 4, "b"),
        job("gang", 1620, 94, 4, "c", 2),
        job("small", 2795, 72, 1, "c", 2),
        job("smaller", 2864, 20039, 1, "c", 3),
    ]
    assert all(end - start > 10 for ran in runs(nodes(3), jobs, a=2, b=4, c=6).values() for start, end in ran)


@pytest.mark.parametrize("more", [[], [job("more", 2891, 543, 4, "a"), job("most", 2892, 543, 4, "a")]])
def test_a_gang_stops_those_that_passed_it_once_a_lender_has_left(more):
    """It needs no later job to prompt that, and none is started only to be stopped."""
    jobs = [
        job("small", 247, 20048, 1, "a"),
        job("pair", 672, 20031, 1, "a", 2),
        job("two", 755, 20001, 2, "a"),
        job("gang", 1015, 20047, 4, "a", 3),
        job("passer", 1468, 20014, 2, "a"),
        job("lender", 1809, 20049, 4, "b", 2),
        job("later", 2049, 3014, 2, "a"),
        job("whole", 2553, 56, 4, "a"),
        job("last", 2647, 20018, 2, "a", 2),
    ]
    ran = runs(nodes(4), jobs + more, a=0, b=16)
    assert ran["gang"][0][0] == 21868
    assert all(end - start > 10 for each in ran.values() for start, end in each)


def test_of_as_many_those_with_the_least_work_are_stopped():
    borrowers = [job(f"since{at}", at, LONG, 1, "a") for at in (0, 3000, 1000, 2000)]
    assert preempted(runs(nodes(1), [*borrowers, job("lender", 4000, 50, 2, "b")], a=0, b=4)) == {
        "since2000",
        "since3000",
    }


def test_a_queue_within_its_guarantee_loses_nothing():
    jobs = [job("old", 0, LONG, 1, "a"), job("older", 0, LONG, 1, "a"), job("due", 500, LONG, 2, "b")]
    assert preempted(runs(nodes(1), [*jobs, job("lender", 900, 50, 1, "c")], a=1, b=2, c=1)) in (
        {"old"},
        {"older"},
    )


def test_nothing_is_stopped_in_vain():
    jobs = [job("firm", 0, 1000, 2, "a", preemptible=False), job("borrower", 0, 1000, 2, "a")]
    assert not preempted(runs(nodes(1), [*jobs, job("whole", 10, 50, 4, "b")], a=2, b=4))


def test_a_job_that_may_not_be_preempted_never_borrows():
    jobs = [job(name, 0, 100, 2, "a", preemptible=False) for name in ("first", "second")]
    assert runs(nodes(1), jobs, a=2, b=2) == {"first": [(0, 100)], "second": [(100, 200)]}
    (outcome,) = replay(workload(nodes(1), [job("large", 0, 1, 4, "a", preemptible=False)], a=2, b=2))
    assert "the guarantee of the queue a is 2 GPUs" in outcome.refusal


def test_two_busy_queues_do_not_keep_preempting_each_other():
    jobs = [
        job(f"{queue}{at}", at + (queue == "b") * 50, 5000, 1, queue) for queue in "ab" for at in range(20)
    ]
    assert sum(len(each) - 1 for each in runs(nodes(2), jobs, a=4, b=4).values()) == 4


@pytest.mark.parametrize(
    ("limit", "second_start"),
    [
        ({"ceiling": {"gpu": 2}}, 100),
        ({"ceiling": {"cpu": 1}}, 100),
        ({"ceiling": {"gpu_models": {"a100": 2}}}, 100),
        ({"ceiling": {"gpu_models": {"T4": 2}}}, 0),
        ({"user_limit": {"gpu": 3}}, 100),
        ({"user_limit": {"gpu": 4}}, 0),
    ],
)
def test_limits(limit, second_start):
    jobs = [job(name, 0, 100, 2, "a") for name in ("first", "second")]
    assert runs(nodes(1, model="NVIDIA-A100"), jobs, a=limit)["second"][0][0] == second_start


def test_a_user_at_their_limit_holds_up_nobody_else():
    jobs = [
        job("first", 0, 100, 2, "a", user="u"),
        job("more", 0, 100, 2, "a", user="u"),
        job("other", 5, 9, 2, "a", user="v"),
    ]
    assert runs(nodes(1), jobs, a={"user_limit": {"gpu": 2}})["other"] == [(5, 14)]


def test_a_guarantee_of_one_model_is_taken_back_on_that_model():
    site = [*nodes(1, 2, "A100", "a"), *nodes(1, 2, "T4", "t")]
    jobs = [
        job("on-a100", 0, LONG, 2, "a", models=("A100",)),
        job("on-t4", 50, LONG, 2, "a"),
        job("due", 100, 9, 2, "b"),
    ]
    assert preempted(runs(site, jobs, a={}, b={"guarantee": {"gpu_models": {"A100": 2}}})) == {"on-a100"}


def test_a_queues_own_nodes_are_its_alone():
    jobs = [job(f"{queue}{at}", 0, 100, 4, queue) for queue in "ab" for at in range(2)]
    outcomes = replay(workload(nodes(2), jobs, a={"nodes": "n1"}, b={}))
    assert {(o.job.queue, o.simulated.runs[0].placements[0].node) for o in outcomes} == {
        ("a", "n1"),
        ("b", "n0"),
    }


@pytest.mark.parametrize(("weight", "part"), [(1, 1 / 2), (3, 3 / 4)])
def test_busy_queues_share_by_weight(weight, part):
    jobs = [job(f"{queue}{at}", 0, 600, 1, queue) for queue in "ab" for at in range(400)]
    started = Counter(
        name[0]
        for name, [(start, _)] in runs(nodes(2), jobs, a={"weight": weight}, b={}).items()
        if start < 24_000
    )
    assert started["a"] / started.total() == pytest.approx(part, abs=0.03)


@pytest.mark.parametrize("by", ["queue", "user"])
@pytest.mark.parametrize(("idle", "first"), [(0, "light"), (30 * 86400, "heavy")])
def test_who_has_used_less_lately_goes_first(by, idle, first):
    def of(who, *arguments):
        return job(*arguments, 4, **{by: who})

    later = 50_000 + idle
    past = [
        of("heavy", "long", 0, 40_000),
        of("light", "short", later - 200, 100),
        of("third", "block", later - 10, 100),
    ]
    ran = runs(nodes(1), [*past, of("heavy", "heavy", later, 10), of("light", "light", later + 1, 10)])
    assert min(("heavy", "light"), key=ran.get) == first


def test_priority_goes_before_age():
    jobs = [job("running", 0, 100, 4), job("early", 1, 10, 4), job("urgent", 2, 10, 4, priority=1)]
    assert runs(nodes(1), jobs)["urgent"] == [(100, 110)]


@pytest.mark.parametrize(
    ("terms", "duration", "start"),
    [
        ({}, 50, 1100),
        ({"timeout": 2000}, 50, 1100),
        ({"timeout": 900}, 50, 20),
        ({"preemptible": True}, 50, 20),
    ],
)
def test_backfill_takes_only_what_cannot_delay_the_gang(terms, duration, start):
    jobs = [
        job("running", 0, 1000, 2, timeout=1000),
        job("gang", 10, 100, 2, replicas=2),
        job("small", 20, duration, **terms),
    ]
    ran = runs(nodes(1), jobs)
    assert (ran["gang"], ran["small"][0][0]) == ([(1000, 1100)], start)


def test_a_preemptible_backfiller_leaves_within_its_grace_once_the_gang_can_start():
    jobs = [job("running", 0, 1000, 2), job("gang", 10, 100, 4), job("small", 20, LONG, preemptible=True)]
    ran = runs(nodes(1), jobs)
    assert (ran["small"][0], ran["gang"]) == ((20, 1010), [(1010, 1110)])


def test_a_job_without_gpus_passes_one_that_waits_for_them():
    assert runs(nodes(1), [job("running", 0, 100, 4), job("next", 1, 9, 4), job("cpu", 2, 500, 0)])[
        "cpu"
    ] == [(2, 502)]


@pytest.mark.parametrize("preemptible", [False, True])
@pytest.mark.parametrize("queue", ["a", "b"])
def test_a_stream_of_small_jobs_does_not_starve_a_gang(queue, preemptible):
    stream = [job(f"s{at}", at * 40, 300, 1, queue, preemptible=preemptible) for at in range(500)]
    assert (
        runs(nodes(2), [*stream, job("gang", 1000, 10, 4, "a", replicas=2)], a={}, b={})["gang"][0][0] < 1700
    )


def test_a_queue_that_fills_its_guarantee_with_small_jobs_does_not_starve_its_gang():
    stream = [job(f"{queue}{at}", at * 40, 300, 1, queue) for queue in "ab" for at in range(500)]
    ran = runs(nodes(2), [*stream, job("gang", 1000, 10, 4, "a")], a=4, b=4)
    assert ran["gang"][0][0] < 10_000 < ran["a499"][0][0]


def test_queues_with_backlogs_seldom_preempt():
    draw = random.Random(0)
    jobs = [
        job(f"j{at}", 0, draw.randint(600, 7200), draw.choice([1, 1, 1, 2, 4, 8]), draw.choice("abcd"))
        for at in range(600)
    ]
    assert (
        sum(len(each) - 1 for each in runs(nodes(20, 8), jobs, **dict.fromkeys("abcd", 40)).values())
        < len(jobs) / 3
    )


@pytest.mark.parametrize("count", [3, 1000])
def test_the_one_node_that_borrowers_could_free_is_found_among_many(count):
    """Every other node also holds a job that may not be stopped."""
    lone = job("lone", 0, LONG, 4, "a", cpu=64)
    firm = [job(f"firm{at}", 1, LONG, 1, "c", cpu=40, preemptible=False) for at in range(count - 1)]
    newer = [job(f"newer{at}", 2, LONG, 3, "a") for at in range(count - 1)]
    ran = runs(nodes(count), [lone, *firm, *newer, job("due", 100, 9, 4, "b")], a=0, b=4, c=count)
    assert (preempted(ran), ran["due"][0][0] < 120) == ({"lone"}, True)


def test_a_stream_of_higher_priorities_starves_nobody():
    stream = [job(f"s{at}", at * 3000, 4000, 4, priority=9) for at in range(100)]
    assert runs(nodes(1), [*stream, job("humble", 10, 10)])["humble"][0][0] < 86400 + 10_000


def test_scattered_jobs_are_moved_for_one_within_its_guarantee():
    fillers = [job(f"f{at}", 0, LONG if at % 4 == 0 else 10, 1, "a") for at in range(8)]
    ran = runs(nodes(2), [*fillers, job("whole", 100, 50, 4, "b")], a=4, b=4)
    assert (ran["whole"], len(preempted(ran))) == ([(110, 160)], 1)


def test_fractions_are_moved_for_a_whole_gpu_within_a_guarantee():
    fillers = [job(f"f{at}", 0, LONG if at % 2 == 0 else 10, 0.5, "a") for at in range(4)]
    ran = runs(nodes(1, 2), [*fillers, job("whole", 100, 50, 1, "b")], a=1, b=1)
    assert (ran["whole"], len(preempted(ran))) == ([(110, 160)], 1)


def test_smaller_jobs_are_moved_if_there_is_no_room_for_the_cheapest():
    """The job `whole` would free a GPU on its own, but could go nowhere. The two quarters can."""
    wide = [
        job("wide", 0, LONG, 2, "a", preemptible=False),
        job("half", 1, LONG, 0.5, "a", preemptible=False),
    ]
    quarters = [job(f"quarter{at}", 3, LONG, 0.25, "a") for at in range(2)]
    jobs = [*wide, job("gap", 2, 10, 0.5, "a"), *quarters, job("whole", 4, LONG, 1, "a")]
    ran = runs(nodes(1, 6), [*jobs, job("due", 100, 50, 2, "b")], a=4, b=2)
    assert (ran["due"], preempted(ran)) == ([(110, 160)], {"quarter0", "quarter1"})


def test_fifo_keeps_each_queue_to_its_share_and_in_order():
    jobs = [
        job("first", 0, 100, 1, "a"),
        job("large", 1, 100, 2, "a"),
        job("small", 2, 9, 1, "a", priority=5),
        job("other", 3, 9, 2, "b"),
    ]
    starts = {name: ran[0][0] for name, ran in runs(nodes(1), jobs, "fifo", a=2, b=2).items()}
    assert starts == {"first": 0, "large": 100, "small": 200, "other": 3}


@pytest.mark.parametrize(("common", "device"), [(0.3, 0), (0.5, 1)])
def test_a_fraction_goes_where_it_leaves_room_for_the_usual_request(common, device):
    """With 0.5 and 0.4 free, 0.2 more leaves 0.3 and 0.4, or 0.5 and 0.2."""
    taken = [job("a", 0, 1, 0.5), job("b", 0, 1, 0.6)]
    seen = [job(f"seen{at}", 0, 1, common, "shut") for at in range(50)]
    outcomes = pack(workload(nodes(1, 2), [*taken, *seen, job("c", 0, 1, 0.2)], shut={"ceiling": {"gpu": 0}}))
    assert outcomes[-1].simulated.runs[0].placements[0].gpus == (device,)


def test_several_gpus_are_linked_ones():
    pairs = tuple(tuple(9 if (one - other) % 4 == 2 else 1 for other in range(4)) for one in range(4))
    assert best_linked(pairs, [0, 1, 3], 2) == (1, 3)
    outcomes = pack(
        workload(nodes(1, links=pairs), [job("one", 0, 1), job("two", 0, 1, 2), job("last", 0, 1)])
    )
    assert [each.simulated.runs[0].placements[0].gpus for each in outcomes] == [(0,), (1, 3), (2,)]
