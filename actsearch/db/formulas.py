"""Stored formulas, and the index that groups them into functions."""

import hashlib
from collections.abc import Sequence

import sqlalchemy as sa

from actsearch.db.schema import formulas
from actsearch.db.statements import execute_where, upsert

_SELECT, _UPDATE = sa.select(formulas), sa.update(formulas)
_NEAR = _SELECT.where(
    formulas.c.fingerprint.between(sa.bindparam("low"), sa.bindparam("high")),
    formulas.c.identity_version == sa.bindparam("version"),
    formulas.c.function_id == formulas.c.id,
).order_by(formulas.c.id)


class FormulaStore:
    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection
        self._insert = upsert(connection, formulas).on_conflict_do_nothing().returning(formulas)

    def intern(self, text: str) -> sa.Row:
        digest = hashlib.sha256(text.encode()).hexdigest()[:32]
        new = self._connection.execute(self._insert, {"text": text, "digest": digest}).first()
        return new or execute_where(self._connection, _SELECT, {"digest": digest}).one()

    def near(self, fingerprint: float, tolerance: float, version: int) -> Sequence[sa.Row]:
        """The first formula of each function with about this fingerprint."""
        ends = {"low": fingerprint - tolerance, "high": fingerprint + tolerance}
        return self._connection.execute(_NEAR, ends | {"version": version}).all()

    def index(self, formula_id: int, function_id: int, fingerprint: float, version: int) -> None:
        row = {"function_id": function_id, "fingerprint": fingerprint, "identity_version": version}
        execute_where(self._connection, _UPDATE, {"id": formula_id}, **row)

    def outdated(self, version: int) -> Sequence[sa.Row]:
        query = sa.select(formulas).where(formulas.c.identity_version != version)
        return self._connection.execute(query.order_by(formulas.c.id)).all()
