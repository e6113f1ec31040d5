"""What the scheduler decides is written onto the jobs, and can be rebuilt from them."""

from rota.control import cluster_state
from rota.lifecycle import requests
from rota.lifecycle.nodes import NodeStatus
from rota.store import queues
from tests.support.leader import node_of


def test_a_new_leader_hands_out_no_gpu_that_is_held(leader):
    leader.submit("old", gpu=3)
    leader.turn()
    leader.restart()
    leader.submit("small")
    leader.submit("large", gpu=2)
    leader.turn()
    assert leader.how("large") == ("queued", "no_resources")
    assert sorted(leader["old"].tasks[0].gpus + leader["small"].tasks[0].gpus) == [0, 1, 2, 3]
    leader.report("old", exit_code=0)
    leader.turn()
    assert leader["large"].state == "starting"


def test_nothing_starts_until_a_node_is_known_and_open(leader):
    leader.backend.known_nodes = []
    leader.submit("job")
    leader.turn()
    with leader.database.write() as connection:
        queues.save_node_statuses(connection, [NodeStatus("a", "drained")])
    leader.backend.known_nodes = [node_of("a")]
    leader.reconciler.work_queue.enqueue([cluster_state.NODES_CHANGED])
    leader.turn()
    assert leader.how("job") == ("queued", "no_node")
    leader.backend.known_nodes = [node_of("a"), node_of("b")]
    leader.turn()
    assert leader["job"].nodes_held == ["b"]


def test_a_job_that_was_cancelled_unheard_is_not_started_and_frees_its_place(leader):
    for name in ("running", "cancelled", "last"):
        leader.submit(name, gpu=4)
    leader.turn()
    leader.change("cancelled", requests.cancel)
    leader.reconciler.work_queue.take()
    leader.report("running", exit_code=0)
    leader.turn()
    assert list(leader.backend.launched) == ["running", "last"]


def test_a_node_that_loses_unrelated_jobs_is_quarantined_for_a_time(leader):
    for name in ("one", "two", "three"):
        leader.submit(name, command=name)
    leader.turn()
    leader.backend.known_nodes = [node_of("a"), node_of("b", gpus=0)]
    for name in ("one", "two", "three"):
        leader.report(name, lost="its node failed")
    leader.turn()
    assert leader.how("one") == ("queued", "no_resources")
    leader.turn(after=86400)
    assert (leader["one"].nodes_held, leader["one"].retries_used) == (["a"], 0)
