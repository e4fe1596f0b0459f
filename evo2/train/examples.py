"""From decisions to what training learns from."""

from typing import NamedTuple

from evo2.ledger.ledger import Ledger
from evo2.ledger.records import Decision
from evo2.models.model import Request

PER_PROMPT = 2
PENALTY = 0.1


class Example(NamedTuple):
    request: Request
    reply: str
    label: float


def best_replies(ledgers: list[Ledger], most: int) -> list[Example]:
    """Edits of either role that gained on their panel, best first. A keep counts where the kept
    edit had gained, but keeps never outnumber edits: doing nothing is not the lesson."""
    edits, keeps = [], []
    for ledger in ledgers:
        decisions = ledger.decisions()
        good = [
            d for d in decisions if d.child and d.reply and not d.refusal and (d.label or 0) > 0
        ]
        if not any(d.panel for d in decisions):
            good = _behind_the_winner(ledger)
        labels = {decision.child: decision.label or 0 for decision in good}
        by_prompt: dict[str, list[Decision]] = {}
        for decision in sorted(good, key=lambda d: -labels[d.child]):
            by_prompt.setdefault(decision.request, []).append(decision)
        edits += [
            Example(ledger.request(d.request), d.reply or "", labels[d.child])
            for siblings in by_prompt.values()
            for d in siblings[:PER_PROMPT]
        ]
        keeps += [
            Example(ledger.request(d.request), d.reply or "", 0)
            for d in decisions
            if d.action == "keep" and d.parent in labels
        ]
    edits.sort(key=lambda example: -example.label)
    keeps = keeps[: min(len(edits), most) // 2]
    return edits[: most - len(keeps)] + keeps


def _behind_the_winner(ledger: Ledger) -> list[Decision]:
    """For a run that paid for no labels: the edits that raced ahead and ended up in its winner."""
    steps = ledger.lineage(ledger.get("best", {}).get("id", ""))
    merged = [ledger.made_by(donor) for d in steps if d.role == "merger" for donor in d.donors]
    return [d for d in (*steps, *merged) if d and d.reply and (d.gain or 0) > 0]


def rewards(group: list[Decision]) -> list[float]:
    """The gain on the group's panel; 0 for keep. Siblings that wrote the same edit earn the same,
    and an unusable reply earns less than every usable one."""
    usable = {d.diff: d.label for d in group if d.label is not None and not d.refusal}
    floor = min([0, *usable.values()]) - PENALTY
    return [usable.get(d.diff, floor) if d.diff or not d.refusal else floor for d in group]
