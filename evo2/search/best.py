"""Keeps the ledger's account of the best harness up to date."""

from evo2.search.tree import Tree

CAUTION = -1.0  # standard deviations: the best harness is the one with the best lower bound
FINALISTS = 3
MARGIN = 1.2  # on the test's expected cost


def note_best(tree: Tree, best: str | None = None, gain: float | None = None) -> None:
    """By default, the leader with its estimated gain."""
    ledger, ranked = tree.ledger, tree.ranked(CAUTION)
    if not tree.evaluator.results(tree.seed):
        return
    best, start = best or ranked[0], tree.score(tree.seed)
    gain = tree.score(best) - start if gain is None else gain
    score = min(max(start + gain, 0), 1)
    if ledger.get("best", {}).get("id") != best:
        ledger.add_history(best, score)
    ledger.set("best", {"id": best, "score": score, "gain": gain})
    scores = {node: tree.score(node) for node in ranked} | {best: score}
    ledger.set("front", _front(tree, scores))
    _set_aside_the_test(tree, [best, *ranked[:FINALISTS]])


def _front(tree: Tree, scores: dict[str, float]) -> list[dict[str, float | str]]:
    """The harnesses that no other beats on both score and tokens, the cheapest first."""
    costs = {node: round(tree.ratings[node].cost) for node in scores}
    front: list[str] = []
    for node in sorted(scores, key=lambda node: (costs[node], -scores[node])):
        if not front or scores[node] > scores[front[-1]]:
            front.append(node)
    return [{"id": node, "score": scores[node], "tokens": costs[node]} for node in front]


def _set_aside_the_test(tree: Tree, finalists: list[str]) -> None:
    budget = tree.evaluator.budget
    costs = [tree.ratings[tree.seed].cost, max(tree.ratings[node].cost for node in finalists)]
    tasks = len(tree.evaluator.tasks.test) * MARGIN
    slowdown = sum(max(cost / max(costs[0], 1), 1) for cost in costs)
    budget.for_test = {
        "tokens": tasks * sum(costs),
        "usd": tasks * sum(costs) * budget.token_price("executor"),
        "hours": tasks * slowdown * tree.ledger.get("hours_per_rollout", 0),
    }
