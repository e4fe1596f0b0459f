"""Graders that compare an answer's text with the expected one."""

import math
import re
import string
from collections import Counter

from evo2.tasks.task import EXPECTED, Grade, Task

NUMBER = re.compile(
    r"(?:(?<![\w.])-)?(?:(?:\d{1,3}(?:,\d{3}(?!\d))+|\d+)(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
)
NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def words(text: str) -> list[str]:
    """SQuAD's normalisation: lower case, with no punctuation and no articles."""
    return re.sub(r"\b(a|an|the)\b", " ", text.lower().translate(NO_PUNCTUATION)).split()


def overlap(given: list[str], expected: list[str]) -> float:
    """F1 of two multisets of words."""
    shared = (Counter(given) & Counter(expected)).total()
    return 2 * shared / (len(given) + len(expected)) if shared else 0.0


def last_number(text: str) -> float | None:
    found = NUMBER.findall(text.replace("\N{MINUS SIGN}", "-").replace("$", ""))
    return float(found[-1].replace(",", "")) if found else None


def accepted(task: Task) -> list[str]:
    """A task's answer may be a list of alternatives."""
    return [str(one) for one in (task.answer if isinstance(task.answer, list) else [task.answer])]


def best_of(task: Task, scores: list[float]) -> Grade:
    return Grade(float(max(scores)), EXPECTED + " or ".join(accepted(task)))


async def exact(task: Task, answer: str) -> Grade:
    return best_of(task, [answer.strip() == expected.strip() for expected in accepted(task)])


async def f1(task: Task, answer: str) -> Grade:
    def score(expected: str) -> float:
        if not words(expected):  # such as the option "A"
            return answer.strip().lower() == expected.strip().lower()
        return overlap(words(answer), words(expected))

    return best_of(task, [score(expected) for expected in accepted(task)])


async def numeric(task: Task, answer: str) -> Grade:
    given = last_number(answer)
    targets = map(last_number, accepted(task))
    return best_of(
        task,
        [
            given is not None and n is not None and math.isclose(given, n, rel_tol=1e-12)
            for n in targets
        ],
    )
