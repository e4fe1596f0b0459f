"""Sampling lines without replacement, so that a small model gets past copying what it sees."""

from collections import defaultdict

import torch

Prefix = tuple[int, ...]


class Drawn:
    """A trie of the lines drawn so far, with the share of each branch's probability that is left.
    Prompts may differ a little between draws; each draw refreshes the shares along its path."""

    def __init__(self, line_ends: list[int]) -> None:
        self.line_ends = line_ends  # tokens that add nothing to a line but its end
        self.left: defaultdict[Prefix, dict[int, float]] = defaultdict(dict)
        self.chances: dict[Prefix, dict[int, float]] = {}

    def discount(self, reply: list[int], logits: torch.Tensor) -> torch.Tensor:
        """The next token's logits, given that the line is a new one."""
        prefix, chances = tuple(reply), logits.softmax(-1)
        likely = chances.topk(min(64, len(chances)))
        self.chances[prefix] = dict(
            zip(likely.indices.tolist(), likely.values.tolist(), strict=True)
        )
        left = self.left[prefix]
        logits[list(left)] += torch.tensor(list(left.values())).clamp(min=1e-30).log()
        return logits

    def add(self, reply: list[int]) -> None:
        if reply[-1] in self.line_ends:
            self.left[tuple(reply[:-1])] |= dict.fromkeys(self.line_ends, 0.0)
        share = 0.0
        for cut in reversed(range(len(reply))):
            prefix = tuple(reply[:cut])
            left = self.left[prefix]
            left[reply[cut]] = share
            share = sum(p * left.get(token, 1) for token, p in self.chances[prefix].items())
