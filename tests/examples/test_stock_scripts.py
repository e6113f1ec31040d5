"""Ordinary Trainer and Lightning scripts keep their work, from the README's job file."""

import os
import signal

import pytest

from tests.support import stock
from tests.support.site import finished

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("framework", stock.MODELS)
def test_it_survives_a_killed_worker_and_a_pause(local, tmp_path, monkeypatch, framework):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    job = local.client.submit(stock.write_project(tmp_path / "project", framework))
    stock.check_it_survives_a_killed_worker_and_a_pause(
        job, framework, lambda task: os.killpg(task["pid"], signal.SIGKILL), tmp_path / "out"
    )


DIES_AS_IT_SAVES = """
def save_to_json(state, path, save=TrainerState.save_to_json):
    when = os.environ["ROTA_ATTEMPT"], state.global_step
    if when == ("2", 20):
        open(path, "w").close()
    if when in [("1", 10), ("2", 20)]:
        os.kill(os.getpid(), 9)
    save(state, path)
TrainerState.save_to_json = save_to_json
"""


def test_the_trainer_passes_over_a_checkpoint_that_was_cut_short(local, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    script = stock.write_project(tmp_path / "project", "trainer").with_name("train.py")
    text = script.read_text().replace("max_steps=150", "max_steps=30")
    script.write_text(f"import os\nfrom transformers import TrainerState\n{DIES_AS_IT_SAVES}{text}")
    finished(job := local.submit("python -u train.py --lr 0.001", code=str(script.parent), retries=2))
    steps = [stock.steps_of(job, attempt) for attempt in (1, 2, 3)]
    assert [(each[0], each[-1]) for each in steps] == [(1, 10), (1, 20), (11, 30)]
