"""SICA: edit the newest harness that is not clearly worse than the best."""

import random
from math import sqrt
from statistics import pstdev

from evo2.search.policies.archive import Archive


class Sica(Archive):
    width = 1

    def parent(self, rng: random.Random) -> str:
        best = max(self.nodes, key=self.accuracy)
        scores = list(self.scores(best).values()) or [0]
        bound = self.accuracy(best) - 1.96 * pstdev(scores) / sqrt(len(scores))
        return next(node for node in reversed(self.nodes) if self.accuracy(node) >= bound)
