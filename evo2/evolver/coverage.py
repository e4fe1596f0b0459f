"""Which of an edit's statements never ran."""

import ast
from collections.abc import Collection, Iterator
from contextlib import suppress
from difflib import SequenceMatcher

from evo2.evolver.units import SYNTAX_ERRORS, parse
from evo2.harness import Harness


def unrun(parent: Harness, child: Harness, ran: Collection[str]) -> list[str]:
    """Their first lines. `ran` holds FILE:LINE for each line that did."""
    found = []
    for name, text in child.texts.items():
        if not name.endswith(".py") or text == (old := parent.texts.get(name, "")):
            continue
        lines = text.split("\n")
        changes = SequenceMatcher(None, old.split("\n"), lines).get_opcodes()
        new = {n + 1 for tag, _, _, a, b in changes if tag != "equal" for n in range(a, b)}
        with suppress(*SYNTAX_ERRORS):
            for span in _unrun(parse(text), name, ran):
                if not new.isdisjoint(span):
                    found.append(f"{name}: {lines[min(new.intersection(span)) - 1].strip()}")
    return found


def _unrun(node: ast.AST, name: str, ran: Collection[str]) -> Iterator[range]:
    """The outermost statements of which no line ran."""
    for part in ast.iter_child_nodes(node):
        if not isinstance(part, ast.stmt):
            yield from _unrun(part, name, ran)
        elif not _has_no_code(part):
            span = range(part.lineno, (part.end_lineno or part.lineno) + 1)
            reached = any(f"{name}:{line}" in ran for line in span)
            yield from _unrun(part, name, ran) if reached else [span]


def _has_no_code(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Constant()) | ast.Global() | ast.Nonlocal() | ast.AnnAssign(value=None):
            return True
    return False
