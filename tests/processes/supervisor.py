"""usage: supervisor.py MARK STAMP COMMAND. A guarded run of one shell command."""

import asyncio
import os
import sys
from pathlib import Path

from ralph_supervisor.processes import labels
from ralph_supervisor.processes.guardian import guarded
from ralph_supervisor.processes.running import run_process

if __name__ == "__main__":
    mark, stamp, command = sys.argv[1:]
    if mark.endswith("-unlabelled"):  # as a protected program looks on macOS
        labels.labelled, labels.labeller = lambda environment, _: environment, lambda _: None
    with guarded(mark, Path(stamp)):
        options = {"cwd": Path(), "env": os.environ, "timeout": 600, "stop": asyncio.Event()}
        ended = asyncio.run(run_process(["sh", "-c", command], on_line=print, **options))
    sys.exit(ended.code)
