"""A control that edits constants at random, to show what a model adds to the search."""

import ast
import random
from contextlib import suppress

from evo2.evolver.units import SYNTAX_ERRORS
from evo2.models.model import Reply, Request


class RandomEdits:
    """Scales a number by up to 4 either way, or drops, repeats or moves one word of a text."""

    weights = "random"
    can_prefill = True
    context: int | None = None
    parameters: int | None = 0

    def count(self, request: Request) -> int:
        return 0

    async def complete(self, request: Request) -> Reply:
        rng, text = random.Random(request["seed"]), request["distinct"].partition("=")[2]
        with suppress(*SYNTAX_ERRORS, TypeError):
            text = f" {_mutated(ast.literal_eval(text.strip()), rng)!r}"
        return Reply({"role": "assistant", "content": text}, "stop", 0, 0)


def _mutated(value: object, rng: random.Random) -> object:
    factor = 4 ** rng.uniform(-1, 1)
    match value:
        case bool():
            return not value
        case int():
            return round((value or 1) * factor)
        case float():
            return round((value or 1) * factor, 4)
        case str():
            words = value.split(" ")
            word = words.pop(rng.randrange(len(words)))
            for _ in range(rng.randrange(3)):
                words.insert(rng.randint(0, len(words)), word)
            return " ".join(words)
    return value
