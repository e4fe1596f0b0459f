"""Replies from the weights under training."""

import asyncio
from typing import Any

from evo2.errors import Evo2Error
from evo2.models.local import LocalModel, prompt_ids
from evo2.models.model import Reply, Request
from evo2.recipe import Recipe


def sample(trainer: Any, requests: list[Request]) -> list[Reply]:
    """The requests share one prompt, which either way runs once."""
    policy = LocalModel(trainer.model, trainer.processing_class, "the evolver")
    if trainer.use_vllm:
        return _from_vllm(trainer, policy, requests)

    async def complete_all() -> list[Reply]:
        return await asyncio.gather(*map(policy.complete, requests))

    trainer.model.eval()
    try:
        return asyncio.run(complete_all())
    finally:
        trainer.model.train()


def _from_vllm(trainer: Any, policy: LocalModel, requests: list[Request]) -> list[Reply]:
    prompt, count = prompt_ids(policy.tokenizer, requests[0]), len(requests)
    _, completions, *_ = trainer.vllm_generation.generate([prompt] * count, None, count)
    replies = []
    for tokens in map(list, completions):
        text = policy.tokenizer.decode([token for token in tokens if token not in policy.ends])
        reason = "stop" if tokens and tokens[-1] in policy.ends else "length"
        message = {"role": "assistant", "content": text}
        replies.append(Reply(message, reason, len(prompt), len(tokens), tokens))
    return replies


def vllm_settings(recipe: Recipe) -> dict[str, Any]:
    """For TRL. None, if replies come from the model in this process."""
    if url := recipe.need_evolver().base_url:
        server = url.removesuffix("/v1")
        return {"use_vllm": True, "vllm_mode": "server", "vllm_server_base_url": server}
    if share := recipe.train.grpo.vllm_memory:
        colocated = {
            "use_vllm": True,
            "vllm_mode": "colocate",
            "vllm_gpu_memory_utilization": share,
        }
        return colocated | {"vllm_max_model_length": recipe.need_evolver().context}
    return {}


def check_server(trainer: Any) -> None:
    """TRL would otherwise overwrite the server's weights, which the executor may share."""
    if trainer.use_vllm and trainer.vllm_mode == "server" and not trainer.vllm_generation.lora_sync:
        raise Evo2Error("The evolver's vLLM server needs --enable-lora, and no data parallelism.")
