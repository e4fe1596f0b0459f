"""GRPO that runs each prompt once, with gradients, however many replies it has.

A batch becomes one row: its distinct prompts, then its distinct replies. Only attention mixes
tokens, so it alone needs to know that each reply follows its own prompt. No keys are cached, so
gradient checkpointing works as ever.
"""

import logging
from typing import Any, NamedTuple

import torch
import trl
from torch.nn.utils.rnn import pad_sequence
from transformers import AttentionInterface

from evo2.models.attention import PLAIN_ATTENTION, attend, using

log = logging.getLogger("evo2")
Tokens = tuple[int, ...]


class Layout(NamedTuple):
    lengths: list[int]  # of the prompts, then of the replies
    follows: list[int]  # each reply's prompt

    @property
    def prompts(self) -> list[int]:
        return self.lengths[: -len(self.follows)]


def can_share(model: Any) -> bool:
    return model.config.model_type in PLAIN_ATTENTION and not model.config.attention_dropout


class SharedPromptTrainer(trl.GRPOTrainer):  # type: ignore[misc]
    """Replies must come from a `rollout_func`, and hold text only."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        config, self.shares = self.model.config, can_share(self.model)
        if self.shares:
            self.model.get_decoder().register_forward_hook(_drop_prompts, with_kwargs=True)
        else:
            log.warning(f"A {config.model_type} model runs its prompt again for each reply.")

    def training_step(self, *args: Any, **kwargs: Any) -> Any:
        """The backward pass needs our attention too, to recompute checkpointed layers."""
        if not self.shares:
            return super().training_step(*args, **kwargs)
        with using(self.model, "evo2_shared"):
            return super().training_step(*args, **kwargs)

    def _get_per_token_logps_and_entropies(
        self,
        model: Any,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor,
        logits_to_keep: int,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        if not self.shares:
            return super()._get_per_token_logps_and_entropies(
                model, input_ids, attention_mask, logits_to_keep, *args, **kwargs
            )
        prompts, replies = (
            _unpadded(input_ids[:, part], attention_mask[:, part])
            for part in (slice(-logits_to_keep), slice(-logits_to_keep, None))
        )
        rows = list(zip(prompts, replies, strict=True))
        distinct = list(dict.fromkeys(rows))
        inputs, layout = _packed(distinct)
        tensors = {name: input_ids.new_tensor([ids]) for name, ids in inputs.items()}
        with self.accelerator.autocast():
            output = model(**tensors, layout=layout, fused_lm_head=True)

        def by_row(scores: torch.Tensor) -> torch.Tensor:
            parts = scores[0].split([len(reply) for _, reply in distinct])  # type: ignore[no-untyped-call]
            padded = pad_sequence([parts[distinct.index(row)] for row in rows], batch_first=True)
            return torch.nn.functional.pad(padded, (0, logits_to_keep - padded.shape[1]))

        return by_row(output.log_probs), by_row(output.entropy), None


def _unpadded(ids: torch.Tensor, mask: torch.Tensor) -> list[Tokens]:
    return [
        tuple(row[kept].tolist()) for row, kept in zip(ids.cpu(), mask.cpu().bool(), strict=True)
    ]


def _packed(rows: list[tuple[Tokens, Tokens]]) -> tuple[dict[str, list[int]], Layout]:
    """A prompt's last token predicts the first of each reply, so it runs with the replies."""
    prompts = list(dict.fromkeys(prompt for prompt, _ in rows))
    parts = [(0, prompt[:-1]) for prompt in prompts]
    parts += [(len(prompt) - 1, (prompt[-1], *reply)[:-1]) for prompt, reply in rows]
    inputs = {
        "input_ids": [token for _, tokens in parts for token in tokens],
        "position_ids": [start + n for start, tokens in parts for n in range(len(tokens))],
        "shift_labels": [token for _, reply in rows for token in reply],
    }
    follows = [prompts.index(prompt) for prompt, _ in rows]
    return inputs, Layout([len(tokens) for _, tokens in parts], follows)


def _drop_prompts(_: Any, __: Any, kwargs: dict[str, Any], output: Any) -> None:
    """So that the vocabulary is scored for replies alone."""
    if layout := kwargs.get("layout"):
        output.last_hidden_state = output.last_hidden_state[:, sum(layout.prompts) :]


def _attend(
    module: Any,
    query: Any,
    key: Any,
    value: Any,
    attention_mask: None,
    *,
    layout: Layout,
    scaling: float | None = None,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    queries, keys, values = (list(x.split(layout.lengths, dim=2)) for x in (query, key, value))
    for reply, prompt in enumerate(layout.follows, len(layout.prompts)):
        for parts in (keys, values):
            parts[reply] = torch.cat([parts[prompt], parts[reply]], dim=2)
    heard = [
        attend(q, k, v, scaling, sliding_window)
        for q, k, v in zip(queries, keys, values, strict=True)
        if q.shape[2]
    ]
    return torch.cat(heard, dim=2).transpose(1, 2).contiguous(), None


AttentionInterface.register("evo2_shared", _attend)
