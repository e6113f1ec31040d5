"""Training scripts that know nothing of Rota, and a check that Rota keeps their work."""

import re

from tests.support import needs
from tests.support.site import REPOSITORY, finished, output, reaches
from tests.support.waiting import eventually

SCRIPTS = REPOSITORY / "tests/support/stock_scripts"
MODELS = {"trainer": "out/model.safetensors", "lightning": "lightning_logs/*/checkpoints/last.ckpt"}
PACKAGES = {"trainer": ["transformers", "accelerate"], "lightning": ["lightning"]}
IMPORTS = {
    "trainer": ["transformers.trainer", "transformers.models.bert.modeling_bert"],
    "lightning": ["lightning"],
}
STEPS = 150
PATIENCE = 300


def write_project(folder, framework):
    """Returns the README's own job file, beside the script."""
    for package in PACKAGES[framework]:
        needs.module(package)
    folder.mkdir()
    (folder / "train.py").write_text((SCRIPTS / f"with_{framework}.py").read_text())
    readme = re.search(r"```yaml\n(# job\.yaml\n.*?)```", (REPOSITORY / "README.md").read_text(), re.DOTALL)
    (folder / "job.yaml").write_text(readme[1])
    return folder / "job.yaml"


def steps_of(job, attempt, task="main-0"):
    return [int(step) for step in re.findall(r"step (\d+) done", output(job, attempt=attempt, task=task))]


def check_it_survives_a_killed_worker_and_a_pause(job, framework, kill, folder):
    def trains(attempt):
        """Waits until that attempt is past its first checkpoint."""
        eventually(lambda: job.info()["attempt"] >= attempt or job.state == "failed", patience=PATIENCE)
        eventually(lambda: job.state == "failed" or len(steps_of(job, attempt)) > 12, patience=PATIENCE)
        assert job.info()["attempt"] == attempt, output(job, tail=40)

    trains(1)
    kill(job.info()["tasks"][1])
    trains(2)
    job.pause()
    reaches(job, "paused").resume()
    job.wait(PATIENCE)
    assert finished(job)["attempt"] == 3
    for task in ("main-0", "main-1"):
        first, second, third = (steps_of(job, attempt, task) for attempt in (1, 2, 3))
        assert (first[0], second[0] > 10, second[0] >= first[-1] - 10) == (1, True, True)
        assert (third[0] >= second[-1] - 10, third[-1]) == (True, STEPS)
    job.download(folder)
    assert list(folder.glob(MODELS[framework]))
