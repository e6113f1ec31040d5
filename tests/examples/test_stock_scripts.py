"""Ordinary Trainer and Lightning scripts keep their work, from the README's job file."""

import os
import signal

import pytest

from tests.support import stock

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("framework", stock.MODELS)
def test_it_survives_a_killed_worker_and_a_pause(local, tmp_path, monkeypatch, framework):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    job = local.client.submit(stock.write_project(tmp_path / "project", framework))
    stock.check_it_survives_a_killed_worker_and_a_pause(
        job, framework, lambda task: os.killpg(task["pid"], signal.SIGKILL), tmp_path / "out"
    )
