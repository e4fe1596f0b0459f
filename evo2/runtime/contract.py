"""The two arguments of a harness's `solve(task, model)`."""

from __future__ import annotations

import importlib
import json
import sys

from .chat import strip_reasoning

TYPE_CHECKING = False  # importing typing would slow every rollout
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Message = dict[str, Any]


class ModelError(Exception):
    """The model refused the request, for example because the prompt is too long."""


class Output(str):
    """What a command printed, standard error included."""

    returncode: int


class Task:
    def __init__(self, input: str, context: Any = None, workspace: str | None = None) -> None:
        self.input = input
        self.context = context
        self.workspace = workspace

    def run(self, command: str, timeout: float = 60) -> Output:
        """Run a shell command in the workspace. A timeout gives the return code 124."""
        import subprocess
        import tempfile

        if self.workspace is None:
            raise PermissionError("The harness runs shell commands: give it a workspace.")
        with tempfile.TemporaryFile() as log:  # a pipe would wait for background jobs
            done = subprocess.run(
                ["timeout", "--kill-after=1", str(timeout), "sh", "-c", command],
                cwd=self.workspace,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
            log.seek(0)
            output = Output(log.read().decode(errors="replace"))
        output.returncode = done.returncode
        return output


class Model:
    def __init__(self, send: Callable[[dict[str, Any]], Message]) -> None:
        self._send = send

    def __call__(self, prompt: str | list[Message], **options: Any) -> str:
        """The reply's text, without its reasoning or the prefill."""
        return strip_reasoning(self.chat(prompt, **options).get("content") or "")

    def chat(self, prompt: str | list[Message], **options: Any) -> Message:
        """The whole reply, with its tool calls."""
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        return self._send({**options, "messages": messages})


def load(folder: str) -> Callable[[Task, Model], str]:
    """Import a harness, and return its `solve` with the answer as text."""
    if folder not in sys.path:
        sys.path.insert(0, folder)
    solve = getattr(importlib.import_module("harness"), "solve", None)
    if not callable(solve):
        raise TypeError("harness.py must define solve(task, model)")

    def answer(task: Task, model: Model) -> str:
        result = solve(task, model)
        if isinstance(result, dict | list):
            return json.dumps(result, ensure_ascii=False)
        if not isinstance(result, str | int | float):
            raise TypeError(f"solve must return the answer as text, not {type(result).__name__}")
        return str(result)

    return answer
