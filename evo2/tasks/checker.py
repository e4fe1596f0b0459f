"""Runs inside the grading sandbox, with the standard library only.

The submission lives in a child process that is forked before the tests are read. The tests call
it through a pipe and get plain values back, so it cannot read them, end them early, or return an
object that equals everything.
"""

from __future__ import annotations

import ctypes
import json
import marshal
import os
import sys

TYPE_CHECKING = False  # a larger interpreter is slower to fork
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, BinaryIO

PR_SET_DUMPABLE = 4


def plain(value: Any) -> Any:
    """The same value in built-in types. Any other object keeps only its truth."""
    if isinstance(value, dict):
        return {plain(key): plain(item) for key, item in value.items()}
    for container in (list, tuple, set, frozenset):
        if isinstance(value, container):
            return container(map(plain, value))
    scalars: tuple[type, ...] = (bool, int, float, complex, str, bytes)
    for scalar in scalars:
        if isinstance(value, scalar):
            return scalar(value)
    if hasattr(value, "__next__") or isinstance(value, range | type({}.keys()) | type({}.values())):
        return list(map(plain, value))
    return ... if value else None


def send(pipe: BinaryIO, message: Any) -> None:
    pipe.write(marshal.dumps(plain(message)))
    pipe.flush()


def serve(calls: BinaryIO, results: BinaryIO) -> None:
    scope: dict[str, Any] = {"__name__": "submission"}
    scope[""] = lambda code: exec(code, scope)
    while True:
        name, args, kwargs = marshal.load(calls)
        try:
            send(results, (scope[name](*args, **kwargs), None))
        except BaseException as error:
            send(results, (None, repr(error) if name in scope else f"{name} is not defined"))


def check(job: dict[str, Any], calls: BinaryIO, results: BinaryIO) -> str | None:
    """The first failure, if any."""
    last_call = ""

    def remote(name: str) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            nonlocal last_call
            send(calls, (name, args, kwargs))
            value, error = marshal.load(results)
            if error:
                raise RuntimeError(str(error))
            last_call = f" The last call, with {args!r:.200}, returned {value!r:.200}."
            return value

        return call

    try:
        remote("")(job["setup"])
        remote("")(job["code"])
        scope: dict[str, Any] = {}
        exec(job["setup"], scope)
        exec(job["tests"], scope | {name: remote(name) for name in job["names"]})
    except AssertionError:
        return "A test failed." + last_call
    except (EOFError, BrokenPipeError):
        return "The code exited before the tests ended."
    except Exception as error:
        return f"The code failed: {error!s:.500}"
    return None


def main() -> None:
    (calls_in, calls_out), (results_in, results_out) = os.pipe(), os.pipe()
    if ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0):  # keeps the child out of our memory
        raise OSError("prctl failed")
    if os.fork() == 0:
        for stream in (0, 1, 2):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
        serve(os.fdopen(calls_in, "rb"), os.fdopen(results_out, "wb"))
    os.close(calls_in)
    os.close(results_out)
    job = json.loads(sys.stdin.readline())
    verdicts, sys.stdout = sys.stdout, sys.stderr
    failure = check(job, os.fdopen(calls_out, "wb"), os.fdopen(results_in, "rb"))
    verdict = {"passed": job["secret"]} if failure is None else {"failure": failure}
    print(json.dumps(verdict), file=verdicts, flush=True)
    os._exit(0)
