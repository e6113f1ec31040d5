"""A job that serves HTTP, and a terminal to type into."""

import fcntl
import os
import select
import termios
from pathlib import Path

from tests.support.site import printed, reaches
from tests.support.waiting import eventually

WEB_APP = ["python3", "-c", Path(__file__).with_name("web_app.py").read_text()]


def serving(site, **keys):
    job = site.submit(WEB_APP, **{"ports": ["web"], "grace": 1} | keys)
    for task in reaches(job, "running").info()["tasks"]:
        printed(job, "serving", task=task["name"])
    return job


class Terminal:
    def __init__(self, site, *arguments):
        self._near, far = os.openpty()
        self.resize(30, 100)
        self.modes, self._seen = termios.tcgetattr(self._near), ""
        self.process = site.start_cli(
            *arguments,
            stdin=far,
            stdout=far,
            stderr=far,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        self._far = far

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._near)
        os.close(self._far)

    def resize(self, rows, columns):
        termios.tcsetwinsize(self._near, (rows, columns))

    def type(self, text):
        os.write(self._near, text.encode())

    def shows(self, text):
        """Since what it last showed."""
        while select.select([self._near], [], [], 0)[0]:
            self._seen += os.read(self._near, 65536).decode(errors="replace")
        if found := text in self._seen:
            self._seen = self._seen.partition(text)[2]
        return found

    def expect(self, text):
        try:
            eventually(lambda: self.shows(text))
        except AssertionError:
            raise AssertionError(f"it never showed {text!r}:\n{self._seen}") from None

    def is_as_before(self):
        return termios.tcgetattr(self._near) == self.modes
