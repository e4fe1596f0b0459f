"""What the rest of evo2 needs from a model."""

import json
from dataclasses import dataclass
from typing import Any, Protocol

Request = dict[str, Any]  # a chat completion's body without `model`; it may hold `prefill`
IN_PROCESS_OPTIONS: Request = {"max_tokens": 1024, "temperature": 0}  # the defaults
BYTES_PER_TOKEN = 3  # low for prose and code alike, so estimates run high


@dataclass(frozen=True)
class Reply:
    message: dict[str, Any]  # the content continues the prefill and does not repeat it
    finish_reason: str
    prompt_tokens: int
    completion_tokens: int
    token_ids: list[int] | None = None  # as sampled, where training needs them

    @property
    def text(self) -> str:
        return self.message.get("content") or ""

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens


class Model(Protocol):
    weights: str  # names the exact weights; stored replies are keyed by it
    context: int | None  # in tokens, where known
    parameters: int | None  # None behind an endpoint
    can_prefill: bool

    async def complete(self, request: Request) -> Reply:
        """Try once. Raises Rejected, Unavailable or Outage."""

    def count(self, request: Request) -> int:
        """The prompt's length in tokens, or an estimate on the high side."""


def estimate_tokens(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace")) // BYTES_PER_TOKEN
