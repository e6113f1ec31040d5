"""Commands that would not form one group on all their GPUs are pointed out at submission."""

import pytest

from rota.spec.launchers import by_program, ranks_asked_for
from rota.spec.loading import load_job
from rota.spec.yaml.document import document_of

EIGHTS = {"replicas": 2, "resources": {"gpu": 8}}


def warnings_of(**keys):
    return "\n".join(load_job(document_of(keys, "job")).warnings)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("python train.py", "names no launcher, so each task starts one process for its 8 GPUs"),
        (["python", "train.py", "--deepspeed", "zero.json"], "names no launcher"),
        ("pip install deepspeed accelerate && python train_deepspeed.py", "names no launcher"),
        ("torchrun --standalone train.py", "with `--standalone`, the 2 tasks cannot form one group"),
        ("python -m torch.distributed.run --nnodes=1 train.py", "with `--nnodes=1`"),
        ("fabric run train.py", "would start each of the 2 tasks alone"),
    ],
)
def test_a_command_that_would_use_a_part_is_warned_of(command, words):
    assert words in warnings_of(command=command, **EIGHTS)
    assert warnings_of(command=command, resources={"gpu": 8}) == ""


@pytest.mark.parametrize(
    "command",
    [
        "cd src && .venv/bin/torchrun --nnodes 1:2 train.py",
        ["accelerate", "launch", "train.py"],
        "PYTHONPATH=src deepspeed train.py",
        '[ "$RANK" != 0 ] || mpirun python train.py',
        "python train.py --trainer.num_nodes $NNODES",
    ],
)
def test_a_launcher_is_recognised(command):
    assert warnings_of(command=command, **EIGHTS) == ""


def test_only_tasks_that_train_count_and_other_makers_gpus_do():
    helper = {"command": "sleep 600", "helper": True, **EIGHTS}
    assert warnings_of(roles={"a": {"command": "python a.py", "resources": {"gpu": 8}}, "b": helper}) == ""
    assert warnings_of(command="python a.py", replicas=2, resources={"gpu": 1}) == ""
    assert "its 4 GPUs" in warnings_of(
        command="python a.py", replicas=2, resources={"devices": {"amd.com/gpu": 4}}
    )


def test_deepspeed_needs_tasks_that_are_alike():
    roles = {
        name: {"command": "deepspeed a.py", "resources": {"gpu": gpus}} for name, gpus in (("a", 2), ("b", 4))
    }
    assert "roles.b.command: `deepspeed` joins only tasks with the same" in warnings_of(roles=roles)


@pytest.mark.parametrize(
    ("first", "second", "are_alike"),
    [
        ("python a.py --master", ["python3", "-u", "./a.py"], True),
        ("pip install x && python -m a.b 1", "cd . && python -m a.b \\\n 2", True),
        ("bash run.sh 0", "./run.sh 1", True),
        ("trainer fit --first", "trainer fit", True),
        ("trainer fit", "trainer serve", False),
        ("bash env.sh python a.py", "bash env.sh python b.py", False),
        (". env.sh; first", ". env.sh; second", False),
        ("python -m torch.distributed.run a.py", "python -m torch.distributed.run b.py", False),
        ("python -c 'import a'", "python -c 'import b'", False),
    ],
)
def test_roles_are_alike_if_only_their_arguments_differ(first, second, are_alike):
    roles = {"a": {"command": first}, "b": {"command": second}}
    assert (len(by_program(load_job(document_of({"roles": roles}, "job")).spec)) == 1) == are_alike
    assert len(by_program(load_job(document_of({"roles": roles, "env": {"NNODES": 2}}, "job")).spec)) == 1


def test_torchrun_beside_a_role_that_cannot_join():
    def beside(**other):
        return warnings_of(roles={"train": {"command": "torchrun a.py", "replicas": 2}, "prep": other})

    assert "torchrun would wait for the role prep" in beside(command=".venv/bin/python tools/prep.py")
    assert beside(command="python prep.py", env={"NNODES": 1}) == beside(command="./worker") == ""


@pytest.mark.parametrize(
    ("command", "names"),
    [
        ("a --rank ${RANK}; echo RANK=$RANK; LORA_RANK=8", ("RANK", "WORLD_SIZE")),
        ("RANK=8; a $RANK $WORLD_SIZE", ("WORLD_SIZE",)),
        ("WORLD_SIZE=2; torchrun --nproc_per_node=$WORLD_SIZE a.py", ()),
        ("while read -r LR RANK; do a $RANK; done", ()),
    ],
)
def test_a_lone_task_is_not_given_a_variable_that_its_command_sets(command, names):
    spec = load_job(document_of({"command": command}, "job")).spec
    assert ranks_asked_for(spec, spec.roles["main"]) == names


def test_rota_check_shows_the_warning(local):
    (local.folder / "eights.yaml").write_text("command: python train.py\nreplicas: 2\nresources: {gpu: 8}\n")
    assert "eights.yaml:1: command: names no launcher" in local.cli("check", "eights.yaml").stderr
