"""The parent rule reported for Evo² (Xu et al., 2026): favour scores far from one half.
Its two constants were not reported, so these are ours."""

import random

from evo2.ledger.records import Decision
from evo2.search.policies.archive import Archive

EPSILON = 0.1
SEED_SHARE = 0.1


class Paper(Archive):
    def parent(self, rng: random.Random) -> str:
        weights = [EPSILON + abs(self.accuracy(node) - 0.5) for node in self.nodes]
        return self.tree.seed if rng.random() < SEED_SHARE else rng.choices(self.nodes, weights)[0]

    def reflects(self, decision: Decision, rng: random.Random) -> bool:
        return decision.role == "proposer"
