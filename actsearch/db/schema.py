"""The tables. Every change here needs a migration, which `REVISIONS` lists."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

REVISIONS = ("0001", "0002")
VERSION_TABLE = "actsearch_version"

metadata = MetaData(
    naming_convention={
        "ix": "ix_%(column_0_label)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)

recipes = Table(
    "recipes",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("hash", Text, nullable=False, unique=True),
    Column("task", Text, nullable=False),
    Column("settings", JSON, nullable=False),
)

# Canonical text is the key. The other columns are an index, which can be rebuilt from it.
formulas = Table(
    "formulas",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("text", Text, nullable=False),
    Column("digest", Text, nullable=False, unique=True),  # text can be too long for an index
    Column("function_id", Integer, index=True),  # the first formula of the same function
    Column("fingerprint", Double, index=True),
    Column("identity_version", Integer),  # null until a trial needs the function
)

runs = Table(
    "runs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("kind", Text, nullable=False),
    Column("settings", JSON, nullable=False),
    Column("driver", Text),  # who holds the run: see `drivers`
    Column("heartbeat", Double, nullable=False),  # like all times, seconds since 1970
    Column("seconds", Double, nullable=False, default=0),  # spent running, over all resumes
    Column("ending", Text),  # why it last stopped
    Column("workers", JSON),  # as of the heartbeat
)

run_states = Table(
    "run_states",
    metadata,
    Column("run_id", ForeignKey("runs.id"), primary_key=True),
    Column("part", Text, primary_key=True),
    Column("value", LargeBinary, nullable=False),
)

trials = Table(
    "trials",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("formula_id", ForeignKey("formulas.id"), nullable=False),
    Column("recipe_id", ForeignKey("recipes.id"), nullable=False),
    Column("weights_seed", BigInteger, nullable=False),
    Column("data_seed", BigInteger, nullable=False),
    Column("state", Text, nullable=False),  # pending, running, or an outcome's kind
    Column("holder_id", ForeignKey("runs.id"), index=True),  # while running
    Column("score", Double),  # finite or null: databases disagree about NaN
    Column("message", Text),
    Column("metrics", JSON),
    Column("curve", JSON),
    Column("artifacts", JSON),
    UniqueConstraint("formula_id", "recipe_id", "weights_seed", "data_seed"),
)

attempts = Table(
    "attempts",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("trial_id", ForeignKey("trials.id"), nullable=False, index=True),
    Column("run_id", ForeignKey("runs.id"), nullable=False, index=True),
    Column("started", Double, nullable=False),
    Column("ended", Double),
    Column("result", Text),  # an outcome's kind, or interrupted
    Column("message", Text),
)

checkpoints = Table(
    "checkpoints",
    metadata,
    Column("trial_id", ForeignKey("trials.id"), primary_key=True),
    Column("state", LargeBinary, nullable=False),
)

proposals = Table(
    "proposals",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("run_id", ForeignKey("runs.id"), nullable=False),
    Column("formula_id", ForeignKey("formulas.id"), nullable=False, index=True),
    Column("reference", Boolean, nullable=False),
    Column("role", Text, nullable=False),  # trained, repeat (of a trained function) or screened
    Column("reason", Text),  # for the screen
    Column("times", Integer, nullable=False, default=1),  # that this spelling was proposed
    Column("ticket", BigInteger),
    Column("stage", Integer, nullable=False, server_default="0"),  # the latest it was admitted to
    Column("settled", Boolean, nullable=False),  # that stage's outcome has reached the controller
    UniqueConstraint("run_id", "formula_id", "reference"),
)

# The trials that answer a proposal. One may be of another spelling, or serve several runs.
answers = Table(
    "answers",
    metadata,
    Column("proposal_id", ForeignKey("proposals.id"), primary_key=True),
    Column("slot", Text, primary_key=True),  # which stage or replica; empty for the last stage
    Column("trial_id", ForeignKey("trials.id"), nullable=False),
)
