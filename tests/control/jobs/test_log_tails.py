"""The last lines of a log, with progress bars as their last state."""

import io
import re
import sys
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tqdm import tqdm

from rota.control.jobs import log_tails
from tests.support.site import finished, output, printed


class Log:
    def __init__(self, data):
        self.data = data

    def read_log(self, _, offset, limit):
        return self.data[offset : offset + limit]


def tail(data, lines, room=1 << 20):
    return log_tails.last_lines(Log(data), "", len(data), lines, room, continues=False)


def shown(data):
    """The rows of a terminal that has been sent `data`, up to the last that holds anything."""
    rows, row, column = {}, 0, 0
    for each in re.findall(r"\x1b\[A|.", data.decode(), re.DOTALL):
        if each in ("\r", "\n"):
            row, column = row + (each == "\n"), 0
        elif each == "\x1b[A":
            row -= 1
        else:
            rows.setdefault(row, {})[column], column = each, column + 1
    lines = ("".join(rows.get(at, {}).values()).rstrip() for at in range(max(rows, default=0) + 1))
    return "\n".join(lines).rstrip("\n").split("\n")


@given(
    st.lists(st.sampled_from([b"\n", b"\r\n", b"\0\xff", b" ", b"\x1b[0m", b"x" * 9000])), st.integers(1, 6)
)
def test_lines_that_are_not_redrawn_come_as_written(pieces, lines):
    data = b"".join(pieces)
    expected = b"".join(io.BytesIO(data).readlines()[-lines:])
    assert tail(data, lines).text == expected
    if expected:
        assert tail(data, lines, room=len(expected)).text == expected
        assert tail(data, lines, room=len(expected) - 1) == (len(data) - len(expected), None)


@pytest.mark.parametrize("leave", [False, True])
def test_nested_bars_show_as_on_a_terminal(leave, monkeypatch):
    monkeypatch.setattr(tqdm, "monitor_interval", 0)
    file, moments = io.StringIO(), []
    bar = {"file": file, "mininterval": 0, "miniters": 1, "ncols": 70}
    print("start", file=file)
    for epoch in tqdm(range(2), "epochs", **bar):
        for part in tqdm(range(2), "parts", leave=leave, **bar):
            for step in tqdm(range(400), "steps", leave=False, **bar):
                moments += [file.getvalue().encode()] * (step == 399 and part == 1)
        tqdm.write(f"epoch {epoch} is over", file=file)
    print("end", file=file)
    for data in (*moments, file.getvalue().encode()):
        whole = shown(data)
        assert shown(log_tails.without_redraws(data)) == whole
        assert len(log_tails.without_redraws(data)) < len(data) / 10
        for lines in (1, 2, 3, 50):
            text = tail(data, lines).text
            assert (shown(text), b"\r" in text) == (whole[-lines:], False)


@pytest.mark.parametrize("redraw", [b"\rstep 1/9 ########", b"\n\rstep 1/9 ########\x1b[A"])
def test_redraws_are_never_held(redraw):
    data = b"start\n\repoch 1" + redraw * 1_000_000
    tracemalloc.start()
    text, (_, peak) = tail(data, 5).text, tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert text == b"start\n" + b"epoch 1\n" * redraw.count(b"\n") + b"step 1/9 ########"
    assert peak < len(data) / 3


def test_a_bar_is_its_last_state_in_pages_and_when_following(local):
    gate = local.gate()
    script = "print('start'); [print(f'\\rstep {n}', end='') for n in range(20000)]"
    command = f'{sys.executable} -c "{script}"; {gate.wait}; printf "\\rdone 20000\\n"; seq 3'
    job = local.submit(command, replicas=2)
    for task in ("main-0", "main-1"):
        printed(job, "step 19999", task=task)
    assert local.cli("logs", job.id, "--tail", 5, "--task", "main-0").stdout == "start\nstep 19999\n"
    assert local.cli("logs", job.id, "--tail", 1, "--raw").stdout.count("\r") == 40000
    following = job.logs(follow=True, tail=1, task="main-1")
    assert next(following).data == b"step 19999"
    gate.open()
    assert b"".join(chunk.data for chunk in following) == b"\rdone 20000\n1\n2\n3\n"
    finished(job)
    assert output(job, tail=4) == "done 20000\n1\n2\n3\n" * 2
    pages = [b"".join(chunk.data for chunk in page.chunks) for page in job.log_pages(tail=4, limit=20)]
    assert pages == [b"done 20000\n1\n2\n3\n"] * 2


def test_last_lines_that_fill_many_pages_lose_their_redraws_and_nothing_else(local):
    job = local.run(r"echo early; seq 20000; seq -f $'\rstep %g' 100000 | tr -d '\n'; echo; echo end")
    pages = job.log_pages(tail=20002, limit=50_000)
    text = b"".join(chunk.data for page in pages for chunk in page.chunks)
    assert shown(text) == [*map(str, range(1, 20001)), "step 100000", "end"]
    assert text.count(b"\r") < 100
