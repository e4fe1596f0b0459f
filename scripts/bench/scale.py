"""Times real commands on small and large runs, against an endpoint that answers at once.

The stored part of each run is made up: 100 rollouts for each node, and every 20th node a winner.
"""

import argparse
import asyncio
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from aiohttp import web
from landscape import Landscape
from simulator import HARNESS, project

from evo2.harness import Harness
from evo2.hashing import digest
from evo2.ledger.ledger import open_ledger
from evo2.ledger.records import Decision, Pair, Result, Trace, Trial

TASKS, PROPOSALS = 2000, 300


def fill(run, nodes):
    rng = random.Random(0)
    with open_ledger(run, write=True) as ledger:
        ledger.db.execute("PRAGMA cache_size = -1000000")
        parent = ledger.get("seed")
        for node in range(nodes):
            tactics = [str(rng.randrange(10**9)) for _ in range(5)]
            child = Harness({"harness.py": HARNESS.replace("[]", json.dumps(tactics)).encode()})
            ledger.add_harness(child)
            race = []
            for task in map(str, rng.sample(range(TASKS), 100)):
                request = {"messages": [{"role": "user", "content": f"using: {tactics}\n{task}"}]}
                message = {"role": "assistant", "content": str(score := int(rng.random() < 0.3))}
                ledger.add_call(key := digest(request), request, {"message": message})
                trace = Trace(str(score), calls=[{"request": request, "message": message}])
                ledger.add_rollout(child.id, Trial(task), Result(score, key, False, 1, 9, 9), trace)
                race.append(Pair(task, 0, 0.3, score))
            made = Decision("proposer", "search 1", parent, reply="x" * 2000, child=child.id)
            made.race, made.paired, made.gain, made.cost, made.done = race, False, 0, 9, True
            if node % 20 == 0:
                parent, made.level = child.id, node / nodes
            ledger.save(made)
        ledger.set("best", {"id": parent, "score": 0.3, "gain": 0})


async def command(*args):
    """Its start, its seconds and its peak megabytes."""
    start = time.monotonic()
    line = [sys.executable, "-m", "evo2", *map(str, args)]
    with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        wait = asyncio.create_task(asyncio.to_thread(process.wait))
        peak, status = 0, Path(f"/proc/{process.pid}/status")
        while not wait.done():
            with suppress(OSError, IndexError):
                peak = int(status.read_text().split("VmHWM:")[1].split()[0])
            await asyncio.wait([wait], timeout=0.1)
    assert process.returncode == 0, line
    return start, time.monotonic() - start, peak / 1024


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nodes", type=int, nargs="*", default=[1000, 10_000])
    sizes, world, served = parser.parse_args().nodes, Landscape(0, TASKS), []

    async def chat(request):
        body = await request.json()
        served.append((time.monotonic(), body["model"]))
        answer = world.propose if body["model"] == "evolver" else world.execute
        message = {"content": answer(body["messages"][0]["content"])}
        usage = {"prompt_tokens": 6, "completion_tokens": 3}
        return web.json_response({"choices": [{"message": message}], "usage": usage})

    app = web.Application()
    app.add_routes([web.post("/chat/completions", chat)])
    await (runner := web.AppRunner(app)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    for nodes in sizes:
        with tempfile.TemporaryDirectory() as name:
            recipe = project(Path(name), world.rows, f"http://127.0.0.1:{runner.addresses[0][1]}")
            search = "search", recipe, "--out", (run := Path(name, "run"))
            await command(*search, "budget.proposals=1")
            fill(run, nodes)
            os.sync()
            _, status, _ = await command("status", run)
            served.clear()
            start, _, peak = await command(*search, f"budget.proposals={PROPOSALS}")
            rate = sum(model == "executor" for _, model in served) / (served[-1][0] - served[0][0])
            size = (run / "ledger.sqlite").stat().st_size / 2**20
            print(
                f"{nodes:,} nodes, {size:,.0f} MB on disk: status {status:.2f} s, "
                f"resume {served[0][0] - start:.1f} s, {rate:.0f} rollouts a second, {peak:.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    asyncio.run(main())
