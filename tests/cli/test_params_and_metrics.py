"""Finding jobs by param, time and metric, and the latest job."""

import re
from datetime import date, datetime, timedelta

import pytest

from rota.client.moments import moment_of
from rota.errors import InvalidInput
from tests.support.people import Person
from tests.support.site import finished, printed
from tests.support.waiting import eventually

TRAIN = """
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float)
parser.add_argument("--batch-size", type=int)
options = parser.parse_args()
for step in range(3):
    print("step", step, "loss:", abs(options.lr - 0.02) / (step + 1) if options.lr < 1 else "nan")
"""


@pytest.mark.slow
def test_looped_jobs_are_told_apart_found_and_ranked(fresh):
    (script := fresh.folder / "t.py").write_text(TRAIN)
    rates = ["0.1", "0.010", "1", "1e-3"]
    jobs = [fresh.submit(f"python3 {script} --lr {lr} --batch-size 32", metrics=["loss"]) for lr in rates]
    declared = fresh.submit("echo ::value loss=${{ params.lr }}", params={"lr": 0.01, "version": "1.10"})
    for job in [*jobs, declared]:
        finished(job)

    def listed(*flags):
        return [[*(job.id for job in jobs), declared.id].index(row["id"]) for row in fresh.json("ls", *flags)]

    table = fresh.cli("ls", "--metric", "loss").stdout.splitlines()
    assert table[1].endswith("echo ::value loss=0.01")
    assert table[-1].split()[-2:] == ["0.02667", "lr=0.1"]
    newest, previous = fresh.json("ls", "-n", 2)
    assert (newest["params"], newest["command"]) == (
        {"lr": 0.01, "version": "1.10"},
        "echo ::value loss=0.01",
    )
    assert previous["options"] == {"lr": 0.001, "batch-size": 32}
    assert listed("--param", "lr=0.01") == [4, 1]
    assert listed("-p", "lr<=0.01", "-p", "batch_size=32") == [3, 1]
    assert listed("--sort", "loss", "--since", "7d") == [1, 3, 4, 0, 2]
    assert listed("--sort", "loss", "--reverse", "--on", newest["submitted_at"], "-p", "version") == [4]
    assert listed("--until", "1d") == []
    assert "did you mean 'loss'" in fresh.cli("ls", "--sort", "los").stderr
    assert "none has 'lrr'" in fresh.cli("ls", "-p", "lrr=1").stderr
    assert "two signs" in fresh.cli("ls", "-p", "lr=>1", exits=2).stderr
    assert "needs a number" in fresh.cli("ls", "-p", "lr<low", exits=2).stderr

    client, cursor, paged = fresh.client, None, []
    assert [client.counts(param={"version": each}) for each in ("1.10", 1.1)] == [{"succeeded": 1}, {}]
    for _ in range(5):
        page = client.jobs(sort="loss", reverse=True, limit=1, cursor=cursor, since=timedelta(days=1))
        cursor, paged = page["next"], [*paged, page["jobs"][0]["metrics"]["loss"]]
    assert (paged, cursor) == (pytest.approx([0.08 / 3, 0.01, 0.019 / 3, 0.01 / 3, "NaN"]), None)
    assert client.remove(param="lr=1")["changed"] == [jobs[2].id]


@pytest.mark.slow
def test_a_running_job_has_its_latest_value_and_a_sweep_its_best_trials(local):
    first, second = local.gate(), local.gate()
    # The log is long enough to be packed into the database in several steps.
    command = "seq 200000 | sed 's/.*/::metric acc=&/'; echo half"
    command += f"; {first.wait}; echo ::metric acc=7; {second.wait}"
    job = local.submit(command, name="still running")

    def value(name, **filters):
        return local.client.jobs(name=name, metric="acc", **filters)["jobs"][0]["metrics"].get("acc")

    printed(job, "half", tail=1)
    eventually(lambda: value("still running") == 200_000, "the value so far")
    first.open()
    eventually(lambda: value("still running") == 7, "the next value")
    second.open()
    plan = {"params": {"x": [3, 5, 4]}, "metric": {"name": "acc", "goal": "max"}}
    with pytest.warns(UserWarning, match="share one folder"):
        local.run("echo ::metric acc=${{ params.x }}", name="ranked", sweep=plan)
    assert value("ranked") == 5
    assert value("ranked-*", within="*", param="x=4") == 4
    assert "--within '*'" in local.cli("ls", "--name", "ranked*", "-p", "x=4").stderr


@pytest.mark.slow
def test_show_ranks_no_trial_that_crashed_and_keeps_close_scores_apart(local):
    plan = {"params": {"x": [0.9999999, 0.9999998, 0.5]}, "metric": {"name": "loss", "goal": "min"}}
    with pytest.warns(UserWarning, match="share one folder"):
        sweep = local.run("echo ::metric loss=${{ params.x }}; [ ${{ params.x }} != 0.5 ]", sweep=plan)
    table = local.cli("show", sweep.id).stdout.partition("RANK")[2].splitlines()[1:4]
    ranks = [(row.split()[0], row.split()[4]) for row in table]
    assert ranks == [("1", "0.9999998"), ("2", "0.9999999"), ("-", "0.5")]


@pytest.mark.slow
def test_with_no_id_commands_take_my_latest_job(fresh):
    assert "you have no jobs yet" in fresh.cli("logs", exits=2).stderr
    fresh.run("echo earlier")
    mine = fresh.run("echo latest; exit 3", "failed")
    fresh.configure(local=fresh.settings["local"] | {"trusted_users": True})
    finished(Person(fresh, "bo", default="member").client.submit({"command": "echo not mine"}))
    logs = fresh.cli("logs")
    assert (logs.stdout, mine.id in logs.stderr) == ("latest\n", True)
    assert fresh.json("show")["id"] == mine.id
    assert re.search(r"Command +echo latest; exit 3\n", fresh.cli("show").stdout)
    assert "code 3" in fresh.cli("why").stdout
    assert "is empty" in fresh.cli("logs", "", exits=2).stderr


def test_times_are_read_as_people_say_them():
    midnight = datetime.combine(date.today(), datetime.min.time())
    for days in range(1, 8):
        day = midnight - timedelta(days)
        assert moment_of(f"last {day:%A}") == moment_of(f"{day:%a}") == day.astimezone()
    assert moment_of("Yesterday") == (midnight - timedelta(1)).astimezone()
    assert moment_of("2026/11/30 14:00") == datetime(2026, 11, 30, 14).astimezone()
    for unclear in ("11/12/2026", "7", "t", ""):
        with pytest.raises(InvalidInput, match="year first"):
            moment_of(unclear)
