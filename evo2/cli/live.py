"""Progress while a command runs: a live view in a terminal, plain lines elsewhere."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from evo2 import api
from evo2.errors import Evo2Error
from evo2.report import words
from evo2.report.status import brief

PLAIN_SECONDS = 30


def facts_of(status: words.Facts) -> dict[str, str]:
    best, left = status["best"], status["seconds_left"]
    return {
        "stage": status["stage"],
        "best": f"{best['score']:.3f} ({best['gain']:+.3f} over the seed)" if best else "none yet",
        "decisions": str(status["decisions"]),
        "spent": words.spending(status),
        "time left": "unknown" if left is None else f"about {timedelta(seconds=round(left))}",
    }


def view(out: Path) -> RenderableType:
    try:
        status = api.status(out)
    except Evo2Error:
        return Text("starting")
    table = Table.grid(padding=(0, 2))
    for name, value in facts_of(status).items():
        table.add_row(Text(name, "dim"), Text(value))
    latest = [
        Text(
            words.decision_line(decision),
            "dim" if decision["refusal"] else "green" if (decision["gain"] or 0) > 0 else "",
            no_wrap=True,
            overflow="ellipsis",
        )
        for decision in status["latest"]
    ]
    return Group(table, ProgressBar(1, status["progress"], width=60), "", *latest)


class Lines(logging.Handler):
    """Prints messages. Given a run, also each edit that wins, and the status now and then."""

    def __init__(self, out: Path | None) -> None:
        super().__init__()
        self.out, self.last = out, time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        decision = getattr(record, "decision", None)
        if decision is None:
            self.say(record.getMessage())
        elif self.out and decision.contends and decision.gain > 0:
            self.say(f"  {words.decision_line(brief(decision))}")
        elif self.out and time.monotonic() > self.last + PLAIN_SECONDS:
            facts = facts_of(api.status(self.out))
            self.say("  " + "; ".join(f"{name} {value}" for name, value in facts.items()))

    def say(self, line: str) -> None:
        self.last = time.monotonic()
        print(words.printable(line), file=sys.stderr, flush=True)


@contextmanager
def watching(out: Path | None) -> Iterator[None]:
    log, console = logging.getLogger("evo2"), Console(stderr=True)
    with ExitStack() as stack:
        if out and console.is_terminal:
            live = Live(
                console=console,
                get_renderable=lambda: view(out),
                refresh_per_second=1,
                transient=True,
            )
            stack.enter_context(live)
        handler = Lines(None if console.is_terminal else out)
        log.addHandler(handler)
        log.setLevel(logging.DEBUG)
        log.propagate = False
        stack.callback(log.removeHandler, handler)
        try:
            yield
        except KeyboardInterrupt:
            handler.say("Stopped. Repeat the command to resume.")
            raise
