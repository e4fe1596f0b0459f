"""An evolver outside evo2, a person or any model: prompts go out and replies come in as files."""

import asyncio
import json
import os
from pathlib import Path
from tempfile import NamedTemporaryFile

from evo2.errors import Evo2Error, OutOfBudget
from evo2.evolver.replies import MAX_REPLY
from evo2.ledger.ledger import Ledger
from evo2.ledger.records import Decision
from evo2.models.model import Reply, Request, estimate_tokens
from evo2.rollout.budget import Budget

POLL_SECONDS = 0.1
GO_ON = "Your reply has begun as below. Write only the rest of its last line."


class Inbox:
    """The driver's end. Only it writes the ledger, so replies wait in the run's folder."""

    weights = "inbox"
    can_prefill = True
    context: int | None = None
    parameters: int | None = None

    def __init__(self, budget: Budget) -> None:
        self.budget = budget

    def count(self, request: Request) -> int:
        return estimate_tokens(request["messages"])

    async def complete(self, request: Request) -> Reply:
        await self.budget.ledger.commit()  # so that `ask` finds the prompt
        while not (file := _file(self.budget.ledger, request["decision"])).exists():
            if self.budget.left("hours") <= 0:
                raise OutOfBudget("hours")
            await asyncio.sleep(POLL_SECONDS)
        message = json.loads(file.read_bytes())
        if "prefill" in request:  # as a model would go on
            message["content"] = " " + message["content"].strip().partition("\n")[0]
        return Reply(message, "stop", self.count(request), estimate_tokens(message["content"]))


def waiting(ledger: Ledger) -> list[Decision]:
    """The prompts that nobody has answered."""
    if (ledger.get("recipe")["evolver"] or {}).get("kind") != "inbox":
        raise Evo2Error("This run takes no replies. Start it with evolver.kind=inbox.")
    if (stage := ledger.get("stage")) in ledger.get("stages", {}) or not ledger.get("best"):
        return []
    asked = ledger.decisions("reply IS NULL AND role != 'merger' AND stage = ? ORDER BY id", stage)
    return [decision for decision in asked if not _file(ledger, decision.id).exists()]


def write_prompts(ledger: Ledger, folder: Path) -> list[Path]:
    paths = []
    for decision in waiting(ledger):
        folder.mkdir(parents=True, exist_ok=True)
        paths.append(folder / f"{decision.id}.prompt.md")
        request = ledger.request(decision.request)
        ending = f"\n\n{GO_ON}\n{request['prefill']}" if "prefill" in request else ""
        paths[-1].write_text(request["messages"][0]["content"] + ending, "utf-8")
    return paths


def submit(ledger: Ledger, files: list[Path], author: str) -> list[int]:
    """Each file's name starts with its prompt's number. If one is amiss, none is taken."""
    open_numbers, replies = {str(decision.id) for decision in waiting(ledger)}, {}
    for file in files:
        number = file.name.partition(".")[0]
        if file.name.endswith(".prompt.md") or not number.isdecimal():
            raise Evo2Error(f"{file} is not a reply. Name the one to 7.prompt.md 7.reply.md.")
        if number not in open_numbers:
            raise Evo2Error(f"Prompt {number} is not waiting for a reply. `evo2 ask` lists those.")
        open_numbers.remove(number)
        replies[int(number)] = _read(file)
    for id, text in replies.items():
        (target := _file(ledger, id)).parent.mkdir(exist_ok=True)
        with NamedTemporaryFile("w", dir=target.parent) as draft:
            json.dump({"role": "assistant", "name": author, "content": text}, draft)
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, target)  # appears whole, and never replaces another's reply
    return list(replies)


def _read(file: Path) -> str:
    if file.stat().st_size > MAX_REPLY:
        raise Evo2Error(f"{file} is over a reply's limit of {MAX_REPLY >> 20} MiB.")
    try:
        text = file.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise Evo2Error(f"{file} is not UTF-8. Save it as that.") from None
    if not text.strip():
        raise Evo2Error(f"{file} is empty.")
    return text


def _file(ledger: Ledger, decision: int) -> Path:
    assert ledger.folder
    return ledger.folder / "inbox" / f"{decision}.json"
