"""Times evo2's own work against an endpoint that answers at once."""

import json
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

REPLY = json.dumps({"choices": [{"message": {"content": "yes"}}]}).encode()


class Instant(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(REPLY)

    do_GET = do_POST

    def log_message(self, *_: object) -> None:
        pass


def seconds(*args: object) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "evo2", *map(str, args)], check=True, capture_output=True)
    return time.perf_counter() - start


def project(folder: Path, url: str, tasks: int) -> Path:
    (folder / "harness").mkdir(exist_ok=True)
    (folder / "harness/harness.py").write_text("def solve(task, model): return model(task.input)")
    rows = (json.dumps({"input": f"question {n}", "answer": "yes"}) for n in range(tasks))
    (folder / "tasks.jsonl").write_text("\n".join(rows))
    model = {"model": "instant", "base_url": url}
    recipe = {"harness": "harness", "tasks": {"path": "tasks.jsonl", "test": 0}}
    (folder / "recipe.yaml").write_text(json.dumps(recipe | {"executor": model, "evolver": model}))
    return folder / "recipe.yaml"


def main() -> None:
    ThreadingHTTPServer.request_queue_size = 128
    server = ThreadingHTTPServer(("127.0.0.1", 0), Instant)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/v1"
    print(f"--help: {min(seconds('--help') for _ in range(5)):.2f} s")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for tasks in (50, 500):
            took = seconds("eval", project(folder, url, tasks))
            print(f"eval, {tasks} tasks: {took:.1f} s, {tasks / took:.0f} rollouts a second")
        for tasks in (2_000, 20_000):
            run = folder / str(tasks)
            took = seconds(
                "search", project(folder, url, tasks), "--out", run, "budget.proposals=100"
            )
            print(f"search, {tasks} tasks, 100 refused proposals: {took:.1f} s")
        print(f"status: {seconds('status', run):.2f} s")
        print(f"export: {seconds('export', run, '--out', folder / 'export'):.2f} s")


if __name__ == "__main__":
    main()
