"""The `evo2` policy: which parent, how long to race its child, and when to reflect."""

import random
from functools import cache
from statistics import fmean

from evo2.ledger.records import Decision
from evo2.search.tree import Tree, standard_error

CANDIDATES = 5
CLEAR = 2.0  # standard errors that end a race early
PATIENCE = 24  # changed rollouts, after which a child must be ahead to go on


def choose_parent(tree: Tree, rng: random.Random) -> str:
    """Thompson sampling: draw each edit's gain once, and take the best sum along a lineage."""

    @cache
    def draw(node: str) -> float:
        return rng.gauss(*tree.gain(node))

    return max(tree.leaders(CANDIDATES), key=lambda node: tree.value(node, draw))


def verdict(differences: list[float], changed: int, last: bool) -> bool | None:
    """Whether a child has won its race; None while that is open. The bar rises with the number
    of rollouts that the edit changed, since those are the ones that cost."""
    lead = fmean(differences) / standard_error(differences)
    if last:
        return lead > 0
    if lead > CLEAR:
        return True
    return False if lead <= min(changed / PATIENCE - 1, 1) * 0.75 else None


def worth_reflecting(decision: Decision, by_unit: bool) -> bool:
    """An edit that fixed something, or that broke everything and may only need mending."""
    pairs = decision.race + decision.panel
    if decision.refusal or not pairs:
        return False
    if by_unit:  # a small model mends nothing
        return decision.label is not None
    return any(pair.after > pair.before for pair in pairs) or not any(p.after for p in pairs)
