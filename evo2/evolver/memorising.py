"""Refuses an edit that copies search tasks into the harness."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

from evo2.errors import Refused
from evo2.harness import Harness
from evo2.tasks.task import Task

LONG = 20  # characters of an input or an answer that no edit holds by chance
SHORT = 3  # fewer prove nothing
COMMON = 3  # tasks that share a text, which makes it a label or a formula


def _words(text: object) -> str:
    return " ".join(re.findall(r"\w+", str(text).casefold()))


class Memorising:
    def __init__(self, tasks: Iterable[Task]) -> None:
        self.parts: list[tuple[str, str, str]] = []  # task, which part of it, and its words
        for task in tasks:
            answers = task.answer if isinstance(task.answer, list) else [task.answer or ""]
            named = [("id", task.id), ("input", task.input), *(("answer", a) for a in answers)]
            self.parts += [(task.id, name, _words(text)) for name, text in named]
        counts = Counter(words for _, _, words in self.parts)
        self.parts = [
            (task, name, words)
            for task, name, words in self.parts
            if len(words) >= SHORT and counts[words] < COMMON
            if not (name == "id" and (words.isdecimal() or words.isalpha()))
        ]

    def check(self, parent: Harness, child: Harness, shown: Collection[str]) -> None:
        """One long text is enough. Short ones count if two of the shown tasks have them."""
        before, after = (f" {_words(' '.join(h.texts.values()))} " for h in (parent, child))
        vocabulary, found = set(after.split()), {}
        for task, name, words in self.parts:
            telling = len(words) >= (LONG if name != "id" else 2 * SHORT)
            possible = (telling or task in shown) and words.rpartition(" ")[2] in vocabulary
            if possible and f" {words} " in after and f" {words} " not in before:
                found[task] = f"the {name} '{words:.60}'"
                if telling or len(found) > 1:
                    raise Refused(
                        f"memorising: the edit copies {' and '.join(found.values())} from the "
                        "search tasks, which will not help on others"
                    )
