"""Sweeps and workflows as files."""

import pytest

from rota.errors import InvalidInput
from rota.lifecycle.early_stopping import Ladder, Lengths, Reach
from rota.spec.loading import load_job
from rota.spec.sweeps import EarlyStopping
from rota.spec.yaml.document import document_of, parse_document


def load(text, **given):
    return load_job(parse_document(text, "f.yaml"), **given)


def sweep(space, more=""):
    return f"command: run ${{{{ params.x }}}}\nsweep: {{params: {{x: {space}}}, {more}}}"


@pytest.mark.parametrize(
    ("space", "values"),
    [
        ("{start: 0.1, end: 0.3, step: 0.1}", "[0.1, 0.2, 0.3]"),
        ("{start: 1e-5, end: 3.5e-5, step: 1e-5}", "[1e-05, 2e-05, 3e-05]"),
        ("{start: 0.7, end: -0.7, step: -0.7}", "[0.7, 0.0, -0.7]"),
        ("{start: 8, end: 20, step: 4}", "[8, 12, 16, 20]"),
        ("{start: 3, end: 3, step: -1}", "[3]"),
        ('[1e-3, no, "1.10", true]', "[0.001, 'no', '1.10', True]"),
    ],
)
def test_a_grids_values_are_exact(space, values):
    plan = load(sweep(space)).spec.sweep
    assert str([plan.grid_point(number)["x"] for number in range(plan.trials)]) == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (sweep("{start: 0, end: 1, step: 0}"), "f.yaml:2: sweep.params.x: its `step` is zero"),
        (sweep("{start: 0, end: 1, step: -1}"), "change its sign"),
        (sweep("{start: 0, end: 1, step: 1e-300}"), "too small"),
        (sweep("{start: 0, end: 1, step: 1e-7}"), "more than 1,000,000 trials"),
        (sweep("[]"), "is empty"),
        (sweep("3"), "expected a list"),
        (sweep("{start: 0, max: 1}"), "expected a list"),
        (sweep("{min: 0, max: 1, log: true}"), "above 0"),
        (sweep("{min: 0, max: 1}"), "give `max_trials`"),
        (sweep("{min: 0, max: 1}", "method: grid"), "cannot cover"),
        (sweep("[1]", "early_stopping: true"), "needs a `metric`"),
        (sweep("[1]", "paralel: 2"), "did you mean 'parallel'"),
        ("{command: x, sweep: {params: {}}}", "are empty"),
        ("{command: x, needs: a}", "only in a workflow"),
        (r"{command: x, metrics: 'loss=(\S+)'}", "not a regex"),
        ("jobs: {}", "expected from 1 to"),
        ("jobs: {a b: {command: x}}", "expected a name"),
        ("jobs: {a: x}", "jobs.a: expected a mapping"),
        ("jobs:\n  a:\n    comand: x", "f.yaml:3: jobs.a.comand: unknown key; did you mean 'command'"),
        ("{command: x, jobs: {a: {command: x}}}", "cannot be used with `jobs`"),
        ("jobs: {a: {command: x, jobs: {}}}", "cannot hold another"),
        ("jobs: {a: {command: x, needs: a}}", "a -> a"),
        (
            "jobs: {a: {command: x, needs: b}, b: {command: x, needs: c}, c: {command: x, needs: a}}",
            "a -> b -> c -> a",
        ),
        ("jobs: {train: {command: x}, b: {command: x, needs: trian}}", "did you mean 'train'"),
        ("jobs: {a: {command: 'x ${{ jobs.b.outputs }}'}}", "there is no job 'b'"),
        ("jobs: {a: {command: x}, b: {command: 'x ${{ jobs.a.outputs }}'}}", "add it to `needs`"),
        ("jobs: {a: {command: x}, b: {needs: a, command: 'x ${{ jobs.a.output }}'}}", "unknown reference"),
        ("jobs: {a: {command: x}, b: {needs: a, command: 'x ${{ jobs.a.params.n }}'}}", "no such param"),
        ("command: x ${{ jobs.a.outputs }}", "unknown reference"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(text, message):
    with pytest.raises(InvalidInput) as refusal:
        load(text)
    assert message in str(refusal.value)


def test_a_swept_param_cannot_be_given():
    with pytest.raises(InvalidInput, match="is swept"):
        load(sweep("[1, 2]"), param_texts={"x": "3"})


def test_a_workflows_keys_are_its_jobs_and_its_native_form_loads_again():
    text = """
    env: {A: 1, B: 1}
    retries: 2
    params: {n: 1}
    jobs:
      a:
        command: x ${{ params.n }} ${{ params.x }}
        env: {B: 2}
        sweep: {params: {x: {start: 1, end: 2, step: 0.5}}}
      b: {command: x, retries: 0, needs: a}
    """
    loaded = load(text, param_texts={"n": "5"})
    a, b = (job.spec for job in loaded.jobs.values())
    assert (a.env, a.retries, b.retries, b.params) == ({"A": "1", "B": "2"}, 2, 0, {"n": 5})
    assert load_job(document_of(loaded.native_form(), "f")).native_form() == loaded.native_form()


def test_only_the_best_third_so_far_passes_a_rung():
    ladder = Ladder(EarlyStopping(min_steps=2), [[5.0], [4.0], [None]])
    curves = [[(1, 9), (2, 4.5)], [(2, 3), (5, 9), (6, 1)], [(2, 3.5), (7, 2)], [(3, float("nan"))]]
    assert [ladder.climb([], curve) for curve in curves] == [2, None, 7, 3]


def test_a_point_that_passes_several_rungs_is_compared_once():
    ladder, rungs = Ladder(EarlyStopping(), [[1.0, 1.0, 1.0], ["passed", "passed", "passed", 5.0]]), []
    assert (ladder.climb(rungs, [(49, 4.0)]), rungs) == (None, ["passed", "passed", "passed", 4.0])


@pytest.mark.parametrize(
    ("reach", "params", "later_reports", "has_more"),
    [
        (Reach(30, 3), {"epochs": 9}, 0, True),
        (Reach(30, 3), {"max_epochs": 3}, 0, False),
        (Reach(50, 5), {}, 9, False),
        (Reach(25, 5), {}, 9, False),
        (Reach(90, 9), {}, 1, False),
        (Reach(90, 9), {}, 2, True),
    ],
)
def test_a_trial_is_stopped_only_if_it_has_more_training_to_do(reach, params, later_reports, has_more):
    lengths = Lengths()
    lengths.add(Reach(50, 5), is_whole=True)
    lengths.add(Reach(90, 9), is_whole=False)
    assert lengths.has_more_to_do(reach, params, later_reports) == has_more


def test_a_swept_param_takes_no_type():
    with pytest.raises(InvalidInput, match=r"param_types\.x: is swept.*remove it"):
        load(sweep("[1, 2]") + "\nparam_types: {x: {type: integer}}")
