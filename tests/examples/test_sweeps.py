"""Sweeps over scripts that hold no line of Rota's, from the job files in the docs."""

import re
import shlex
import shutil

import pytest

from tests.support import needs
from tests.support.site import BIN, REPOSITORY, finished

pytestmark = pytest.mark.slow
PATIENCE = 400


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (REPOSITORY / "docs" / page).read_text(), re.DOTALL)


@pytest.fixture
def sweep_of(fresh, tmp_path, monkeypatch):
    def run(scripts, name):
        monkeypatch.setenv("PATH", str(BIN), prepend=":")
        folder = shutil.copytree(REPOSITORY / "tests/support/sweep_scripts" / scripts, tmp_path / "project")
        (text,) = (each for each in blocks("sweeps.md", "yaml") if each.startswith(f"name: {name}\n"))
        (folder / "job.yaml").write_text(text)
        return fresh.client.submit(folder / "job.yaml").wait(PATIENCE)

    return run


def test_a_lightning_and_hydra_sweep_stops_a_poor_trial_and_names_the_best(sweep_of, fresh):
    needs.module("hydra")
    needs.module("lightning")
    # One trial at a time, so that the poor one is sure to come after a good one.
    fresh.configure(local={"cpu": 1})
    info = finished(sweep := sweep_of("lightning_hydra", "lightning"))
    states = {trial["params"]["lr"]: trial["state"] for trial in info["jobs"]}
    assert (states, info["best"]["params"]["lr"]) == (
        {0.001: "succeeded", 0.003: "succeeded", 0.0001: "cancelled"},
        0.003,
    )
    assert "1 stopped early" in info["reason"]
    (curve,) = sweep.metrics("val/loss")
    assert (curve["steps"], min(curve["values"])) == (list(range(49, 600, 50)), info["best"]["score"])


def test_a_trainer_sweep_names_the_best(sweep_of, tmp_path):
    needs.module("transformers")
    needs.module("accelerate")
    info = finished(sweep := sweep_of("trainer", "trainer"))
    assert [trial["params"]["lr"] for trial in info["jobs"]] == [1e-2, 1e-5]
    assert sweep.metrics("eval_loss")[0]["steps"] == [20, 40, 60]
    sweep.download(tmp_path / "best")
    assert (tmp_path / "best/out/model.safetensors").exists()


def test_the_tutorial(fresh, tmp_path, monkeypatch):
    needs.module("torch")
    monkeypatch.setenv("PATH", str(BIN), prepend=":")
    (folder := tmp_path / "project").mkdir()
    files = [*blocks("tutorial.md", "python"), *blocks("tutorial.md", "yaml")]
    for name, text in zip(["train.py", "job.yaml", "sweep.yaml"], files, strict=True):
        (folder / name).write_text(text)
    said = {}
    for line in "".join(blocks("tutorial.md", "sh")).splitlines():
        process = fresh.start_cli(*shlex.split(line)[1:], cwd=folder)
        said[line], errors = process.communicate(timeout=PATIENCE)
        assert process.returncode == 0, errors
    assert b"loss (main-0): 30 points" in said["rota metrics first"]
    assert re.search(rb"Best +rates-2 \(\w+\): lr=0.1\n", said["rota show rates"])
    assert [(folder / name / "model.pt").exists() for name in ("results", "best")] == [True, True]
