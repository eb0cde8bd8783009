"""Train functions × recipes × seeds, each function first tuned as far as the others are."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from actsearch.db.trials import FINAL
from actsearch.errors import ActsearchError
from actsearch.evaluation.task import Task
from actsearch.records import Seeds
from actsearch.search.catalogue import Formula
from actsearch.search.runner import Answer, Request, Runner
from actsearch.search.statistics import MAX_SEEDS
from actsearch.search.verdict import Entrant
from actsearch.search.watch import Snapshot
from actsearch.space.identity import identity
from actsearch.space.parser import parse

FRESH_SEEDS = 2**31  # searches use the seeds below this; torch reads a seed's low 32 bits only
WIDENINGS = 4  # each tries a third of the lowest rate so far
_TUNING = 0  # a replica of its own, so that its luck does not carry into the verdict


@dataclass(frozen=True)
class Rules:
    entrants: Sequence[Entrant]
    recipes: Mapping[str, Task]  # by the user's name for each
    seeds: dict[str, int]  # how many, by recipe
    seed: int = 0  # which ones
    rates: Sequence[float] = ()
    verdict: bool = True  # measure the test split, and let SELU choose its initialisation
    vary: str = "both"  # what differs within each group of `runs` seeds
    runs: int = 1


@dataclass(eq=False)
class Cell:
    """One function under one recipe."""

    entrant: Entrant
    recipe: str
    settings: Task  # once tuned, with the chosen rate and initialisation
    proposal: int
    formula: Formula
    tried: dict[Task, Answer | None] = field(default_factory=dict)
    finals: dict[int, Answer | None] = field(default_factory=dict)  # by replica, from 1
    widenings: int = 0

    @property
    def answers(self) -> list[Answer]:
        return [answer for answer in self.finals.values() if answer]


class Contest:
    """Nothing is saved but the trials: replaying their outcomes repeats every choice."""

    def __init__(self, runner: Runner, rules: Rules) -> None:
        self._runner, self.rules = runner, rules
        self._asked: dict[tuple[int, str], tuple[Cell, Task, int]] = {}
        self._answered = 0
        self.cells: list[Cell] = []
        with runner.run.transaction():
            for entrant in rules.entrants:
                formula = runner.catalogue.add(parse(entrant.formula))
                proposal = runner.run.propose(formula.id, "trained", not entrant.finalist)
                for name, settings in rules.recipes.items():
                    self.cells.append(cell := Cell(entrant, name, settings, proposal, formula))
                    self._begin(cell)
        while answers := runner.advance(wait=False, start=False):  # all that is known already
            self._take(answers)

    def outstanding(self, cell: Cell) -> int:
        """The trainings that the cell still needs, unless its grid has to widen."""
        unanswered = [*cell.tried.values(), *cell.finals.values()].count(None)
        return unanswered + (0 if cell.finals else self.rules.seeds[cell.recipe])

    def run(self, watch: Callable[[Snapshot], None]) -> None:
        runner = self._runner
        while runner.unanswered:
            total = self._answered + sum(map(self.outstanding, self.cells))
            watch(Snapshot(self._answered, total, runner.trainings, runner.running))
            self._take(runner.advance())
        if missing := sum(map(self.outstanding, self.cells)):
            raise ActsearchError(
                f"no result, since {missing} trainings are missing: {runner.last_error}. "
                "The same command tries them again"
            )
        runner.run.ending = "finished"

    def _begin(self, cell: Cell) -> None:
        selu = self.rules.verdict and identity(parse(cell.formula.text)) == identity(parse("selu"))
        options = cell.settings.for_selu() if selu else [cell.settings]
        if rates := self._rates(cell):
            options = [task.changed({"learning_rate": rate}) for rate in rates for task in options]
        if rates or len(options) > 1:
            self._tune(cell, options)
        else:
            self._confirm(cell, options[0])

    def _rates(self, cell: Cell) -> Sequence[float]:
        return self.rules.rates or cell.settings.usual_rates * self.rules.verdict

    def _tune(self, cell: Cell, options: Sequence[Task]) -> None:
        for settings in options:
            cell.tried[settings] = None
            self._ask(cell, settings, _TUNING)

    def _confirm(self, cell: Cell, settings: Task) -> None:
        cell.settings = settings.tested() if self.rules.verdict else settings
        for replica in range(1, self.rules.seeds[cell.recipe] + 1):
            cell.finals[replica] = None
            self._ask(cell, cell.settings, replica)

    def _ask(self, cell: Cell, settings: Task, replica: int) -> None:
        rules, run = self.rules, max(0, replica - 1) % self.rules.runs
        seed, common = (
            FRESH_SEEDS + (rules.seed * (MAX_SEEDS + 1) + number) % FRESH_SEEDS
            for number in (replica, replica - run)
        )
        seeds = Seeds(common, common).varied(rules.vary, seed)
        recipe = (replace(settings, replica=run) if rules.vary == "nothing" else settings).recipe()
        slot = f"{cell.recipe} {recipe.hash[:16]} {seed}"
        self._asked[cell.proposal, slot] = cell, settings, replica
        self._runner.request(Request(cell.proposal, cell.formula, recipe, seeds, slot))

    def _take(self, answers: Sequence[Answer]) -> None:
        with self._runner.run.transaction():
            for answer in (answer for answer in answers if answer.state in FINAL):
                self._answered += 1
                cell, settings, replica = self._asked[answer.request.proposal, answer.request.slot]
                if replica != _TUNING:
                    cell.finals[replica] = answer
                    continue
                cell.tried[settings] = answer
                if all(cell.tried.values()):
                    self._choose(cell)

    def _choose(self, cell: Cell) -> None:
        sign = cell.settings.recipe().sign
        scores = {s: sign * a.score for s, a in cell.tried.items() if a and a.score is not None}
        lowest = min(settings.tuning[0] or 0 for settings in cell.tried)
        at_lowest = [settings for settings in cell.tried if settings.tuning[0] == lowest]
        if scores or not self._rates(cell) or cell.widenings == WIDENINGS:
            self._confirm(cell, max(scores, key=scores.__getitem__, default=at_lowest[0]))
        else:
            cell.widenings += 1
            lower = {"learning_rate": max(1e-8, float(f"{lowest / 3:.2g}"))}
            self._tune(cell, [settings.changed(lower) for settings in at_lowest])
