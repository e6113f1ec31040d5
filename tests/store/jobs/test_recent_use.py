"""What is remembered of past attempts equals a plain sum over them, however it was read."""

import random
from collections import Counter

import pytest

from rota.store.db import tables
from rota.store.jobs.recent_use import recent_use

HALF_LIFE = 100


def faded(start, end, now):
    return 0.5 ** ((now - end) / HALF_LIFE) - 0.5 ** ((now - start) / HALF_LIFE)


def test_it_follows_new_attempts(database):
    dice, attempts = random.Random(1), []
    for now in range(1000, 1500, 100):
        new = [
            {"job_id": "j", "queue": "q", "owner": dice.choice("ab"), "request": {}, "memory": 0, "cpu": 1000}
            | {"gpu": dice.choice([0, 500]), "ended_at": end, "started_at": end - dice.uniform(0, 300)}
            for end in (now - dice.uniform(0, 200) for _ in range(20))
        ]
        attempts += new
        with database.write() as connection:
            connection.execute(tables.usage.insert(), new)
        expected = Counter()
        for each in attempts:
            expected[each["owner"], each["gpu"]] += faded(each["started_at"], each["ended_at"], now)
        for _ in range(2):
            with database.read() as connection:
                uses = recent_use(connection, HALF_LIFE, now)
            got = {
                (use.user, use.amounts["gpu"]): use.weight * faded(use.start, use.end, now) for use in uses
            }
            assert got == pytest.approx(expected)
