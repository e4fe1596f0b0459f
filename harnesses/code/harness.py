"""Ask for a Python solution and return the code in the reply."""

import re

MAX_TOKENS = 512
INSTRUCTION = "Solve this problem in Python. Reply with the complete code in one code block."


def build_prompt(problem):
    return f"{INSTRUCTION}\n\n{problem}"


def extract_code(reply):
    block = re.search(r"```(?:python)?\n(.*?)```", reply, re.DOTALL)
    return block[1] if block else reply


def solve(task, model):
    reply = model(build_prompt(task.input), max_tokens=MAX_TOKENS, temperature=0)
    return extract_code(reply)
