"""The search. Many steps propose, measure and reflect side by side, and none waits for another."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from math import ceil

from evo2.errors import OutOfBudget, TooLong
from evo2.evolver.evolver import Evolver
from evo2.harness import Harness
from evo2.ledger.records import Decision
from evo2.rollout.evaluator import affordable
from evo2.search.best import note_best
from evo2.search.briefing import Briefing, Question
from evo2.search.editing import Editing
from evo2.search.merging import Merging
from evo2.search.pacing import Pacing
from evo2.search.policies import POLICIES
from evo2.search.racing import Racing
from evo2.search.tree import Tree

log = logging.getLogger("evo2")
Measure = Callable[[Decision], Awaitable[None]]
REFLECTIONS = 2  # in a row
STALL = 500  # unusable replies in a row that end a stage


class Search:
    def __init__(self, tree: Tree, evolver: Evolver) -> None:
        self.settings, self.tree, self.evolver = tree.settings, tree, evolver
        self.ledger, self.budget = tree.ledger, tree.evaluator.budget
        trainable = evolver.settings.is_trainable
        self.racing = Racing(
            tree, trainable if self.settings.label is None else self.settings.label
        )
        self.policy = POLICIES[self.settings.policy](self.racing)
        self.briefing = Briefing(self.policy, evolver)
        self.editing = Editing(self.briefing)
        self.merging, self.merges = Merging(tree), self.policy.merges and self.settings.graft
        self.unusable = 0

    async def run(self) -> None:
        """Search until the stage's budget is spent. Unfinished decisions come first."""
        self.briefing.check(self.ledger.harness(self.tree.seed))
        await self.racing.baseline(self.policy.baseline)
        pacing = Pacing(self.tree, self.policy.width, self.evolver.is_endpoint)
        await pacing.run(self.step, [self.follow_all([d]) for d in self.tree.stored("NOT done")])
        if self.unusable >= STALL:
            log.warning(f"The evolver's last {STALL} replies were unusable, so this search ends.")

    async def step(self) -> bool:
        """Propose edits of one parent and follow them up. Returns whether the search goes on."""
        rng = self.tree.dice()
        question = self.briefing.propose(self.policy.parent(rng), rng)
        costly = question.unit and self.briefing.is_costly(question.unit)
        siblings = 1 if self.policy.width else ceil(self.settings.siblings / (4 if costly else 1))
        with suppress(OutOfBudget):
            return await self.follow_all(self.ask(question, siblings))
        return False

    async def follow_all(self, decisions: list[Decision]) -> bool:
        paid = await affordable(map(self.follow, decisions))
        return len(paid) == len(decisions) and self.unusable < STALL

    async def follow(self, decision: Decision) -> None:
        """Settle a decision, give the leader what it lacks of the winning edits, and let the
        reflector keep, revise or graft onto the child."""
        for reflections in range(REFLECTIONS + 1):
            await self.settle(decision, self.measure)
            while self.merges and (merged := self.merging.next()):
                await self.settle(self._enter_merge(*merged), self.measure)
            if reflections == REFLECTIONS or not (question := await self.reflection(decision)):
                return
            (decision,) = self.ask(question, 1)

    async def reflection(self, subject: Decision) -> Question | None:
        able = self.settings.reflect and self.evolver.settings.kind != "random"
        edited = subject.child and not subject.refusal and subject.role != "merger"
        if able and edited and self.policy.reflects(subject, rng := self.tree.dice()):
            with suppress(TooLong):
                return await self.briefing.reflect(subject, rng)
        return None

    async def measure(self, decision: Decision) -> None:
        won = decision.contends or await self.policy.race(decision)
        if not won or self.racing.is_idle(decision):
            return
        try:
            trains = self.racing.labels and decision.role != "merger"
            if trains and self.tree.advantage(decision) > 0:
                await self.racing.label(decision)
        finally:  # it has won, even if the budget ends before its label
            self.tree.admit(decision)

    def ask(self, question: Question, count: int) -> list[Decision]:
        """Enter decisions in the ledger before anything is paid for them."""
        first, decisions = self.tree.size + 1, []
        for _ in range(self.budget.take_proposals(count)):
            decision = Decision(question.role, self.budget.stage, question.parent, siblings=first)
            self.editing.pose(decision, question)
            self.tree.add(decision)
            decisions.append(decision)
        return decisions

    async def settle(self, decision: Decision, measure: Measure, as_written: bool = False) -> None:
        """Get the reply, apply it and measure the child. It resumes from any point."""
        if decision.reply is None and decision.role != "merger":
            rebase = self.merges and decision.role == "proposer" and not as_written
            await self.editing.edit(decision, rebase, salvage=not as_written)
        if decision.child:
            await measure(decision)
            if self.racing.is_idle(decision):
                decision.refusal = "the edit changed no request and no answer"
        decision.done = True
        self.unusable = self.unusable + 1 if decision.refusal else 0
        self.ledger.save(decision)
        if decision.child and not self.tree.crashed(decision.child):
            self.tree.learn(decision)
            note_best(self.tree)
        await self.ledger.commit()
        log.debug("decision", extra={"decision": decision})

    def _enter_merge(self, leader: str, donors: list[str], merged: Harness) -> Decision:
        stage, number = self.budget.stage, self.tree.size + 1
        decision = Decision("merger", stage, leader, siblings=number, action="graft")
        decision.donor, decision.donors = donors[0], donors
        self.editing.adopt(decision, merged)
        self.tree.add(decision)
        return decision
