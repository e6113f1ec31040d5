"""Windows of a log and searches of it, which both go by what a terminal would show."""

import io
import re
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tqdm import tqdm

from rota.control.jobs.log_view import search, windows
from rota.control.jobs.log_view.blocks import BLOCK, LONGEST, WIDTH
from rota.control.jobs.log_view.lines import Log
from rota.control.jobs.log_view.tasks import LATEST, TaskLog, of_bytes
from rota.store.files.log_times import LogTimes, Stamper
from tests.support.http import request
from tests.support.people import call
from tests.support.site import finished, printed

PIECES = ["ab", "c", "é", "\n", "\n", "\r", "\r\n", "\x1b[A", "\x1b[2A", "\x1b[2B", "\x1b[1G", "\x1b[2K"]
PIECES += ["\x1b[31m", "\x1b[0m", "\x1b[?25l", "\x1b(B", "\0"]


def plain(text):
    return re.sub(r"\x1b\[[0-9;]*m", "", text)


def on_a_terminal(pieces):
    rows, row, lowest, highest, is_at_start = {}, 0, 0, 0, True
    for piece in pieces:
        if piece in ("ab", "c", "é"):
            rows[row], is_at_start = ("" if is_at_start else rows[row]) + piece, False
        elif piece == "\x1b[2K":
            rows[row], is_at_start = "", False
        elif piece[-1] in "\n\rABG" and piece != "\x1b(B":
            row += {"\n": 1, "\r\n": 1, "\x1b[A": -1, "\x1b[2A": -2, "\x1b[2B": 2}.get(piece, 0)
            lowest, highest, is_at_start = max(lowest, row), min(highest, row), True
    return "\n".join(rows.get(at, "") for at in range(highest, lowest + 1)).strip("\n")


def read(tasks, lines=50, *, backwards=False):
    """Every line, window by window, as a reader who scrolls gets them."""
    names, seen = [task.name for task in tasks], {}
    places = [LATEST if backwards else 0] * len(tasks)
    while True:
        window = windows.window(tasks, places, lines, done=True)
        for line in window["lines"][:: -1 if backwards else 1]:
            assert seen.setdefault((line["task"], line["place"]), line) == line
        if not window["has_earlier" if backwards else "has_later"]:
            return [*seen.values()][:: -1 if backwards else 1]
        edge = window["lines"][0 if backwards else -1] if window["lines"] else None
        places = windows.places_at_line(tasks, names.index(edge["task"]), edge["place"]) if edge else places


def texts(data):
    return [line["text"] for line in read([of_bytes("main-0", data)])]


def found(data, wanted):
    log = of_bytes("main-0", data).log
    return [line.decode() for lines, _ in search.matches(log, wanted) for _, line in lines]


