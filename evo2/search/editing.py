"""From a decision's prompt to its child: gets the reply, and applies it."""

from dataclasses import replace
from functools import cached_property

from evo2.errors import Evo2Error, OutOfBudget, Refused, Rejected
from evo2.evolver.memorising import Memorising
from evo2.evolver.merge import merge
from evo2.evolver.replies import interpret
from evo2.harness import Harness
from evo2.hashing import digest, fraction
from evo2.ledger.records import Decision
from evo2.models.model import Reply, Request
from evo2.search.briefing import Briefing, Question

DUPLICATE = "duplicate: this harness has been tried"
CONTINUATIONS = 2  # of a reply that the token limit cut off


class Editing:
    def __init__(self, briefing: Briefing) -> None:
        self.briefing, self.evolver, self.tree = briefing, briefing.evolver, briefing.tree
        self.ledger = self.tree.ledger

    @cached_property
    def memorising(self) -> Memorising:
        tasks = self.tree.evaluator.tasks
        return Memorising(tasks.by_id[id] for id in tasks.search)

    def pose(self, decision: Decision, question: Question) -> None:
        decision.request = self.ledger.add_request(question.request)
        decision.unit = [question.unit.file, question.unit.name] if question.unit else None
        decision.donors = [donor.child for donor in question.donors if donor.child]
        decision.shown = question.shown

    async def edit(self, decision: Decision, rebase: bool, salvage: bool) -> None:
        """With `rebase`, an edit moves to a harness that took the lead while it was written."""
        leader = self.tree.ranked()[0]
        reply = await self._call(decision)
        if salvage and not decision.unit:
            reply = await self._continued(decision, reply)
        newcomer = self.tree.ranked()[0]
        self.take(decision, reply, newcomer if rebase and newcomer != leader else None, salvage)

    def take(
        self, decision: Decision, reply: Reply, newcomer: str | None = None, salvage: bool = False
    ) -> None:
        decision.weights = self.evolver.author(reply)
        decision.reply, decision.finish_reason = reply.text, reply.finish_reason
        decision.tokens, decision.token_ids = reply.tokens, reply.token_ids
        try:
            if self.evolver.outside and "refusal" in reply.message:
                raise Refused(reply.message["refusal"])
            self._apply(decision, newcomer, salvage)
        except Refused as refused:
            decision.refusal = str(refused)
        self.ledger.save(decision)

    def adopt(self, decision: Decision, child: Harness) -> None:
        decision.diff = self.ledger.harness(decision.parent).diff(child)
        if self.ledger.has(child):
            decision.refusal = DUPLICATE
            return
        try:
            self.briefing.check(child)
        except Evo2Error:
            decision.refusal = "the harness would be too long or too bare to edit again"
            return
        decision.child = child.id
        self.ledger.add_harness(child)

    def request(self, decision: Decision) -> Request:
        request: Request = self.ledger.request(decision.request)
        if self.evolver.in_process:
            request["seed"] = int(fraction(self.tree.settings.seed, decision.id) * 2**31)
        if self.evolver.outside:
            request["decision"] = decision.id
        return request

    def child_of(self, decision: Decision, salvage: bool = False) -> Harness:
        """Raises Refused. A keep gives the parent."""
        parent = self.ledger.harness(decision.parent)
        donors = [self.ledger.harness(donor) for donor in decision.donors]
        decision.action, child, donor = interpret(decision, parent, donors, salvage)
        if child:
            decision.diff, decision.donor = parent.diff(child), donor.id if donor else None
            self.memorising.check(parent, child, self._seen(decision))
        return child or parent

    async def _call(self, decision: Decision) -> Reply:
        request, count = self.request(decision), self.evolver.model.count
        key = digest(decision.stage, decision.id, decision.request)
        try:
            return (await self.evolver.gateway.call(key, request))[0]
        except Rejected as rejected:  # usually, the context is shorter than we were told
            self.evolver.squeeze(count(request))
            question = await self.briefing.again(decision, self.tree.dice())
            if count(question.request) >= count(request):
                raise Evo2Error(
                    f"The evolver rejects even the shortest prompt: {rejected}"
                ) from None
            self.pose(decision, question)
            self.ledger.save(decision)
            return await self._call(decision)

    async def _continued(self, decision: Decision, reply: Reply) -> Reply:
        for _ in range(CONTINUATIONS):
            if reply.finish_reason != "length" or not reply.text.strip():
                break
            kept, request = self.evolver.continuation(self.ledger.request(decision.request), reply)
            try:
                key = digest(decision.stage, decision.id, request)
                rest, _ = await self.evolver.gateway.call(key, request)
            except (Rejected, OutOfBudget):
                break
            message = {"role": "assistant", "content": kept + rest.text}
            earlier = reply.tokens + rest.prompt_tokens
            reply = replace(rest, message=message, prompt_tokens=earlier, token_ids=None)
        return reply

    def _apply(self, decision: Decision, newcomer: str | None, salvage: bool) -> None:
        parent, child = self.ledger.harness(decision.parent), self.child_of(decision, salvage)
        if decision.action == "keep":
            decision.gain = decision.label = 0.0
            return
        if newcomer and (moved := merge(parent, self.ledger.harness(newcomer), child)):
            if moved.id != newcomer:
                decision.parent = newcomer
            child = moved
        self.adopt(decision, child)

    def _seen(self, decision: Decision) -> set[str]:
        """The tasks whose answers the evolver may know. An agent browses all that have run."""
        if self.evolver.settings.kind != "command":
            return set(decision.shown)
        rated = (task for task, record in self.tree.odds.records.items() if record.entries)
        return {*rated, *(trial.task for trial in self.tree.results(decision.parent))}
