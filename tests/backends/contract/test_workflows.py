"""Workflows, sweeps and metrics."""

import math

from tests.support.flows import federation_of, small
from tests.support.site import finished, output


def test_outputs_and_values_reach_later_jobs_and_no_job_changes_them_for_another(site, tmp_path):
    make = "mkdir $ROTA_OUTPUT_DIR/d; echo data >$ROTA_OUTPUT_DIR/d/f; echo '::value words=two $(words)'"
    spoil = "stat -c %a $ROTA_INPUT_DIR/make/d/f; (echo other >$ROTA_INPUT_DIR/make/d/f) 2>/dev/null; true"
    use = "cat ${{ jobs.make.outputs }}/d/f; ls ${{ jobs.spoil.outputs }}; echo ${{ jobs.make.values.words }}"
    flow = site.submit(jobs=small(make=make, spoil=(spoil, "make"), use=(use, "spoil")))
    finished(flow)
    parts = federation_of(site, flow)
    assert output(parts["use"]) == "data\ntwo $(words)\n"
    assert output(parts["spoil"]) == ("644\n" if site.job_defaults else "444\n")
    assert [path.relative_to(tmp_path).as_posix() for path in flow.download(tmp_path)] == ["make/d/f"]


def test_the_best_of_a_sweep_of_gangs_goes_on_and_a_poor_trial_is_stopped(site):
    train = """
    [ $RANK = 0 ] || exit 0
    echo ${{ params.x }} >$ROTA_OUTPUT_DIR/model; echo ::metric step=1 loss=${{ params.x }}
    [ ${{ params.x }} -lt 9 ] || sleep 600; echo ::metric step=2 loss=${{ params.x }}
    """
    sweep = {"params": {"x": [2, 1, 9]}, "metric": {"name": "loss", "goal": "min"}, "parallel": 1}
    jobs = small(
        train=train, test=("cat ${{ jobs.train.outputs }}/model; echo ${{ jobs.train.params.x }}", "train")
    )
    jobs["train"] |= {"sweep": sweep | {"early_stopping": True}, "replicas": 2, "grace": 1}
    finished(flow := site.submit(jobs=jobs))
    parts = federation_of(site, flow)
    assert output(parts["test"]) == "1\n1\n"
    ranking = [(trial["params"]["x"], trial["state"]) for trial in parts["train"].info()["jobs"]]
    assert ranking == [(1, "succeeded"), (2, "succeeded"), (9, "cancelled")]


def test_metrics_are_one_curve_across_attempts_with_nan_and_infinity(site):
    script = """
    echo ::metric step=5 loss=0.5 top=-inf; printf 'epoch 6: val_loss=9 loss: NaN\\r'
    printf 'epoch 7 loss=1e-3'
    [ $ROTA_ATTEMPT = 2 ]
    """
    job = site.run(script, metrics=["loss", "epoch {step}"], retries=1, backoff=0)
    loss, top = job.metrics()
    assert (loss["attempt"], loss["steps"], top["values"]) == (2, [5, 6, 7], [-math.inf])
    assert list(map(str, loss["values"])) == ["0.5", "nan", "0.001"]
