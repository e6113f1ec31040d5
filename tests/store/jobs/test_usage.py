"""What attempts have held, over time."""

import pytest
from sqlalchemy import insert

from rota.store.db import tables
from rota.store.jobs import usage


def test_starts_and_ends_are_summed_within_their_spans(database):
    fixed = {"job_id": "a", "owner": "ada", "queue": "lab", "cpu": 0, "memory": 0, "request": {}}
    attempts = [(10, 90, 8000), (50, 117, 1000), (111, 138, 3000)]
    with database.write() as connection:
        rows = [fixed | {"started_at": start, "ended_at": end, "gpu": gpu} for start, end, gpu in attempts]
        connection.execute(insert(tables.usage), rows + rows[-1:])
        found = sorted(usage.changes(connection, "queue", 100, 10, None), key=lambda change: change.at)
    assert [change.amount for change in found] == [1000, 6000, -1000, -6000]
    assert [change.at for change in found] == pytest.approx([0, 1.1, 1.7, 3.8])
