"""A proposal's stage of early stopping, and a run's workers."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("proposals", sa.Column("stage", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("runs", sa.Column("workers", sa.JSON()))
    runs = sa.table("runs", sa.column("id"), sa.column("kind"), sa.column("settings", sa.JSON()))
    searches = sa.select(runs).where(runs.c.kind == "search")
    for run in op.get_bind().execute(searches).all():
        settings = run.settings | {"starts": [], "early_stop": False, "require": []}
        settings |= {"task": "images", "extras": {}, "metric": "accuracy"}
        settings |= {"space": "units", "reward": 0, "runs": 1, "vary": "both"}
        settings["changes"] = {"steps": settings["steps"]} if settings["steps"] else {}
        op.execute(sa.update(runs).where(runs.c.id == run.id).values(settings=settings))
