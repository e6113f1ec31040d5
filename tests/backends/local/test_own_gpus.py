"""A task that picks GPUs by number stays on its own."""

import os
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rota.backends.local import own_gpus
from rota.backends.startup._rota_gpus import translated
from rota.spec.references.assignments import assigned_values
from tests.support import needs
from tests.support.site import finished, output, printed, reaches
from tests.support.stock import PATIENCE

V = "CUDA_VISIBLE_DEVICES"
SHOW = f"printenv {V}"
# It reads the variable as CUDA does, from the C library. One write keeps two ranks' lines apart.
TELL = f"""
import ctypes
getenv = ctypes.CDLL(None).getenv
getenv.restype = ctypes.c_char_p
print("sees " + getenv(b"{V}").decode() + ".\\n", end="")
"""
STAND_IN = """
import pathlib, types
class NVMLError(Exception): pass
def nvmlInit(): pass
def nvmlShutdown(): pass
def nvmlDeviceGetCount(): return 4
def nvmlDeviceGetHandleByIndex(index): return index
def nvmlDeviceGetUUID(index): return f"GPU-{{index}}"
def nvmlDeviceGetName(_): raise NVMLError
def nvmlDeviceGetUtilizationRates(_): raise NVMLError
def nvmlDeviceGetComputeRunningProcesses(index):
    files = pathlib.Path("{folder}").glob(f"on-{{index}}")
    return [types.SimpleNamespace(pid=int(pid)) for file in files for pid in file.read_text().split()]
"""


@pytest.fixture
def beside_another(local, tmp_path):
    """Another job holds GPUs 0 and 1."""
    (tmp_path / "tell.py").write_text(TELL)
    reaches(local.submit("sleep 600", resources={"gpu": 2}), "running")
    return local


def seen(job):
    return [line[5:-1] for line in output(job).splitlines() if line.startswith("sees ")]


@given(st.lists(st.integers(0, 5).map(str), unique=True))
def test_a_number_has_one_meaning(devices):
    own = own_gpus.in_order(devices)
    assert sorted(own) == sorted(devices)
    assert [translated(str(n), own) for n in range(len(own))] == own == [translated(gpu, own) for gpu in own]


@pytest.mark.parametrize("shell", ["sh", "bash"])
@pytest.mark.parametrize("own", ["", "3", "2,1", "GPU-a,GPU-b"])
def test_the_shell_translates_as_python_does(shell, own, capsys):
    for picked in (
        "0",
        "1,0",
        " 1, 00,",
        "0,1,2,3",
        "3",
        "2,-1,0",
        "-1",
        "99",
        "GPU-a",
        "*",
        "$(x)",
        "9" * 30,
    ):
        script = f'trap : TERM; got={own_gpus._PICKING.format("$1")}; echo "$got"'
        env = os.environ | {"ROTA_GPUS": own, "ROTA_GPUS_PICKER": own_gpus._PICKER}
        done = subprocess.run([shell, "-euc", script, "-", picked], env=env, capture_output=True, text=True)
        try:
            expected = translated(picked, own.split(",") if own else []) + "\n", capsys.readouterr().err
        except ValueError as error:
            expected = "\n", f"rota: {error}\n"
        assert (done.stdout, done.stderr) == expected, picked


@pytest.mark.parametrize(
    ("script", "values"),
    [
        ("V=0 a; B=1 V='1, 2' b && export -n A=1 V=$(c | d)\nV=3", ["0", "'1, 2'", "$(c | d)", "3"]),
        ('for n in 1; do (V=$n a)& done; x=$(timeout 5 env \\\n V="$y" b)', ["$n", '"$y"']),
        ("case $1 in a) V=${x:-0,1};; esac; f() { local V=`a b`; }", ["${x:-0,1}", "`a b`"]),
        ("echo V=0 $V; echo >&2 V=1; ${PY} V=2; ssh far env V=3 a; docker run -e V=4 b; MY_V=5 c", []),
        ("# V=0\necho 'V=1' \"; V=2\"; cat <<'E'\nV=3 ${{ x }}\nE\n$(a) V=4; V=5", ["5"]),
    ],
)
def test_only_assignments_are_found(script, values):
    assert [script[start:end] for start, end in assigned_values(script, "V")] == values


