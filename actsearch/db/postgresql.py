"""What is particular to PostgreSQL."""

import time

import sqlalchemy as sa

# Writers take turns, as on SQLite, so two drivers never insert the same formula or trial.
_LOCK = "SELECT pg_advisory_xact_lock(20171016)"
# So that a server which has vanished is noticed in a minute, not in two hours.
_PATIENCE = {"connect_timeout": 10, "keepalives_idle": 30, "tcp_user_timeout": 60_000}
_PASSING = ("08", "40", "55P03", "57", "25P03")  # connection, deadlock, lock, shutdown, idling


def engine(url: sa.URL, write: bool) -> sa.Engine:
    created = sa.create_engine(
        url,
        poolclass=sa.NullPool,
        connect_args={name: value for name, value in _PATIENCE.items() if name not in url.query},
        isolation_level="READ COMMITTED" if write else "REPEATABLE READ",
    )
    if write:
        sa.event.listen(created, "begin", lambda connection: connection.exec_driver_sql(_LOCK))
    return created


def is_passing(error: BaseException) -> bool:
    """An operational error with no code comes from the connection, not from the server."""
    code = getattr(error, "sqlstate", None)
    return code.startswith(_PASSING) if code else type(error).__name__ == "OperationalError"


def back_up(connection: sa.Connection, revision: str) -> str:
    quote = connection.dialect.identifier_preparer.quote
    schema = f"actsearch_{revision}_{time.strftime('%Y%m%d_%H%M%S')}"
    connection.exec_driver_sql(f"CREATE SCHEMA {schema}")
    for table in map(quote, sa.inspect(connection).get_table_names()):
        connection.exec_driver_sql(f"CREATE TABLE {schema}.{table} AS TABLE {table}")
    return f"the schema {schema}"


def prepare_writer(connection: sa.Connection) -> None:
    """A driver whose host dies inside a transaction must not keep the lock."""
    with connection.begin():
        connection.exec_driver_sql("SET idle_in_transaction_session_timeout = '2min'")
