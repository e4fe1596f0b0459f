"""GRPO's groups: replies to one prompt, each really run on one panel. They join the tree."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import Any

from evo2.errors import Evo2Error, OutOfBudget
from evo2.ledger.records import Decision, Trial, mean_gain
from evo2.models.local import LocalModel, prompt_ids
from evo2.recipe import Recipe
from evo2.rollout.evaluator import all_paid
from evo2.search.briefing import Question
from evo2.search.editing import DUPLICATE
from evo2.search.loop import Search
from evo2.train import ranks
from evo2.train.examples import rewards
from evo2.train.grpo import Group
from evo2.train.sampling import vllm_settings

PATIENCE = 20  # groups in a row without signal that end the stage
SHAPES_SAMPLING = ("distinct", "top_k", "top_p")


def has_signal(group: list[Decision]) -> bool:
    """Rewards differ, and a reply that was not cut off can learn from that."""
    return len(set(rewards(group))) > 1 and any(d.finish_reason == "stop" for d in group)


class Groups:
    def __init__(
        self, search: Search, policy: LocalModel, recipe: Recipe, steps_taken: int
    ) -> None:
        self.search, self.policy, self.name = search, policy, policy.weights
        self.size, self.steps = recipe.train.grpo.group, recipe.train.grpo.steps
        self.settings = vllm_settings(recipe)
        self.stage, self.reply_tokens = search.budget.stage, search.evolver.reply_tokens
        stored = search.tree.stored("stage = ?", self.stage)
        self.open = [list(group) for _, group in groupby(stored, lambda d: d.siblings)]
        began = len(self.open[0]) if self.open else self.size  # the budget may cut the last short
        if began > self.size or (began < self.size and self.open[0][0].reply is not None):
            raise Evo2Error(
                f"This stage began with train.grpo.group={began}. Keep that; "
                "to save memory, lower train.grpo.batch."
            )
        self.ready = deque[list[Decision]]()
        self.trained = steps_taken * ranks.count()  # stored groups with signal, to pass over
        self.sampled = self.silent = self.in_a_row = 0

    async def groups(self, step: int, sample: Callable[..., Any]) -> list[Group] | None:
        self.policy.weights = f"{self.name}, {self.stage}, step {step}"
        with suppress(OutOfBudget):
            while len(self.ready) < ranks.count():
                if self.in_a_row >= PATIENCE:
                    return None
                await self._score() if self._answered() else await self._sample(sample)
            return [self._tokens(self.ready.popleft()) for _ in range(ranks.count())]
        return None

    def _answered(self) -> list[list[Decision]]:
        return [g for g in self.open if sum(d.reply is not None for d in g) == self.size]

    async def _sample(self, sample: Callable[..., Any]) -> None:
        """A group for each process, since they generate in step."""
        search, editing = self.search, self.search.editing
        while len(self.open) < ranks.count():
            question = await self._question(self.sampled + len(self.open))
            self.open.append(search.ask(question, self.size))
        if any(len(group) < self.size for group in self.open):
            raise OutOfBudget("proposals")
        await search.ledger.commit()
        asked = self.open[: ranks.count()]
        replies = await sample([list(map(editing.request, group)) for group in asked])
        for group, own in zip(asked, replies, strict=True):
            for decision, reply in zip(group, own, strict=True):
                search.evolver.gateway.charge(reply)
                if decision.reply is None:
                    editing.take(decision, reply)
        await search.ledger.commit()

    async def _score(self) -> None:
        groups = self._answered()
        await all_paid([self._settle(group) for group in groups])
        for group in groups:
            self.open.remove(group)
            self.sampled += 1
            self.in_a_row = 0 if has_signal(group) else self.in_a_row + 1
            self.silent += bool(self.in_a_row)
            if not self.in_a_row and self.sampled - self.silent > self.trained:
                self.ready.append(group)

    async def _settle(self, group: list[Decision]) -> None:
        panel = self.search.racing.panel(group[0].parent, group[0].shown)

        async def settle(decision: Decision) -> None:
            if decision.refusal == DUPLICATE:
                await self._label_again(panel, decision)
            await self.search.settle(decision, partial(self._measure, panel), as_written=True)

        await all_paid([settle(decision) for decision in group if not decision.done])

    async def _measure(self, panel: list[Trial], decision: Decision) -> None:
        await self.search.racing.label(decision, panel)
        if decision.label is not None and not self.search.tree.crashed(decision.child):
            self.search.tree.admit(decision)

    async def _label_again(self, panel: list[Trial], decision: Decision) -> None:
        """An edit is no worse for having been made before. Its rollouts are mostly stored."""
        evaluator, child = self.search.tree.evaluator, self.search.editing.child_of(decision).id
        pairs = await evaluator.pairs(decision.parent, child, panel)
        if not evaluator.behave_alike(decision.parent, child, panel):
            decision.label = mean_gain(pairs)

    async def _question(self, number: int) -> Question:
        """The roles take turns. The reflector works on a frozen proposer's edits, from before this
        stage, while there are any. Nothing steers the replies."""
        search, rng = self.search, self.search.tree.dice()
        edits = [d for d in search.tree.recent if d.done] if number % 2 else []
        for edit in sorted(rng.sample(edits, len(edits)), key=lambda d: d.stage == self.stage):
            if question := await search.reflection(edit):
                break
        else:
            question = search.briefing.propose(search.policy.parent(rng), rng, any_unit=True)
        request = {k: v for k, v in question.request.items() if k not in SHAPES_SAMPLING}
        return question._replace(request=request | {"temperature": 1.0})

    def _tokens(self, group: list[Decision]) -> Group:
        prompt = prompt_ids(self.policy.tokenizer, self.search.ledger.request(group[0].request))
        whole = [decision.finish_reason == "stop" for decision in group]
        return Group(prompt, [d.token_ids or [0] for d in group], rewards(group), whole)
