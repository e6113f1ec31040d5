"""Alembic runs this file. `Database.migrate` hands it a connection inside a write transaction."""

from alembic import context

from rota.store.db.tables import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    transactional_ddl=True,
    render_as_batch=True,
)
with context.begin_transaction():
    context.run_migrations()
