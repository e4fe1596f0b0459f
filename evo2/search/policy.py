"""The `evo2` policy: which parent, how long to race its child, and when to reflect."""

import random
from functools import cache
from statistics import fmean

from evo2.ledger.records import Decision
from evo2.search.tree import Tree, standard_error

CANDIDATES = 5
CLEAR = 2.0  # standard errors that end a race early
PATIENCE = 16  # paid rollouts, after which a child must be ahead to go on
REPLAYED = 0.2  # what a rollout with no paid call counts as


def choose_parent(tree: Tree, rng: random.Random) -> str:
    """Thompson sampling: draw each edit's gain once, and take the best sum along a lineage."""

    @cache
    def draw(node: str) -> float:
        return rng.gauss(*tree.gain(node))

    return max(tree.leaders(CANDIDATES), key=lambda node: tree.value(node, draw))


def verdict(differences: list[float], paid: int, last: bool) -> bool | None:
    """Whether a child has won its race; None while that is open. The lead that it needs to stay
    in rises with its rollouts, and most with those that were paid for."""
    lead = fmean(differences) / standard_error(differences)
    if last:
        return lead > 0
    if lead > CLEAR:
        return True
    if lead > 0 and min(differences) >= 0:  # it has only helped so far
        return None
    effort = paid + REPLAYED * (len(differences) - paid)
    return False if lead <= min(1.5 * (effort / PATIENCE - 1), 0.75) else None


def gives_up(differences: list[float], changed: int) -> bool:
    """For an evolver whose edits are cheap and mostly idle."""
    return not any(differences) and len(differences) >= (12 if changed else 6)


def worth_reflecting(decision: Decision, by_unit: bool) -> bool:
    """An edit that fixed something, or that broke everything and may only need mending."""
    pairs = decision.race + decision.panel
    if decision.refusal or not pairs:
        return False
    if by_unit:  # a small model mends nothing
        return decision.label is not None
    return any(pair.after > pair.before for pair in pairs) or not any(p.after for p in pairs)
