"""The variables by which frameworks form a group. `tests/examples/test_frameworks.py` shows their effect."""

import json
import re

import pytest

from tests.support.site import output, printed

NAMES = ("RANK", "LOCAL_RANK", "WORLD_SIZE", "NODE_RANK", "NNODES", "ACCELERATE_USE_CPU")
SHOW = "echo " + " ".join(f"${{{name}--}}" for name in NAMES)
SMALL = {"cpu": 0.1}


@pytest.mark.parametrize(
    ("replicas", "gpu", "command", "last"),
    [
        (1, 1, SHOW, "- - - 0 - -"),
        (1, 0, f": $RANK; {SHOW}", "0 - 1 0 - -"),
        (1, 0, f"for RANK in 8; do : $RANK; sh -c '{SHOW}'; done", "- - - 0 - -"),
        (2, 0, SHOW, "1 0 2 1 2 true"),
        (2, 2, SHOW, "1 - 2 1 2 -"),
    ],
    ids=["lone", "lone and naming its rank", "with a RANK of its own", "on CPUs", "several GPUs"],
)
def test_a_task_is_a_rank_only_where_it_can_be_one(site, replicas, gpu, command, last):
    job = site.run(command, replicas=replicas, resources=SMALL | {"gpu": gpu})
    assert output(job, task=f"main-{replicas - 1}").strip() == last


def test_tensorflow_is_given_only_its_own_types_and_unlike_roles_are_not_joined(site):
    gate = site.gate()
    show = f'echo "${{TF_CONFIG-null}}"; {SHOW}; echo shown'
    role, helper = {"resources": SMALL}, {"command": f"{show}; sleep 600", "helper": True, "resources": SMALL}
    job = site.submit(
        roles={
            "trainer": role | {"command": show},
            "worker": role | {"command": f"{show}; {gate.wait}"},
            "ps": helper,
            "tensorboard": helper,
        }
    )
    seen = {
        name: printed(job, "shown", task=f"{name}-0").splitlines()
        for name in ("trainer", "worker", "ps", "tensorboard")
    }
    gate.open()
    configs = {name: json.loads(lines[0]) for name, lines in seen.items()}
    assert {name: config and tuple(config["task"].values()) for name, config in configs.items()} == {
        "trainer": ("worker", 1),
        "worker": ("worker", 0),
        "ps": ("ps", 0),
        "tensorboard": None,
    }
    assert {kind: len(hosts) for kind, hosts in configs["ps"]["cluster"].items()} == {"worker": 2, "ps": 1}
    assert (seen["worker"][1], seen["ps"][1]) == ("1 0 2 1 - -", "- - 2 - - -")


@pytest.mark.parametrize(
    "command",
    [
        "echo 'export PYTHONPATH=src; sh -c \"$1\"' >$ROTA_OUTPUT_DIR/a; bash $ROTA_OUTPUT_DIR/a env",
        ["sh", "-c", "PYTHONPATH=src env"],
        ["env", "PYTHONPATH=src", "env"],
    ],
    ids=["a script", "sh", "env"],
)
def test_a_group_keeps_rotas_folder_on_a_replaced_pythonpath(site, command):
    job = site.run(command, replicas=2, resources=SMALL)
    seen = dict(re.findall(r"^(\w*PYTHONPATH)=(.*)", output(job, task="main-1"), re.MULTILINE))
    assert seen["PYTHONPATH"] == f"{seen['ROTA_PYTHONPATH']}:src"


@pytest.mark.parametrize("command", ["sh -e run.sh; bash run.sh; sh extends.sh", ["./run.sh"]])
def test_a_script_that_loses_the_folder_is_named(site, command):
    setup = """cd $ROTA_OUTPUT_DIR; echo 'export PYTHONPATH=a:$PYTHONPATH' >extends.sh
    printf '#!/bin/sh\\nPYTHONPATH=. true' >run.sh; chmod +x run.sh"""
    job = site.run(command, setup=setup, replicas=2, resources=SMALL)
    (line,) = output(job, task="main-1").splitlines()
    assert "run.sh replaces PYTHONPATH and is not run by bash" in line


def test_a_role_that_works_alone_is_left_out_of_the_group(site):
    role = {"command": f"{SHOW}; echo $MASTER_ADDR:$MASTER_PORT", "resources": SMALL, "replicas": 2}
    job = site.run(roles={"folds": role | {"env": {"NNODES": 1}}, "train": role})
    seen = [output(job, task=task).splitlines() for task in ("folds-0", "folds-1", "train-1")]
    assert [lines[0] for lines in seen] == ["- - - 0 1 -", "- - - 0 1 -", "1 0 2 1 2 true"]
    assert len({lines[1] for lines in seen}) == 3
