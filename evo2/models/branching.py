"""Steers a sampled line away from those already tried, at no cost in extra samples."""

import random
from collections import defaultdict

Tokens = list[int]


def branch(
    stems: list[Tokens], avoid: list[Tokens], longest: int, rng: random.Random
) -> tuple[Tokens, Tokens]:
    """A prefix of a stem to start from, and the next tokens that would retrace a known line.
    Short stems are likelier, and so are points from which few lines have parted."""
    if not stems:
        return [], []
    weights: dict[tuple[int, ...], float] = {}
    for stem in stems:
        for cut in range(min(len(stem), longest + 1)):
            prefix = tuple(stem[:cut])
            weights[prefix] = max(weights.get(prefix, 0), 2 ** (-min(len(stem), 500) / 2))
    taken: defaultdict[tuple[int, ...], set[int]] = defaultdict(set)
    for line in stems + avoid:
        for cut, token in enumerate(line):
            if (prefix := tuple(line[:cut])) not in weights:
                break
            taken[prefix].add(token)
    (start,) = rng.choices(list(weights), [w / len(taken[p]) for p, w in weights.items()])
    return list(start), sorted(taken[start])
