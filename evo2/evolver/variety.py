"""Chooses failures of different kinds, so that one cause does not fill a prompt."""

import re
from collections import Counter

from evo2.evolver.prompts import Case


def varied(cases: list[Case], count: int) -> list[Case]:
    """One of each kind, then a second of each, and so on. Otherwise the order holds."""
    seen = Counter[tuple[str, str, bool]]()

    def turn(case: Case) -> int:
        seen[kind := _kind(case)] += 1
        return seen[kind]

    return sorted(cases, key=turn)[:count]


def _kind(case: Case) -> tuple[str, str, bool]:
    """How the task opens, what was raised, and whether it got some credit."""
    trace = case.now.trace
    opening = re.match(r"\W*([^\W\d]*)", case.input)
    raised = re.findall(r"\w+(?:Error|Exception)\b", trace.error or trace.feedback)
    return opening[1] if opening else "", "".join(raised[-1:]), case.now.score > 0
