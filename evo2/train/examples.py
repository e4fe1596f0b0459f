"""From decisions to what training learns from."""

from typing import NamedTuple

from evo2.ledger.ledger import Ledger
from evo2.ledger.records import Decision
from evo2.models.model import Request
from evo2.recipe import Sft
from evo2.search.editing import DUPLICATE

PENALTY = 0.1


class Example(NamedTuple):
    request: Request
    reply: str
    label: float
    parent: str


def best_replies(ledgers: list[Ledger], settings: Sft) -> list[Example]:
    """Edits of either role that gained on their panel, best first. A keep counts where the kept
    edit had gained, but keeps never outnumber edits: doing nothing is not the lesson."""
    edits, keeps, most = [], [], settings.examples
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
            Example(ledger.request(d.request), d.reply or "", labels[d.child], d.parent)
            for siblings in by_prompt.values()
            for d in siblings[: settings.per_prompt]
        ]
        keeps += [
            Example(ledger.request(d.request), d.reply or "", 0, d.parent)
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


def sibling_groups(ledgers: list[Ledger]) -> list[list[Example]]:
    """The distinct, whole replies to each prompt with their rewards, where those differ."""
    groups = []
    for ledger in ledgers:
        decisions = [d for d in ledger.decisions("done AND reply IS NOT NULL") if d.request]
        first = {(d.parent, d.diff): d for d in decisions if d.child}
        by_prompt: dict[str, dict[str, Decision]] = {}
        for decision in decisions:
            if decision.finish_reason != "length":
                original = first.get((decision.parent, decision.diff), decision)
                if decision.refusal != DUPLICATE or original.child or decision.label is not None:
                    measured = original if _gain(decision) is None else decision
                    by_prompt.setdefault(decision.request, {})[decision.reply or ""] = measured
        for key, replies in by_prompt.items():
            if len(set(earned := rewards(list(replies.values())))) > 1:
                request, parent = ledger.request(key), next(iter(replies.values())).parent
                pairs = zip(replies, earned, strict=True)
                groups.append([Example(request, reply, reward, parent) for reply, reward in pairs])
    return groups


def rewards(group: list[Decision]) -> list[float]:
    """The gain, and 0 for keep. An unusable reply earns less than every usable one."""
    gains = list(map(_gain, group))
    floor = min([0, *(gain for gain in gains if gain is not None)]) - PENALTY
    return [floor if gain is None else gain for gain in gains]


def _gain(decision: Decision) -> float | None:
    """On the panel or, for an edit that has none, in its race."""
    if decision.refusal not in ("", DUPLICATE):
        return None
    return decision.gain if decision.label is None else decision.label
