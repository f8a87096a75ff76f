"""The shell that npm, pnpm and yarn are given for the scripts of a check."""

import json
import os
import shlex
import signal
from pathlib import Path

from ralph_supervisor.checks.chains import script_for
from ralph_supervisor.checks.detection.steps import Recipes, reader


def main(folder: str, *arguments: str) -> None:
    narrowed = json.loads(Path(folder, "request.json").read_bytes())["only"] is not None
    script = script_for(arguments[-1], Recipes(reader(Path.cwd())), Path(folder), narrowed)
    if later := os.environ.pop("RALPH_LATER", ""):
        # The file has a line for each script that failed: its exit code and its folder.
        failed = Path(later).exists() and f" {Path.cwd()}\n" in Path(later).read_text()
        note = f'echo "$? $(pwd -P)" >>{shlex.quote(later)}'
        script = f"(ralph_code={int(failed)}\n{script}) || {note}"
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv("/bin/sh", ["sh", "-c", script])
