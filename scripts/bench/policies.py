"""The true score that each policy reaches in simulated worlds, on two million tokens."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from statistics import fmean, stdev

from landscape import Landscape
from simulator import simulate

from evo2.search.policies import POLICIES

WORLDS = {
    "pass or fail": {},
    "graded": {"graded": True},
    "20 tasks": {"tasks": 20},
    "20,000 tasks": {"tasks": 20_000},
}


def run(options, settings, seed):
    world = Landscape(seed, **options)
    status = simulate(world, "budget.tokens=2000000", f"search.seed={seed}", *settings)
    return world.truth(status["tactics"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    seeds = range(parser.parse_args().seeds)
    variants = [f"search.policy={name}" for name in POLICIES] + ["search.graft=false"]
    print("| variant |", " | ".join(WORLDS), "|")
    with ProcessPoolExecutor() as pool:
        for variant in variants:
            scores = [list(pool.map(partial(run, w, [variant]), seeds)) for w in WORLDS.values()]
            cells = (f"{fmean(s):.3f} ± {stdev(s) / len(s) ** 0.5:.3f}" for s in scores)
            print(f"| `{variant}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
