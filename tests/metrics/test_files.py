"""Points in event files and CSV logs, and the curves that they are joined into."""

import math
import struct
from array import array

import pytest
from google.protobuf.descriptor import FieldDescriptor
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.compat.proto.event_pb2 import Event

from rota.metrics import events, record
from rota.metrics.following import Follower
from rota.metrics.joining import Part, curves_of
from rota.metrics.points import Points, Source
from tests.support.event_files import event_file

EVENTS = "runs/events.out.tfevents.1"
LOSSES = [("loss", step, step / 2) for step in range(5)]


class Task:
    """A follower with files in memory."""

    def __init__(self):
        self.follower, self.record, self.fetched = (
            Follower(0, lambda text: text.replace("s3cret", "***")),
            b"",
            0,
        )

    def write(self, path, content, length=1000):
        self.follower.see(path, content)
        while asked := self.follower.next_range(length):
            self.fetched += len(data := content[asked.offset : asked.offset + asked.length])
            self.record += self.follower.take(asked, data)
        return self

    def curves(self):
        points = record.RecordReader({}).read(self.record, 0, len(self.record))
        return shown(curves_of([Part(1, False, points)]))


def shown(curves):
    return {name: [*zip(each.points.steps, each.points.values, strict=True)] for name, each in curves.items()}


def test_the_declared_fields_are_tensorboards_own():
    def check(message):
        for name, number, written in events.FIELDS[message.name]:
            field, kind = message.fields_by_name[name], written.split()[-1]
            assert (field.number, field.is_repeated) == (number, written.startswith("repeated"))
            if kind in events.FIELDS:
                check(field.message_type)
            elif name == "dtype":
                assert field.type == field.TYPE_ENUM
            elif kind == "bytes":
                assert field.type in (field.TYPE_BYTES, field.TYPE_STRING, field.TYPE_MESSAGE)
            else:
                assert field.type == getattr(FieldDescriptor, f"TYPE_{kind.upper()}")

    check(Event.DESCRIPTOR)


def test_scalars_of_both_styles_are_read_and_nothing_else():
    values = [
        {"tag": "packed", "tensor": {"dtype": "DT_FLOAT", "tensor_content": struct.pack("<f", 0.5)}},
        {"tag": "listed", "tensor": {"dtype": "DT_DOUBLE", "double_val": [0.1]}},
        {"tag": "zero s3cret\n", "simple_value": 0},
        {
            "tag": "vector",
            "tensor": {"dtype": "DT_FLOAT", "float_val": [1], "tensor_shape": {"dim": [{"size": 1}]}},
        },
        {"tag": "text", "tensor": {"dtype": "DT_STRING", "string_val": [b"1"]}},
        {"tag": "image", "image": {"encoded_image_string": b"x" * 5000}},
    ]
    content = event_file(
        [("hp_metric", 0, -1)], [Event(file_version="2"), Event(step=7, summary={"value": values})]
    )
    assert Task().write(EVENTS, content).curves() == {
        "packed": [(7, 0.5)],
        "listed": [(7, 0.1)],
        "zero ***?": [(7, 0)],
    }


@given(st.lists(st.integers(0, 250)), st.integers(1, 100), st.booleans())
def test_a_growing_file_gives_each_point_once_even_if_another_follower_takes_over(sizes, length, takes_over):
    task, content = Task(), event_file(LOSSES)
    for size in sorted(sizes):
        task.write(EVENTS, content[:size], length)
    if takes_over:
        task.follower, task.record = Follower(0, str), task.record + b'\n{"kind": "torn'
        task.follower.recall(record.entries_in(task.record))
    assert task.write(EVENTS, content, length).curves() == {"loss": [point[1:] for point in LOSSES]}
    assert task.follower.warnings == []


@given(st.integers(0, len(event_file(LOSSES)) - 1))
def test_damage_costs_at_most_the_rest_of_the_file(at):
    content = bytearray(event_file(LOSSES))
    content[at] ^= 0x55
    task = Task().write(EVENTS, bytes(content))
    found = task.curves().get("loss", [])
    before = [point[1:] for count, point in enumerate(LOSSES, 1) if len(event_file(LOSSES[:count])) <= at]
    assert (found[: len(before)], set(found) < {point[1:] for point in LOSSES}) == (before, True)
    assert "cannot be read in part" in task.follower.warnings[0]


def test_a_huge_record_is_not_fetched(monkeypatch):
    monkeypatch.setattr(events, "MAX_RECORD", 10_000)
    task = Task().write(EVENTS, event_file(LOSSES, [Event(graph_def=b"x" * 100_000)]))
    assert (len(task.curves()["loss"]), task.fetched < 2000) == (5, True)


@pytest.mark.parametrize(
    "content",
    [
        "epoch,loss,step\r\n0,0.5,9\r\n0,,19\r\n1,nan,x\r\n1,0.25,29\r\n1,0.1",
        "\ufeffMy run\n\nepoch; loss; Step\n0;0,5;9\n\n0;;19\n;;\n1;0,25;29\n",
        'epoch\t"loss"\tsplit\tstep\n0\t0.5\tval\t9\n0\t\tval\t19\n1\t0.25\tval\t29\n',
    ],
)
def test_a_csv_log_as_programs_and_people_save_it(content):
    curves = Task().write("metrics.csv", content.encode(), 7).curves()
    assert curves == {"epoch": [(9, 0), (19, 0), (29, 1)], "loss": [(9, 0.5), (29, 0.25)]}


