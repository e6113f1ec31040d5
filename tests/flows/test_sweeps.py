"""Sweeps on a real server."""

from tests.support import needs
from tests.support.flows import states_of
from tests.support.site import finished, reaches
from tests.support.waiting import eventually

LOSS = {"name": "loss", "goal": "min"}
REPORT = "echo ::metric loss=${{ params.x }}"


def tried(sweep):
    return [
        trial["params"]
        for trial in sorted(sweep.info()["jobs"], key=lambda trial: int(trial["name"].split("-")[-1]))
    ]


def test_a_grid_is_one_row_ranked_with_failures_and_divergence_last(local):
    (local.folder / "grid.yaml").write_text(
        "command: '[ ${{ params.x }} != 0.2 ] && echo ::metric accuracy=${{ params.x }}${{ params.e }}'\n"
        "sweep:\n  params: {x: {start: 0.1, end: 0.3, step: 0.1}, e: [e0, e999]}\n"
        "  metric: {name: accuracy, goal: max}\n"
    )
    local.cli("run", "grid.yaml")
    assert [job["name"] for job in local.json("ls", "--name", "grid*")] == ["grid"]
    shown = local.json("show", "grid")
    assert shown["best"]["params"] == {"x": 0.3, "e": "e0"}
    assert [(t["params"]["x"], t["score"], t["diverged"], t["state"]) for t in shown["jobs"]] == [
        (0.3, 0.3, False, "succeeded"),
        (0.1, 0.1, False, "succeeded"),
        (0.1, None, True, "succeeded"),
        (0.2, None, False, "failed"),
        (0.2, None, False, "failed"),
        (0.3, None, True, "succeeded"),
    ]
    assert "Best       grid-4" in local.cli("show", "grid").stdout
    assert len(local.json("ls", "--within", "grid")) == 6


def test_a_huge_grid_makes_trials_as_needed_and_is_paused_and_cancelled_as_one(local):
    space = {"x": {"start": 1, "end": 100_000, "step": 1}}
    sweep = local.submit("sleep 600; echo ${{ params.x }}", sweep={"params": space, "parallel": 3})
    eventually(lambda: [*states_of(sweep).values()] == ["running"] * 3)
    assert "0 of 100,000 trials" in sweep.reason
    sweep.pause()
    assert ([*states_of(reaches(sweep, "paused")).values()], local.in_use()) == (["paused"] * 3, 0)
    sweep.resume()
    eventually(lambda: [*states_of(sweep).values()] == ["running"] * 3)
    sweep.cancel()
    assert [trial["state"] for trial in finished(sweep, "cancelled")["jobs"]] == ["cancelled"] * 3


def test_a_sweep_fails_past_its_budget_or_with_no_result(local):
    plan = {"params": {"x": list(range(9))}, "parallel": 1}
    info = finished(local.submit("exit 7 ${{ params.x }}", sweep=plan | {"max_failures": 2}), "failed")
    assert (len(info["jobs"]), info["exit_code"], "it allows 2 failures" in info["reason"]) == (3, 1, True)
    silent = local.submit("true ${{ params.x }}", sweep=plan | {"metric": LOSS, "max_trials": 2})
    assert "no trial ended with a finite loss" in finished(silent, "failed")["reason"]


def test_a_value_can_be_the_score(local):
    sweep = local.run("echo ::value loss=${{ params.x }}", sweep={"params": {"x": [2, 1]}, "metric": LOSS})
    assert (sweep.info()["best"]["score"], sweep.info()["values"]) == (1, {"loss": 1})


def test_a_killed_server_makes_the_same_trials_once_each(fresh):
    needs.module("optuna")
    space = {
        "x": {"min": 1e-3, "max": 1, "log": True},
        "n": {"min": 1, "max": 9, "integer": True},
        "c": ["a", "b"],
    }
    plan = {"params": space, "method": "random", "max_trials": 30, "metric": LOSS, "seed": 7}
    command = (
        f"echo ${{{{ params.n }}}} ${{{{ params.c }}}} $ROTA_JOB_ID >>{fresh.shared}/ran; sleep 0.1; {REPORT}"
    )
    sweep = fresh.submit(command, sweep=plan)
    for count in (6, 18):
        eventually(lambda count=count: len(sweep.info()["jobs"]) >= count)
        fresh.kill_server()
    finished(sweep)
    assert len({*(ran := (fresh.shared / "ran").read_text().splitlines())}) == len(ran) == 30
    assert tried(sweep) == tried(fresh.run(command, sweep=plan))
    assert tried(sweep)[:2] != tried(fresh.run(command, sweep=plan | {"seed": 8, "max_trials": 2}))
    assert all(1e-3 <= each["x"] <= 1 and each["n"] in range(1, 10) for each in tried(sweep))


def test_tpe_closes_in_on_the_best_and_remembers_through_a_restart(fresh):
    needs.module("optuna")
    plan = {
        "params": {"x": {"min": 0, "max": 100}},
        "max_trials": 40,
        "metric": LOSS | {"goal": "max"},
        "parallel": 1,
    }
    sweep = fresh.submit(REPORT, sweep=plan)
    eventually(lambda: len(sweep.info()["jobs"]) >= 15)
    fresh.kill_server()
    finished(sweep)
    assert sum(each["x"] > 70 for each in tried(sweep)[20:]) >= 14


def test_a_trial_that_is_stopped_early_stops_no_other(local):
    ahead, behind = local.gate(), local.gate()
    command = (
        f"if [ ${{{{ params.x }}}} = 1 ]; then echo ::metric step=1 loss=1; {ahead.wait}; "
        "echo ::metric step=3 loss=0.5; sleep 2; "
        f"else {behind.wait}; printf '::metric step=1 loss=2\\n::metric step=3 loss=0.1\\n'; sleep 600; fi"
    )
    sweep = local.submit(command, sweep={"params": {"x": [1, 2]}, "metric": LOSS, "early_stopping": True})
    eventually(lambda: any(trial["score"] == 1 for trial in sweep.info()["jobs"]))
    behind.open()
    eventually(lambda: "1 stopped early" in sweep.reason)
    ahead.open()
    assert finished(sweep)["best"]["score"] == 0.5
