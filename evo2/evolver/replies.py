"""What a reply decides: its action, and the harness that it leads to."""

import re
from typing import NamedTuple

from evo2.errors import Refused
from evo2.evolver.edits import apply_edits, checked, find_edits, replace_unit
from evo2.evolver.salvage import salvage
from evo2.evolver.units import find_unit
from evo2.harness import Harness
from evo2.ledger.records import Action, Decision
from evo2.runtime.chat import TAG, strip_reasoning

MAX_REPLY = 2**20  # characters
MAX_FENCES = 400
FENCES = re.compile(r"(?m)^(?:```|<<<<<)")
ACTION = re.compile(
    r"(?im)^[-*`#> ]*(?:(?:action|decision)[*` ]*:[*` ]*(keep|revise|graft)\b[^\d\n]{0,20}(\d{0,3})"
    r"|(keep)[*`. ]*$)"
)
OPENING = re.compile(rf"(?is)\A\s*<({TAG})>.*?(?:</\1>|\Z)")
CODE = re.compile(
    r"(?ms)^<{5,9} ?SEARCH(?:(?!^<{5}).)*?^>{5,9} ?REPLACE|^(`{3,})[^`\n]*\n.*?^\1\s*$"
)


class Outcome(NamedTuple):
    action: Action
    child: Harness | None = None
    donor: Harness | None = None


def interpret(
    decision: Decision, parent: Harness, donors: list[Harness], lenient: bool = False
) -> Outcome:
    """Raises Refused if the reply is unusable. `lenient` salvages a malformed edit."""
    reply = decision.reply or ""
    if decision.finish_reason == "length":
        raise Refused("truncated: the reply hit the token limit")
    if len(reply) > MAX_REPLY:
        raise Refused(f"the reply is over {MAX_REPLY} characters")
    if len(FENCES.findall(reply)) > MAX_FENCES:
        raise Refused(f"the reply has over {MAX_FENCES} fences and SEARCH blocks")
    if decision.unit:
        return _one_unit(decision, parent, donors)
    reply = _without_reasoning(reply)
    if decision.role == "proposer":
        return Outcome("edit", _edited(parent, reply, lenient))
    stated = ACTION.findall(reply)
    actions = {(action or bare).lower() for action, _, bare in stated}
    if len(actions) > 1:
        raise Refused("ambiguous: the reply names more than one action")
    if actions == {"keep"}:
        if any(edit.old is not None for edit in find_edits(reply, parent)):
            raise Refused("ambiguous: the reply says keep, but holds an edit")
        return Outcome("keep")
    if actions != {"graft"}:
        return Outcome("revise", _edited(parent, reply, lenient))
    number = int(stated[-1][1] or len(donors) == 1)
    if not 1 <= number <= len(donors):
        raise Refused(f"a graft needs the number of one of the {len(donors)} donors shown")
    return Outcome("graft", _edited(parent, reply, lenient), donors[number - 1])


def _edited(parent: Harness, reply: str, lenient: bool) -> Harness:
    try:
        return apply_edits(parent, find_edits(reply, parent))
    except Refused:
        if lenient and (child := salvage(reply, parent)):
            return child
        raise


def _without_reasoning(reply: str) -> str:
    """Tags inside an edit are part of the edit."""

    def shield(code: re.Match[str]) -> str:
        closes, opens = (re.search(f"(?im){tag}", code[0]) for tag in (rf"^</{TAG}>", f"<{TAG}>"))
        if code[1] and closes and not opens:
            raise Refused("ambiguous: reasoning seems to end inside a code block")
        return code[0].replace("<", "\0")

    shielded = CODE.sub(shield, OPENING.sub("", reply.replace("\0", "")))
    return strip_reasoning(shielded).replace("\0", "<")


def _one_unit(decision: Decision, parent: Harness, donors: list[Harness]) -> Outcome:
    """The reply is the rest of one line. A reflector's action is read from what it wrote."""
    assert decision.unit and decision.reply is not None
    unit = find_unit(parent, *decision.unit)
    assert unit
    value = decision.reply.partition("\n")[0].strip()
    if decision.role == "reflector" and value == unit.value:
        return Outcome("keep")
    child = checked(parent, replace_unit(parent, unit, f"{unit.head} {value}"))
    if decision.role == "proposer":
        return Outcome("edit", child)
    for donor in donors:
        if (theirs := find_unit(donor, *decision.unit)) and theirs.value == value:
            return Outcome("graft", child, donor)
    return Outcome("revise", child)
