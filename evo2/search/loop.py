"""The search. Workers propose, measure and reflect, each at its own pace."""

import logging
import random
from collections.abc import Awaitable, Callable
from contextlib import suppress
from math import ceil

from evo2 import recipe
from evo2.errors import Evo2Error, Refused, Rejected, TooLong
from evo2.evolver.evolver import Evolver
from evo2.evolver.replies import interpret
from evo2.hashing import digest, fraction
from evo2.ledger.records import Decision
from evo2.models.model import Reply
from evo2.rollout.evaluator import affordable
from evo2.search import policy
from evo2.search.briefing import Briefing, Question
from evo2.search.final import note_best
from evo2.search.racing import Racing
from evo2.search.tree import Tree

log = logging.getLogger("evo2")
Measure = Callable[[Decision], Awaitable[None]]
ROLLOUTS_PER_WORKER = 8
REFLECTIONS = 2  # in a row
STALL = 500  # unusable replies in a row that end a stage


class Search:
    def __init__(self, settings: recipe.Search, tree: Tree, evolver: Evolver) -> None:
        self.settings, self.tree, self.evolver = settings, tree, evolver
        self.ledger, self.budget = tree.ledger, tree.evaluator.budget
        self.racing = Racing(tree, settings)
        self.briefing = Briefing(tree, evolver, self.racing)
        self.unusable = 0

    async def run(self) -> None:
        """Search until the stage's budget is spent. Unfinished decisions come first."""
        seed = self.ledger.get("seed")
        self.briefing.check(self.ledger.harness(seed))
        await self.racing.baseline(seed)
        unfinished = [decision for decision in self.tree.decisions if not decision.done]
        await affordable(map(self.follow, unfinished))
        workers = ceil(self.settings.concurrency / ROLLOUTS_PER_WORKER)
        await affordable(self.work() for _ in range(workers))
        if self.unusable >= STALL:
            log.warning(f"The evolver's last {STALL} replies were unusable, so this search ends.")

    async def work(self) -> None:
        while self.unusable < STALL:
            rng = self.dice()
            question = self.briefing.propose(policy.choose_parent(self.tree, rng), rng)
            costly = question.unit and self.briefing.is_costly(question.unit)
            siblings = self.ask(question, ceil(self.settings.siblings / (4 if costly else 1)))
            if len(await affordable(map(self.follow, siblings))) < len(siblings):
                return

    async def follow(self, decision: Decision) -> None:
        """Settle a decision, then let the reflector keep, revise or graft onto its child."""
        await self.settle(decision, self.measure)
        for _ in range(REFLECTIONS):
            if not (question := self.reflection(decision)):
                return
            (decision,) = self.ask(question, 1)
            await self.settle(decision, self.measure)

    def reflection(self, subject: Decision) -> Question | None:
        able = self.settings.reflect and self.evolver.settings.kind == "model"
        if able and policy.worth_reflecting(subject, self.evolver.by_unit):
            with suppress(TooLong):
                return self.briefing.reflect(subject, self.dice())
        return None

    async def measure(self, decision: Decision) -> None:
        if await self.racing.race(decision):
            await self.racing.label(decision)

    def dice(self) -> random.Random:
        return random.Random(f"{self.settings.seed}/{len(self.tree.decisions)}")

    def ask(self, question: Question, count: int) -> list[Decision]:
        """Enter decisions in the ledger before anything is paid for them."""
        first, decisions = len(self.tree.decisions) + 1, []
        for _ in range(self.budget.take_proposals(count)):
            decision = Decision(question.role, self.budget.stage, question.parent, siblings=first)
            self._pose(decision, question)
            self.tree.add(decision)
            decisions.append(decision)
        return decisions

    async def settle(self, decision: Decision, measure: Measure) -> None:
        """Get the reply, apply it and measure the child. It resumes from any point."""
        if decision.reply is None:
            await self._reply(decision)
        if decision.child:
            await measure(decision)
            if not self.racing.changed(decision):
                decision.refusal = "the edit changed no request and no answer"
        decision.done = True
        self.unusable = self.unusable + 1 if decision.refusal else 0
        self.ledger.save(decision)
        if decision.label is not None:
            note_best(self.tree)
        await self.ledger.commit()
        log.debug("decision", extra={"decision": decision})

    def _pose(self, decision: Decision, question: Question) -> None:
        decision.request = self.ledger.add_request(question.request)
        decision.unit = [question.unit.file, question.unit.name] if question.unit else None
        decision.donors = [donor.child for donor in question.donors if donor.child]
        self.ledger.save(decision)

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
            return await self._call(decision)

    async def _reply(self, decision: Decision) -> None:
        reply = await self._call(decision)
        decision.weights = self.evolver.model.weights
        decision.reply, decision.finish_reason = reply.text, reply.finish_reason
        decision.tokens, decision.token_ids = reply.tokens, reply.token_ids
        try:
            self._apply(decision)
        except Refused as refused:
            decision.refusal = str(refused)
        self.ledger.save(decision)

    def _apply(self, decision: Decision) -> None:
        parent = self.ledger.harness(decision.parent)
        donors = [self.ledger.harness(donor) for donor in decision.donors]
        decision.action, child, donor = interpret(decision, parent, donors)
        if child is None:
            decision.gain = decision.label = 0.0
            return
        decision.diff, decision.donor = parent.diff(child), donor.id if donor else None
        if child.id in self.tree.graph:
            raise Refused("duplicate: this harness has been tried")
        try:
            self.briefing.check(child)
        except Evo2Error:
            raise Refused("the harness would be too long or too bare to edit again") from None
        decision.child = child.id
        self.ledger.add_harness(child)
        self.tree.grow(decision)
