"""Which tasks take MPI ranks, and what a job that would leave some idle is told."""

import pytest

from rota.backends.hostfile import slots_by_role
from rota.backends.kubernetes.render import ranks
from rota.backends.local import mpi
from tests.support.jobs import job_of

LAUNCHER = {"command": "mpirun python train.py"}
GPUS = {"resources": {"gpu": 2}}


def helper(command, **keys):
    return {"command": command, "helper": True, **keys}


def spec_of(roles, **keys):
    return job_of({"roles": roles, **keys}, "alice", "j1").spec


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        ({"worker": helper("python wait.py", **GPUS)}, {"worker": 2}),
        ({"worker": helper("sleep 9"), "debug": helper("sleep 9")}, {"worker": 1}),
        ({"worker": {"command": "sleep 9"}}, {"worker": 1}),
        ({"worker": helper("sleep 9", **GPUS), "ps": helper("python ps.py", **GPUS)}, {"worker": 2}),
        (
            {"worker": helper("sleep 9", resources={"devices": {"amd.com/gpu": 8, "rdma/hca": 9}})},
            {"worker": 8},
        ),
        ({"launcher": LAUNCHER | GPUS, "worker": helper("sleep 9", **GPUS)}, {"launcher": 2, "worker": 2}),
        ({"node": helper(["/usr/sbin/sshd", "-De"])}, {"node": 1}),
        ({"node": helper("pip install x && while true; do sleep 5; done")}, {"node": 1}),
        ({"store": helper("sleep 5; redis-server")}, {"launcher": 1}),
        ({"tensorboard": helper("sleep 9"), "ps": helper("sleep 9")}, {"launcher": 1}),
        ({"worker": LAUNCHER}, {"launcher": 1, "worker": 1}),
    ],
)
def test_workers_take_ranks_and_launchers_and_servers_do_not(others, expected):
    assert slots_by_role(spec_of({"launcher": LAUNCHER} | others)) == expected


def test_a_layout_that_cannot_work_is_warned_of():
    def warned(backend, others, **keys):
        return dict(backend.warnings(spec_of({"launcher": LAUNCHER} | others, **keys)))

    workers = {"worker": helper("sleep 9", setup="cd x")}
    assert "add `ssh: true`" in warned(ranks, workers)["launcher"]
    assert "without this `setup`" in warned(mpi, workers)["worker"]
    assert warned(ranks, workers, ssh=True) == warned(ranks, {"other": LAUNCHER}) == {}
    for backend in (ranks, mpi):
        assert "takes no MPI ranks" in warned(backend, {"node": helper("python wait.py", **GPUS)})["node"]
