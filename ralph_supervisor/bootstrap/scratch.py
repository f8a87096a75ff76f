"""Running an agent or a check outside a run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ralph_supervisor.processes.guardian import guarded


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A folder for their output. If this process is killed meanwhile, they are ended too."""
    with TemporaryDirectory(prefix="ralph-") as folder, guarded(folder, Path(folder, ".killed")):
        yield Path(folder)