def test_commands_pick_among_the_tasks_own(beside_another):
    def printed_by(command, **keys):
        return output(beside_another.run(command, resources={"gpu": 2}, **keys)).split()

    lines = [
        SHOW,
        f"{V}=${{{{ params.n }}}} {SHOW}",
        f"for n in 0 1; do G=$n; {V}=$G {SHOW}; done",
        f'for n in ${{ROTA_GPUS//,/ }}; do env {V}="$n" {SHOW}; done',
        f"{V}=-1 {SHOW}; echo {V}=0",
    ]
    told = printed_by("\n".join(lines), setup=f"export {V}=1,0", params={"n": 1})
    assert told == ["3,2", "3", "2", "3", "2", "3", "-1", f"{V}=0"]
    assert printed_by(["sh", "-c", f"{V}=0 {SHOW}"]) == ["2"]
    assert printed_by(["env", f"{V}=1", "sh", "-c", f'{SHOW}; echo "$0"', "it's;$x"], setup=":") == [
        "3",
        "it's;$x",
    ]


def test_scripts_pick_among_the_tasks_own(beside_another, tmp_path):
    (tmp_path / "run.sh").write_text(
        f"""export {V}=1; python tell.py; unset {V}; python tell.py
        python -c 'import os; os.environ["{V}"] = "0"; import tell; os.system("python tell.py")'
        python -c 'import os; os.environ.update({V}="0,1,2,3"); import tell'
        python -c 'import os; os.environ.clear(); import tell'"""
    )
    job = beside_another.run("sh run.sh", resources={"gpu": 2})
    assert seen(job) == ["3", "2,3", "2", "2", "2,3", "2,3"]
    without = beside_another.run(f"{V}=0 python tell.py; sh run.sh")
    assert (set(seen(without)), "the task has 0; ask with --gpu" in output(without)) == ({""}, True)


@pytest.mark.parametrize(
    "command",
    [
        f"{V}=1 python tell.py",
        f"sh -c '{V}=1 python tell.py'",
        f"""python -c 'import os; os.environ["{V}"] = "1"; import tell'""",
    ],
)
def test_a_task_does_not_go_on_without_the_gpu_that_it_holds(beside_another, command):
    job = beside_another.run(command, "failed", resources={"gpu": 1})
    assert (job.info()["failure"]["cause"], seen(job)) == ("foreign_gpu", [])
    assert "it picks GPU 1 and has only 1" in job.reason


@pytest.mark.slow
@pytest.mark.usefixtures("own_caches")
def test_deepspeeds_slots_are_the_tasks_own(beside_another):
    needs.module("deepspeed")
    job = beside_another.submit(
        "python -m deepspeed.launcher.runner --num_gpus 2 tell.py", resources={"gpu": 2}
    )
    finished(job.wait(PATIENCE))
    assert seen(job) == ["2,3", "2,3"]
    on_cpus = beside_another.submit("python -m deepspeed.launcher.runner tell.py")
    finished(on_cpus.wait(PATIENCE))
    assert (set(seen(on_cpus)), "left out" in output(on_cpus)) == ({""}, False)


@pytest.mark.slow
def test_a_task_that_computes_on_another_gpu_is_stopped(fresh, tmp_path, monkeypatch):
    """A stand-in for NVIDIA's library lists the pids in the file `on-N` as the users of GPU N."""
    (tmp_path / "stand-in").mkdir()
    (tmp_path / "stand-in/pynvml.py").write_text(STAND_IN.format(folder=tmp_path))
    (tmp_path / "libcuda.so.1").write_text("library")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "stand-in"))
    fresh.configure(monitoring={"every": "0.1s"})

    def computing_on(gpu, *, with_cuda=True):
        loads = "cuda = mmap.mmap(os.open('libcuda.so.1', os.O_RDWR), 0); " * with_cuda
        script = f"import mmap, os, time; {loads}print(os.getpid(), file=open('on-{gpu}', 'a')); print('on')"
        job = fresh.submit(["python", "-c", f"{script}; time.sleep(600)"], resources={"gpu": 1})
        printed(job, "on")
        return job

    own, namesake, stray = computing_on(0), computing_on(0, with_cuda=False), computing_on(0)
    info = finished(stray, "failed")
    assert (info["failure"]["cause"], info["attempt"]) == ("foreign_gpu", 1)
    assert "used GPU 0, which is not its own" in info["reason"]
    assert (own.state, namesake.state) == ("running", "running")
