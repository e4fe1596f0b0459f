"""GRPO's groups: replies to one prompt, each really run on one panel. They join the tree."""

from collections.abc import AsyncGenerator
from contextlib import suppress
from functools import partial
from itertools import count, groupby

from evo2.errors import OutOfBudget
from evo2.ledger.records import Decision, Trial
from evo2.rollout.evaluator import affordable
from evo2.search.briefing import Question
from evo2.search.loop import Search
from evo2.train.examples import rewards

PATIENCE = 20  # groups in a row without signal that end the stage
SHAPES_SAMPLING = ("distinct", "top_k", "top_p")


def has_signal(group: list[Decision]) -> bool:
    """Rewards differ, and a reply that was not cut off can learn from that."""
    return len(set(rewards(group))) > 1 and any(d.finish_reason == "stop" for d in group)


class Groups:
    def __init__(self, search: Search, size: int) -> None:
        self.search, self.size = search, size
        self.sampled = self.silent = 0

    async def with_signal(self, skip: int) -> AsyncGenerator[list[Decision], None]:
        """The stage's stored groups come first, but for the `skip` that were trained on."""
        search, stage = self.search, self.search.budget.stage
        own = search.tree.stored("stage = ?", stage)
        stored = (list(group) for _, group in groupby(own, lambda decision: decision.siblings))
        in_a_row = 0
        with suppress(OutOfBudget):
            for number in count():
                group = next(stored, None) or search.ask(await self._question(number), self.size)
                measure = partial(self._measure, search.racing.panel(group[0].parent))
                settle = partial(search.settle, measure=measure, as_written=True)
                await affordable(settle(decision) for decision in group if not decision.done)
                if sum(decision.done for decision in group) < self.size:
                    return
                self.sampled += 1
                in_a_row = 0 if has_signal(group) else in_a_row + 1
                self.silent += bool(in_a_row)
                if in_a_row == PATIENCE:
                    return
                if not in_a_row and self.sampled - self.silent > skip:
                    yield group

    async def _measure(self, panel: list[Trial], decision: Decision) -> None:
        await self.search.racing.label(decision, panel)
        if decision.label is not None and not self.search.tree.crashed(decision.child):
            self.search.tree.admit(decision)

    async def _question(self, number: int) -> Question:
        """The roles take turns. Replies come from the policy itself, with nothing steering it."""
        search, rng = self.search, self.search.tree.dice()
        edits = [d for d in search.tree.recent if d.done] if number % 2 else []
        for edit in rng.sample(edits, len(edits)):
            if question := await search.reflection(edit):
                break
        else:
            question = search.briefing.propose(search.policy.parent(rng), rng)
        request = {k: v for k, v in question.request.items() if k not in SHAPES_SAMPLING}
        return question._replace(request=request | {"temperature": 1.0})
