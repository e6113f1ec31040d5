"""Python runs this first in each of a fault run's servers and launchers, and shifts their wall clock."""

import mmap
import os
import sys
import time

import psutil

with open(os.path.join(os.environ["FAULT_RUN"], "clock"), "rb") as _file:
    _shift = memoryview(mmap.mmap(_file.fileno(), 8, access=mmap.ACCESS_READ)).cast("d")


def _shifted(read):
    return lambda: read() + _shift[0]


time.time = _shifted(time.time)
# The kernel derives it from the wall clock, so a real step moves it too.
psutil.boot_time = _shifted(psutil.boot_time)

if "rota.server" in sys.orig_argv:
    import injected  # noqa: F401
