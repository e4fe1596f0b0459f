"""GRPO's groups from logs alone: no model is sampled, and no harness runs."""

import logging
import random
from collections.abc import Callable
from statistics import fmean
from typing import Any

from evo2.models.local import LocalModel, prompt_ids, reply_ids
from evo2.recipe import Recipe
from evo2.train import ranks
from evo2.train.examples import Example
from evo2.train.grpo import Group

log = logging.getLogger("evo2")


class Logged:
    """Other weights wrote these replies, so a KL term keeps the bad ones from sinking forever."""

    def __init__(self, recipe: Recipe, policy: LocalModel, siblings: list[list[Example]]) -> None:
        size, rng = recipe.train.grpo.group, random.Random(recipe.search.seed)
        groups, too_long = [], 0
        for examples in siblings:
            prompt = prompt_ids(policy.tokenizer, examples[0].request)
            rows = [(reply_ids(policy.tokenizer, e.request, e.reply), e.label) for e in examples]
            fitting = [row for row in rows if len(prompt) + len(row[0]) <= policy.window]
            too_long += len(rows) - len(fitting)
            rng.shuffle(fitting)
            parts = -(-len(fitting) // size)
            groups += [_filled(prompt, fitting[part::parts], size) for part in range(parts)]
        if too_long:
            log.warning(f"Left out {too_long} replies that exceed the context.")
        groups = [group for group in groups if max(group.rewards) > min(group.rewards) + 1e-9]
        self.count, self.settings = len(groups), {"beta": recipe.train.offline.kl}
        passes = (rng.sample(groups, len(groups)) for _ in range(recipe.train.offline.epochs))
        self.queue = [group for shuffled in passes for group in shuffled]
        self.steps = len(self.queue) // ranks.count()
        self.reply_tokens = max((len(reply) for g in groups for reply in g.replies), default=1)

    async def groups(self, step: int, sample: Callable[..., Any]) -> list[Group] | None:
        return self.queue[step * ranks.count() : (step + 1) * ranks.count()]


def _filled(prompt: list[int], rows: list[tuple[list[int], float]], size: int) -> Group:
    """TRL's groups have one size. A filler is masked, and leaves the mean as it is."""
    replies, earned, spare = [row[0] for row in rows], [row[1] for row in rows], size - len(rows)
    whole = [True] * len(rows) + [False] * spare
    return Group(prompt, replies + replies[:1] * spare, earned + [fmean(earned)] * spare, whole)