@settings(deadline=None, max_examples=150)
@given(st.lists(st.sampled_from(PIECES), max_size=30), st.integers(0, 40))
def test_lines_and_matches_are_a_terminals_wherever_a_block_ends(pieces, before_the_end):
    filler = (b"\r" + b" " * 2000) * (BLOCK // 2001 + 1)
    data = filler[: BLOCK - before_the_end - 61] + b"\r" + b"\n" * 60 + "".join(pieces).encode()
    task, expected = of_bytes("main-0", data), on_a_terminal(pieces)
    lines = read([task], 40)
    assert read([task], 40, backwards=True) == lines
    assert "\n".join(plain(line["text"]) for line in lines[1:]).strip("\n") == expected
    for wanted in ("BC", "É", "1m"):
        places = [place for each, _ in search.matches(task.log, wanted) for place, _ in each]
        assert places == [line["place"] for line in lines if wanted.lower() in plain(line["text"])]


def test_real_nested_bars_show_as_they_last_stood(monkeypatch):
    monkeypatch.setattr(tqdm, "monitor_interval", 0)
    file = io.StringIO()
    bar = {"file": file, "mininterval": 0, "miniters": 1, "ncols": 300}
    for epoch in tqdm(range(2), "epochs", **bar):
        for step in tqdm(range(2000), "steps", leave=False, **bar):
            if step == 1999:
                unfinished = file.getvalue().encode()
        tqdm.write(f"epoch {epoch} is over", file=file)
    assert len(unfinished) > 4 * BLOCK
    assert [line[:12] for line in texts(unfinished)] == ["epoch 0 is o", "epochs:  50%", "steps: 100%|"]
    assert len(found(unfinished, "epochs:  50%")) == 1
    data = file.getvalue().encode()
    assert [line[:12] for line in texts(data)] == ["epoch 0 is o", "epoch 1 is o", "epochs: 100%"]
    assert found(data, "steps") == []


def test_what_was_rubbed_out_and_codes_never_match():
    data = b"lo\x1b[1;31mss\x1b[0m=nan\b\b\b0.5\n\x1b]0;title\x07\x1b[32mone\ntwo\x1b[0m\nold\r\x1b[Knew\n"
    assert texts(data) == ["loss=0.5", "\x1b[32mone", "\x1b[32mtwo\x1b[0m", "new"]
    assert found(data, "LOSS=0.5") == ["loss=0.5"]
    assert [found(data, each) for each in ("nan", "31m", "title", "old", "one\ntwo")] == [[]] * 5


@pytest.mark.parametrize("code", ["\x1b[0m\x1b[1;31m", "\x1b]8;;a link\x1b\\", "\x1b(B", "\0", "x\b"])
def test_a_match_across_a_code_is_found_among_blocks_that_are_passed_over(code):
    filler = b"\x1b[32mINFO\x1b[0m all is well\n" * (BLOCK // 10)
    assert found(filler + f"out of{code} Memory\n".encode() + filler, "OF memory") == ["out of Memory"]


def test_one_bar_over_many_blocks_is_its_last_drawing():
    data = b"".join(b"\rstep %d" % step for step in range(100_000)) + b"\r" * BLOCK * 2 + b"\nend"
    assert texts(data) == ["step 99999", "end"]
    assert (found(data, "step 9"), found(data, "step 5")) == (["step 99999"], [])


def test_a_very_long_line_comes_whole_in_parts_and_is_searched_across_them():
    line = "".join(f"\x1b[3{n % 8}m€{n:06d}" for n in range(60_000))
    lines = read([of_bytes("main-0", f"first\n{line}\nlast".encode())])
    assert "".join(plain(each["text"]) for each in lines[1:-1]) == plain(line)
    assert [each["continues"] for each in lines] == [False, False, *[True] * (len(lines) - 3), False]
    assert max(len(each["text"]) for each in lines) < LONGEST + 2 * WIDTH
    across = plain(lines[70]["text"])[-9:] + plain(lines[71]["text"])[:9]
    assert len(found(line.encode(), across)) == len(found(f"first\n{line}".encode(), across)) == 1


def test_a_window_of_a_huge_log_reads_and_holds_little():
    line, reads = b"a line of thirty-two characters\n", []

    def read_log(_, limit):
        reads.append(limit)
        return line * (limit // len(line))

    task = TaskLog("main-0", Log(None, 100 * 1024**3, read_log), LogTimes(read_log, 0, otherwise=0), False)
    tracemalloc.start()
    window = windows.window([task], windows.places_at_byte([task], 70 * 1024**3), 200, done=True)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (len(window["lines"]), window["index"]) == (400, 200)
    assert window["start"] < 70 * 1024**3 < window["stop"]
    assert sum(reads) < 4 * BLOCK
    assert peak < 30 * BLOCK


@settings(deadline=None, max_examples=30)
@given(st.lists(st.integers(0, 2), min_size=1, max_size=40), st.data())
def test_tasks_are_in_the_order_of_time_from_any_place(writers, data):
    logs, times, stampers = [b""] * 3, [b""] * 3, [Stamper(0) for _ in range(3)]
    for moment, at in enumerate(writers):
        times[at] += stampers[at].record(len(logs[at]), moment + 1)
        logs[at] += b"%03d\n" % moment
    tasks = [
        of_bytes(f"main-{at}", log)._replace(
            times=LogTimes(lambda offset, limit, kept=kept: kept[offset:][:limit], len(kept), otherwise=0)
        )
        for at, (log, kept) in enumerate(zip(logs, times, strict=True))
    ]
    for backwards in (False, True):
        assert [int(line["text"]) for line in read(tasks, 3, backwards=backwards)] == [*range(len(writers))]
    wanted = data.draw(st.integers(0, len(writers) - 1))
    window = windows.window(tasks, windows.places_at_byte(tasks, wanted * 4 + 1), 3, done=True)
    assert int(window["lines"][window["index"]]["text"]) == wanted


@pytest.mark.slow
def test_the_routes_order_page_and_refuse(local):
    first, second = local.gate(), local.gate()
    script = f"echo one; {second.wait}; printf 'th\\033[1mree\\n'"
    roles = {"a": {"command": script}, "b": {"command": f"{first.wait}; echo two; seq 5"}}
    job = local.submit(roles=roles)
    printed(job, "one")
    first.open()
    printed(job, "5")
    second.open()
    finished(job)
    path = f"/jobs/{job.id}/logs"

    def shown():
        return [plain(line["text"]) for line in call(local, "GET", f"{path}/window")["lines"]]

    assert shown() == ["one", "two", *"12345", "three"]
    page = call(local, "GET", f"{path}/matches?text=T&limit=1")
    rest = call(local, "GET", f"{path}/matches?text=T&cursor={page['next']}")
    assert [each["text"] for each in page["matches"] + rest["matches"]] == ["three", "two"]
    assert rest["next"] is None
    assert request(local, "GET", f"/api/v1/jobs/{job.id}/log?containing=THREE")[1] == "[a-0] three\n"
    for query, status in {"line=c-0:1": 422, "line=a-0": 422, "attempt=2": 404, "lins=1": 422}.items():
        assert request(local, "GET", f"/api/v1{path}/window?{query}")[0] == status

    # An earlier release stored no times.
    for times in local.home.path.glob(f"**/{job.id}/*/times"):
        times.unlink()
    assert shown() == ["two", *"12345", "one", "three"]
