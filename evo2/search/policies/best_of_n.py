"""Best of N: every proposal edits the seed."""

import random

from evo2.search.policies.archive import Archive


class BestOfN(Archive):
    def parent(self, rng: random.Random) -> str:
        return self.tree.seed
