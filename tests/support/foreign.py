"""Other systems' job files, read as `rota check` reads them."""

import json
from pathlib import Path

from rota.formats.reading import Given, read_text
from rota.spec.loading import load_job
from tests.support.needs import missing

REAL_FILES = Path(__file__).parents[3] / "shared" / "job-files"


def real_files(folder):
    """For `parametrize`. With none, one missing path stands in, for `real_text` to skip or fail on."""
    return sorted((REAL_FILES / folder).glob("*")) or [REAL_FILES / folder / "missing"]


def real_text(path):
    return path.read_text("utf-8-sig") if path.exists() else missing("../shared/job-files")


def translated(job, name="job.json", **given):
    """The reading and the loaded job. What it converts to must mean the same."""
    reading = read_text(job if isinstance(job, str) else json.dumps(job), name, Given(**given))
    converted = read_text(reading.source, "converted.yaml", Given())
    loaded = load_job(reading.document, **vars(reading.given))
    assert reading.system
    assert converted.system is None
    assert load_job(converted.document, **vars(reading.given)).native_form() == loaded.native_form()
    return reading, loaded
