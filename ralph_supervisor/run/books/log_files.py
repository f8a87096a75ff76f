"""Names for the raw output of calls and checks, and the rule by which old ones are removed."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path
from secrets import token_hex

KEPT_FILES = 200  # of each kind
KEPT_BYTES = 500 * 2**20
_KINDS = ("claude_output", "check")


def log_path(folder: Path, kind: str, now: datetime) -> Path:
    return folder / f"{kind}_{now.astimezone():%Y-%m-%d_%H-%M-%S}_{token_hex(3)}.log"


def prune_logs(folder: Path, kept: int = KEPT_FILES) -> None:
    """The pattern leaves out the logs of other tools, which lack the random part."""
    for kind in _KINDS:
        with suppress(OSError):
            paths = folder.glob(f"{kind}_????-??-??_??-??-??_{'[0-9a-f]' * 6}.log")
            files = sorted(((path.stat(), path) for path in paths), key=lambda f: -f[0].st_mtime_ns)
            size = 0
            for newer, (stat, path) in enumerate(files):
                if newer >= kept or size >= KEPT_BYTES:
                    path.unlink()
                size += stat.st_size
