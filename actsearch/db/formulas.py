"""Stored formulas, and the index that groups them into functions."""

import hashlib
from collections.abc import Sequence

import sqlalchemy as sa

from actsearch.db.schema import formulas


class FormulaStore:
    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection

    def intern(self, text: str) -> sa.Row:
        digest = hashlib.sha256(text.encode()).hexdigest()[:32]
        known = self._connection.execute(sa.select(formulas).filter_by(digest=digest)).first()
        row = {"text": text, "digest": digest}
        return known or self._connection.execute(sa.insert(formulas).returning(formulas), row).one()

    def near(self, fingerprint: float, tolerance: float, version: int) -> Sequence[sa.Row]:
        """The first formula of each function with about this fingerprint."""
        query = sa.select(formulas).where(
            formulas.c.fingerprint.between(fingerprint - tolerance, fingerprint + tolerance),
            formulas.c.identity_version == version,
            formulas.c.function_id == formulas.c.id,
        )
        return self._connection.execute(query.order_by(formulas.c.id)).all()

    def index(self, formula_id: int, function_id: int, fingerprint: float, version: int) -> None:
        row = {"function_id": function_id, "fingerprint": fingerprint, "identity_version": version}
        self._connection.execute(sa.update(formulas).where(formulas.c.id == formula_id), row)

    def outdated(self, version: int) -> Sequence[sa.Row]:
        query = sa.select(formulas).where(formulas.c.identity_version != version)
        return self._connection.execute(query.order_by(formulas.c.id)).all()
