"""Runs `evo2 search` in the simulated arena, and prints the true scores of what it returns.

python scripts/bench/arena.py ARENA_FOLDER --regime qa --share 0.5 [key=value ...]
"""

import argparse
import json
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean, stdev
from urllib.error import URLError
from urllib.request import urlopen

from simulator import project

from evo2.ledger.ledger import open_ledger


@contextmanager
def serve(args, seed):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = {"regime": args.regime, "seed": seed, "port": port, "latency": args.latency}
    flags = [f"--{name}={value}" for name, value in options.items()]
    with subprocess.Popen([sys.executable, "-B", args.arena / "arena.py", *flags]) as server:
        try:
            while server.poll() is None and not is_up(url := f"http://127.0.0.1:{port}"):
                time.sleep(0.05)
            yield url
        finally:
            server.kill()


def is_up(url):
    try:
        return bool(call(f"{url}/stats"))
    except URLError:
        return False


def call(url, body=None):
    with urlopen(url, body) as response:
        return json.load(response)


def measure(args, seed):
    with serve(args, seed) as url, tempfile.TemporaryDirectory() as name:
        problem, run = call(f"{url}/problem"), Path(name, "run")
        recipe = project(Path(name), problem["tasks"], f"{url}/v1", "evolver-diff-first")
        budget = int(args.share * problem["budget_tokens"])
        settings = [f"budget.tokens={budget}", f"search.seed={seed}", *args.settings]
        start = time.monotonic()
        command = [sys.executable, "-m", "evo2", "search", recipe, "--out", run, *settings]
        subprocess.run(command, check=True, capture_output=True)
        row = {"command": time.monotonic() - start} | call(f"{url}/stats")
        with open_ledger(run) as ledger:

            def truth(harness):
                return call(f"{url}/truth", ledger.harness(harness).files["harness.py"])

            row |= truth(ledger.get("best")["id"])
            start_up = row["command"] - ledger.get("hours") * 3600
            for seconds in args.at:
                leads = [x.best for x in ledger.history() if start_up + x.hours * 3600 <= seconds]
                row[f"at {seconds} s"] = truth([ledger.get("seed"), *leads][-1])["true_score"]
            prompts = ledger.db.execute(
                "SELECT role, length(body) FROM decisions JOIN requests ON request = key"
            ).fetchall()
        row["prompt_chars"] = fmean(length for _, length in prompts)
        row["reflections"] = sum(role == "reflector" for role, _ in prompts)
        return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arena", type=Path)
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--regime", default="qa")
    parser.add_argument("--share", type=float, default=0.5, help="of the regime's budget")
    parser.add_argument("--seeds", type=int, nargs=2, default=(100, 119), help="first and last")
    parser.add_argument("--latency", type=float, default=0.0)
    parser.add_argument("--at", type=int, nargs="*", default=[], help="judge the leader then too")
    args, rows = parser.parse_intermixed_args(), []
    for seed in range(args.seeds[0], args.seeds[1] + 1):
        rows.append(measure(args, seed))
        print(json.dumps({"seed": seed} | rows[-1]), flush=True)
    for name in rows[0]:
        values = [row[name] for row in rows]
        error = stdev(values) / len(values) ** 0.5 if len(values) > 1 else float("nan")
        print(f"{name}: {fmean(values):.4g} (standard error {error:.2g})")


if __name__ == "__main__":
    main()
