"""Explores one-line replies best first, so that a small model gets past copying what it sees."""

import heapq

import torch

Prefix = tuple[int, ...]
Choices = dict[int, float]  # the likeliest next tokens, with their probabilities
WIDTH = 8
MEMORY = 0.3  # how much the improbability of a prefix counts against the turns that follow it


class Drawn:
    """The lines drawn so far, and the turns that they did not take."""

    def __init__(self, line_ends: set[int]) -> None:
        self.line_ends = line_ends
        self.chance: dict[Prefix, float] = {(): 1.0}
        self.taken: set[Prefix] = set()
        self.turns: list[tuple[float, Prefix]] = []

    def start(self) -> list[int]:
        """The most promising untried turn, with the prefix that leads to it; at first, none."""
        while self.turns:
            _, turn = heapq.heappop(self.turns)
            if turn not in self.taken:
                self.taken.add(turn)
                return list(turn)
        return []

    def add(self, start: list[int], rest: list[int], choices: list[Choices]) -> None:
        """Note a whole line: its start, then each sampled token and its rivals."""
        prefix = tuple(start)
        for token, others in zip(rest, choices, strict=True):
            reach = self.chance[prefix]
            for other, chance in others.items():
                turn = (*prefix, other)
                if turn not in self.chance and other not in self.line_ends:
                    self.chance[turn] = reach * chance
                    heapq.heappush(self.turns, (-(reach**MEMORY) * chance, turn))
            prefix = (*prefix, token)
            self.chance.setdefault(prefix, reach * min(others.values()))
            self.taken.add(prefix)


def choices_in(logits: torch.Tensor) -> Choices:
    likely = logits.float().softmax(-1).topk(WIDTH)
    return dict(zip(likely.indices.tolist(), likely.values.tolist(), strict=True))
