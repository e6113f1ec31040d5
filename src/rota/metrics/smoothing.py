import math
from collections.abc import Iterable

from rota.errors import InvalidInput


def smoothed(values: Iterable[float | str], weight: float) -> list[float]:
    """Returns TensorBoard's moving average, in which `weight` is the share of the past.

    A value that is not finite stays as it is, and does not count.
    """
    if not 0 <= weight < 1:
        raise InvalidInput(f"smoothing takes a weight of at least 0 and less than 1, not {weight}")
    if not weight:
        return list(map(float, values))
    means, mean, total = [], 0.0, 0.0
    for value in map(float, values):
        if math.isfinite(value):
            total = total * weight + 1
            # This form keeps a constant curve exact.
            value = mean = mean + (value / total - mean / total)
        means.append(value)
    return means
