"""Paths as git gives them: relative, with slashes, and not always UTF-8."""

import os
import re
from collections.abc import Container, Iterable, Iterator


def quoted(path: str) -> str:
    """In git's C style, which is plain ASCII whatever the name holds."""
    escaped = re.sub(rb'[^ -~]|["\\]', lambda match: b"\\%03o" % match[0][0], os.fsencode(path))
    return f'"{escaped.decode()}"'


def shown(path: str) -> str:
    """Fit for the store and for a terminal. `unshown` gives the path back."""
    return path if path.isprintable() and not path.startswith('"') else quoted(path)


def unshown(name: str) -> str:
    if not name.startswith('"'):
        return name
    inner = name[1:-1].encode()
    return os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda match: bytes([int(match[1], 8)]), inner))


def folders_above(path: str) -> Iterator[str]:
    """Outermost first."""
    return (path[: slash.start()] for slash in re.finditer("/", path))


def covered(path: str, places: Container[str]) -> bool:
    """Whether the path is one of `places` or lies in one."""
    return path in places or any(folder in places for folder in folders_above(path))


def nul_ended(items: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{item}\0" for item in items))


def nul_split(output: str) -> Iterator[str]:
    return (item[1] for item in re.finditer("([^\0]*)\0", output))


def literal(path: str) -> str:
    """An ignore pattern for that path alone."""
    return "/" + re.sub(r"[\\*?\[]", r"\\\g<0>", path)
