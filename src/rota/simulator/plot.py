from pathlib import Path

from matplotlib import colormaps, rc_context
from matplotlib.figure import Figure

from rota.errors import InvalidInput
from rota.simulator.timeline import Timeline

_COLOURS = 20
_UNITS = [("days", 86400), ("hours", 3600), ("minutes", 60), ("seconds", 1)]


def draw(timeline: Timeline, gpus: int, path: Path, *, is_packed: bool) -> None:
    unit, scale = next((each for each in _UNITS if timeline.length >= 3 * each[1]), _UNITS[-1])
    unit, scale = ("jobs offered", 1) if is_packed else (unit, scale)
    steps = len(timeline.waiting)
    at = [(step + 0.5) / steps * timeline.length / scale for step in range(steps)]
    layers = sorted(timeline.held.items(), key=lambda item: -sum(item[1]))
    if len(layers) > _COLOURS:
        rest = zip(*(levels for _, levels in layers[_COLOURS - 1 :]), strict=True)
        layers[_COLOURS - 1 :] = [("other queues", list(map(sum, rest)))]
    # A queue's name is text, even with dollar signs in it.
    with rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(11, 6), layout="constrained")
        above, below = figure.subplots(2, sharex=True, height_ratios=(3, 1))
        colours = [colormaps["tab20"](2 * each % _COLOURS + 2 * each // _COLOURS) for each in range(_COLOURS)]
        areas = above.stackplot(at, [levels for _, levels in layers], colors=colours)
        limit = above.axhline(gpus, color="black", linestyle="--", linewidth=1)
        figure.legend([limit, *areas], ["all GPUs", *(name for name, _ in layers)], loc="outside right upper")
        below.fill_between(at, timeline.waiting, color="grey")
        above.set(ylabel="GPUs held", xmargin=0)
        label = "GPUs dropped" if is_packed else "GPUs waited for"
        below.set(ylabel=label, xlabel=unit, xmargin=0, ylim=(0, None))
        try:
            figure.savefig(path, format=path.suffix[1:] or "png")
        except (OSError, ValueError) as error:
            raise InvalidInput(f"{path}: {getattr(error, 'strerror', error)}") from None
