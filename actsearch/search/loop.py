"""The search loop: keep the workers busy with promotions, and with functions that are new."""

import json
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from actsearch.controller.enumeration import Random
from actsearch.controller.protocol import STATE_VERSION, Brief, Controller, Observation
from actsearch.db.trials import FINAL
from actsearch.errors import ActsearchError, InputError
from actsearch.records import Recipe, Seeds
from actsearch.search.candidates import Candidates
from actsearch.search.catalogue import Formula
from actsearch.search.ladder import Ladder
from actsearch.search.runner import Answer, Request, Runner
from actsearch.search.watch import Snapshot
from actsearch.space.expression import Expression
from actsearch.space.mirror import upright
from actsearch.space.named import REFERENCES
from actsearch.space.parser import parse

PATIENCE = 16  # known or screened proposals in a row, before an untried function is drawn instead
MAX_DRAWS = 20_000  # known or screened draws in a row, before the space counts as used up
EARLIER = 128  # of each stage's stored trials, a new search hears of this many best and others
_SKIP = 1 / 32  # of a fruitless proposal, for one that a table lacks: no fault of the controller
_COMMIT_SECONDS = 0.02  # of proposing, after which the workers are served


@dataclass(frozen=True)
class Course:
    """What a search's functions go through."""

    stages: Sequence[Recipe]  # the shortest first
    lacks: Callable[[str, int], bool] = lambda text, stage: False  # a table has no such row
    heard: Callable[[str, int], None] = lambda text, stage: None  # a candidate has finished one


