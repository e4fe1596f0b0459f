"""The outside end of a sandboxed process: JSON lines, its log, and limits on the whole tree."""

import asyncio
import json
import os
import resource
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from evo2.errors import SandboxLost
from evo2.recipe import Limits

MIB = 2**20
LOG_BYTES = 16_000
MEMORY_POLL_SECONDS = 0.5


class Ended(Exception):
    """The untrusted code stopped early or broke a limit."""


class Process:
    def __init__(
        self, child: asyncio.subprocess.Process, limits: Limits, kill: Callable[[], None]
    ) -> None:
        assert child.stdin and child.stdout and child.stderr
        self.stdin, self.stdout, self.stderr = child.stdin, child.stdout, child.stderr
        self.child, self.limits, self.kill = child, limits, kill
        self.tail = b""
        self.breach = ""
        self.logger = asyncio.create_task(self._keep_log())
        self.watchdog = asyncio.create_task(self._watch_memory())

    @property
    def log(self) -> str:
        """The end of what the process printed."""
        return self.tail.decode(errors="replace")

    async def started(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                if await self.stdout.readline():
                    return
                await asyncio.shield(self.logger)
        raise SandboxLost(f"The sandbox did not start: {self.log.strip() or 'it gave no reason'}.")

    def send(self, message: Any) -> None:
        if not self.stdin.is_closing():
            self.stdin.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> dict[str, Any]:
        try:
            line = await self.stdout.readline()
        except ValueError:
            raise Ended(f"output limit: a message over {self.limits.output} MiB") from None
        if not line:
            code = await self.child.wait()
            if code < 0 and not self.breach:  # nothing inside can signal the outer process
                raise SandboxLost(f"Signal {-code} from outside ended a sandbox.")
            raise Ended(self.breach or f"exited with code {code} before giving a result")
        with suppress(ValueError, RecursionError):
            if isinstance(message := json.loads(line), dict):
                return message
        raise Ended("wrote something other than a message to the gateway")

    async def end(self) -> None:
        """The pipes close only when the last process inside is gone."""
        self.watchdog.cancel()
        self.stdin.close()
        if not self.stdout.at_eof():
            self.kill()
        await self.stdout.read()
        await self.logger
        await self.child.wait()

    def _stop(self, breach: str) -> None:
        self.breach = self.breach or breach
        self.kill()

    async def _keep_log(self) -> None:
        total = 0
        while chunk := await self.stderr.read(MIB):
            total += len(chunk)
            self.tail = (self.tail + chunk)[-LOG_BYTES:]
            if total > self.limits.output * MIB:
                self._stop(f"output limit: printed over {self.limits.output} MiB")

    async def _watch_memory(self) -> None:
        """The kernel limits each process; this limits their sum."""
        while True:
            await asyncio.sleep(MEMORY_POLL_SECONDS)
            if _resident_bytes(self.child.pid) > self.limits.memory * MIB:
                self._stop(f"memory limit: used over {self.limits.memory} MiB")


def descendants(root: int) -> list[int]:
    """A process, then its children, then theirs."""
    pids = [root]
    for pid in pids:
        with suppress(OSError):  # it has just ended
            for thread in os.listdir(f"/proc/{pid}/task"):
                pids += map(int, _words(f"/proc/{pid}/task/{thread}/children"))
    return pids


def _resident_bytes(root: int) -> int:
    pages = 0
    for pid in descendants(root):
        with suppress(OSError):
            pages += int(_words(f"/proc/{pid}/statm")[1])
    return pages * resource.getpagesize()


def _words(path: str) -> list[bytes]:
    with open(path, "rb", buffering=0) as file:
        return file.readall().split()
