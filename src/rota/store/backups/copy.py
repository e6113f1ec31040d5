"""Copies every table from one database to another, of either kind."""

from collections.abc import Collection

from sqlalchemy import Connection, Table, delete, exists, func, select

from rota.store.db import tables
from rota.store.db.counters.rebuild import recounting
from rota.store.db.tables import metadata

_BATCH = 2000
_USER_DATA = (
    tables.jobs,
    tables.users,
    tables.organisations,
    tables.queues,
    tables.secrets,
    tables.templates,
    tables.peers,
    tables.projects,
)


def is_unused(connection: Connection) -> bool:
    return not any(connection.scalar(select(exists().select_from(table))) for table in _USER_DATA)


def replace_tables(source: Connection, target: Connection) -> None:
    # The leader's lease belongs to the servers of one database, and the counts are rebuilt.
    left_out = tables.leases, tables.job_counts, tables.job_counts_by_attribute, tables.names
    with recounting(target):
        replace_some([table for table in metadata.sorted_tables if table not in left_out], source, target)


def replace_some(chosen: Collection[Table], source: Connection, target: Connection) -> None:
    copied = [table for table in metadata.sorted_tables if table in chosen]
    for table in reversed(copied):
        target.execute(delete(table))
    for table in copied:
        rows = source.execute(select(table).execution_options(yield_per=_BATCH)).mappings()
        for batch in rows.partitions():
            target.execute(table.insert(), [dict(row) for row in batch])
        if (serial := table.autoincrement_column) is not None and target.dialect.name == "postgresql":
            sequence = func.pg_get_serial_sequence(table.name, serial.name)
            target.execute(select(func.setval(sequence, func.coalesce(func.max(serial), 0) + 1, False)))
