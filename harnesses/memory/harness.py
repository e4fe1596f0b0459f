"""Answer a question about a long conversation from the turns that best match it."""

import re

TOP_K = 4
MAX_TOKENS = 32
INSTRUCTION = "Answer the question about the conversation in a few words."


def words(text):
    return set(re.findall(r"\w+", text.lower()))


def relevance(turn, question):
    return len(words(turn["text"]) & words(question))


def show(turn):
    return f"{turn['speaker']}: {turn['text']}"


def build_prompt(excerpt, question):
    return f"{INSTRUCTION}\n\n{excerpt}\n\nQuestion: {question}"


def solve(task, model):
    turns = sorted(task.context, key=lambda turn: -relevance(turn, task.input))
    excerpt = "\n".join(show(turn) for turn in turns[:TOP_K])
    reply = model(build_prompt(excerpt, task.input), max_tokens=MAX_TOKENS, temperature=0)
    return reply.strip()
