"""`rota top`, in a pipe and on a terminal."""

import fcntl
import os
import pty
import re
import select
import signal
import struct
import termios
from contextlib import closing

import pytest

from rota.client import personal
from tests.support.people import Person, set_queue
from tests.support.site import printed, reaches_reason
from tests.support.waiting import PATIENCE, eventually

pytestmark = pytest.mark.slow

HOME, LEAVE_SCREEN, SHOW_CURSOR = "\x1b[H", "\x1b[?1049l", "\x1b[?25h"


class Terminal:
    """Runs `rota top` with a pseudo-terminal as its controlling one."""

    def __init__(self, site):
        self._screen, self._device = pty.openpty()
        self.resize(120, 30)
        self._modes, self.output = termios.tcgetattr(self._device), b""
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self._device)
        self.process = site.start_cli(
            *("top", "--every", 0.2),
            env={"TERM": "xterm-256color"},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            **streams,
        )

    def resize(self, columns, rows):
        fcntl.ioctl(self._screen, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self._screen, keys)

    def read(self):
        while select.select([self._screen], [], [], 0)[0]:
            self.output += os.read(self._screen, 65536)
        return self.output.decode(errors="replace")

    def lines(self):
        """Returns the last whole frame."""
        frames = ["", "", *self.read().split(HOME)]
        return re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", frames[-2]).split("\r\n")

    def shows(self, text):
        eventually(lambda: text in "\n".join(self.lines()), f"the screen to show {text!r}")

    def ends_restored(self, code):
        eventually(lambda: self.read() and self.process.poll() is not None, "top to end")
        assert self.process.wait(PATIENCE) == code, self.read()
        last = self.read().rpartition(HOME)[2]
        assert (LEAVE_SCREEN in last, SHOW_CURSOR in last) == (True, True)
        assert termios.tcgetattr(self._device) == self._modes

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._screen)
        os.close(self._device)


def test_one_frame_shows_use_and_waits_and_only_what_the_caller_may_see(team, tmp_path, monkeypatch):
    """A stand-in for NVIDIA's library reports every GPU as 80% busy."""
    (tmp_path / "pynvml.py").write_text(
        "from types import SimpleNamespace\n"
        "class NVMLError(Exception): pass\n"
        "def __getattr__(name):\n"
        "    return lambda *_: 0 if name.endswith('Count') else SimpleNamespace(gpu=80, used=2**30)\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    team.configure(monitoring={"every": "0.2s"})
    set_queue(team, "closed")
    bar = r"printf 'epoch 1\n 10%%|#\r\033[32m 20%%|##\033[0m\r'; sleep 600"
    running = team.submit(bar, name="hidden-train", queue="closed", resources={"gpu": 3})
    printed(running, "20%")
    spec = {"command": "true", "queue": "closed", "resources": {"gpu": 2}}
    reaches_reason(team.client.submit_many([spec] * 30)[0], "1 of 4 free")
    eventually(lambda: running.metrics("system/gpu"))

    (job,) = team.json("top")["running"]
    assert (job["gpu"], job["gpu_utilisation"], job["gpu_memory"], job["last_line"]) == (
        3,
        80,
        3 * 2**30,
        "20%|##",
    )
    frame = re.sub(" +", " ", team.cli("top").stdout)
    assert frame.startswith("1 running, 30 queued, 3 of 4 GPUs held")
    assert f"local 0,1,2 ████████░░ 80% 3 GiB closed boss {running.id} hidden-train\nlocal 3 free" in frame
    assert "30 queued boss closed waiting for 2 GPUs: 1 of 4 free\n" in frame

    bob = Person(team, "bob", default="member")
    seen = bob.json("top")
    assert (seen["running"], seen["waiting"]) == ([], [])
    assert [(each["job"], each["utilisation"], each["memory"]) for each in seen["gpus"]] == [
        (None, None, None)
    ]
    assert "a job that you may not see" in bob.cli("top").stdout


def test_the_live_view_fits_the_terminal_and_outlives_the_server(fresh):
    hostile = r"printf '[red]x[/] \033]0;title\007\033[2J\302\233 \342\200\256'; sleep 600"
    fresh.client.submit_many([{"command": "sleep 600", "name": "日本語" * 40, "resources": {"cpu": 0.5}}] * 6)
    printed(fresh.submit(hostile, resources={"gpu": 1}), "[red]")
    with closing(Terminal(fresh)) as terminal:
        terminal.shows(r"[red]x[/] \x9b \u202e")
        assert "]0;title" not in terminal.read()
        terminal.resize(50, 12)
        eventually(lambda: len(terminal.lines()) == 12 and max(map(len, terminal.lines())) <= 50)
        terminal.shows(" more")

        terminal.resize(120, 30)
        personal.stop(fresh.home)
        terminal.shows("The server has not answered")
        fresh.submit("sleep 600", name="afterwards")
        terminal.shows("afterwards")
        terminal.shows("Press q to quit")
        terminal.type(b"q")
        terminal.ends_restored(0)
    for stop, code in (
        (lambda: terminal.type(b"\x03"), 0),
        (lambda: terminal.process.terminate(), 128 + signal.SIGTERM),
    ):
        with closing(Terminal(fresh)) as terminal:
            terminal.shows("afterwards")
            stop()
            terminal.ends_restored(code)
