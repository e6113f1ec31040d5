"""Where a value is plainly data, and where it could choose the program."""

import pytest

from rota.spec.loading import load_job
from rota.spec.references.data_args import program_references
from rota.spec.yaml.document import document_of

X = "${{ params.x }}"


def chosen(**keys):
    return program_references(load_job(document_of(keys | {"params": {"x": "1"}}, "job")).spec)


@pytest.mark.parametrize(
    "keys",
    [
        {"command": f"python train.py --lr {X}"},
        {"command": f'exec /opt/venv/bin/python3.11 -u src/train.py \\\n  --tag="{X}" "$ROTA_OUTPUT_DIR"'},
        {"command": f"cd src && python -m train {X}; echo '{X}'\n"},
        {"command": ["torchrun", "--standalone", "--nnodes=1", "train.py", X]},
        {"command": ["./train", X]},
        {"command": f"python train.py {X}", "setup": '. venv/bin/activate\nexport SEED="$ROTA_INDEX"'},
        {"command": "python train.py --lr $LR | tee log", "env": {"RATE": X}},
        {"command": "sh run.sh ${LR}", "env": {"LR": X}},
    ],
)
def test_data(keys):
    assert chosen(**keys) == set()


@pytest.mark.parametrize(
    "keys",
    [
        *(
            {"command": command}
            for command in [
                X,
                [X],
                f"./{X}",
                f"python {X}",
                f"python run{X}.py",
                f"python -c {X}",
                f"python -m {X}",
                f"python -m pip install {X}",
                f"python -m runpy {X}",
                f"python -W train.py {X}",
                ["sh", "-c", X],
                ["env", "train.py", X],
                f"eval {X}",
                f"eval ';' python train.py {X}",
                f"echo {X} | sh",
                f"echo {X} >run.sh; sh run.sh",
                f'python train.py "$(eval {X})"',
                f"PYTHONPATH={X} python train.py",
                f"cd {X} && python train.py",
                f"$TOOL train.py {X}",
                f"echo a\\\\\n{X}",
                f"echo {X}; $ROTA_REF_1",
                f"echo {X}; python $_",
                f"alias echo=sh\necho {X}",
                f"./../../../bin/sh -c {X}",
            ]
        ),
        {"command": "true", "setup": f"pip install {X}"},
        {"command": f"echo {X}", "setup": 'echo() { "$@"; }'},
        {"command": f"echo {X}", "setup": "env \\"},
        {"command": ["python", "train.py", X], "setup": 'python "$3"'},
        {"command": f"echo {X}; sh -c $NEXT", "env": {"NEXT": "$ROTA_REF_1"}},
        {"command": "sh -c $FIRST", "env": {"FIRST": "$SECOND", "SECOND": X}},
        {"command": "python train.py", "env": {"PYTHONPATH": X}},
        {"command": "python train.py", "env": {"LD_PRELOAD": X}},
        {"command": "python $SCRIPT", "env": {"SCRIPT": X}},
        {"command": ["sh", "-c", "$SCRIPT"], "env": {"SCRIPT": X}},
        {"command": "true | ${SCRIPT:-x}", "env": {"SCRIPT": X}},
    ],
)
def test_program(keys):
    assert chosen(**keys) == {"params.x"}
