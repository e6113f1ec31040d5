"""A federated job's inputs and env file stay at the site that submits it."""

import json

import pytest

import rota
from tests.support.site import output
from tests.support.sites import agreed, approve, part_at


def test_inputs_and_the_env_file_stay_at_the_submitting_site(trio, tmp_path):
    north, east = trio[:2]
    (tmp_path / "code/rows").mkdir(parents=True)
    (tmp_path / "code/rows/a").write_text("MARK\n")
    (tmp_path / "code/vars").write_text("WORD=MARKED\n")
    (tmp_path / "code/train.py").touch()
    keys = {"code": "code", "inputs": {"data": "code/rows"}, "env_file": "code/vars"}
    with pytest.warns(match="stay at this site"):
        job = north.submit("ls; echo ${WORD:-unset}", sites=["north", "east"], **keys)
    agreed(approve(job, east), trio[:2])
    theirs = part_at(east, job)
    assert (output(job), output(theirs)) == ("data\ntrain.py\n***\n", "train.py\nunset\n")
    assert not any(word in json.dumps(theirs.record()) for word in ("MARK", "code/rows", "code/vars"))
    with pytest.raises(rota.InvalidInput, match="no role runs here"):
        north.submit("true", sites=["east"], **keys)
