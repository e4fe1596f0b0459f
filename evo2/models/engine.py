"""Continuous batching for a transformers model.

Each step feeds the model one flat row: a token of every reply being written, then as many waiting
prompt tokens as fit. Attention runs for each sequence on its own keys and values, so there is no
padding, and a new prompt starts from the longest prefix that an earlier one has computed.
"""

import random
from bisect import bisect_left
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import torch
from transformers import AttentionInterface

from evo2.models.attention import PLAIN_ATTENTION, attend, using
from evo2.models.distinct import Choices, choices_in

STEP_TOKENS = 512
ACTIVE_BYTES = 3 * 2**28  # keys and values of running sequences; one sequence may exceed it
KEPT_BYTES = 2**28  # and of finished ones, kept for their prefixes
PLAIN_BATCH = 16
WORTH_WAITING = 16  # tokens of a prefix that another sequence is about to compute


@dataclass(eq=False)
class Sequence:
    prompt: list[int]
    max_tokens: int
    temperature: float
    top_p: float
    top_k: int
    seed: int
    stops: Callable[[list[int]], bool]
    choices: list[Choices] | None = None  # a list collects those of each step
    reply: list[int] = field(default_factory=list)
    finish_reason: str = ""
    computed: int = 0  # tokens whose keys and values are in `cache`
    cache: torch.Tensor | None = None  # layer, key or value, 1, head, token, dimension

    def __post_init__(self) -> None:
        self.rng = random.Random(self.seed)

    def sample(self, logits: torch.Tensor) -> None:
        if self.choices is not None:
            self.choices.append(choices_in(logits))
        if self.temperature:
            logits, order = logits.float().cpu() / max(self.temperature, 1e-4), None
            if self.top_k or self.top_p < 1:
                logits, order = logits.topk(min(self.top_k or len(logits), len(logits)))
            total = logits.softmax(-1).cumsum(0)
            last = min(int(torch.searchsorted(total, self.top_p * total[-1])), len(total) - 1)
            place = torch.searchsorted(total, (1 - self.rng.random()) * total[last])
            token = int(place if order is None else order[place])
        else:
            token = int(logits.argmax())
        self.reply.append(token)
        if self.stops(self.reply):
            self.finish_reason = "stop"
        elif len(self.reply) >= self.max_tokens:
            self.finish_reason = "length"


