"""Changing a person's files: all of the changes or none, and a copy of whatever is replaced."""

import os
import shutil
from contextlib import ExitStack
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Self

from ralph_supervisor.files import write_text
from ralph_supervisor.text import listed


def unused(path: Path, suffix: str = "") -> Path:
    """`path` if nothing is there, else the first free name with -2, -3... before `suffix`."""
    stem = path.name.removesuffix(suffix)
    names = (path.with_name(f"{stem}-{n}{suffix}") if n > 1 else path for n in count(1))
    return next(name for name in names if not os.path.lexists(name))


class Changes:
    """In a `with` block: if the block fails or is interrupted, every change is taken back."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.created: list[Path] = []
        self.replaced: list[Path] = []
        self.backup = unused(root / f".ralph_backup_{datetime.now().astimezone():%Y%m%d_%H%M%S}")
        self._copied: list[Path] = []
        self._undo = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure:
            self._undo.close()

    def make_folder(self, path: Path) -> None:
        if not path.is_dir():
            self.make_folder(path.parent)
            path.mkdir()
            self._undo.callback(path.rmdir)

    def claim_folder(self, path: Path) -> None:
        """Make a folder for another program to fill; taking it back removes all that it holds."""
        self.make_folder(path.parent)
        path.mkdir()
        self._undo.callback(shutil.rmtree, path)

    def add(self, path: Path, content: str | bytes, mode: int | None = None) -> None:
        """Create the file, unless one is there already."""
        if not os.path.lexists(path):
            self._create(path, content.encode() if isinstance(content, str) else content)
            if mode is not None:
                path.chmod(mode)
            self.created.append(path)

    def write(self, path: Path, text: str, mode: int | None = None) -> None:
        """Create the file, or replace it after copying it to the backup folder."""
        self.add(path, text, mode)
        if path.read_bytes() != text.encode():
            if path not in self.created:
                self.keep_copy(path)
                self.replaced.append(path)
            earlier = path.read_bytes()
            write_text(path.resolve(), text)
            self._undo.callback(path.write_bytes, earlier)

    def move(self, source: Path, target: Path) -> None:
        """Move a file or folder; what was at `target` goes to the backup folder."""
        if os.path.lexists(target):
            self.retire(target)
        self.make_folder(target.parent)
        source.rename(target)
        self._undo.callback(target.rename, source)
        if source in self.created:
            self.created.remove(source)

    def retire(self, path: Path) -> None:
        """Move a file or folder out of the project, to the backup folder."""
        self.move(path, self._place_in_backup(path))

    def keep_copy(self, path: Path) -> None:
        copy = self._place_in_backup(path)
        self._create(copy, path.read_bytes())
        shutil.copymode(path, copy)

    def names(self, paths: list[Path]) -> list[str]:
        return [os.path.relpath(path, self.root) for path in dict.fromkeys(paths)]

    def where_copies_are(self) -> str:
        """A sentence for the user; empty if nothing was replaced."""
        names = listed(self.names(self._copied))
        return f"Kept the earlier {names} in {self.backup}" if names else ""

    def _place_in_backup(self, path: Path) -> Path:
        if not self._copied:
            self._create(self.backup / ".gitignore", b"*\n")  # An agent will run `git add -A`.
        self._copied.append(path)
        inside = path.relative_to(self.root) if path.is_relative_to(self.root) else path.name
        return unused(self.backup / inside)

    def _create(self, path: Path, content: bytes) -> None:
        self.make_folder(path.parent)
        with path.open("xb") as file:
            self._undo.callback(path.unlink)
            file.write(content)
