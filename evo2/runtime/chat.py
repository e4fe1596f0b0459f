"""How servers of the chat completions API differ."""

from __future__ import annotations

import re

TYPE_CHECKING = False  # importing typing would slow every rollout
if TYPE_CHECKING:
    from typing import Any

TAG = "(?:think|thinking|thought|reasoning)"
OWNERS = {"vllm": "vllm", "llamacpp": "llama.cpp"}  # `owned_by` in /models, for those that prefill
OPTIONAL = ("temperature", "top_p", "presence_penalty", "frequency_penalty", "seed")


def strip_reasoning(text: str) -> str:
    """Drop reasoning blocks, also an unclosed one or one that the chat template opened."""
    if "<" not in text:
        return text
    text = re.sub(rf"(?ims)^[ \t]*<({TAG})>.*?(?:</\1>\s*|\Z)", "", text)
    return re.split(rf"(?im)^</{TAG}>\s*|</{TAG}>[ \t\r]*$\s*", text)[-1]


class Dialect:
    """Turns requests into what one server accepts, and its replies back."""

    def __init__(self, model: str, prefill: str | None) -> None:
        self.model = model
        self.prefill = prefill
        self.unsupported: set[str] = set()

    def body(self, request: dict[str, Any]) -> dict[str, Any]:
        body = {**request, "model": self.model}
        if prefill := body.pop("prefill", None):
            if not self.prefill:
                raise ValueError("this endpoint cannot prefill a reply")
            body["messages"] = [*body["messages"], {"role": "assistant", "content": prefill}]
            if self.prefill == "vllm":
                body |= {"continue_final_message": True, "add_generation_prompt": False}
        if "max_tokens" in self.unsupported and "max_tokens" in body:
            body["max_completion_tokens"] = body["max_tokens"]
        return {key: value for key, value in body.items() if key not in self.unsupported}

    def learn(self, body: dict[str, Any], error: str) -> bool:
        """Note an option that a reasoning model turned down. True if a retry will differ."""
        if re.search("(?i)unsupported|not support", error):
            for option in ("max_tokens", *OPTIONAL):
                if option in body and re.search(rf"\b{option}\b", error):
                    self.unsupported.add(option)
                    return True
        return False

    def message(self, request: dict[str, Any], response: Any) -> dict[str, Any]:
        message: dict[str, Any] = response["choices"][0]["message"]
        if self.prefill == "llama.cpp" and request.get("prefill"):  # it repeats the prefill
            message["content"] = (message["content"] or "").removeprefix(request["prefill"])
        return message
