"""Alembic's entry point. `actsearch.db.migrate` hands it an open connection."""

from alembic import context

from actsearch.db.schema import VERSION_TABLE, metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    version_table=VERSION_TABLE,
    render_as_batch=True,
)
with context.begin_transaction():
    context.run_migrations()
