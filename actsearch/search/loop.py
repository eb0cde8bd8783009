"""The search loop: keep the workers busy with functions that are new to the search."""

import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from actsearch.controller.enumeration import Random
from actsearch.controller.protocol import STATE_VERSION, Controller, Observation
from actsearch.db.trials import FINAL
from actsearch.errors import ActsearchError, InputError
from actsearch.records import Recipe, Seeds
from actsearch.search.catalogue import Formula
from actsearch.search.runner import Answer, Request, Runner
from actsearch.search.watch import Snapshot
from actsearch.space.expression import Expression
from actsearch.space.grammar import Space
from actsearch.space.mirror import upright
from actsearch.space.named import REFERENCES
from actsearch.space.parser import parse
from actsearch.space.screen import screen

PATIENCE = 16  # known or screened proposals in a row, before an untried function is drawn instead
MAX_DRAWS = 20_000  # known or screened draws in a row, before the space counts as used up
_PROPOSALS_PER_COMMIT = 64


@dataclass
class _Function:
    """A candidate of this search."""

    text: str
    spellings: set[int] = field(default_factory=set)  # that have had a trial
    state: str = "pending"
    score: float | None = None


class Search:
    """Proposals, the random state and the controller's state commit together, and no schedule
    depends on the budget. So with one worker, stopping and extending never change the path.
    """

    def __init__(
        self,
        runner: Runner,
        controller: Controller,
        space: Space,
        recipe: Recipe,
        seed: int,
        symmetric: bool,
    ) -> None:
        """Under a `symmetric` recipe, a function and its mirror are one candidate."""
        self._symmetric = symmetric
        self._runner, self._run, self._controller = runner, runner.run, controller
        self._recipe, self._seeds = recipe, Seeds(seed, seed)
        self._untried = Random(space, seed + 1)
        self._fruitless = 0
        self._exhausted = False
        self._functions: dict[int, _Function] = {}
        self._tickets: dict[int, int | None] = {}  # of candidates' unsettled proposals
        self._trained = 0
        self._best: tuple[str, float] | None = None
        self._references: set[int] = set()
        with self._run.transaction():
            self._resume()

    def run(
        self,
        trials: float = math.inf,
        seconds: float = math.inf,
        watch: Callable[[Snapshot], None] = lambda snapshot: None,
    ) -> None:
        """Until `trials` functions are trained. After `seconds`, no new training starts."""
        runner, deadline = self._runner, time.monotonic() + seconds
        answers: list[Answer] = []

        def wants_more() -> bool:
            room = runner.unanswered < runner.pool.capacity
            return room and in_time and not self._exhausted and len(self._functions) < trials

        while True:
            in_time = time.monotonic() < deadline
            with self._run.transaction():
                for answer in answers:
                    self._settle(answer)
                proposed = 0
                while proposed < _PROPOSALS_PER_COMMIT and wants_more():
                    self._propose()
                    proposed += 1
                if answers or proposed:
                    self._save()
            watch(Snapshot(self._trained, trials, runner.trainings, runner.running, self._best))
            if not (wants_more() or (runner.unanswered if in_time else runner.running)):
                break
            answers = runner.advance(wait=not wants_more(), start=in_time)
        with self._run.transaction():
            if runner.last_error and not any(row.state in FINAL for row in self._run.trained()):
                raise ActsearchError(f"every trial failed: {runner.last_error}")
        self._run.ending = "exhausted" if self._exhausted else "finished" if in_time else "time up"

    def _resume(self) -> None:
        state = self._run.load_state()
        if not state:
            for name in REFERENCES:
                formula = self._runner.catalogue.add(parse(name))
                self._run.propose(formula.id, "trained", reference=True)
            self._save()
        else:
            own = json.loads(state["search"])
            if own["version"] != STATE_VERSION:
                raise InputError("this search was saved by a newer actsearch; upgrade to resume it")
            self._fruitless = own["fruitless"]
            self._untried.restore({"position": state["untried"]})
            self._controller.restore(state)
        for row in self._run.trained():
            formula = Formula(row.formula_id, row.function_id, row.text)
            if row.reference:
                self._references.add(formula.function)
            else:
                self._admit(formula)
            if row.settled and row.state in FINAL:
                if not row.reference:
                    self._record(formula, row.state, row.score)
                continue
            if not row.reference:
                self._tickets[row.id] = row.ticket
            self._runner.request(Request(row.id, formula, self._recipe, self._seeds))

    def _save(self) -> None:
        own = json.dumps({"version": STATE_VERSION, "fruitless": self._fruitless}).encode()
        untried = self._untried.state()["position"]
        self._run.save_state({**self._controller.state(), "search": own, "untried": untried})

    def _propose(self) -> None:
        drawn = self._fruitless >= PATIENCE and not self._controller.exhaustive
        source = self._untried if drawn else self._controller
        # A large space of few functions would be drawn from for ever.
        hopeless = isinstance(source, Random) and self._fruitless >= MAX_DRAWS
        proposals = [] if hopeless else source.propose(1)
        if not proposals:
            self._exhausted = True
        elif self._consider(proposals[0].expression, None if drawn else proposals[0].ticket):
            self._fruitless = 0
        else:
            self._fruitless += 1

    def _consider(self, expression: Expression, ticket: int | None) -> bool:
        """Whether the proposal led to a trial."""
        catalogue = self._runner.catalogue
        if reason := screen(expression):
            self._run.propose(catalogue.store.intern(expression.text).id, "screened", reason=reason)
            self._controller.observe(Observation(ticket, expression, None, cached=True))
            return False
        formula = catalogue.add(upright(expression) if self._symmetric else expression)
        known = self._functions.get(formula.function)
        if known is None or (known.state == "diverged" and formula.id not in known.spellings):
            self._train(self._run.propose(formula.id, "trained"), formula, ticket)
            return True
        self._run.propose(formula.id, "repeat")
        if known.state in FINAL:
            self._controller.observe(Observation(ticket, parse(known.text), known.score, True))
        elif ticket is not None:
            self._controller.forget(ticket)
        return False

    def _admit(self, formula: Formula) -> None:
        function = self._functions.setdefault(formula.function, _Function(formula.text))
        function.spellings.add(formula.id)
        if function.state == "diverged":
            function.state = "respelled"

    def _train(self, proposal: int, formula: Formula, ticket: int | None) -> None:
        self._run.change(proposal, role="trained", settled=False, ticket=ticket)
        self._admit(formula)
        self._tickets[proposal] = ticket
        self._runner.request(Request(proposal, formula, self._recipe, self._seeds))

    def _record(self, formula: Formula, state: str, score: float | None) -> None:
        function = self._functions[formula.function]
        self._trained += function.state == "pending"
        function.text, function.state, function.score = formula.text, state, score
        if score is None or formula.function in self._references:
            return
        if self._best is None or score > self._best[1]:
            self._best = formula.text, score

    def _settle(self, answer: Answer) -> None:
        proposal, formula = answer.request.proposal, answer.request.formula
        self._run.change(proposal, settled=True, ticket=None)
        if proposal not in self._tickets:  # a reference
            return
        ticket = self._tickets.pop(proposal)
        if answer.state not in FINAL:
            if ticket is not None:
                self._controller.forget(ticket)
            return
        self._record(formula, answer.state, answer.score)
        self._controller.observe(Observation(ticket, parse(formula.text), answer.score))
        if answer.state == "diverged" and (spare := self._run.spare_spelling(formula.function)):
            self._train(spare.id, Formula(spare.formula_id, formula.function, spare.text), None)
