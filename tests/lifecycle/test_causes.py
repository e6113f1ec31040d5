"""A failure's cause is that of the error which ended the task."""

import os
import shlex
import subprocess
import sys

import pytest

from rota.lifecycle.causes import diagnose, missing_paths
from rota.lifecycle.facts import Ended
from rota.lifecycle.model import RunKey
from tests.support import needs
from tests.support.servers import free_port
from tests.support.stock import PATIENCE, SCRIPTS

APEX = "try: import apex\nexcept ImportError as error: "
OOM = "RuntimeError('CUDA out of memory.')"


def cause_of(tail, signal=None):
    return diagnose(Ended(RunKey("j", 1, "main", 0, 0), 0, exit_code=1, signal=signal, tail=tail))["cause"]


def ending_of(*arguments):
    env = os.environ | {"PYTHONUNBUFFERED": "1", "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    done = subprocess.run(
        [sys.executable, *arguments],
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=PATIENCE,
    )
    assert done.returncode, done.stdout
    return done.stdout, "SIGKILL" if done.returncode < 0 else None


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (APEX + "warnings.warn(str(error))\n{}['lr']", None),
        (APEX + "print(error)\nsys.exit('the config is bad')", None),
        (APEX + "logging.exception('slow')\nsys.exit('the config is bad')", None),
        (APEX + "{}['lr']", None),
        (APEX + "raise RuntimeError('it is needed') from error", "missing_module"),
        (APEX + f"logging.exception('slow')\nraise {OOM}", "cuda_out_of_memory"),
        (f"try: raise {OOM}\nexcept RuntimeError: logging.exception('smaller')\n{{}}['lr']", None),
        (
            f"try: raise {OOM}\nexcept RuntimeError: logging.exception(1)\nprint('step 1')\nsys.exit('NaN')",
            None,
        ),
        ("atexit.register(lambda: __import__('apex'))\nbytes(2**60)", "out_of_memory"),
        ("atexit.register(print, 'wandb: syncing\\n' * 50)\nimport apex", "missing_module"),
        ("raise RuntimeError('a step failed\\n\\nOOM when allocating tensor')", "cuda_out_of_memory"),
        ("subprocess.run([sys.executable, '-m', 'apex'], check=True)", "missing_module"),
    ],
)
def test_python_errors(script, cause):
    assert cause_of(*ending_of("-c", f"import atexit, logging, subprocess, sys, warnings\n{script}")) == cause


HINTS = "CUDA error: out of memory\\nCUDA kernel errors might be late\\nFor debugging consider passing X=1"


@pytest.mark.parametrize("report", ["logging.exception('no')", "traceback.print_exc()", "print(error)"])
@pytest.mark.parametrize(
    ("then", "cause"),
    [
        ("print('retrying'); sys.exit('the config is bad')", None),
        ("sys.exit('Loss is nan, exiting')", None),
        ("print('step 7 done')", None),
        ("os.system('cp /nonexistent /nowhere/at/all')", None),
        ("print('Epoch 0:  10%| 3/30 [00:01, 2.5it/s]\\nTraining failed')", "cuda_out_of_memory"),
        ("print('run.sh: line 2: 71 Aborted (core dumped) python')", "cuda_out_of_memory"),
    ],
)
def test_a_handled_error_is_the_cause_only_if_nothing_new_follows(report, then, cause):
    script = f"try: raise RuntimeError('{HINTS}')\nexcept RuntimeError as error: {report}\n{then}; exit(1)"
    assert cause_of(*ending_of("-c", f"import logging, os, sys, traceback\n{script}")) == cause


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("import apex", "missing_module"),
        (f"raise {OOM}", "cuda_out_of_memory"),
        (f"try: raise {OOM}\nexcept RuntimeError: logging.exception(1)\nsys.exit('loss is NaN')", None),
        (APEX + "logging.exception('slow')\nos.kill(os.getpid(), 9)", None),
    ],
)
def test_under_mpirun(script, cause):
    mpirun = [needs.program("mpirun"), "--allow-run-as-root", "--oversubscribe", "-np", "2", sys.executable]
    # The other rank stays silent, since ranks that print at once can cut into each other's lines.
    waits = "import logging, os, signal, sys\nif os.environ['OMPI_COMM_WORLD_RANK'] == '0': signal.pause()"
    start = "import os, sys; os.execv(sys.argv[1], sys.argv[1:])"
    assert cause_of(*ending_of("-c", start, *mpirun, "-c", f"{waits}\n{script}")) == cause


@pytest.mark.slow
@pytest.mark.parametrize(
    ("launcher", "way", "cause"),
    [
        ("", "worker", "cuda_out_of_memory"),
        ("", "bus", "shared_memory"),
        ("", "lightning", "cuda_out_of_memory"),
        ("torch.distributed.run --nproc-per-node 2 --master-port {}", "memory", "cuda_out_of_memory"),
        ("torch.distributed.run --nproc-per-node 2 --master-port {}", "killed", None),
        ("accelerate.commands.launch --cpu", "key", None),
        ("deepspeed.launcher.runner --num_gpus 2 --master_port {}", "memory", "cuda_out_of_memory"),
    ],
)
def test_frameworks_reports(launcher, way, cause):
    needs.module(launcher.partition(".")[0] or ("lightning" if way == "lightning" else "torch"))
    module = ["-m", *shlex.split(launcher.format(free_port()))] if launcher else []
    tail, signal = ending_of(*module, SCRIPTS / "failing.py", way)
    assert b"No module named 'apex'" in tail
    assert cause_of(tail, signal) == cause, tail.decode()


@pytest.mark.parametrize(
    ("before", "message", "cause"),
    [
        (
            "",
            "ncclSystemError: no\nLast error:\nError while creating shared memory segment x",
            "shared_memory",
        ),
        ("NCCL WARN Call to posix_fallocate failed : No space left on device", "", "shared_memory"),
        ("", "ncclSystemError: no\nLast error:\nsocketStartConnect: refused", None),
        (
            "",
            "unable to allocate shared memory(shm) for file </torch_1_2_0>: No space left on device",
            "shared_memory",
        ),
    ],
)
def test_a_full_dev_shm_is_no_full_disk(before, message, cause):
    script = (
        "import sys; print(sys.argv[1]); raise RuntimeError('NCCL: unhandled system error\\n' + sys.argv[2])"
    )
    assert cause_of(*ending_of("-c", script, before, message)) == cause


def test_only_the_last_errors_paths_are_missing():
    script = "import logging\ntry: open('cache')\nexcept OSError: logging.exception('cold')\n"
    assert missing_paths(ending_of("-c", script + "open('my out/model')")[0]) == ["my out/model"]
    assert missing_paths(ending_of("-c", script + "{}['out/model']")[0]) == []


def test_mpirun_could_not_reach_its_hosts_even_if_one_ssh_says_so_late():
    rule, refused = "-" * 74, "ssh: connect to host worker-1 port 22: Connection refused"
    lines = [refused, rule, "ORTE was unable to reliably start one or more daemons.", rule, refused]
    assert cause_of("\n".join(lines).encode()) == "mpi_unreachable"
