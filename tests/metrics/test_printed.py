"""Points in what a task prints."""

import io
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rota.metrics.points import Source
from rota.metrics.printed import LogReader, names_in
from tests.support import needs


def read(data, patterns=(), objective=None, cuts=()):
    """Reads it as it grows to each of the cuts. It gives steps and values by kind and name."""
    reader, start, found = LogReader(patterns, objective, {}), 0, {}
    for size in (*sorted(cuts), len(data)):
        end = reader.whole_until(data[:size], start) if size >= start else start
        for key, points in reader.read(data[:size], start, end).items():
            steps = (None if math.isnan(step) else step for step in points.steps)
            found.setdefault(Source.of(key)[:2], []).extend(zip(steps, points.values, strict=True))
        start = end
    return found


def values(line, *patterns):
    return {
        name: [value for _, value in points]
        for (_, name), points in read(f"{line}\r\n".encode(), patterns).items()
    }


@pytest.mark.parametrize(
    "line",
    [
        "::metric step=3 loss=0.5",
        "\r 40%|████      | 4/10 [00:01<00:02,  3.1it/s]::metric step=3 loss=0.5",
        "\x1b[1;32m::metric\x1b[0m step=\x1b[36m3\x1b[0m loss=0.5\x1b[0m",
        "INFO:root:::metric step=3 loss=0.5",
        "[rank0]: 2026-01-02 10:00:00,123 - INFO - ::metric step=3, loss=tensor(0.5, device='cuda:0')",
        '{"level": "info", "message": "::metric step=3 loss=0.5", "more": " loss=9"}',
        '{"text": "INFO ::metric step=3 loss=0.5\\n", "record": {"message": "::metric step=3 loss=0.5"}}',
        "::metric step= 3/10 loss=  0.50",
        "." * 100_000 + "::metric step=3 loss=np.float64(5.e-01)",
        "+ echo ::metric step=3 loss=0.5\n::metric step=3 loss=0.5\n    print('::metric step=4 loss=9')",
    ],
    ids=lambda line: ascii(line[:20]),
)
def test_a_marker_counts_wherever_it_is_printed(line):
    data = f"{line}\n".encode()
    assert read(data, cuts=[len(data) - 20]) == {("reported", "loss"): [(3, 0.5)]}


def test_two_ranks_can_share_a_line():
    assert values("::metric a=1::metric a=2 b/c=-2.5e-3") == {"a": [1, 2], "b/c": [-0.0025]}


@pytest.mark.parametrize(
    "form", ["::metric n={} other=1", "epoch 1, n: {}, other: 1", "{{'n': '{}', 'other': 1}}"]
)
@pytest.mark.parametrize(
    ("text", "number"),
    [
        *(("1,234.5", 1234.5), ("-1,234,567", -1234567), ("97.5%", 97.5), ("INF", math.inf), ("1E3", 1000)),
        *((text, None) for text in ("0,95", "1,234", "1.234,5", "1_000", "1.2.3", "12:30", "2026-01-02")),
        *(
            (text, None)
            for text in ("1.2k", "5M", "0x1f", "1m30s", "1e1234", "info", "\u0131nf", "0.***5", "0.1…")
        ),
        ("9" * 50, None),
    ],
)
def test_a_number_is_read_whole_or_not_at_all(form, text, number):
    assert values(form.format(text), "n", "other") == {"other": [1]} | ({"n": [number]} if number else {})


