"""One run of the agent's command: its sandbox on one side, the relay on the other."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Any

from evo2.agent.relay import Relay, Response, refusal
from evo2.errors import Outage, Unavailable
from evo2.rollout.rollout import RUNTIME
from evo2.sandbox.bubblewrap import Sandbox
from evo2.sandbox.process import Ended, Process

RUNNER = RUNTIME._replace(module="evo2_runtime.agent")
GRACE_SECONDS = 30  # for the runner to stop the agent and hand its work over


class Session:
    def __init__(self, relay: Relay, check_budget: Callable[[], None]) -> None:
        self.relay, self.settings, self.check_budget = relay, relay.settings, check_budget
        self.calls = self.read = self.written = 0
        self.last: Response | None = None

    async def run(self, sandbox: Sandbox, files: dict[str, bytes]) -> tuple[bool, dict[str, str]]:
        """Whether the command ended well, and the text files that it wrote."""
        settings = self.settings
        job = {"command": settings.command, "model": settings.model}
        async with sandbox.start(RUNNER, files) as process:
            process.send(job | {"seconds": settings.limits.seconds, "path": _path(settings.mounts)})
            try:
                async with asyncio.TaskGroup() as calls:
                    failure, texts = await self._serve(process, calls)
            except ExceptionGroup as group:
                raise group.exceptions[0] from None
        if not texts:
            self._rule_out_an_outage(failure, process.log)
        return not failure, texts

    async def _serve(
        self, process: Process, calls: asyncio.TaskGroup
    ) -> tuple[str, dict[str, str]]:
        try:
            async with asyncio.timeout(self.settings.limits.seconds + GRACE_SECONDS):
                while "call" in (message := await process.receive()):
                    calls.create_task(self._answer(process, message))
        except (TimeoutError, Ended) as ended:
            return str(ended) or "it did not stop", {}
        finally:
            process.kill()
        files, code = message.get("files"), message.get("code")
        texts = {name: str(text) for name, text in files.items()} if isinstance(files, dict) else {}
        return f"exit code {code}" if code else "", texts

    async def _answer(self, process: Process, message: dict[str, Any]) -> None:
        limits = self.settings.limits
        self.calls += 1
        if self.calls > limits.calls or self.read + self.written >= limits.tokens:
            response = refusal(f"the limit is {limits.calls} calls or {limits.tokens} tokens")
        else:
            self.check_budget()
            response = self.last = await self.relay.forward(message.get("request"))
        self.read += response.read
        self.written += response.written
        process.send({"call": message["call"], "message": response._asdict()})

    def _rule_out_an_outage(self, failure: str, log: str) -> None:
        """An agent that never got to work has made no decision."""
        said = f"It printed: {' '.join(log.split())[-600:] or 'nothing'}"
        if self.last and self.last.status != 200:
            said = f"Its last call got HTTP {self.last.status}: {self.last.body:.400}"
            if self.last.status == 429 or self.last.status >= 500:
                raise Unavailable(f"The agent gave up. {said}")
        if not self.read and (failure or self.last):
            raise Outage(
                f"evolver.command did no work ({failure or 'exit code 0'}). {said}\n"
                "It sees only system folders and evolver.mounts."
            )


def _path(mounts: list[Path]) -> list[str]:
    folders = (mount / name for mount in mounts for name in ("bin", ".bin", ""))
    return [str(folder) for folder in folders if folder.is_dir()]
