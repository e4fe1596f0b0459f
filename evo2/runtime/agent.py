"""Runs a coding agent inside the sandbox. Its model's API is a local port that leads to evo2."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from shutil import copytree

from .sandboxed import Link

GIVEN = Path("/harness")
HOME = Path("/tmp/home")
STOPPED = 124


def serve(link: Link) -> str:
    class Relay(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name.lower(): value for name, value in self.headers.items()}
            call = {"path": self.path, "headers": headers, "body": body.decode(errors="replace")}
            response = link.call(call)
            self.send_response(response["status"])
            self.send_header("Content-Type", response["type"])
            self.send_header("Content-Length", str(len(content := response["body"].encode())))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Relay)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def run(command: str, environment: dict[str, str], seconds: float) -> int:
    with open("prompt.md") as prompt:
        agent = subprocess.Popen(
            command, shell=True, stdin=prompt, env=environment, start_new_session=True
        )
    try:
        return agent.wait(seconds)
    except subprocess.TimeoutExpired:
        print(f"stopped after {seconds:g} s", file=sys.stderr)
        return STOPPED
    finally:
        with suppress(ProcessLookupError):
            os.killpg(agent.pid, signal.SIGKILL)


def changed() -> dict[str, str]:
    """The text files that differ from those given."""
    texts = {}
    for path in (Path("reply.md"), *Path("harness").rglob("*")):
        hidden = any(part.startswith(".") or part == "__pycache__" for part in path.parts)
        if path.is_file() and not hidden:
            content, given = path.read_bytes(), GIVEN / path
            if not given.is_file() or given.read_bytes() != content:
                with suppress(UnicodeDecodeError):
                    texts[str(path)] = content.decode("utf-8-sig").replace("\r\n", "\n")
    return texts


def main() -> None:
    link = Link()
    job, url = link.read(), serve(link)
    copytree(GIVEN, ".", dirs_exist_ok=True)
    HOME.mkdir()
    environment = os.environ | {
        "HOME": str(HOME),
        "PATH": ":".join([*job["path"], os.environ["PATH"]]),
        "MODEL": job["model"],
        "OPENAI_BASE_URL": f"{url}/v1",
        "OPENAI_API_KEY": "unused",
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "unused",
    }
    code = run(job["command"], environment, job["seconds"])
    link.write(code=code, files=changed())
    os._exit(0)
