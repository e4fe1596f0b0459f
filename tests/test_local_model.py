"""The in-process model, against transformers' own generation."""

import asyncio
import random
from collections import Counter

import pytest
import torch
import transformers
from scripted import SMOL

from evo2 import recipe
from evo2.errors import Rejected
from evo2.models.cpu import pack
from evo2.models.engine import Sequence, engine_for
from evo2.models.local import LocalModel, prompt_ids

TINY = {
    "vocab_size": 99,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "initializer_range": 0.3,
    "pad_token_id": 0,
}


@pytest.fixture(scope="module")
def smol():
    return LocalModel.load(recipe.Model(model=SMOL))


def chat(text, **options):
    return {"messages": [{"role": "user", "content": text}], "max_tokens": 8, **options}


def complete_all(model, requests):
    async def run():
        return await asyncio.gather(*map(model.complete, requests))

    return asyncio.run(run())


def reference(model, prompt, count, **options):
    output = model.generate(
        torch.tensor([prompt]), max_new_tokens=count, do_sample=False, **options
    )
    return output[0, len(prompt) :].tolist()


@pytest.mark.parametrize(
    ("kind", "extra"),
    [
        ("llama", {}),
        ("qwen2", {}),
        ("qwen3", {}),
        ("smollm3", {}),
        ("mistral", {"sliding_window": 5}),
        ("qwen3_5_text", {}),
    ],
)
def test_batched_replies_equal_transformers_own(kind, extra, monkeypatch):
    monkeypatch.setattr("evo2.models.engine.STEP_TOKENS", 16)
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **TINY | extra)
    model, rng = transformers.AutoModelForCausalLM.from_config(config).eval(), random.Random(0)
    shared = rng.choices(range(3, 99), k=40)
    prompts = [shared[: rng.randrange(40)] + rng.choices(range(3, 99), k=n) for n in range(1, 9)]
    engine = engine_for(model)
    sequences = [Sequence(p, 6, 0, 1, 0, 0, lambda _: False) for p in prompts + prompts[:2]]
    engine.waiting.extend(sequences)
    while not all(sequence.finish_reason for sequence in sequences):
        engine.step()
    for sequence in sequences:
        assert sequence.reply == reference(model, sequence.prompt, 6, eos_token_id=None)


@pytest.mark.parametrize("kind", ["llama", "qwen2"])  # the second has biases
def test_packed_weights_give_the_same_logits(kind):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **TINY)
    model, ids = transformers.AutoModelForCausalLM.from_config(config), torch.arange(9)[None]
    with torch.no_grad():
        for weights in model.parameters():
            weights += 0.1 * torch.randn_like(weights)
        before, size = model(ids).logits, model.num_parameters()
        pack(model)
        assert torch.allclose(model(ids).logits, before, atol=1e-4)
    assert model.num_parameters() == size and model.lm_head.weight.is_meta


def test_concurrent_requests_share_steps_and_prefixes(smol):
    requests = [chat("Answer in few words. " * 10 + f"What is {n} plus {n}?") for n in range(8)]
    sizes = []
    hook = smol.model.get_input_embeddings().register_forward_pre_hook(
        lambda _, args: sizes.append(args[0].numel())
    )
    replies = complete_all(smol, requests)
    hook.remove()
    assert len(sizes) < 16 and sum(sizes) < sum(reply.tokens for reply in replies) / 2
    assert replies[3].token_ids == reference(smol.model, prompt_ids(smol.tokenizer, requests[3]), 8)


def test_prefill_stop_and_rejections(smol):
    request = chat("What is the capital of France?", prefill="The capital of France is", stop=".")
    (reply,) = complete_all(smol, [request])
    assert (reply.text, reply.finish_reason) == (" Paris", "stop")
    for bad in (chat("word " * 9000), chat("hi", temperature=-1), chat("hi", tools=[{}])):
        with pytest.raises(Rejected):
            complete_all(smol, [bad])


def test_distinct_lines_take_untried_turns(smol):
    request = chat("Copy: x = 1 + 2", prefill="x =", stop="\n", temperature=0.1)

    def draw(**options):
        return {complete_all(smol, [request | options | {"seed": n}])[0].text for n in range(6)}

    assert len(draw()) < 3 and len(draw(distinct="x", temperature=0.5)) == 6


@pytest.mark.parametrize(
    ("top_p", "top_k", "expected"),
    [
        (1, 0, [0.2, 0.5, 0.3]),
        (1, 2, [0, 0.625, 0.375]),
        (0.7, 0, [0, 0.625, 0.375]),
        (0, 0, [0, 1, 0]),
    ],
)
def test_sampling_follows_the_distribution(top_p, top_k, expected):
    sequence = Sequence([], 9999, 1, top_p, top_k, 0, lambda _: False)
    for _ in range(2000):
        sequence.sample(torch.tensor([0.2, 0.5, 0.3]).log())
    counts = Counter(sequence.reply)
    assert [counts[token] / 2000 for token in range(3)] == pytest.approx(expected, abs=0.03)
