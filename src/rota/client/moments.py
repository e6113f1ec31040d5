"""Reads the times that filters take, such as `7d`, `tuesday` or `2026-11-30 14:00`."""

from datetime import date, datetime, time, timedelta

from rota.errors import InvalidInput
from rota.text import quote

Moment = datetime | date | timedelta | str
"""A timedelta is a time ago. A date means its first second, and a time with no zone is local."""

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def moment_of(given: Moment) -> datetime:
    try:
        parsed = _parse(given) if isinstance(given, str) else given
        if isinstance(parsed, timedelta):
            return datetime.now().astimezone() - parsed
        return (parsed if isinstance(parsed, datetime) else datetime.combine(parsed, time())).astimezone()
    except (ValueError, OverflowError, TypeError):
        dates = "a date with the year first, such as 2026-11-30 or '2026-11-30 14:00'"
        others = "a day such as yesterday or tuesday, or a time ago such as 7d"
        raise InvalidInput(f"expected {dates}, {others}, not {quote(given)}") from None


def _parse(typed: str) -> date | timedelta:
    from rota.spec.units import parse_duration

    text, today = typed.strip().lower().removesuffix(" ago"), date.today()
    if text in ("today", "yesterday"):
        return today - timedelta(days=text == "yesterday")
    day = text.removeprefix("last ")
    for number, weekday in enumerate(_WEEKDAYS):
        if len(day) >= 3 and weekday.startswith(day):
            # On a Tuesday, `tuesday` is a week ago, since that day is called `today`.
            return today - timedelta(days=(today.weekday() - number - 1) % 7 + 1)
    if text[-1:].isalpha() and "-" not in text:
        return timedelta(seconds=parse_duration(text))
    return datetime.fromisoformat(text.upper().replace("/", "-"))
