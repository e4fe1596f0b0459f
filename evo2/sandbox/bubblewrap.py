"""A fresh bubblewrap sandbox for each Python process."""

import asyncio
import os
import shutil
import signal
import sys
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from evo2.errors import Evo2Error, SandboxLost
from evo2.recipe import Limits
from evo2.sandbox.process import MIB, Process, descendants

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache")
NOBODY = 65534
START_SECONDS = 60
SHELL = ("/bin/sh", "-c", '"$@"; exit $?', "sh")  # runs a command and stays as its parent
HELP = (
    "evo2 runs harnesses only in a sandbox. It needs Linux with user namespaces and bubblewrap 0.8 "
    "or later: `apt install bubblewrap`, `dnf install bubblewrap` or "
    "`conda install -c conda-forge bubblewrap`. docs/security.md covers Ubuntu and containers."
)


class Sandbox:
    def __init__(self, limits: Limits, private: Iterable[Path] = ()) -> None:
        """`private` paths stay hidden even where they lie in a system folder."""
        bwrap = shutil.which("bwrap")
        if bwrap is None:
            raise Evo2Error(f"bwrap was not found. {HELP}")
        self.bwrap, self.limits = os.path.realpath(bwrap), limits
        self.as_root = os.geteuid() == 0
        prefix = Path(sys.base_prefix).resolve()
        self.python = prefix / "bin" / "python{}.{}".format(*sys.version_info)
        own = [] if prefix.is_relative_to("/usr") else ["bin", "lib", "lib64"]
        visible = [*map(Path, SYSTEM), *(prefix / folder for folder in own)]
        self.view: list[object] = []
        for path in filter(Path.exists, visible):
            link = path.is_symlink() and path.is_dir()
            self.view += ["--symlink", path.readlink(), path] if link else _expose(path)
        self.masks: list[object] = []
        for path in sorted({path.resolve() for path in private}, reverse=True):
            exposed = any(root in path.parents for root in visible) and path.exists()
            if exposed and path not in self.python.parents:
                hide = (
                    ["--tmpfs", path, "--remount-ro"] if path.is_dir() else ["--bind", os.devnull]
                )
                self.masks += [*hide, path]

    async def check(self) -> None:
        try:
            async with self.start("", {}):
                pass
        except SandboxLost as error:
            raise Evo2Error(f"{error} {HELP}") from None

    @asynccontextmanager
    async def start(self, code: str, mounts: dict[str, Path]) -> AsyncIterator[Process]:
        """Run Python code with read-only mounts. Leaving the block ends all that it started."""
        spawning = asyncio.create_task(self._spawn(code, mounts))
        try:
            process = await asyncio.shield(spawning)  # asyncio can hang if cancelled in a spawn
            await process.started(START_SECONDS)
            yield process
        finally:
            await (await spawning).end()

    async def _spawn(self, code: str, mounts: dict[str, Path]) -> Process:
        try:
            child = await asyncio.create_subprocess_exec(
                *self._command(f"print(flush=True)\n{code}", mounts),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
                env={},
                start_new_session=True,
                limit=self.limits.output * MIB,
            )
        except OSError as error:
            raise SandboxLost(f"The sandbox did not start: {error}.") from None

        def kill() -> None:
            """End the namespace's first process: the kernel ends the rest, and bwrap reaps."""
            if child.returncode is None:
                inside = descendants(child.pid)[3 if self.as_root else 1 :]
                with suppress(ProcessLookupError):
                    os.kill(inside[0] if inside else -child.pid, signal.SIGKILL)

        return Process(child, self.limits, kill)

    def _command(self, code: str, mounts: dict[str, Path]) -> list[str]:
        limits, disk = self.limits, self.limits.disk * MIB
        command: list[object] = []
        if self.as_root:
            # Root is exempt from the process limit, so drop to nobody first. The outer view lets
            # that user reach the files, which may lie under /root. The shell stays root, since
            # bwrap gives up the right to signal that user, which --die-with-parent needs.
            command += [self.bwrap, "--die-with-parent", *self.view, "--dir", "/tmp"]
            for source in (Path(self.bwrap), *mounts.values()):
                command += _expose(source)
            command += ["--dev", "/dev", "--bind", "/proc", "/proc", *SHELL, "/usr/bin/setpriv"]
            command += [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        command += [self.bwrap, "--unshare-all", "--unshare-user", "--disable-userns"]
        command += ["--die-with-parent", "--new-session", "--as-pid-1", "--hostname", "sandbox"]
        command += [*self.view, *self.masks, "--proc", "/proc", "--dev", "/dev"]
        for target, source in mounts.items():
            command += ["--ro-bind", source, target]
        for folder in ("/workspace", "/tmp", "/dev/shm"):
            command += ["--size", disk, "--tmpfs", folder]
        command += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/workspace"]
        environment = {
            "PATH": f"{self.python.parent}:/usr/local/bin:/usr/bin:/bin",
            "HOME": "/workspace",
            "LANG": "C.UTF-8",
            "PYTHONHASHSEED": "0",
        }
        for name, value in environment.items():
            command += ["--setenv", name, value]
        command += ["prlimit", f"--data={limits.memory * MIB}", f"--nproc={limits.processes}"]
        # The shell is process 1. bubblewrap's own would be left behind as a zombie.
        command += [f"--fsize={disk}", "--core=0", *SHELL, self.python, "-BPSs", "-c", code]
        return list(map(str, command))


def _expose(path: Path) -> list[object]:
    return ["--dir", path.parent, "--ro-bind", path, path]  # an implied parent would be private
