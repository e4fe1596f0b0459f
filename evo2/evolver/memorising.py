"""Refuses an edit that copies search tasks into the harness."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from evo2.errors import Refused
from evo2.harness import Harness
from evo2.tasks.task import Task

LONG = 20  # characters that an edit seldom holds by chance
SHORT = 5  # fewer prove nothing
COMMON = 3  # tasks that share a text, which makes it a label or a formula


def _words(text: object) -> str:
    """Without case, punctuation, or the escapes that a string literal adds."""
    return " ".join(re.findall(r"\w+", re.sub(r"\\[nrt]", " ", str(text)).casefold()))


def _parts(task: Task) -> Iterator[tuple[str, str]]:
    if not re.fullmatch(r"\d+|[^\W\d]+", id := _words(task.id)):
        yield "id", id
    yield "input", _words(task.input)
    lines = task.input.strip().split("\n")
    for line in {lines[0], lines[-1]} if len(lines) > 1 else ():
        yield "line", _words(line)
    for answer in task.answer if isinstance(task.answer, list) else [task.answer or ""]:
        yield "answer", _words(answer)


class Memorising:
    def __init__(self, tasks: Iterable[Task]) -> None:
        parts = [(task.id, kind, words) for task in tasks for kind, words in _parts(task)]
        counts = Counter(words for _, words in {(task, words) for task, _, words in parts})
        self.parts = [part for part in parts if len(part[2]) >= SHORT and counts[part[2]] < COMMON]

    def check(self, parent: Harness, child: Harness, shown: Collection[str]) -> None:
        """A text is suspect if it is long or was shown. It takes two, unless one is both."""
        before, after = (f" {_words(' '.join(h.texts.values()))} " for h in (parent, child))
        vocabulary, found = set(after.split()), dict[str, str]()
        for task, kind, words in self.parts:
            long = len(words) >= LONG or (kind == "id" and len(words) > SHORT)
            suspect = (long or task in shown) and words.rpartition(" ")[2] in vocabulary
            if suspect and f" {words} " in after and f" {words} " not in before:
                found[task] = f"the {kind} '{words:.60}'"
                if len(set(found.values())) > 1 or (long and (task in shown or kind == "input")):
                    raise Refused(
                        f"memorising: the edit copies {' and '.join(found.values())} from the "
                        "search tasks, which will not help on others"
                    )
