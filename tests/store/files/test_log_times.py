"""The times at which pods wrote their logs, on both kinds of storage."""

from types import SimpleNamespace

from rota.backends.kubernetes.drivers import log_writer
from rota.backends.kubernetes.drivers.log_writer import LogWriter
from rota.control.jobs.log_view import search, windows
from rota.control.jobs.log_view.tasks import LATEST, open_logs
from rota.store.files.layout import log_key


def test_lines_keep_their_order_when_a_new_leader_writes_them_again(connect, monkeypatch):
    clock = iter(range(1, 100))
    monkeypatch.setattr(log_writer, "time", SimpleNamespace(time=lambda: next(clock)))
    names = ["main-0", "main-1"]

    def take_over():
        return [LogWriter(connect(), log_key("job", 1, name), is_timed=True) for name in names]

    first, second = take_over()
    second.write(0, b"a\n")
    first.write(0, b"b\n")
    second.write(2, b"c\n")
    first, second = take_over()
    first.write(0, b"b\n")
    first.write(2, b"d\n")
    second.write(4, b"e\n")

    tasks = open_logs(connect(), "job", 1, names, [])
    window = windows.window(tasks, [LATEST] * 2, 10, done=True)
    assert [line["text"] for line in window["lines"]] == [*"abcde"]
    assert [match["task"] for match in search.search(tasks, "C", 0, 0, 10)["matches"]] == ["main-1"]
