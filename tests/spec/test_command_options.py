import random

import pytest

from rota.spec.arguments import MAX_OPTIONS, arguments_of, command_line_of, command_of
from rota.spec.descriptions import describe
from rota.spec.loading import load_job
from rota.spec.yaml.document import document_of


def spec_of(**keys):
    return load_job(document_of(keys, "job")).spec


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("python train.py --lr 0.01 --batch-size=32 --amp", {"lr": 0.01, "batch-size": 32, "amp": True}),
        (["python", "t.py", "--lr", "1e-3", "--note", "two words"], {"lr": 0.001, "note": "two words"}),
        ("python t.py model.lr=0.1 +seed=3 ++data=cifar", {"model.lr": 0.1, "seed": 3, "data": "cifar"}),
        ("python t.py --multirun lr=0.1,0.2", {"multirun": True, "lr": "0.1,0.2"}),
        ("torchrun --standalone train.py -b 32 --shift -1", {"standalone": True, "b": 32, "shift": -1}),
        ("LR=0.1 python -u -m train --fast | tee log", {"LR": 0.1, "fast": True}),
        ("pip install torch==2.1 && python t.py \\\n  --tag 'a b' # --old 1", {"tag": "a b"}),
        (
            'python t.py --run="it\'s" --version 1.10 --id 007',
            {"run": "it's", "version": "1.10", "id": "007"},
        ),
        (["bash", "-lc", "cd src; python t.py --lr 0.5"], {"lr": 0.5}),
        ("sh -c 'python t.py \"$@\"' sh --lr 0.5", {"lr": 0.5}),
        ("python t.py --lr ${{ params.lr }} --epochs 3", {"epochs": 3}),
        ("python - --n 2 <<EOF\nx=1\nEOF", {"n": 2}),
        ("python t.py --layers 64 128 --lr 1 2>&1 --amp >log", {"layers": [64, 128], "lr": 1, "amp": True}),
        ("python -c 'import os; x=1'", {}),
        ("echo it's --lr 3", {"lr": 3}),
    ],
)
def test_options_are_read_as_programs_take_them(command, options):
    assert arguments_of(command) == options


def test_of_the_environment_only_plain_values_count_and_params_come_first():
    env = {"SEED": "3", "MODEL": "org/bert", "API_KEY": "1234", "DB": "pg://a:b@c", "HF": "hf_" + "x1" * 9}
    line = command_line_of(spec_of(command="python t.py --lr 1 --wd 2", params={"lr": 5}, env=env))
    assert line == (("python", "t.py"), {"wd": 2, "SEED": 3, "MODEL": "org/bert"})


def test_options_are_bounded():
    command = ["t", *(f"--o{number}=1" for number in range(1000))]
    assert len(command_line_of(spec_of(command=command)).options) == MAX_OPTIONS


def test_the_command_is_shown_with_its_params_and_roles():
    command = ["python", "t.py", "--note", "${{ params.note }}"]
    assert command_of(spec_of(command=command, params={"note": "a b"})) == "python t.py --note 'a b'"
    roles = {"ps": {"command": "serve"}, "worker": {"command": "work ${{ job.id }}\n"}}
    assert command_of(spec_of(roles=roles)) == "ps: serve\nworker: work ${{ job.id }}"


def test_each_job_of_a_list_is_described_by_what_tells_it_apart():
    details = {
        ("t", "python t.py --lr 0.1 --epochs 3"): "lr=0.1",
        ("t", "python t.py --epochs 3 --lr 0.2 --amp"): "lr=0.2 amp=true",
        ("t", "python t.py --epochs 3"): "python t.py --epochs 3",
        ("t", "torchrun --standalone t.py --epochs 3 --lr 0.3"): "… torchrun lr=0.3 standalone=true",
        ("t", "python t.py --epochs 3 --lr 0.4 --api-key abc x.yaml"): "… x.yaml lr=0.4",
        ("echo", "echo a"): "echo a",
        ("echo", "echo b"): "echo b",
        ("fit", "python -m experiments.fit configs/a.yaml"): "… configs/a.yaml",
        ("fit", "python -m experiments.fit configs/b.yaml"): "… configs/b.yaml",
        ("seed-1", "python eval.py seed=1 data=x"): "seed=1",
        ("seed-2", "python eval.py seed=2 data=x"): "seed=2",
        ("alone", "cd src\nmake --jobs 2"): "cd src; make --jobs 2",
    }
    described = describe([spec_of(name=name, command=command) for name, command in details])
    assert [each.detail for each in described] == list(details.values())


def test_no_command_is_an_error():
    dice = random.Random(1)
    for _ in range(5000):
        assert isinstance(arguments_of("".join(dice.choices("'\"\\\n\r #=-a1;<\u00a0", k=12))), dict)
