"""The federated demos train for real, and leave nothing behind."""

import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.support import needs
from tests.support.site import REPOSITORY
from tests.support.waiting import PATIENCE, eventually

pytestmark = pytest.mark.slow

EXAMPLES = REPOSITORY / "examples"
FLOWER = Path(sys.prefix, "flower")
SITES = ("north", "south", "east")
WEIGHTS_SENT = 50 * 65 * 10 * 4


def processes_in(folder):
    """The servers whose homes are there, and their tasks."""
    found = []
    for process in psutil.process_iter(["name"]):
        with suppress(psutil.Error):
            env = process.environ()
            if any(env.get(name, "").startswith(f"{folder}/") for name in ("ROTA_HOME", "ROTA_OUTPUT_DIR")):
                found.append(process)
    return found


@contextmanager
def demo(folder, *arguments):
    needs.module("sklearn")
    (scratch := folder / "scratch").mkdir()
    command = [sys.executable, EXAMPLES / "federated/demo.py", *arguments]
    env = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(
        command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, start_new_session=True
    ) as process:
        try:
            yield process
            eventually(lambda: not processes_in(scratch), "the demo's processes to end")
            assert list(scratch.iterdir()) == []
        finally:
            for each in [process, *processes_in(scratch)]:
                with suppress(psutil.NoSuchProcess):
                    each.kill()


def check_the_claims(process):
    said = process.communicate(timeout=PATIENCE * 4)[0]
    assert process.returncode == 0, said
    accuracy = {
        name: float(value) for name, value in re.findall(r"^(\w+)(?: alone)? +([\d.]+)%$", said, re.M)
    }
    assert accuracy["pooled"] > 90
    assert abs(accuracy["federated"] - accuracy["pooled"]) <= 2
    assert accuracy["federated"] > max(accuracy[site] for site in SITES)
    sent = {name: int(value.replace(",", "")) for name, value in re.findall(r"^(\w+) +([\d,]+)$", said, re.M)}
    for site, peers in zip(SITES, (2, 1, 1), strict=True):
        assert WEIGHTS_SENT <= sent[site] / peers < WEIGHTS_SENT * 1.25
    assert "client.py (added)" in said
    assert "server.py" not in said.partition("north$ rota show")[0], (
        "only its own site sees the server's code"
    )


def test_three_sites_train_as_well_as_one_with_all_the_rows(tmp_path):
    with demo(tmp_path) as process:
        check_the_claims(process)


def test_flower_does_the_same(tmp_path):
    if not (FLOWER / ".installed").exists():
        needs.missing("Flower, from `make install`")
    with demo(tmp_path, EXAMPLES / "flower/job.yaml", "--venv", FLOWER) as process:
        check_the_claims(process)


def test_flower_knows_nothing_of_rota_and_trains_the_same_model():
    for path in EXAMPLES.glob("flower/*/*.py"):
        assert "rota" not in path.read_text().lower()
    ours, flowers = ((EXAMPLES / name / "client/model.py").read_text() for name in ("federated", "flower"))
    assert ours == flowers


def test_ctrl_c_stops_the_servers_and_their_tasks(tmp_path):
    (job := tmp_path / "job.yaml").write_text("{project: study, sites: all, command: sleep 600}")

    def sleepers():
        return sum("sleep" in (each.info["name"] or "") for each in processes_in(tmp_path))

    with demo(tmp_path, job) as process:
        assert any("rota wait" in line for line in process.stdout)
        eventually(lambda: sleepers() == len(SITES), "a task at each site")
        os.killpg(process.pid, signal.SIGINT)
        said = process.communicate(timeout=PATIENCE * 2)[0]
        assert (process.returncode, "Traceback" in said) == (130, False)


def test_every_row_is_in_one_shard_or_in_the_test_set(monkeypatch):
    needs.module("sklearn")
    from sklearn.datasets import load_digits

    monkeypatch.syspath_prepend(EXAMPLES / "federated")
    from shards import deal

    shards, test = deal(len(SITES), seed=0)
    dealt = [(image * 16).tolist() for rows in (*shards, test) for image in rows.images]
    assert sorted(dealt) == sorted(load_digits().data.tolist())
