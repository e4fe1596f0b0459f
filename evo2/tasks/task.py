"""The records that every format shares."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

EXPECTED = "expected: "  # starts feedback whose first line gives the answer


@dataclass(frozen=True)
class Task:
    """A harness sees `input` and `context`, and nothing else."""

    id: str
    input: str
    answer: Any
    group: str  # tasks of one group stay on one side of the split
    context: Any = None
    extra: dict[str, Any] = field(default_factory=dict)  # for the grader


class Grade(NamedTuple):
    score: float  # from 0 to 1
    feedback: str = ""


Grader = Callable[[Task, str], Awaitable[Grade]]


@dataclass(frozen=True)
class Benchmark:
    tasks: list[Task]
    grade: Grader
    description: str  # tells the evolver what the tasks are and how they are scored
    synthetic: bool = False
    test: Collection[str] | None = None  # the ids of its authors' test split
