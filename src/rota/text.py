from collections.abc import Iterable, Sequence
from datetime import UTC, datetime


def plural(count: float, noun: str) -> str:
    return f"{count:,g} {noun}" if count == 1 else f"{count:,.10g} {noun}s"


def format_bytes(size: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if size < 1024:
            return f"{round(size, 1):g} {unit}"
        size /= 1024
    return f"{round(size, 1):g} TiB"


def format_duration(seconds: float) -> str:
    """Formats seconds in the two largest units: `0.4s`, `3m 20s`, `2d 5h`."""
    if seconds < 10:
        return f"{round(max(seconds, 0), 2):g}s"
    whole = round(seconds)
    parts = [(whole // 86400, "d"), (whole // 3600 % 24, "h"), (whole // 60 % 60, "m"), (whole % 60, "s")]
    first = next(position for position, (amount, _) in enumerate(parts) if amount)
    return " ".join(f"{amount}{unit}" for amount, unit in parts[first : first + 2] if amount)


def distinct_texts(numbers: Sequence[float], digits: int = 4) -> list[str]:
    """Formats numbers to these significant digits, or to as many more as it takes to tell them apart."""
    wanted = len(set(map(repr, numbers)))
    spellings = ([_rounded(number, more) for number in numbers] for more in range(digits, 18))
    return next((texts for texts in spellings if len(set(texts)) >= wanted), list(map(repr, numbers)))


def _rounded(number: float, digits: int) -> str:
    """A count stays whole, and a score that is nearly perfect must not read as perfect."""
    if 10**digits <= abs(number) < 1e9:
        return f"{number:.0f}"
    text = f"{number:.{digits}g}"
    return (
        _rounded(number, digits + 1)
        if text in ("1", "100") and number < float(text) and digits < 15
        else text
    )


def timestamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def quote(value: object) -> str:
    """Quotes a user's value for a message, shortened and with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= 80 else text[:77] + "...")


def shorten(text: str, most: int, tail: int) -> str:
    """Cuts the middle out of a text of more than `most` characters, and keeps the last `tail` of them."""
    return text if len(text) <= most else f"{text[: most - tail - 1]}…{text[-tail:]}"


def suggest(word: str, known: Iterable[str], noun: str) -> str:
    import difflib

    by_lower = {name.lower(): name for name in known}
    if not by_lower:
        return f"there are no {noun}"
    if close := difflib.get_close_matches(word.lower()[:100], by_lower, n=1):
        return f"did you mean {quote(by_lower[close[0]])}?"
    names = list(by_lower.values())
    return f"the {noun} are {', '.join(names[:40])}{', ...' if len(names) > 40 else ''}"
