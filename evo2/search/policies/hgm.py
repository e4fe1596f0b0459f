"""The Huxley-Gödel Machine: edit where a whole clade does well, and give
single rollouts to the nodes that may be best."""

import random
from collections import defaultdict
from math import ceil

from evo2.ledger.records import Decision
from evo2.rollout.evaluator import all_paid
from evo2.search.policies.archive import Archive

GROWTH = 0.6  # after N rollouts the tree has N ** GROWTH nodes
WORKERS = 20


def draw(scores: list[float], rng: random.Random) -> float:
    return rng.betavariate(1 + sum(scores), 1 + len(scores) - sum(scores))


class Hgm(Archive):
    width = 1

    def parent(self, rng: random.Random) -> str:
        clades = {node: list(self.scores(node).values()) for node in self.nodes}
        eligible = [node for node in clades if any(clades[node])] or [self.tree.seed]
        for child, decision in reversed(self.made.items()):
            clades.get(decision.parent, []).extend(clades[child])
        return max(eligible, key=lambda node: draw(clades[node], rng))

    async def race(self, decision: Decision) -> bool:
        """The child shows that it works. Then any node may run, until the tree is due to grow."""
        assert decision.child
        rng = random.Random(f"{self.settings.seed}/{decision.child}")
        for task in rng.sample(self.suite, min(len(self.suite), 10)):
            await self.run(decision, [task])
            if self.keep(decision):
                break
        while picks := self._picks(rng):
            await all_paid([self.run(self.made[node], tasks) for node, tasks in picks.items()])
            for node in picks:
                self.tree.admit(self.made[node])
        return decision.child in self.made

    def _picks(self, rng: random.Random) -> dict[str, list[str]]:
        scores = {node: self.scores(node) for node in self.made}
        due = ceil(len(scores) ** (1 / GROWTH)) - sum(map(len, scores.values()))
        untried = {node: [t for t in self.suite if t not in scores[node]] for node in scores}
        picks = defaultdict(list)
        for _ in range(min(due, WORKERS)):
            if nodes := [node for node in untried if untried[node]]:
                node = max(nodes, key=lambda node: draw(list(scores[node].values()), rng))
                picks[node].append(untried[node].pop(rng.randrange(len(untried[node]))))
        return picks
