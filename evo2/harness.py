"""A version of a harness: its files, named by their content."""

import difflib
import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from evo2.errors import Evo2Error
from evo2.hashing import digest

MAX_FILES = 1000
MAX_BYTES = 16 * 2**20


def is_ignored(name: str) -> bool:
    """Hidden files, such as .env and .git, are never part of a harness."""
    return name.startswith(".") or name == "__pycache__"


@dataclass(frozen=True)
class Harness:
    files: dict[str, bytes]

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not (folder / "harness.py").is_file():
            raise Evo2Error(f"No harness.py in {folder}. `harness` must name the folder with it.")
        files: dict[str, bytes] = {}
        size = 0
        for directory, folders, names in os.walk(folder):
            folders[:] = [name for name in folders if not is_ignored(name)]
            for path in (Path(directory, name) for name in folders + names if not is_ignored(name)):
                if path.is_symlink():
                    raise Evo2Error(f"{path} is a link. Copy its target into the harness.")
                if path.is_file():
                    size += path.stat().st_size
                    if size > MAX_BYTES or len(files) == MAX_FILES:
                        raise Evo2Error(
                            f"{folder} is over a harness's limit of {MAX_FILES} files "
                            f"or {MAX_BYTES >> 20} MiB."
                        )
                    files[path.relative_to(folder).as_posix()] = path.read_bytes()
        return cls(files)

    def write(self, folder: Path) -> None:
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)

    @cached_property
    def hashes(self) -> dict[str, str]:
        return {name: hashlib.sha256(content).hexdigest() for name, content in self.files.items()}

    @cached_property
    def id(self) -> str:
        return digest(self.hashes)[:12]

    @cached_property
    def texts(self) -> dict[str, str]:
        """The files that an evolver can read and edit, harness.py first."""
        texts = {}
        for name in sorted(self.files, key=lambda name: (name != "harness.py", name)):
            with suppress(UnicodeDecodeError):
                texts[name] = self.files[name].decode("utf-8-sig").replace("\r\n", "\n")
        return texts

    def edited(self, texts: dict[str, str]) -> "Harness":
        """A copy with new text in some files, which keep their line endings."""
        files = dict(self.files)
        for name, text in texts.items():
            if text != self.texts.get(name):
                newline = "\r\n" if b"\r\n" in files.get(name, b"") else "\n"
                files[name] = text.replace("\n", newline).encode()
        return Harness(files)

    def diff(self, child: "Harness", context: int = 2) -> str:
        return "\n".join(
            line
            for name, text in child.texts.items()
            for line in difflib.unified_diff(
                self.texts.get(name, "").splitlines(),
                text.splitlines(),
                f"a/{name}",
                f"b/{name}",
                n=context,
                lineterm="",
            )
        )
