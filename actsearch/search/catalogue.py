"""Give each spelling its row in the database, and the function that it spells."""

from dataclasses import dataclass

from actsearch.db.formulas import FormulaStore
from actsearch.space import identity as identities
from actsearch.space.expression import Expression
from actsearch.space.identity import FINGERPRINT_TOLERANCE, identity
from actsearch.space.parser import parse


@dataclass(frozen=True)
class Formula:
    id: int
    function: int  # the same for all spellings of a function
    text: str


class Catalogue:
    def __init__(self, store: FormulaStore) -> None:
        self.store = store
        for row in store.outdated(identities.VERSION):
            self._index(row.id, parse(row.text))

    def add(self, expression: Expression) -> Formula:
        row = self.store.intern(expression.text)
        return Formula(row.id, row.function_id or self._index(row.id, expression), row.text)

    def _index(self, formula_id: int, expression: Expression) -> int:
        new = identity(expression)
        near = self.store.near(new.fingerprint, FINGERPRINT_TOLERANCE, identities.VERSION)
        function = next((row.id for row in near if identity(parse(row.text)) == new), formula_id)
        self.store.index(formula_id, function, new.fingerprint, identities.VERSION)
        return function
