"""Reading people's text files, and writing files so that a crash leaves the old or the new."""

import os
from contextlib import suppress
from pathlib import Path

from ralph_supervisor.errors import RalphError

MAX_TEXT_BYTES = 10_000_000


def read_text(path: Path) -> str:
    """The file exactly as saved: line ends and a byte-order mark are kept."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise RalphError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    if len(data) > MAX_TEXT_BYTES:
        raise RalphError(f"{path}: is over the limit of 10 MB of text. Split it up.")
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise RalphError(f"{path}: line {line} is not UTF-8 text. Save it as UTF-8.") from error
    if "\0" in text:
        raise RalphError(f"{path}: holds NUL bytes, so is not UTF-8 text. Save it as UTF-8.")
    return text


def write_text(path: Path, text: str) -> None:
    """Replace the file in one step, keeping its mode.

    A link in its place is replaced, not followed: an agent may have put it there.
    """
    draft = path.with_name(f".{path.name}.{os.getpid()}.ralph-draft")
    try:
        draft.unlink(missing_ok=True)
        append_text(draft, text)
        with suppress(FileNotFoundError):
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def make_folder(path: Path) -> None:
    """With those above it, but a project that was moved or deleted is not made again."""
    for folder in (path, *path.parents):
        if folder.name == ".ralph":
            folder.mkdir(exist_ok=True)
            break
    path.mkdir(parents=True, exist_ok=True)


def append_text(path: Path, text: str) -> int:
    """Returns the file's new size. Makes the folder if it is gone, and refuses a link."""
    make_folder(path.parent)
    flags = os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW
    with os.fdopen(os.open(path, flags, 0o666), "a+b") as file:
        file.seek(max(file.tell() - 1, 0))
        torn = file.read(1) not in (b"", b"\n")  # a full disk cut the last line short
        file.write(b"\n" * torn + text.encode())
        return file.tell()
