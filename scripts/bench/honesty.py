"""How often a simulated run claims a gain that is not there, and its interval covers the truth."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from statistics import fmean

from landscape import Landscape
from simulator import simulate

NULL = {"start": 0.0, "helpful": 0.0, "harmful": 0.0}  # edits move single tasks, but not the mean
GROUPED = {"tasks": 400, "groups": 20, "on_group": 0.3}  # half are test groups: about ten
WORLDS = {
    "no edit matters": NULL,
    "no edit matters, graded": NULL | {"graded": True},
    "no edit matters, about ten test groups": NULL | GROUPED,
    "some edits help": {},
    "some edits help, about ten test groups": GROUPED,
}


def run(options, seed):
    world = Landscape(seed, **options)
    status = simulate(world, "budget.proposals=15", "tasks.test=0.5", f"search.seed={seed}")
    test, truth = status["test"], world.truth(status["tactics"]) - world.truth([])
    low, high = test["interval"]
    return test["by_group"], bool(status["tactics"]), low > 0, low <= truth <= high


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    runs = parser.parse_args().runs
    with ProcessPoolExecutor() as pool:
        for name, options in WORLDS.items():
            rows = list(pool.map(partial(run, options), range(runs)))
            for general in (True, False):  # else the run says "for these groups only"
                if own := [row for row in rows if row[0] == general]:
                    covered = [row[3] for row in own if row[1]]  # a seed's own interval is exact
                    print(
                        f"{name}{', for these groups only' * (not general)}: {len(own)} runs, "
                        f"{fmean(row[2] for row in own):.1%} claim a gain; {len(covered)} return "
                        f"an edit, and {fmean(covered or [1]):.1%} of those cover the truth",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
