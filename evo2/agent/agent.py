"""Stands in for a model: gives the agent a workspace, and writes its change as a reply."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing

from evo2 import recipe
from evo2.agent.relay import Relay
from evo2.agent.session import Session
from evo2.errors import OutOfBudget
from evo2.evolver.prompts import for_an_agent
from evo2.evolver.replies import ACTION
from evo2.evolver.writing import reply_for, whole_files
from evo2.ledger.records import Decision
from evo2.models.endpoint import open_session
from evo2.models.model import Reply, Request, estimate_tokens
from evo2.rollout.evaluator import Evaluator
from evo2.sandbox.bubblewrap import Sandbox

Dossier = Callable[[Decision], dict[str, bytes]]


@asynccontextmanager
async def open_agent(
    settings: recipe.Evolver, evaluator: Evaluator, dossier: Dossier
) -> AsyncIterator["Agent"]:
    with closing(Sandbox(settings.limits, evaluator.sandbox.private, settings.mounts)) as sandbox:
        async with open_session(settings, "evolver") as session:
            yield Agent(Relay(settings, session), sandbox, evaluator, dossier)


class Agent:
    can_prefill = False
    context: int | None = None
    parameters: int | None = None

    def __init__(
        self, relay: Relay, sandbox: Sandbox, evaluator: Evaluator, dossier: Dossier
    ) -> None:
        self.relay, self.sandbox, self.dossier = relay, sandbox, dossier
        self.settings, self.ledger, self.budget = relay.settings, evaluator.ledger, evaluator.budget
        self.weights = f"command {self.settings.model}".strip()
        self.sessions: set[Session] = set()

    def count(self, request: Request) -> int:
        return estimate_tokens(request["messages"])

    async def complete(self, request: Request) -> Reply:
        (decision,) = self.ledger.decisions("id = ?", request["decision"])
        parent = self.ledger.harness(decision.parent)
        files = {f"harness/{name}": content for name, content in parent.files.items()}
        files["prompt.md"] = for_an_agent(request["messages"][0]["content"]).encode()
        self.sessions.add(session := Session(self.relay, self._check_budget))
        try:
            ended_well, texts = await session.run(self.sandbox, files | self.dossier(decision))
        except BaseException:  # with no reply, the gateway would charge nothing
            if session.read:
                self.budget.charge("evolver", *self._spent(session))
            raise
        finally:
            self.sessions.remove(session)
        message = {"role": "assistant", "name": self.weights}
        message["content"] = self._reply(decision, ended_well, texts)
        return Reply(message, "stop", session.read, session.written)

    def _reply(self, decision: Decision, ended_well: bool, texts: dict[str, str]) -> str:
        """As a model would have put it, so that it meets the same checks and can be trained on."""
        texts = {_clean(name): _clean(text) for name, text in texts.items()}
        note, parent = texts.pop("reply.md", "").strip(), self.ledger.harness(decision.parent)
        child = parent.edited({name.removeprefix("harness/"): texts[name] for name in texts})
        edited = child.texts != parent.texts
        if decision.role == "reflector" and not ACTION.search(note) and (edited or ended_well):
            note = f"{note}\nAction: {'revise' if edited else 'keep'}".lstrip()
        if not edited:
            return note
        return reply_for(parent, child, note) or f"{note}\n\n{whole_files(parent, child)}"

    def _spent(self, session: Session) -> tuple[int, float]:
        return session.read + session.written, self.settings.usd(session.read, session.written)

    def _check_budget(self) -> None:
        """Before each of an agent's calls, since one edit takes many."""
        tokens, usd = map(sum, zip(*map(self._spent, self.sessions), strict=True))
        for unit, unpaid in {"tokens": tokens, "usd": usd, "hours": 0}.items():
            if self.budget.left(unit, unpaid) <= 0:
                raise OutOfBudget(unit)


def _clean(text: str) -> str:
    return text.encode(errors="replace").decode()