class Engine:
    """Not thread-safe, except for appending to `waiting`."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.waiting: deque[Sequence] = deque()
        self.active: list[Sequence] = []
        self.kept: deque[Sequence] = deque()
        config = model.config.get_text_config()
        heads = config.num_attention_heads
        width = getattr(config, "head_dim", None) or config.hidden_size // heads
        self.shape = config.num_hidden_layers, getattr(config, "num_key_value_heads", heads), width
        self.token_bytes = 2 * torch.Size(self.shape).numel() * model.dtype.itemsize

    @torch.inference_mode()
    def step(self) -> list[Sequence]:
        """Advance every running sequence, and return those that have finished."""
        self._admit()
        room, spans, ids = STEP_TOKENS, [], []
        positions: list[int] = []
        for sequence in sorted(self.active, key=lambda sequence: not sequence.reply):
            start = sequence.computed
            if new := sequence.reply[-1:] or sequence.prompt[start : start + max(room, 0)]:
                spans.append((sequence, len(new)))
                ids += new
                positions += range(start, start + len(new))
                room -= len(new)
        ends = list(accumulate(length for _, length in spans))
        with using(self.model, "evo2"):
            logits = self.model(
                input_ids=self._tensor([ids]),
                position_ids=self._tensor([positions]),
                logits_to_keep=self._tensor(ends) - 1,
                use_cache=False,
                spans=spans,
            ).logits[0]
        for (sequence, length), row in zip(spans, logits, strict=True):
            sequence.computed += length
            if sequence.computed >= len(sequence.prompt):
                sequence.sample(row)
        finished = [sequence for sequence in self.active if sequence.finish_reason]
        self.active = [sequence for sequence in self.active if not sequence.finish_reason]
        for sequence in finished:
            if not any(_adds_little(sequence, other) for other in self.kept):
                self.kept.append(sequence)
        while self._bytes(self.kept) > KEPT_BYTES:
            self.kept.popleft()
        return finished

    def _admit(self) -> None:
        for _ in range(len(self.waiting)):
            unread = sum(max(len(s.prompt) - s.computed, 0) for s in self.active)
            if unread >= STEP_TOKENS or self._bytes(self.active) > ACTIVE_BYTES:
                return
            new = self.waiting[0]
            head = new.prompt[:-1]  # the last token must run, for its logits
            shared = {s: _common(head, s.prompt) for s in (*self.kept, *self.active)}
            source = max(shared, key=lambda s: min(shared[s], s.computed), default=None)
            ready = min(shared[source], source.computed) if source else 0
            if max(shared.values(), default=0) - ready > WORTH_WAITING:
                self.waiting.rotate(-1)
                continue
            layers, heads, width = self.shape
            new.cache = torch.empty(
                (layers, 2, 1, heads, len(new.prompt) + new.max_tokens, width),
                dtype=self.model.dtype,
                device=self.model.device,
            )
            if source and source.cache is not None:
                new.cache[..., :ready, :] = source.cache[..., :ready, :]
                new.computed = ready
            self.active.append(self.waiting.popleft())

    def _tensor(self, numbers: list[Any]) -> torch.Tensor:
        return torch.tensor(numbers, device=self.model.device)

    def _bytes(self, sequences: deque[Sequence] | list[Sequence]) -> int:
        return int(self.token_bytes * sum(len(s.prompt) + s.max_tokens for s in sequences))


class PlainEngine(Engine):
    """For any other architecture: padded batches, with no shared prefixes."""

    @torch.inference_mode()
    def step(self) -> list[Sequence]:
        batch = [self.waiting.popleft() for _ in range(min(len(self.waiting), PLAIN_BATCH))]
        width = max(len(sequence.prompt) for sequence in batch)
        ids = self._tensor([[0] * (width - len(s.prompt)) + s.prompt for s in batch])
        mask = self._tensor([[0] * (width - len(s.prompt)) + [1] * len(s.prompt) for s in batch])
        cache = None
        while not all(sequence.finish_reason for sequence in batch):
            output = self.model(
                input_ids=ids,
                attention_mask=mask,
                position_ids=(mask.cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :],
                past_key_values=cache,
                use_cache=True,
                logits_to_keep=1,
            )
            for sequence, logits in zip(batch, output.logits[:, -1], strict=True):
                if not sequence.finish_reason:
                    sequence.sample(logits)
            ids, cache = self._tensor([s.reply[-1:] for s in batch]), output.past_key_values
            mask = torch.cat([mask, torch.ones_like(ids)], dim=1)
        return batch


def engine_for(model: Any) -> Engine:
    usual = model.config.model_type in PLAIN_ATTENTION
    return Engine(model) if usual else PlainEngine(model)


def _common(first: list[int], second: list[int]) -> int:
    """The length of the shared prefix."""
    sizes = range(1, min(len(first), len(second)) + 1)
    return bisect_left(sizes, True, key=lambda size: first[:size] != second[:size])


def _adds_little(sequence: Sequence, other: Sequence) -> bool:
    return len(sequence.prompt) - _common(sequence.prompt, other.prompt) <= WORTH_WAITING


def _attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    spans: list[tuple[Sequence, int]],
    scaling: float | None = None,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    lengths = [length for _, length in spans]
    fresh = torch.stack([key, value]).split(lengths, dim=3)  # type: ignore[no-untyped-call]
    queries = query.split(lengths, dim=2)  # type: ignore[no-untyped-call]
    outputs = []
    for (sequence, length), new, asking in zip(spans, fresh, queries, strict=True):
        assert sequence.cache is not None
        start, end = sequence.computed, sequence.computed + length
        cache = sequence.cache[module.layer_idx].narrow(3, 0, end)
        cache.narrow(3, start, length).copy_(new)
        outputs.append(attend(asking, cache[0], cache[1], scaling, sliding_window))
    return torch.cat(outputs, dim=2).transpose(1, 2).contiguous(), None


AttentionInterface.register("evo2", _attend)
