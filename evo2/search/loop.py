"""The search. Many steps propose, measure and reflect side by side, and none waits for another."""

import logging
import random
from collections.abc import Awaitable, Callable
from contextlib import suppress
from math import ceil

from evo2.errors import Evo2Error, OutOfBudget, Refused, Rejected, TooLong
from evo2.evolver.evolver import Evolver
from evo2.evolver.merge import merge
from evo2.evolver.replies import interpret
from evo2.harness import Harness
from evo2.hashing import digest, fraction
from evo2.ledger.records import Decision
from evo2.models.model import Reply
from evo2.rollout.evaluator import affordable, all_paid
from evo2.search.best import note_best
from evo2.search.briefing import Briefing, Question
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
        trainable = evolver.in_process and evolver.settings.kind == "model"
        self.racing = Racing(
            tree, trainable if self.settings.label is None else self.settings.label
        )
        self.policy = POLICIES[self.settings.policy](self.racing)
        self.briefing = Briefing(self.policy, evolver)
        self.merging, self.merges = Merging(tree), self.policy.merges and self.settings.graft
        self.unusable = 0

    async def run(self) -> None:
        """Search until the stage's budget is spent. Unfinished decisions come first."""
        self.briefing.check(self.ledger.harness(self.tree.seed))
        await self.racing.baseline(self.policy.baseline)
        await affordable(map(self.follow, self.tree.stored("NOT done")))
        await Pacing(self.tree, self.policy.width, self.evolver.in_process).run(self.step)
        if self.unusable >= STALL:
            log.warning(f"The evolver's last {STALL} replies were unusable, so this search ends.")

    async def step(self) -> bool:
        """Propose edits of one parent and follow them up. Returns whether the search goes on."""
        rng = self.dice()
        question = self.briefing.propose(self.policy.parent(rng), rng)
        costly = question.unit and self.briefing.is_costly(question.unit)
        siblings = 1 if self.policy.width else ceil(self.settings.siblings / (4 if costly else 1))
        with suppress(OutOfBudget):
            await all_paid([self.follow(decision) for decision in self.ask(question, siblings)])
            return self.unusable < STALL
        return False

    async def follow(self, decision: Decision) -> None:
        """Settle a decision, give the leader what it lacks of the winning edits, and let the
        reflector keep, revise or graft onto the child."""
        for reflections in range(REFLECTIONS + 1):
            await self.settle(decision, self.measure, rebase=self.merges)
            while self.merges and (merged := self.merging.next()):
                await self.settle(self._enter_merge(*merged), self.measure)
            if reflections == REFLECTIONS or not (question := self.reflection(decision)):
                return
            (decision,) = self.ask(question, 1)

    def reflection(self, subject: Decision) -> Question | None:
        able = self.settings.reflect and self.evolver.settings.kind == "model"
        edited = subject.child and not subject.refusal and subject.role != "merger"
        if able and edited and self.policy.reflects(subject, rng := self.dice()):
            with suppress(TooLong):
                return self.briefing.reflect(subject, rng)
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

    def dice(self) -> random.Random:
        return random.Random(f"{self.settings.seed}/{self.tree.size}")

    def ask(self, question: Question, count: int) -> list[Decision]:
        """Enter decisions in the ledger before anything is paid for them."""
        first, decisions = self.tree.size + 1, []
        for _ in range(self.budget.take_proposals(count)):
            decision = Decision(question.role, self.budget.stage, question.parent, siblings=first)
            self._pose(decision, question)
            self.tree.add(decision)
            decisions.append(decision)
        return decisions

    async def settle(self, decision: Decision, measure: Measure, rebase: bool = False) -> None:
        """Get the reply, apply it and measure the child. It resumes from any point."""
        if decision.reply is None and decision.role != "merger":
            await self._reply(decision, rebase and decision.role == "proposer")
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
        self._adopt(decision, merged)
        self.tree.add(decision)
        return decision

    def _pose(self, decision: Decision, question: Question) -> None:
        decision.request = self.ledger.add_request(question.request)
        decision.unit = [question.unit.file, question.unit.name] if question.unit else None
        decision.donors = [donor.child for donor in question.donors if donor.child]
        decision.shown = question.shown

    async def _call(self, decision: Decision) -> Reply:
        request, count = self.ledger.request(decision.request), self.evolver.model.count
        if self.evolver.in_process:
            request["seed"] = int(fraction(self.settings.seed, decision.id) * 2**31)
        key = digest(decision.stage, decision.id, decision.request)
        try:
            return (await self.evolver.gateway.call(key, request))[0]
        except Rejected as rejected:  # usually, the context is shorter than we were told
            self.evolver.squeeze(count(request))
            question = self.briefing.again(decision, self.dice())
            if count(question.request) >= count(request):
                raise Evo2Error(
                    f"The evolver rejects even the shortest prompt: {rejected}"
                ) from None
            self._pose(decision, question)
            self.ledger.save(decision)
            return await self._call(decision)

    async def _reply(self, decision: Decision, rebase: bool) -> None:
        leader = self.tree.ranked()[0]
        reply = await self._call(decision)
        decision.weights = self.evolver.model.weights
        decision.reply, decision.finish_reason = reply.text, reply.finish_reason
        decision.tokens, decision.token_ids = reply.tokens, reply.token_ids
        newcomer = self.tree.ranked()[0]
        self._apply(decision, newcomer if rebase and newcomer != leader else None)
        self.ledger.save(decision)

    def _apply(self, decision: Decision, newcomer: str | None) -> None:
        """If a newcomer took the lead while the evolver wrote, the edit moves there if it can."""
        parent = self.ledger.harness(decision.parent)
        donors = [self.ledger.harness(donor) for donor in decision.donors]
        try:
            decision.action, child, donor = interpret(decision, parent, donors)
        except Refused as refused:
            decision.refusal = str(refused)
            return
        if child is None:
            decision.gain = decision.label = 0.0
            return
        decision.donor = donor.id if donor else None
        if newcomer and (moved := merge(parent, self.ledger.harness(newcomer), child)):
            if moved.id != newcomer:
                decision.parent = newcomer
            child = moved
        self._adopt(decision, child)

    def _adopt(self, decision: Decision, child: Harness) -> None:
        decision.diff = self.ledger.harness(decision.parent).diff(child)
        if self.ledger.has(child):
            decision.refusal = "duplicate: this harness has been tried"
            return
        try:
            self.briefing.check(child)
        except Evo2Error:
            decision.refusal = "the harness would be too long or too bare to edit again"
            return
        decision.child = child.id
        self.ledger.add_harness(child)
