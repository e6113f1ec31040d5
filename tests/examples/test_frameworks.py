"""Stock scripts of each framework form one group from the recipes, and behave as in a shell when alone."""

import json
import os
import re
import shlex
import socket
import sys
from contextlib import suppress

import pytest

from tests.support import needs
from tests.support.groups import OFFLINE, RECIPES, one_group, ranks_of, write_project
from tests.support.site import BIN, finished, output
from tests.support.stock import PATIENCE, SCRIPTS

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:.*(do not get your|names no launcher)"),
    pytest.mark.usefixtures("own_caches"),
]

PRETEND_CUDA = shlex.join([sys.executable, str(SCRIPTS / "pretend_cuda.py")])
FIRST_ONLY = "only the first process prints this"
UNDER_LAUNCHERS = {
    "RANK": "3",
    "LOCAL_RANK": "3",
    "WORLD_SIZE": "8",
    "TORCHELASTIC_RUN_ID": "theirs",
    "SLURM_NTASKS": "8",
    "SLURM_PROCID": "3",
    "OMPI_COMM_WORLD_SIZE": "8",
    "PMI_SIZE": "8",
}
CONCLUSIONS = """
from transformers import TrainingArguments
arguments = TrainingArguments("out", report_to=[])
print("concludes", arguments.distributed_state.distributed_type.value, arguments.world_size, arguments.n_gpu)
"""


@pytest.fixture
def start(local, tmp_path, monkeypatch):
    """Each job is submitted from a shell that is itself under torchrun, Slurm and MPI."""
    for package in ("torch", "accelerate", "deepspeed", "jax", "lightning", "transformers"):
        needs.module(package)
    for name, value in (OFFLINE | UNDER_LAUNCHERS).items():
        monkeypatch.setenv(name, value)

    def submit(script, recipe="pytorch", **keys):
        file = write_project(tmp_path / os.urandom(4).hex(), script, recipe)
        return local.client.submit(file, overrides=keys)

    return submit


def test_every_recipe_is_run_here():
    with open(__file__) as this:
        assert set(re.findall(r'start\("\w+", "(\w+)"', this.read())) == RECIPES.keys()


def test_pytorch(start):
    assert ranks_of(start("plain", "torchrun")) == one_group(2, 2)
    assert ranks_of(start("plain", "pytorch")) == one_group(2, 1)
    assert ranks_of(start("spawning", gpu=2)) == one_group(2, 2)


def test_a_lone_task_shows_no_launcher_but_can_form_a_group(start):
    optional, plain = start("optional", replicas=1), start("plain", replicas=1)
    assert ranks_of(optional) == ranks_of(plain) == one_group(1, 1)
    on_one_of_two = start("plain", replicas=1, gpu=2)
    too_early = start("plain", replicas=1, command="python -c \"import os; os.environ['LOCAL_RANK']\"")
    assert (
        "expects RANK from a launcher; start it with `torchrun`"
        in finished(on_one_of_two, "failed")["reason"]
    )
    assert finished(too_early, "failed")["failure"]["cause"] == "no_launcher"


def test_lightning_starts_its_own_processes(start):
    """The test of roles has two such tasks, and a test on the cluster runs the recipe with its GPUs."""
    job = start("with_lightning", "lightning", replicas=1, gpu=0)
    assert ranks_of(job) == one_group(1, 2)
    assert output(job).count(FIRST_ONLY) == 1


def test_lightning_says_when_its_number_of_nodes_is_not_the_jobs(start):
    wrong = start("with_lightning", command="python train.py --num_nodes 3")
    alone = start("with_lightning", command="python train.py --num_nodes 1 --devices 1")
    finished(wrong.wait(PATIENCE), "failed")
    assert "num_nodes=3, but the job has 2 tasks" in output(wrong)
    failure = finished(alone.wait(PATIENCE), "failed")["failure"]
    assert (failure["cause"], "2 tasks would train alone" in failure["summary"]) == ("no_group", True)
    apart = start("with_lightning", command="python train.py --num_nodes 1 --devices 1", env={"NNODES": "1"})
    assert ranks_of(apart) == one_group(1, 1) * 2


def test_fabric(start):
    assert ranks_of(start("with_fabric", "lightning", gpu=0)) == one_group(2, 2)


def test_accelerate_on_cpus(start):
    launched, alone = start("with_accelerate", "accelerate", gpu=0), start("with_accelerate", "alone")
    assert ranks_of(launched) == one_group(2, 1)
    assert ranks_of(alone) == one_group(1, 1) * 2


def test_accelerate_launches_on_every_gpu_though_its_default_port_is_busy(start):
    setup = f'accelerate() {{ {PRETEND_CUDA} {BIN / "accelerate"} "$@"; }}'
    with socket.socket() as other_program:
        with suppress(OSError):
            other_program.bind(("127.0.0.1", 29500))
            other_program.listen()
        job = start("with_accelerate", "accelerate", setup=setup, env={"ACCELERATE_USE_CPU": "true"})
        assert ranks_of(job) == one_group(2, 2)


@pytest.mark.parametrize("options", ["", "--save_only_model"])
def test_every_rank_ends_with_the_trainers_best_model(start, options):
    command = (
        "python train.py --output_dir out --max_steps 2 --eval_strategy steps --eval_steps 1 --save_steps 1 "
        f"--load_best_model_at_end --metric_for_best_model loss --greater_is_better True {options}"
    )
    job = start("best_model", gpu=0, command=command)
    finished(job.wait(PATIENCE))
    first, second = re.findall(r"weight (\S+)", output(job))
    assert first == second


