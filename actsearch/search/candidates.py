"""The distinct functions of one search, and how far each has come."""

from dataclasses import dataclass, field

from actsearch.search.catalogue import Formula


@dataclass(slots=True)
class Candidate:
    text: str
    spellings: list[int] = field(default_factory=list)  # that have had a trial
    judged: bool = False  # it has scored or diverged at the first stage
    first: float | None = None  # that score
    diverged: int | None = None  # the stage at which its latest spelling did


class Candidates:
    """Here, as for controllers, a higher score is better."""

    def __init__(self, stages: int) -> None:
        self._last = stages - 1
        self._functions: dict[int, Candidate] = {}
        self.references: set[int] = set()
        self.trained = 0
        self.best: tuple[str, float] | None = None

    def __len__(self) -> int:
        return len(self._functions)

    def get(self, formula: Formula) -> Candidate | None:
        return self._functions.get(formula.function)

    def admit(self, formula: Formula) -> None:
        candidate = self._functions.setdefault(formula.function, Candidate(formula.text))
        candidate.spellings.append(formula.id)
        candidate.diverged = None

    def record(self, formula: Formula, stage: int, score: float | None) -> None:
        candidate = self._functions[formula.function]
        if stage == 0:
            self.trained += not candidate.judged
            candidate.text, candidate.judged, candidate.first = formula.text, True, score
        if score is None:
            candidate.diverged = stage
        elif stage == self._last and formula.function not in self.references:
            self.best = max(self.best or (formula.text, score), (formula.text, score), key=_score)


def _score(entry: tuple[str, float]) -> float:
    return entry[1]
