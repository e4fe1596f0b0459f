"""A unit is one top-level function or constant: the smallest thing that an edit replaces."""

import ast
import warnings
from dataclasses import dataclass

from evo2.harness import Harness

SYNTAX_ERRORS = (SyntaxError, ValueError, RecursionError, MemoryError)


@dataclass(frozen=True)
class Unit:
    file: str
    name: str
    start: int  # offsets in the file's text
    end: int
    head: str | None  # its text up to the `=` or the last `return`, if it has one
    value: str  # the expression that follows the head
    is_constant: bool


def parse(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        compile(text, "<harness>", "exec", dont_inherit=True)  # finds more errors than parsing
        return ast.parse(text)


def units_in(file: str, text: str) -> list[Unit]:
    lines = text.split("\n")
    starts = [0]
    for line in lines:
        starts.append(starts[-1] + len(line) + 1)

    def offset(line: int | None, column: int | None) -> int:
        assert line is not None
        return starts[line - 1] + len(lines[line - 1].encode()[:column].decode())

    units = []
    for node in parse(text).body:
        start, end = (
            offset(node.lineno, node.col_offset),
            offset(node.end_lineno, node.end_col_offset),
        )
        match node:
            case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name), _, ast.expr()):
                head, _, value = text[start:end].partition("=")
                units.append(Unit(file, name, start, end, head + "=", value.strip(), True))
            case ast.FunctionDef(name=name, body=[*_, last], decorator_list=decorators):
                start = starts[(decorators[0] if decorators else node).lineno - 1]
                cut = offset(last.lineno, last.col_offset) + len("return")
                prefix = text[start:cut] if isinstance(last, ast.Return) else None
                units.append(Unit(file, name, start, end, prefix, text[cut:end].strip(), False))
    names = [unit.name for unit in units]
    return [unit for unit in units if names.count(unit.name) == 1]


def units_of(harness: Harness) -> list[Unit]:
    units = []
    for file, text in harness.texts.items():
        try:
            units += units_in(file, text) if file.endswith(".py") else []
        except SYNTAX_ERRORS:
            continue
    return units


def find_unit(harness: Harness, file: str, name: str) -> Unit | None:
    return next((u for u in units_of(harness) if (u.file, u.name) == (file, name)), None)
