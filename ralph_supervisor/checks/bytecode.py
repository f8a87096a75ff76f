"""Noticing Python bytecode that is out of date and looks fresh.

Python and pytest trust a cached file while the source has the same size and the same time in
whole seconds, so they miss a quick edit such as `+` to `-`.
"""

import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_NOT_SOURCE = ("node_modules", "site-packages", "target")


def has_stale_bytecode(root: Path) -> bool:
    return any(_misleads(cached) for cache in _caches(root) for cached in cache.glob("*.pyc"))


def _caches(root: Path) -> Iterator[Path]:
    folders = [str(root)]
    while folders:
        with suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                if entry.name == "__pycache__":
                    yield Path(entry.path)
                elif entry.is_dir(follow_symlinks=False) and _may_hold_a_cache(entry):
                    folders.append(entry.path)


def _may_hold_a_cache(folder: os.DirEntry[str]) -> bool:
    if folder.name.startswith(".") or folder.name in _NOT_SOURCE:
        return False
    # Two links mean no subfolder, which saves listing most of a large project's files.
    return folder.stat().st_nlink != 2


def _misleads(cached: Path) -> bool:
    with suppress(OSError):
        source = (cached.parent.parent / f"{cached.name.partition('.')[0]}.py").stat()
        if source.st_mtime_ns >= cached.stat().st_mtime_ns:
            stamp = struct.pack("<II", int(source.st_mtime) % 2**32, source.st_size % 2**32)
            with cached.open("rb") as file:
                return file.read(16)[8:] == stamp
    return False