@pytest.mark.parametrize(
    ("content", "values", "warning"),
    [
        ('step,n\r1,"1,234.5"\r2,1 234.5\r3,n/a\r', [1234.5, 1234.5], ""),
        ("step;n\n1;1.234,5\n2;1,5e-1\n3;0.5\n", [1234.5, 0.15, 0.5], ""),
        ('step,n\n1,1\n2,"1,234"\n', [1], "some points are missing"),
        ("step,n\n1,1\n2,0.1", [1], "has no line end"),
    ],
)
def test_a_number_in_a_csv_log_is_read_whole_or_warned_of(content, values, warning):
    task = Task().write("metrics.csv", content.encode())
    assert [value for _, value in task.curves()["n"]] == values
    assert [warning in each for each in task.follower.warnings] == ([True] if warning else [])


def test_a_csv_log_that_is_written_anew_for_a_new_column_doubles_nothing():
    task, later = Task().write("metrics.csv", b"a,step\n1,1\n2,2\n"), b"a,b,step\n1,,1\n2,,2\n3,9,3\n"
    for size in (0, 12, len(later)):
        task.write("metrics.csv", later[:size])
    assert task.curves() == {"a": [(1, 1), (2, 2), (3, 3)], "b": [(3, 9)]}


def test_a_csv_log_that_holds_only_its_latest_row_gives_every_row_that_was_seen():
    task = Task()
    for step in range(1, 4):
        task.write("metrics.csv", f"step,a\n{step},{step}\n".encode())
    assert task.curves() == {"a": [(1, 1), (2, 2), (3, 3)]}


def test_files_that_share_a_name_are_told_apart_joined_or_counted_once():
    task = Task()
    for path, points in {
        "ROTA_OUTPUT_DIR/a.tfevents.50.host.9.1": [("loss", 0, 2)],
        "logs/train/a.tfevents.50.host.9.0": [
            ("loss", 0, 1),
            ("rate", 1, 5),
            ("rate", 2, 5),
            ("stage", 1, 1),
        ],
        "logs/validation/a.tfevents.50.host.9.1": [("loss", 0, 2)],
        # This is another rank's, and then come a second writer's and a later program's.
        "logs/train/a.tfevents.51.host.10.0": [("rate", 1, 6), ("rate", 2, 6)],
        "logs/train/a.tfevents.51.host.9.2": [("stage", 1, 2)],
        "logs/train/a.tfevents.99.host.11.0": [("rate", 2, 7)],
    }.items():
        task.write(path, event_file(points))
    task.write("csv/metrics.csv", b"step,rate\n0,99\n")
    by_folder = {"train/loss": [(0, 1)], "validation/loss": [(0, 2)]}
    assert task.curves() == by_folder | {"rate": [(1, 5), (2, 7)], "stage": [(1, 2)]}


@pytest.mark.parametrize(
    ("attempts", "names"),
    [
        (["logs/version_0", "logs/version_1"], "loss"),
        (["runs/exp", "runs/exp2"], "loss"),
        (["runs/train", "runs/val"], "train/loss val/loss"),
        (["fit/0102-1200/train", "fit/0102-1300/train fit/0102-1300/val"], "train/loss val/loss"),
        (["runs/fold0", "runs/fold1"], "fold0/loss fold1/loss"),
        (["runs/a1", "runs/a2 runs/a3"], "a1/loss a2/loss a3/loss"),
    ],
)
def test_a_folder_names_its_curve_alike_in_every_attempt(attempts, names):
    def points_in(folders):
        paths = (f"{folder}/{at}.tfevents.1" for at, folder in enumerate(folders.split()))
        return {
            Source("events", "loss", path).key: Points(array("d", [1]), array("d", [1])) for path in paths
        }

    parts = [Part(number, False, points_in(folders)) for number, folders in enumerate(attempts, 1)]
    assert sorted(curves_of(parts)) == names.split()


@pytest.mark.parametrize(("line_end", "count"), [("\n", 2), ("\r\n", 1)])
def test_after_a_success_a_last_row_needs_no_line_end_unless_its_writer_always_gives_one(line_end, count):
    task = Task().write("metrics.csv", line_end.join(["step,n", "1,1", "2,2"]).encode())
    task.record += task.follower.last_rows()
    assert (len(task.curves()["n"]), len(task.follower.warnings)) == (count, 2 - count)


def part(attempt, steps, has_restarted=False):
    points = Points(array("d", steps), array("d", [attempt] * len(steps)))
    return Part(attempt, has_restarted, {Source("reported", "loss").key: points})


@pytest.mark.parametrize(
    ("parts", "steps", "counts", "has_true_steps"),
    [
        ([part(1, [1, 2, 3]), part(2, [3, 4])], [1, 2, 3, 4], {1: 2, 2: 2}, True),
        ([part(1, [1, 2]), part(2, [3]), part(3, [1])], [1], {3: 1}, True),
        ([part(1, [1, 2]), part(2, [0])], [1, 2, 0], {1: 2, 2: 1}, True),
        ([part(1, [0, 1, 2]), part(2, [0, 2, 3])], [0, 1, 2, 3], {1: 2, 2: 2}, True),
        ([part(1, [0, 1, 2]), part(2, [0, 1])], [0, 1], {2: 2}, True),
        ([part(1, [1, 2, 3, 2, 3, 4], has_restarted=True)], [1, 2, 3, 4], {1: 4}, True),
        ([part(1, [1, 2, 1, 2])], [1, 2, 1, 2], {1: 4}, True),
        ([part(1, [math.nan] * 2), part(2, [math.nan])], [1, 2, 3], {1: 2, 2: 1}, False),
    ],
)
def test_a_later_start_replaces_the_steps_that_it_does_again(parts, steps, counts, has_true_steps):
    curve = curves_of(parts)["loss"]
    assert ([*curve.points.steps], curve.counts, curve.has_true_steps) == (steps, counts, has_true_steps)