class Search:
    """Proposals, the random state and the controller's state commit together, and no schedule
    depends on the budget. So with one worker, stopping and extending never change the path.
    """

    def __init__(
        self, runner: Runner, controller: Controller, brief: Brief, course: Course
    ) -> None:
        self._runner, self._run, self._controller = runner, runner.run, controller
        self._brief, self._course = brief, course
        self._last, self._sign = len(course.stages) - 1, course.stages[-1].sign
        self._untried = Random(Brief(brief.space, brief.seed + 1))
        self._fruitless = 0.0
        self._exhausted = False
        self._candidates, self._ladder = Candidates(self._last + 1), Ladder(self._last + 1)
        self._formulas: dict[int, Formula] = {}  # of candidates, by proposal
        self._unsettled: dict[int, tuple[int, int | None]] = {}  # their stage and ticket
        with self._run.transaction():
            if state := self._run.load_state():
                self._restore(state)
            else:
                self._begin()
            self._resume()

    def run(
        self,
        trials: float = math.inf,
        seconds: float = math.inf,
        watch: Callable[[Snapshot], None] = lambda snapshot: None,
    ) -> None:
        """Until `trials` functions are trained. After `seconds`, no new training starts."""
        runner, candidates, deadline = self._runner, self._candidates, time.monotonic() + seconds
        in_time, hurried = True, False

        def wants_more() -> bool:
            new = not self._exhausted and len(candidates) < trials
            return runner.room and in_time and (new or self._ladder.due is not None)

        while True:
            in_time = time.monotonic() < deadline
            with runner.turn(wait=not wants_more(), start=in_time) as answers:
                for answer in answers:
                    self._settle(answer)
                # A free worker gets a trial from the reserve before that is filled again.
                hurried = runner.ready and not hurried
                asked, until = 0, time.monotonic() + _COMMIT_SECONDS
                while not hurried and (not asked or time.monotonic() < until) and wants_more():
                    self._propose() if (due := self._ladder.due) is None else self._promote(due)
                    asked += 1
                if answers or asked:
                    self._save()
            watch(self._snapshot(trials))
            if not (wants_more() or (runner.unanswered if in_time else runner.running)):
                break
        if in_time:
            self._finish_leaders(lambda: watch(self._snapshot(trials)))
        if runner.last_error and not candidates.trained:
            with self._run.transaction():
                if not any(row.state in FINAL for row in self._run.trained()):
                    raise ActsearchError(f"every trial failed: {runner.last_error}")
        self._run.ending = "exhausted" if self._exhausted else "finished" if in_time else "time up"

    def _snapshot(self, trials: float) -> Snapshot:
        candidates, runner = self._candidates, self._runner
        best = candidates.best and (candidates.best[0], self._sign * candidates.best[1])
        return Snapshot(candidates.trained, trials, runner.trainings, runner.running, best)

    def _finish_leaders(self, watch: Callable[[], None]) -> None:
        """Train them in full. Only the ranking hears of it, so an extension keeps its path."""
        with self._run.transaction():
            for proposal in self._ladder.leaders:
                if not self._course.lacks((formula := self._formulas[proposal]).text, self._last):
                    self._ask(proposal, formula, self._last)
        while self._runner.unanswered:
            watch()
            for answer in self._runner.advance():
                self._course.heard(answer.request.formula.text, self._last)

    def _begin(self) -> None:
        for stage, recipe in enumerate(self._course.stages):
            for text, score in self._run.trials.digest(recipe, EARLIER):
                signed = score and self._sign * score
                self._controller.observe(Observation(None, parse(text), signed, True, stage))
        for formula in (self._runner.catalogue.add(parse(name)) for name in REFERENCES):
            if not self._course.lacks(formula.text, self._last):
                self._run.propose(formula.id, "trained", reference=True, stage=self._last)
        self._save()

    def _save(self) -> None:
        own = json.dumps({"version": STATE_VERSION, "fruitless": self._fruitless}).encode()
        untried = self._untried.state()["position"]
        self._run.save_state({**self._controller.state(), "search": own, "untried": untried})

    def _restore(self, state: dict[str, bytes]) -> None:
        own = json.loads(state["search"])
        if own["version"] != STATE_VERSION:
            raise InputError("this search was saved by a newer actsearch; upgrade to resume it")
        self._fruitless = own["fruitless"]
        self._untried.restore({"position": state["untried"]})
        self._controller.restore(state)

    def _resume(self) -> None:
        for row in self._run.trained():
            proposal, reference, reached, settled, ticket, slot, state, score, *formula_row = row
            formula, stage = Formula(*formula_row), int(slot) if slot else self._last
            if state and stage > reached:  # of `_finish_leaders`
                continue
            if reference:
                self._candidates.references.add(formula.function)
            elif proposal not in self._formulas:
                self._admit(proposal, formula)
            if state not in FINAL or (stage == reached and not settled):
                self._request(proposal, formula, reached, ticket)
            elif not reference:
                self._record(proposal, stage, score, promoted=stage < reached)

    def _propose(self) -> None:
        drawn = self._fruitless >= PATIENCE and not self._controller.exhaustive
        source = self._untried if drawn else self._controller
        # A large space of few functions would be drawn from for ever.
        hopeless = isinstance(source, Random) and self._fruitless >= MAX_DRAWS
        if proposals := [] if hopeless else source.propose(1):
            waste = self._consider(proposals[0].expression, None if drawn else proposals[0].ticket)
            self._fruitless = waste and self._fruitless + waste
        else:
            self._exhausted = True

    def _consider(self, expression: Expression, ticket: int | None) -> float:
        """How much of the patience the proposal uses up; 0 if it leads to a trial."""
        catalogue = self._runner.catalogue
        if reason := self._brief.screen(expression):
            self._run.propose(catalogue.store.intern(expression.text).id, "screened", reason=reason)
            self._controller.observe(Observation(ticket, expression, None, cached=True))
            return 1
        expression = upright(expression) if self._brief.symmetric else expression
        if self._course.lacks(expression.text, 0):
            self._forget(ticket)
            return _SKIP
        formula = catalogue.add(expression)
        known = self._candidates.get(formula)
        if known is None or (known.diverged is not None and formula.id not in known.spellings):
            stage = (known and known.diverged) or 0
            proposal = self._run.propose(formula.id, "trained", stage=stage, ticket=ticket)
            self._admit(proposal, formula)
            self._request(proposal, formula, stage, ticket)
            return 0
        self._run.propose(formula.id, "repeat")
        if known.judged:
            self._controller.observe(Observation(ticket, parse(known.text), known.first, True))
        else:
            self._forget(ticket)
        return 1

    def _promote(self, stage: int) -> None:
        proposal = self._ladder.promote(stage)
        if not self._course.lacks(self._formulas[proposal].text, stage + 1):
            self._run.change(proposal, stage=stage + 1, settled=False)
            self._request(proposal, self._formulas[proposal], stage + 1, None)

    def _admit(self, proposal: int, formula: Formula) -> None:
        self._candidates.admit(formula)
        self._formulas[proposal] = formula

    def _request(self, proposal: int, formula: Formula, stage: int, ticket: int | None) -> None:
        self._unsettled[proposal] = stage, ticket
        self._ask(proposal, formula, stage)

    def _ask(self, proposal: int, formula: Formula, stage: int) -> None:
        seeds, slot = Seeds(self._brief.seed, self._brief.seed), str(stage) * (stage < self._last)
        self._runner.request(Request(proposal, formula, self._course.stages[stage], seeds, slot))

    def _record(
        self, proposal: int, stage: int, score: float | None, promoted: bool = False
    ) -> float | None:
        """The score, signed so that higher is better."""
        if score is not None:
            score *= self._sign
            self._ladder.add(proposal, stage, score, promoted)
        self._candidates.record(self._formulas[proposal], stage, score)
        return score

    def _settle(self, answer: Answer) -> None:
        proposal, formula = answer.request.proposal, answer.request.formula
        stage, ticket = self._unsettled.pop(proposal)
        self._run.change(proposal, settled=True, ticket=None)
        if proposal not in self._formulas:  # a reference
            return
        if answer.state not in FINAL:
            self._forget(ticket)
            return
        score = self._record(proposal, stage, answer.score)
        self._course.heard(formula.text, stage)
        self._controller.observe(Observation(ticket, parse(formula.text), score, stage=stage))
        if score is None and (spare := self._run.spare_spelling(formula.function)):
            respelled = Formula(spare.formula_id, formula.function, spare.text)
            self._run.change(spare.id, role="trained", stage=stage, settled=False)
            self._admit(spare.id, respelled)
            self._request(spare.id, respelled, stage, None)

    def _forget(self, ticket: int | None) -> None:
        if ticket is not None:
            self._controller.forget(ticket)
