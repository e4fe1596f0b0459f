"""The Darwin Gödel Machine: favour high scores and few children."""

import random
from collections import Counter
from math import exp

from evo2.search.policies.archive import Archive


class Dgm(Archive):
    width = 2
    gate = 0.4

    def parent(self, rng: random.Random) -> str:
        children = Counter(decision.parent for decision in self.made.values())
        weights = [
            1 / (1 + exp(-10 * (self.accuracy(node) - 0.5))) / (1 + children[node])
            for node in self.nodes
        ]
        return rng.choices(self.nodes, weights)[0]
