"""Sweeps on a real server."""

import pytest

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
    assert shown["reason"].endswith("(4 succeeded, 2 failed; 2 diverged in all)")
    assert "Best       grid-4" in local.cli("show", "grid").stdout
    assert len(local.json("ls", "--within", "grid")) == 6


def test_a_trial_scored_by_its_best_point_is_marked_if_it_diverged_later(local):
    plan = {"params": {"last": ["nan", "0.4"]}, "metric": {"name": "f1", "goal": "max", "summary": "best"}}
    sweep = local.submit("echo ::metric f1=0.99999993; echo ::metric f1=${{ params.last }}", sweep=plan)
    shown = reaches(sweep, "succeeded").info()
    assert [(t["score"], t["diverged"]) for t in shown["jobs"]] == [(0.99999993, True), (0.99999993, False)]
    assert shown["reason"] == "the best f1 is 0.9999999, with last=nan (2 succeeded; 1 diverged in all)"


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


def test_a_sweep_stops_with_the_names_that_it_saw_once_its_first_trials_end_without_its_metric(local):
    command = "echo 'epoch 1 val loss: 0.5, acc=0.9'; echo ::metric train_loss=${{ params.x }}"
    sweep = local.submit(command, sweep={"params": {"x": list(range(500))}, "metric": LOSS, "parallel": 1})
    info = finished(sweep, "failed")
    assert (
        "reported no loss; name one of these in `sweep.metric`: `val loss`, `train_loss`, `acc`"
        in info["reason"]
    )
    assert len(info["jobs"]) == 2


@pytest.mark.parametrize(("summary", "best"), [("last", (1, 2)), ("best", (2, 1))])
def test_a_sweep_finds_its_metric_in_ordinary_output_and_scores_its_last_or_best_point(local, summary, best):
    command = "for n in $(echo '5 2,1 3' | cut -d, -f${{ params.x }}); do echo \"Average loss: $n\"; done"
    metric = {"name": "Average loss", "goal": "min", "summary": summary}
    found = local.run(command, sweep={"params": {"x": [1, 2]}, "metric": metric}).info()["best"]
    assert (found["params"]["x"], found["score"]) == best


def test_a_metric_that_several_folders_have_must_be_named_with_its_folder(local):
    command = "echo loss: 0; for n in train val; do mkdir $n; "
    command += "printf 'step,loss\\n%s,${{ params.x }}\\n' ${#n} >$n/metrics.csv; done"
    sweep = local.submit(command, sweep={"params": {"x": [1]}, "metric": LOSS}, outputs=[])
    assert "`sweep.metric`: `val/loss`, `train/loss`" in finished(sweep, "failed")["reason"]


def test_a_retry_does_not_change_a_trials_best_point(local):
    command = (
        "if [ ${{ params.x }} = 2 ]; then echo ::metric step=1 loss=2; elif [ $ROTA_ATTEMPT = 1 ]; then "
        "echo ::metric step=1 loss=1; echo ::metric step=2 loss=0; exit 1; "
        "else echo ::metric step=2 loss=3; fi"
    )
    plan = {"params": {"x": [1, 2]}, "metric": LOSS | {"summary": "best"}}
    assert local.run(command, sweep=plan, retries=1, backoff=0.01).info()["best"]["score"] == 1


def test_a_secret_changes_no_score(local):
    local.client.set_secret("PIN", "1234")
    local.client.set_secret("DATA", "cifar10")
    plan = {"params": {"x": [5, 1]}, "metric": {"name": "cifar10_loss", "goal": "min"}}
    sweep = local.run("echo ::metric cifar10_loss=0.1234${{ params.x }}", sweep=plan, secrets=["PIN", "DATA"])
    assert sweep.info()["best"]["score"] == 0.12341


def test_an_env_file_that_names_the_metric_does_not_hide_it(local, tmp_path):
    (tmp_path / ".env").write_text("MONITOR=val_loss\n")
    plan = {"params": {"x": [2, 1]}, "metric": {"name": "val_loss", "goal": "min"}}
    sweep = local.run("echo $MONITOR: ${{ params.x }}", sweep=plan, env_file=str(tmp_path / ".env"))
    assert sweep.info()["best"]["score"] == 1


def test_a_value_can_be_the_score(local):
    sweep = local.run("echo ::value loss=${{ params.x }}", sweep={"params": {"x": [2, 1]}, "metric": LOSS})
    assert (sweep.info()["best"]["score"], sweep.info()["values"]) == (1, {"loss": 1})


@pytest.mark.slow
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


@pytest.mark.slow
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
        "say() { echo ::metric step=$1 loss=$2; }; if [ ${{ params.x }} = 1 ]; then "
        f"say 1 1; {ahead.wait}; say 2 1; say 3 0.5; say 4 0.4; "
        f"else {behind.wait}; printf '::metric step=1 loss=2\\n::metric step=3 loss=0.1\\n'; sleep 600; fi"
    )
    sweep = local.submit(command, sweep={"params": {"x": [1, 2]}, "metric": LOSS, "early_stopping": True})
    eventually(lambda: any(trial["score"] == 1 for trial in sweep.info()["jobs"]))
    behind.open()
    eventually(lambda: any(trial["score"] == 0.1 for trial in sweep.info()["jobs"]))
    ahead.open()
    info = finished(sweep)
    assert (info["best"]["score"], "1 stopped early" in info["reason"]) == (0.4, True)


@pytest.mark.slow
def test_a_trial_that_is_behind_at_its_last_step_goes_on_to_save_its_model(fresh):
    saving = fresh.gate()
    command = (
        "printf '::metric step=1 loss=9\\n::metric step=3 loss=%s\\n' ${{ params.x }}; "
        f"[ ${{{{ params.x }}}} = 1 ] || {saving.wait}"
    )
    plan = {"params": {"x": [1, 2]}, "metric": LOSS, "early_stopping": True, "parallel": 1}
    sweep = fresh.submit(command, sweep=plan)
    eventually(lambda: any(trial["score"] == 2 for trial in sweep.info()["jobs"]))
    fresh.kill_server()
    assert [*states_of(sweep).values()] == ["succeeded", "running"]
    saving.open()
    assert finished(sweep)["reason"].endswith("(2 succeeded)")


def test_a_trial_has_a_record_and_a_clone_of_its_own(local):
    sweep = local.run("echo ${{ params.x }}", name="shared", sweep={"params": {"x": [5, 6]}})
    trial = local.client.job(sweep.info()["jobs"][1]["id"])
    record = trial.record()
    assert (record["filename"], record["spec"]["name"]) == (f"sweep {sweep.id}", "shared-1")
    assert trial.info()["params"] == record["spec"]["params"] == {"x": 6}
    clone = finished(trial.clone())
    sweep.purge()
    assert local.cli("logs", clone["id"]).stdout == "6\n"


@pytest.mark.slow
def test_a_sweep_that_gives_up_cancels_more_trials_than_one_step_takes(local):
    plan = {"params": {"x": {"start": 1, "end": 700, "step": 1}}, "parallel": 700, "max_failures": 0}
    sweep = local.submit("[ ${{ params.x }} = 1 ] && sleep 1 && exit 1; sleep 600", sweep=plan)
    assert "it allows 0 failures" in reaches(sweep, "failed").reason
    assert local.client.counts(within=sweep.id).keys() == {"failed", "cancelled"}
