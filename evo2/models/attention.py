"""Attention with no padding, for generation and for training."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import scaled_dot_product_attention

PLAIN_ATTENTION = ("llama", "mistral", "qwen2", "qwen3", "smollm3")  # all that `attend` computes


def attend(
    query: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    scaling: float | None,
    window: int | None,
) -> torch.Tensor:
    """The queries are the last tokens of one sequence. Shapes are 1, head, token, dimension."""
    length, end = query.shape[2], keys.shape[2]
    rows, mask, windowed = query, None, window is not None and window < end
    if windowed or (1 < length < end and not query.is_cuda):
        mask = query.new_ones((length, end), dtype=torch.bool).tril(end - length)
        mask = mask.triu(end - length - window + 1) if window else mask
    elif 1 < length < end:
        mask = causal_lower_right(length, end)  # a mask of its own would rule FlashAttention out
    if length == 1:  # heads that share keys go as rows of one head, which a CPU does faster
        rows = query.reshape(1, keys.shape[1], -1, keys.shape[3])
    causal = mask is None and length > 1
    heard = scaled_dot_product_attention(
        rows, keys, values, mask, is_causal=causal, scale=scaling, enable_gqa=True
    )
    return heard.reshape(query.shape)


@contextmanager
def using(model: Any, implementation: str) -> Iterator[None]:
    usual, model.config._attn_implementation = model.config._attn_implementation, implementation
    try:
        yield
    finally:
        model.config._attn_implementation = usual
