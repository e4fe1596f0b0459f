"""A comparison's scores against tokens."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from evo2.search.stats import t_interval


def plot(facts: dict[str, Any], path: Path) -> None:
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.subplots()
    for variant in facts["variants"]:
        tokens = np.linspace(0, variant["tokens"], 200)
        estimates = np.mean([_at(run["history"], tokens) for run in variant["runs"]], axis=0)
        (line,) = axes.plot(tokens, estimates, label=variant["name"], alpha=0.7)
        interval = t_interval([run["score"] for run in variant["runs"]])
        error = interval and (interval[1] - interval[0]) / 2
        axes.errorbar(tokens[-1], variant["score"], error, fmt="o", capsize=4, c=line.get_color())
    end = "the sealed test" if facts["sealed"] else "the final estimate, unsealed"
    axes.set_title(
        f"Lines: the search's own estimate of its leader, which runs high.\n"
        f"Points: {end}, with 95% intervals over {facts['seeds']} seeds.",
        fontsize=10,
    )
    axes.set(xlabel="tokens", ylabel="score on synthetic tasks" if facts["synthetic"] else "score")
    for label in axes.legend().get_texts():
        label.set_parse_math(False)
    figure.savefig(path)


def _at(history: list[list[float]], tokens: Any) -> Any:
    spent, scores = np.array(history).T
    return scores[(np.searchsorted(spent, tokens, side="right") - 1).clip(0)]
