"""A throwaway server, and what every benchmark prints."""

import compileall
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import rota
from rota.client import personal
from rota.home import Home

ROTA = str(Path(sys.executable).with_name("rota"))
Row = tuple[str, str, str, str, bool | None]


def keep_bytecode() -> None:
    """What pip installs has its bytecode. A checkout, or what uv installs, may not."""
    compileall.compile_dir(Path(rota.__file__).parent, quiet=1)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@contextmanager
def server(settings: dict) -> Iterator[tuple[rota.Client, Home]]:
    """Works in a new folder on the disk that holds the temporary files."""
    keep_bytecode()
    before = Path.cwd()
    with tempfile.TemporaryDirectory(prefix="rota-benchmark-") as folder:
        home = Home(Path(folder, "home"))
        home.create()
        home.config.write_text(json.dumps(settings))
        os.environ.pop("ROTA_URL", None)
        os.environ["ROTA_HOME"] = str(home.path)
        os.chdir(folder)
        try:
            with rota.Client() as client:
                yield client, home
        finally:
            os.chdir(before)
            personal.stop(home)


def median_ms(measure: Callable[[], float], runs: int) -> float:
    """The first run warms up, and each starts on a machine at rest."""
    samples = []
    for _ in range(runs + 1):
        time.sleep(0.15)
        samples.append(measure())
    return round(statistics.median(samples[1:]) * 1000, 1)


def report(rows: list[Row]) -> None:
    print("| Measure | Rota | Beside it | Target | Met |\n|---|---|---|---|---|")
    for *cells, met in rows:
        print("|", " | ".join([*cells, "" if met is None else "yes" if met else "no"]), "|")
