"""Follows the metric by which a sweep ranks its trials."""

from dataclasses import dataclass, field
from typing import NamedTuple

from rota.control.jobs import metrics
from rota.lifecycle.model import Job, output_order
from rota.lifecycle.status import TrialStatus
from rota.metrics.joining import Curve, is_masked_form
from rota.metrics.points import BAR, FOUND, TRAINER, Source
from rota.metrics.printed import names_in
from rota.metrics.trainer import FINISHED
from rota.store.files.layout import log_key
from rota.store.jobs.metrics import Position, Stream
from rota.store.stores import Stores

_END_OF_TRAINING = Source(TRAINER, FINISHED).key
_TAIL_BYTES = 64 * 1024
_TASKS_SEARCHED, _MAX_NAMES = 4, 200


class Progress(NamedTuple):
    curve: Curve | None
    """The curve is that of the lowest rank that has one."""
    has_grown: bool
    has_finished: bool
    """The trial's framework has said that training is over."""


@dataclass
class _Known:
    marks: dict[Stream, Position] = field(default_factory=dict)
    read: metrics.Read = field(default_factory=dict)
    count: int = 0
    curve: Curve | None = None


class Objectives:
    """Reads each line of a running trial once."""

    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._known: dict[str, _Known] = {}

    def read(self, trial: Job, name: str) -> Progress:
        known, read = self._known.pop(trial.id, None) or _Known(), metrics.Read()
        for stream, size in metrics.sizes_of(self._stores, trial).items():
            read[stream] = known.read.get(stream, {})
            mark = known.marks.get(stream) or Position(0, {})
            known.marks[stream] = metrics.read_from(
                self._stores, trial, stream, size, mark, read[stream], [name]
            )
        known.read, count = read, sum(len(points) for each in read.values() for points in each.values())
        if has_grown := count > known.count:
            curves = (_named(curves, name) for _, curves in metrics.joined(trial, read))
            known.count, known.curve = count, next((each for each in curves if each is not None), None)
        if not trial.is_final:
            self._known[trial.id] = known
        latest = (mark.state for stream, mark in known.marks.items() if stream.attempt == trial.attempt)
        has_finished = any(_END_OF_TRAINING in each.get("keys", ()) for each in latest)
        return Progress(known.curve, has_grown, has_finished)

    def names_given_by(self, trial: Job) -> list[str]:
        """Returns the names of the trial's metrics and values, and of numbers at the end of its logs."""
        names = [*(each.name for each in metrics.series_of(self._stores, trial)), *trial.values]
        storage = self._stores.storage
        for attempt, task in output_order(trial)[:_TASKS_SEARCHED]:
            start = max(storage.log_size(log := log_key(trial.id, attempt, task)) - _TAIL_BYTES, 0)
            names += reversed([*names_in(storage.read_log(log, start, _TAIL_BYTES))])
        return [name for name in dict.fromkeys(names) if name != TrialStatus.of(trial).metric][:_MAX_NAMES]


def _named(curves: dict[str, Curve], name: str) -> Curve | None:
    # Where files in several folders have that name, the user must choose, and not a progress bar.
    is_guessed = name in curves and curves[name].kind in (FOUND, BAR)
    if is_guessed and any(each.endswith(f"/{name}") for each in curves):
        return None
    # A part of the name may be the value of a secret, such as a data set's name in an env file.
    masked = [curve for each, curve in curves.items() if is_masked_form(each, name)]
    return curves.get(name) or (masked[0] if len(masked) == 1 else None)
