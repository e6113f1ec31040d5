from dataclasses import dataclass


@dataclass(slots=True)
class Usage:
    """Usage is measured in parts of the whole cluster."""

    half_life: float
    rate: float = 0
    """This much is held now."""
    _average: float = 0
    _at: float = 0

    def average(self, now: float) -> float:
        """Returns the average over all time, in which older use counts for exponentially less."""
        return self.rate + (self._average - self.rate) * self._fading(now - self._at)

    def score(self, now: float) -> float:
        """Returns the rank for fair share. Present use counts at once, or one user would take all."""
        return self.average(now) + self.rate

    def change(self, by: float, now: float) -> None:
        self._average, self._at = self.average(now), max(now, self._at)
        self.rate = max(round(self.rate + by, 12), 0)

    def recall(self, size: float, start: float, end: float, now: float) -> None:
        """Counts a period of use that is already over."""
        self.change(0, now)
        self._average += size * (self._fading(now - end) - self._fading(now - start))

    def _fading(self, seconds: float) -> float:
        return float(0.5 ** (max(seconds, 0) / self.half_life))