@pytest.mark.parametrize(
    ("line", "pattern", "expected"),
    [
        ("val loss: 8.0, loss: 2.0", "loss", {"loss": [2]}),
        ("val loss: 8.0, loss: 2.0", "val loss", {"val loss": [8]}),
        ("val loss: 8.0, loss: 2.0", "loss: {loss}", {"loss": [2]}),
        ("val_loss=9 val/loss=9 val-loss=9 loss_scale=9 epoch 3 kl loss=9", "loss", {}),
        ("12:00 INFO loss=2", "loss", {"loss": [2]}),
        ("mode=train loss=2", "loss", {"loss": [2]}),
        ("::metric val loss=8 loss=2", "x", {"val loss": [8], "loss": [2]}),
        ("Train Epoch  12/50 - acc   97.5%", "acc {accuracy}%", {"accuracy": [97.5]}),
        ("seen 0,95 rows", "{n} rows", {}),
        ("size 3,4", "size {a},{b}", {"a": [3], "b": [4]}),
        ("took 12k rows", "took {n}k", {"n": [12]}),
        ("a" * 10_000 + " " * 6000, "{x} {y} z", {}),
    ],
    ids=lambda each: str(each)[:20],
)
def test_a_name_is_matched_whole(line, pattern, expected):
    assert values(line, pattern) == expected


def test_what_patterns_find_on_one_line_belongs_together():
    found = read(b"Epoch  12/50 - acc 97.5%\n", ["Epoch {step}/", "acc {accuracy}%"])
    assert found == {("reported", "accuracy"): [(12, 97.5)]}


def test_a_step_may_have_a_separator_and_a_name_may_have_brackets():
    assert read(b"::metric step=1,000 mAP50-95(B)=0.3\n") == {("reported", "mAP50-95(B)"): [(1000, 0.3)]}


def test_an_evaluation_before_training_is_at_step_0_and_not_at_its_own_bars_end():
    bar = b"\r100%|###| 50/50 [00:01<00:00, 50it/s]\n"
    found = read(bar + b"{'eval_loss': 1, 'eval_runtime': 1, 'eval_steps_per_second': 1, 'epoch': 0}\n")
    assert found["trainer", "eval_loss"] == [(0, 1)]


def test_a_point_whose_step_was_masked_is_not_counted_in_its_place():
    assert values("::metric step=*** loss=1") == {}


def test_a_sweeps_metric_is_told_apart_in_a_progress_bar():
    data = b"\r1/2 - loss: 9\r2/2 - loss: 1\r\n 50%|##| 1/2 [00:01, 2it/s, loss=8]\n::value loss=7\n"
    assert read(data, objective="loss") == {
        ("bar", "loss"): [(None, 9), (None, 8)],
        ("found", "loss"): [(None, 1)],
    }
    assert [*names_in(b"12:30 Test set: Average loss: 0.1, top-1=3\n")] == ["Average loss", "top-1"]


@pytest.fixture(scope="module")
def trainers_output():
    """Made with tqdm itself, in the way that the Trainer uses it."""
    needs.module("tqdm")
    from tqdm import tqdm

    tqdm.monitor_interval, screen = 0, io.StringIO()
    with tqdm(total=20, file=screen, mininterval=600) as bar:
        for step in (10, 20):
            bar.update(10)
            bar.write(
                str({"loss": f"{1 / step}", "learning_rate": "5e-05", "epoch": f"{step / 16}"}), file=screen
            )
            with tqdm(total=7, file=screen, leave=False):
                bar.write(
                    str({"eval_loss": 2 / step, "eval_runtime": 1, "eval_steps_per_second": 1}), file=screen
                )
    return screen.getvalue().encode()


@given(st.lists(st.integers(0, 1000), max_size=5))
def test_the_trainers_steps_come_from_its_bar_however_its_log_grows(trainers_output, cuts):
    found = read(trainers_output, cuts=cuts)
    assert found["trainer", "loss"] == [(10, 0.1), (20, 0.05)]
    assert found["trainer", "eval_loss"] == [(10, 0.2), (20, 0.1)]


def test_with_no_bar_the_trainers_epoch_is_its_step():
    found = read(b"{'loss': 0.5, 'learning_rate': 1e-05, 'epoch': 0.25}\n{'loss': 9, 'epoch': 1}\n")
    assert found["trainer", "loss"] == [(0.25, 0.5)]
