"""Create or upgrade the tables. Alembic is slow to import, so this is imported only for that."""

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection


def configuration(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "actsearch.db:migrations")
    return config


def upgrade(connection: Connection) -> None:
    command.upgrade(configuration(connection), "head")
