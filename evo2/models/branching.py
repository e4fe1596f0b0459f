"""Steers a sampled line away from those already tried, at no cost in extra samples."""

import random
from collections import defaultdict
from math import sqrt

Tokens = list[int]
DECAY = 0.5  # for each token of a prefix


def branch(
    stems: list[Tokens], avoid: list[Tokens], longest: int, rng: random.Random
) -> tuple[Tokens, Tokens]:
    """A prefix of a stem to start from, and the next tokens that would retrace a known line.

    The search is roughly breadth-first: short prefixes are likelier, and so are those whose
    branches have become stems. The first stem is the current line; every point on it has a chance.
    """
    if not stems:
        return [], []
    worked, taken = _next_tokens(stems), _next_tokens(stems + avoid)

    def weight(prefix: tuple[int, ...]) -> float:
        on_current = list(prefix) == stems[0][: len(prefix)]
        nearness = max(DECAY ** len(prefix), on_current * 0.5 / len(stems[0]))
        branches = len(taken[prefix])
        return float(nearness * (len(worked[prefix]) / branches) ** 2 / sqrt(branches))

    prefixes = [prefix for prefix in worked if len(prefix) <= longest]
    (start,) = rng.choices(prefixes, list(map(weight, prefixes)))
    return list(start), sorted(taken[start])


def _next_tokens(lines: list[Tokens]) -> dict[tuple[int, ...], set[int]]:
    trie: defaultdict[tuple[int, ...], set[int]] = defaultdict(set)
    for line in lines:
        for cut, token in enumerate(line):
            trie[tuple(line[:cut])].add(token)
    return trie
