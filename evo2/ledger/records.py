"""The rows of the ledger."""

from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, Literal, NamedTuple

Role = Literal["proposer", "reflector", "merger"]  # the merger is no model
Action = Literal["edit", "keep", "revise", "graft"]


class Trial(NamedTuple):
    """Another repeat of a task gets fresh replies from the executor."""

    task: str
    repeat: int = 0


class Pair(NamedTuple):
    task: str
    repeat: int
    before: float
    after: float


def mean_gain(pairs: list[Pair]) -> float | None:
    return fmean(pair.after - pair.before for pair in pairs) if pairs else None


class Lead(NamedTuple):
    """The best harness and its estimated score, after this much was spent."""

    tokens: int
    hours: float
    best: str
    score: float


class Result(NamedTuple):
    """The part of a rollout that a search keeps in memory."""

    score: float
    behaviour: str  # a hash of the requests and the answer
    crashed: bool
    calls: int
    tokens: int  # replays included
    paid_tokens: int


@dataclass
class Trace:
    answer: str = ""
    error: str = ""
    feedback: str = ""
    log: str = ""
    # In order: {"request", "message"}, or {"request", "error"} for a rejected request.
    calls: list[dict[str, Any]] = field(default_factory=list)


@dataclass
class Decision:
    """One reply of the evolver, or one merge, and what came of it."""

    role: Role
    stage: str
    parent: str
    request: str = ""  # the key of the exact prompt in `requests`
    weights: str = ""
    unit: list[str] | None = None  # file and name, if the prompt asks for one unit
    donors: list[str] = field(default_factory=list)
    shown: list[str] = field(default_factory=list)  # the tasks whose traces the prompt held
    siblings: int = 0  # the first decision of those that were sampled together
    id: int = 0
    reply: str | None = None
    finish_reason: str = ""
    token_ids: list[int] | None = None
    tokens: int = 0
    action: Action | None = None
    donor: str | None = None
    child: str | None = None
    diff: str = ""
    refusal: str = ""  # why the reply was unusable
    race: list[Pair] = field(default_factory=list)  # stopped early, so biased
    paired: bool = True  # else `before` is an expected score where the parent has not run
    panel: list[Pair] = field(default_factory=list)  # uniform and of fixed size
    gain: float | None = None  # over race and panel
    label: float | None = None  # over the panel alone: what training uses
    rollout_tokens: int = 0
    cost: float | None = None  # the child's tokens for a task
    level: float | None = None  # its latest rating, if it became a contender
    done: bool = False

    def moved(self, pair: Pair) -> bool:
        """No score equals an expected one, so that takes a margin."""
        return abs(pair.after - pair.before) > (0 if self.paired else 0.25)

    @property
    def contends(self) -> bool:
        return self.child is not None and (self.level is not None or self.label is not None)
