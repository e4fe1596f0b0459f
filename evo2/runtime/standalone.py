"""Runs an exported harness against an OpenAI-compatible endpoint."""

import argparse
import json
import os
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

from .chat import OWNERS, Dialect
from .contract import Model, ModelError, Task, load

EXPORT = Path(__file__).parent.parent
ATTEMPTS = 6


class Client:
    def __init__(self, base_url: str, api_key: str | None, dialect: Dialect) -> None:
        self.base_url, self.api_key, self.dialect = base_url.rstrip("/"), api_key, dialect

    def fetch(self, route: str, body: Any = None) -> Any:
        data = body and json.dumps(body).encode()
        request = urllib.request.Request(
            self.base_url + route, data, {"Content-Type": "application/json"}
        )
        if self.api_key:
            request.add_unredirected_header("Authorization", f"Bearer {self.api_key}")
        with urllib.request.urlopen(request, timeout=600) as response:
            return json.load(response)

    def send(self, request: dict[str, Any]) -> dict[str, Any]:
        if request.get("prefill") and not self.dialect.prefill:
            self.dialect.prefill = OWNERS.get(self.fetch("/models")["data"][0].get("owned_by"))
        for attempt in range(ATTEMPTS):
            body = self.dialect.body(request)
            try:
                return self.dialect.message(request, self.fetch("/chat/completions", body))
            except urllib.error.HTTPError as error:
                problem = f"HTTP {error.code}: {error.read().decode(errors='replace')[:500]}"
                if error.code < 500 and error.code not in (408, 429):
                    if self.dialect.learn(body, problem):
                        continue
                    raise ModelError(problem) from None
            except OSError as error:
                problem = str(error)
            time.sleep(0.25 * 2**attempt)
        raise ConnectionError(f"{self.base_url} did not answer: {problem}")


def solve(
    input: str,
    context: Any = None,
    *,
    base_url: str | None = None,
    model: str | None = None,
    api_key: str | None = None,
    workspace: str | None = None,
) -> str:
    """Answer one task. The harness may run shell commands only if given a `workspace`."""
    executor = json.loads((EXPORT / "executor.json").read_text(encoding="utf-8"))
    base_url = base_url or os.environ.get("OPENAI_BASE_URL")
    if not base_url:
        raise ValueError("Name the endpoint with --base-url or OPENAI_BASE_URL.")
    dialect = Dialect(model or executor["model"], executor["prefill"])
    client = Client(base_url, api_key or os.environ.get("OPENAI_API_KEY"), dialect)
    answer = load(str(EXPORT / "harness"))
    return answer(
        Task(input, context, workspace),
        Model(lambda request: client.send(executor["options"] | request)),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Answer one task with the evolved harness.")
    parser.add_argument("input", nargs="?", help="the task; default: standard input")
    parser.add_argument("--context", type=Path, help="a JSON file, which becomes task.context")
    parser.add_argument("--base-url", help="default: OPENAI_BASE_URL")
    parser.add_argument("--model", help="default: the search's executor")
    parser.add_argument("--workspace", help="let the harness run shell commands in this folder")
    args = parser.parse_args()
    try:
        answer = solve(
            sys.stdin.read().removesuffix("\n") if args.input is None else args.input,
            args.context and json.loads(args.context.read_bytes()),
            base_url=args.base_url,
            model=args.model,
            workspace=args.workspace,
        )
    except (OSError, ValueError, ModelError) as error:
        sys.exit(f"Error: {error}")
    print(answer)
