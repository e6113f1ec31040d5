"""Seeded damage to sound input. ROTA_TEST_FUZZ=100 tries a hundred times as many cases."""

import copy
import os
import signal
from contextlib import contextmanager
from random import Random

from rota.errors import InvalidInput

TIMES = float(os.environ.get("ROTA_TEST_FUZZ", "1"))
_CPU_SECONDS_FOR_A_CASE = 20

PIECES = [
    *" \t\n\r:-?[]{}(),&*!|><='\"%#\\/$`~@.+_0a\0\x1b\x85\xa0é²٣İ\u2028\ufeff\ufdd0\ufdd1\ud800😀",
    *("<<", "---", "..", "//", "/*", "&a ", "*a", "<<: *a", "!!str ", "null", "1e999", "9" * 40, "\\u0000"),
    *("\\ud800", "${{", "}}", "${{ '${{' }}", "${{ params.lr }}", "${{ job.id }}", "${{ site.x }}"),
    *("${{ jobs.a.outputs }}", "$(", "$((", "${x", "<<E\n", "<<'E'\n", "<% $secrets.key %>", "<% $data %>"),
    *("$$username$$", "$$uid$$", "${self.name}", "$$", "@ALL", "server", "x" * 300),
]
ODD_VALUES = [
    *(None, True, False, 0, 1, -1, -2, 2, 0.5, 1e-9, 1e308, 2**63, 10**400, float("nan"), float("inf")),
    *("", " ", "0", "-1", "1.0", "1e3", "true", "None", "unlimited", "all", "here", "/", ".", "[]", "{}"),
    *("[NaN]", "[" * 500 + "]" * 500, '[{"name": ' + "[" * 600 + "]" * 600 + "}]", "9" * 5000),
    *([], {}, [None], [[]], [{}], ["a", "a"], [1, "a"], {"": ""}, {"a": None}, {"a": {"a": []}}),
]


class Hang(BaseException):
    """No reader's `except` takes it."""


def cases(count):
    """Each has a seed of its own, so a longer run begins with the shorter."""
    return (Random(seed) for seed in range(round(count * TIMES)))


@contextmanager
def within_cpu_time(seconds):
    def interrupt(*_):
        raise Hang

    before = signal.signal(signal.SIGPROF, interrupt)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


@contextmanager
def may_refuse(shown, errors=InvalidInput):
    """Lets out all but a refusal that can be printed, with `shown` as a note."""
    try:
        try:
            with within_cpu_time(_CPU_SECONDS_FOR_A_CASE):
                yield
        except errors as refusal:
            assert 0 < len(str(refusal).encode()) < 20_000  # noqa: PT017 - it need not refuse
    except BaseException as error:
        error.add_note(f"the input was {shown!a}")
        raise


def in_text(random, text, pieces=PIECES):
    for _ in range(random.choice([1, 1, 2, 3])):
        start, other = random.randint(0, len(text)), random.randint(0, len(text))
        new = random.choice(["", text[other : other + random.randint(1, 30)], *random.choices(pieces, k=4)])
        text = text[:start] + new + text[start + random.choice([0, 0, 1, 2, 10]) :]
    return text


def in_bytes(random, data):
    for _ in range(random.choice([1, 1, 2, 4])):
        start, size = random.randint(0, len(data)), random.choice([1, 1, 2, 4, 8])
        new = random.choice(
            [b"", bytes(size), b"\xff" * size, random.randbytes(size), random.randbytes(size)]
        )
        data = data[:start] + new + data[start + size :]
    return data


def in_value(random, value):
    """A few keys or values in it are replaced, damaged or left out."""
    value = copy.deepcopy(value)
    for _ in range(random.choice([1, 1, 2, 3])):
        places = list(_places_in(value))
        (holder, key), (other, other_key) = random.choices(places or [([0], 0)], k=2)
        match random.randrange(8):
            case 0:
                del holder[key]
            case 1:
                holder[key] = copy.deepcopy(other[other_key])
            case 2 if isinstance(holder, dict):
                new = random.choice([in_text(random, key), str(other_key), random.choice(PIECES)])
                holder[new] = copy.deepcopy(holder[key]) if random.randrange(2) else holder.pop(key)
            case 2:
                holder.append(copy.deepcopy(holder[key]))
            case 3 | 4 | 5 if isinstance(holder[key], str):
                holder[key] = in_text(random, holder[key])
            case _:
                holder[key] = copy.deepcopy(random.choice(ODD_VALUES if random.randrange(4) else PIECES))
    return value


def _places_in(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places_in(value[key])
