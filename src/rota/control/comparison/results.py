"""Compares how the jobs ended, and what they reported."""

import json
import math
from collections.abc import Sequence

from rota.control.comparison.rows import Cell, Cells, known, rows_of
from rota.control.jobs import metrics, views
from rota.lifecycle.model import Job
from rota.spec.yaml.scalars import as_text
from rota.store.stores import Stores
from rota.text import distinct_texts, format_duration
from rota.wire.comparison import ComparedRow


def outcome_of(job: Job) -> Cells:
    summary = views.summary(job)
    cells = known(
        {
            "state": job.state,
            "reason": summary["reason"] if job.state not in ("running", "succeeded") else None,
            "exit code": summary["exit_code"],
            "attempts": job.attempt if job.has_tasks else None,
        }
    )
    if (seconds := summary["duration"]) is not None:
        cells["duration"] = Cell(seconds, format_duration(seconds), is_rough=True)
    spellings = job.status.spellings
    return cells | {
        f"values.{name}": Cell(value, spellings.get(name) or as_text(value))
        for name, value in job.values.items()
    }


def last_values(stores: Stores, jobs: Sequence[Job]) -> list[ComparedRow]:
    """If several tasks report a metric, the lowest rank counts."""
    columns: list[Cells] = [{} for _ in jobs]
    lasts: dict[str, dict[int, float]] = {}
    for at, job in enumerate(jobs):
        for name, value in metrics.last_points(stores, job).items() if job.has_tasks else ():
            lasts.setdefault(name, {})[at] = value
    for name, values in lasts.items():
        for (at, value), text in zip(values.items(), distinct_texts(list(values.values())), strict=True):
            columns[at][name] = Cell(value, text) if math.isfinite(value) else _not_finite(value)
    return sorted(rows_of(columns), key=lambda row: row["name"])


def _not_finite(value: float) -> Cell:
    """JSON has no number for it, so the value is text, as in a series."""
    return Cell(json.dumps(value), json.dumps(value))
