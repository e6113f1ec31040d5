from dataclasses import dataclass

_MAX_DELAY = 30.0


@dataclass
class Backoff:
    tries: int = 0
    due: float = 0

    def failed(self, now: float) -> None:
        self.due = now + min(2.0 ** min(self.tries, 10), _MAX_DELAY)
        self.tries += 1
