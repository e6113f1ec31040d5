import pytest

from rota.spec.units import parse_duration, parse_size


@pytest.mark.parametrize(
    ("size", "spellings"),
    [
        (4 * 10**9, ["4G", "4GB", "4g", "4 GB", "4000M", "4e9", "4000000000", 4 * 10**9, 4e9]),
        (2**32, ["4Gi", "4GiB", "4gi", "4096Mi"]),
        (2**29, ["0.5Gi", ".5Gi", "512Mi"]),
        (10**12, ["1T"]),
    ],
)
def test_sizes(size, spellings):
    assert [parse_size(spelling) for spelling in spellings] == [size] * len(spellings)


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        (4, "add a unit, as in 4Gi"),
        ("4096", "add a unit"),
        ("4K", "the least is 1M"),
        ("9999999T", "more than any machine has"),
        *((bad, "such as 512Mi, 4G or 4Gi") for bad in ["4 gigs", "-4G", "1,5G", "", "4i", True, [4], "nan"]),
    ],
)
def test_bad_sizes(given, advice):
    with pytest.raises(ValueError, match=advice):
        parse_size(given)


@pytest.mark.parametrize(
    ("seconds", "spellings"),
    [
        (90, [90, "90", "90s", "1.5m", "1m30s", "1 min 30 sec", "00:01:30"]),
        (5400, ["1h30m", "1H 30M", "1.5 hours", "1:30:00"]),
        (129_600, ["1-12:00:00", "1d12h", "36:00:00"]),
        (0.25, ["250ms", 0.25]),
        (0, [0, "0s"]),
    ],
)
def test_durations(seconds, spellings):
    assert [parse_duration(spelling) for spelling in spellings] == [seconds] * len(spellings)


@pytest.mark.parametrize(
    "given", ["1:30", "1h30", "2 fortnights", "-5s", -5, "inf", "", True, "1,5h", "600w", "1s" * 50 + "junk"]
)
def test_bad_durations(given):
    with pytest.raises(ValueError, match="expected a duration"):
        parse_duration(given)