def test_the_trainer(start):
    assert ranks_of(start("with_trainer", "trainer", env={"ACCELERATE_USE_CPU": "true"})) == one_group(2, 2)
    assert ranks_of(start("with_trainer", gpu=0)) == one_group(2, 1)


@pytest.mark.parametrize(
    ("tasks", "gpus", "expected"), [(1, 4, "NO 1 4"), (2, 1, "MULTI_GPU 2 1"), (2, 2, "NO 1 2")]
)
def test_what_the_trainer_concludes_about_gpus(start, tmp_path, tasks, gpus, expected):
    (probe := tmp_path / "probe.py").write_text(CONCLUSIONS)
    job = start("plain", command=f"{PRETEND_CUDA} {probe}", replicas=tasks, gpu=gpus)
    finished(job.wait(PATIENCE))
    assert re.findall("concludes (.*)", output(job)) == [expected] * tasks


def test_accelerate_with_no_launcher_fails_where_each_task_would_train_alone(start, tmp_path):
    (probe := tmp_path / "probe.py").write_text(
        "import accelerate, torch\n"
        "accelerate.Accelerator().prepare(torch.optim.SGD(torch.nn.Linear(1, 1).parameters()))\n"
    )
    job = start("plain", command=f"{PRETEND_CUDA} {probe}", gpu=2)
    assert "each of the job's 2 tasks would train alone" in no_group(job)


def test_deepspeed_launches_on_each_tasks_own_gpus_and_the_jobs_own_port(start):
    # Where it finds no GPU, DeepSpeed takes LOCAL_SIZE for the machine's number of devices.
    job = start("with_deepspeed", "deepspeed", env={"LOCAL_SIZE": "4"})
    assert ranks_of(job) == one_group(2, 2)
    devices, ports = zip(*re.findall(r"devices (\S+) at port (\d+)", output(job)), strict=True)
    assert (sorted(devices), "29500" in ports) == (["0,1", "0,1", "2,3", "2,3"], False)


def test_deepspeed_with_no_launcher(start):
    group, lone = start("with_deepspeed"), start("with_deepspeed", replicas=1)
    assert (ranks_of(group), ranks_of(lone)) == (one_group(2, 1), one_group(1, 1))


def test_jax(start):
    group, lone = start("with_jax", "jax"), start("with_jax", replicas=1, gpu=0)
    assert (ranks_of(group), ranks_of(lone)) == (one_group(2, 1), one_group(1, 1))


def test_tensorflow_beside_tensorboard(start):
    needs.module("tensorflow")
    assert ranks_of(start("with_tensorflow", "tensorflow")) == one_group(2, 1)


def test_tensorflow_accepts_roles_of_any_name(local):
    needs.module("tensorflow")
    trains = {"command": ["python", str(SCRIPTS / "groups/with_tensorflow.py")]}
    evaluators = {"command": "sleep 600", "helper": True, "replicas": 2}
    job = local.submit(roles={"master": trains, "trainer": trains, "evaluator": evaluators})
    assert ranks_of(job) == one_group(2, 1)


def test_a_script_that_replaces_pythonpath_still_forms_one_group(start):
    setup = "echo 'export PYTHONPATH=$(pwd); accelerate launch train.py' >$ROTA_OUTPUT_DIR/run.sh"
    job = start("with_accelerate", gpu=0, setup=setup, command="bash $ROTA_OUTPUT_DIR/run.sh")
    assert ranks_of(job) == one_group(2, 1)


def no_group(job):
    failure = finished(job.wait(PATIENCE), "failed")["failure"]
    assert failure["cause"] == "no_group"
    return failure["summary"]


@pytest.mark.filterwarnings("ignore:.*cannot form one group")
@pytest.mark.parametrize("option", ["--standalone", "--nnodes=1"])
def test_torchrun_for_one_machine_needs_replicas_that_work_alone(start, option):
    command = f"NNODES=1; torchrun {option} train.py"
    assert f"torchrun has `{option}` in each of 2 tasks" in no_group(start("plain", command=command))
    assert ranks_of(start("plain", "alone", command=command)) == one_group(1, 1) * 2


def test_a_rank_that_a_script_has_overwritten_is_named(start):
    job = start("plain", command="for RANK in 8; do python train.py; done")
    assert "RANK is 8, but WORLD_SIZE is 2" in no_group(job)


def test_roles_of_one_program_are_one_group(start):
    job = start("with_lightning", "roles")
    assert ranks_of(job) == one_group(2, 2)
    assert output(job).count(FIRST_ONLY) == 1


@pytest.mark.filterwarnings("ignore:.*torchrun would wait")
def test_a_role_of_another_program_is_named(start, local, tmp_path):
    def beside_a_report(script, command, replicas=2):
        roles = {"report": {"command": "true"}, "train": {"command": command, "replicas": replicas}}
        file = write_project(tmp_path / os.urandom(4).hex(), script, "roles")
        file.write_text(json.dumps({"code": ".", "roles": roles}))
        return local.client.submit(file)

    for script, command in (
        ("plain", "torchrun train.py"),
        ("with_lightning", "python train.py --devices 1"),
        ("with_accelerate", "python train.py"),
    ):
        assert "the role report has another program" in no_group(beside_a_report(script, command))
    assert ranks_of(beside_a_report("plain", "torchrun --standalone train.py", 1)) == one_group(1, 1)
