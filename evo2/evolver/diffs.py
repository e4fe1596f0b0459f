"""Code and diffs, as they are shown in prompts and reports."""

import re


def fenced(text: str, name: str) -> str:
    language = "python" if name.endswith(".py") else "diff" if name == "diff" else "text"
    longest = max(map(len, re.findall(r"(?m)^\s*(`+)", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}{language}\n" + text.removesuffix("\n") + f"\n{fence}"


def changed_lines(diff: str) -> str:
    return "\n".join(re.findall(r"(?m)^(?!--- a/|\+\+\+ b/)[-+].*", diff))
