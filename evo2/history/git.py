"""Reads the versions of a folder from its git repository."""

import subprocess
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from evo2.errors import Evo2Error, Refused
from evo2.harness import MAX_BYTES, MAX_FILES, Harness, is_ignored

LINK = "120000"


class Commit(NamedTuple):
    sha: str
    parents: list[str]  # the nearest that touched the folder
    author: str
    message: str


class Repository:
    def __init__(self, folder: Path, private: list[Path]) -> None:
        """`private` files hold answers, so no version includes them."""
        self.private, self.today = private, Harness.read(folder).files.keys()
        self.top = folder
        self.top = Path(self._text("rev-parse", "--show-toplevel").removesuffix("\n"))
        self.blob = lru_cache(MAX_FILES)(lambda name: self._git("cat-file", "blob", name))
        self.folders = self._names(folder.resolve().relative_to(self.top.resolve()))

    def commits(self) -> list[Commit]:
        """Those that touched the folder, parents first."""
        options = "--topo-order", "--reverse", "--parents", "-z", "--format=%H%x00%P%x00%an%x00%B"
        fields = self._text("log", *options, "--", *self.folders).split("\0")[:-1]
        rows = (fields[start : start + 4] for start in range(0, len(fields), 4))
        return [Commit(sha, old.split(), author, text.strip()) for sha, old, author, text in rows]

    def harness(self, sha: str) -> Harness:
        """Raises Refused if the commit holds none."""
        for folder in self.folders:
            listing = self._text("ls-tree", "-r", "-z", "--long", sha, "--", f"{folder}/")
            entries = {
                path.removeprefix(f"{folder}/"): about.split()
                for about, path in (line.split("\t", 1) for line in listing.split("\0")[:-1])
            }
            if "harness.py" in entries:
                return self._read({k: v for k, v in entries.items() if self._belongs(folder, k)})
        raise Refused("it has no harness.py")

    def _belongs(self, folder: str, name: str) -> bool:
        """A harness may once have shared its folder with the tasks, and with copies of them."""
        shared = any(path.is_relative_to(self.top / folder) for path in self.private)
        named = any(path.name == Path(name).name for path in self.private)
        hidden = any(map(is_ignored, name.split("/")))
        return name in self.today or not (shared or named or hidden)

    def _read(self, entries: dict[str, list[str]]) -> Harness:
        if any(mode == LINK or kind != "blob" for mode, kind, _, _ in entries.values()):
            raise Refused("it holds a link or a submodule")
        if len(entries) > MAX_FILES or sum(int(entry[3]) for entry in entries.values()) > MAX_BYTES:
            raise Refused("it is too large")
        return Harness({name: self.blob(entry[2]) for name, entry in entries.items()})

    def _names(self, folder: Path) -> list[str]:
        """The folder's names through its renames, the newest first."""
        main = str(folder / "harness.py")
        paths = self._text("log", "--follow", "--name-only", "-z", "--format=", "--", main)
        older = (str(Path(path.strip("\n")).parent) for path in paths.split("\0")[:-1])
        return list(dict.fromkeys([str(folder), *older]))

    def _text(self, *arguments: str) -> str:
        return self._git(*arguments).decode(errors="replace")

    def _git(self, *arguments: str) -> bytes:
        plain = "-c", "log.showSignature=false", "-c", "log.follow=false", "--literal-pathspecs"
        done = subprocess.run(["git", *plain, *arguments], cwd=self.top, capture_output=True)
        if done.returncode:
            reason = done.stderr.decode(errors="replace").strip()
            raise Evo2Error(f"Cannot read the git history of {self.top}: {reason}")
        return done.stdout
