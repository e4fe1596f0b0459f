"""The manual's commands, with the real programs. Their model is scripted: one edit, then done."""

import json
import os
import re
from pathlib import Path

import pytest
import yaml
from scripted import completion, decisions

import evo2

EDIT = "sed -i 's/LEVEL = 1/LEVEL = 4/' /workspace/harness/harness.py"
MANUAL = (Path(__file__).parents[1] / "docs/evolvers.md").read_text()
BLOCKS = [yaml.safe_load(block) for block in re.findall(r"(?s)```yaml\n(.*?)```", MANUAL)]
CLAUDE, CODEX, MINI = (block.get("evolver", block)["command"] for block in BLOCKS)
USAGE = {"input_tokens": 7, "output_tokens": 3}


def stream(*events):
    return 200, "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events).encode()


def messages(body):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
    if stop := body.get("tools") and '"tool_result"' not in json.dumps(body["messages"]):
        block = {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": EDIT})}
    message = {"id": f"msg_{bool(stop)}", "role": "assistant", "content": [], "model": "evolver"}
    ending = {"stop_reason": "tool_use" if stop else "end_turn"}
    return stream(
        {"type": "message_start", "message": message | {"usage": USAGE | {"output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 3}},
        {"type": "message_stop"},
    )


def responses(body):
    assert "web_search" not in {tool["type"] for tool in body["tools"]}
    item = {"type": "function_call", "call_id": "1", "name": "exec_command"}
    item["arguments"] = json.dumps({"cmd": EDIT})
    if any(given.get("type") == "function_call_output" for given in body["input"]):
        content = [{"type": "output_text", "text": "Done."}]
        item = {"type": "message", "role": "assistant", "content": content}
    ended = {"id": "1", "usage": USAGE | {"total_tokens": 10}}
    return stream(
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": ended},
    )


def completions(body):
    edited = body["messages"][-1]["role"] == "tool"
    command = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT" if edited else EDIT
    function = {"name": "bash", "arguments": json.dumps({"command": command})}
    calls = [{"id": "1", "type": "function", "function": function}]
    return 200, completion({"role": "assistant", "content": "", "tool_calls": calls}, "tool_calls")


@pytest.mark.parametrize(
    ("command", "model"),
    [(CLAUDE, messages), (CODEX, responses), (MINI, completions)],
    ids=["claude-code", "codex", "mini-swe-agent"],
)
def test_an_agent_wins(project, server, command, model):
    if not (mounts := os.environ.get("EVO2_AGENTS")):
        pytest.skip("set EVO2_AGENTS to the mounts with claude, codex and mini, parted by colons")
    server.evolver = model
    evolver = {"kind": "command", "command": command, "mounts": mounts.split(":")}
    status = evo2.search(project.recipe, f"evolver={json.dumps(evolver)}", out=project.out)
    (decision,) = decisions(project.out)
    assert "+LEVEL = 4" in decision.diff and status["test"]["best"] == 1
    assert decision.tokens == 10 * sum(body["model"] == "evolver" for body in server.served)
