"""Steers a sampled line away from those already tried, at no cost in extra samples."""

import random
from collections import defaultdict

Tokens = list[int]
DECAY = 0.6  # for each token of a prefix


def branch(
    stems: list[Tokens], avoid: list[Tokens], longest: int, rng: random.Random
) -> tuple[Tokens, Tokens]:
    """A prefix of a stem to start from, and the next tokens that would retrace a known line.

    The search is roughly breadth-first: short prefixes are likelier, and so are those from which
    few lines have parted. The first stem is the current line, and every point on it has a chance.
    """
    if not stems:
        return [], []
    weights: dict[tuple[int, ...], float] = {}
    for stem in reversed(stems):
        floor = 1 / len(stem) if stem is stems[0] else 0
        for cut in range(min(len(stem), longest + 1)):
            weights[tuple(stem[:cut])] = max(DECAY**cut, floor)
    taken: defaultdict[tuple[int, ...], set[int]] = defaultdict(set)
    for line in stems + avoid:
        for cut, token in enumerate(line):
            if (prefix := tuple(line[:cut])) not in weights:
                break
            taken[prefix].add(token)
    (start,) = rng.choices(list(weights), [w / len(taken[p]) ** 1.5 for p, w in weights.items()])
    return list(start), sorted(taken[start])
