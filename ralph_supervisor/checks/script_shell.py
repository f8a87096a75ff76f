"""The shell that npm, pnpm and yarn are given for the scripts of a check."""

import json
import os
import signal
import sys
from pathlib import Path

from ralph_supervisor.checks.chains import script_for
from ralph_supervisor.checks.detection.steps import Recipes, reader


def main(folder: str, *arguments: str) -> None:
    narrowed = json.loads(Path(folder, "request.json").read_bytes())["only"] is not None
    script = script_for(arguments[-1], Recipes(reader(Path.cwd())), Path(folder), narrowed)
    later = os.environ.pop("RALPH_LATER", "")
    event = os.environ["npm_lifecycle_event"]  # noqa: SIM112
    if later and event.startswith("post") and Path(later).exists():
        sys.exit()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    argv = ["sh", "-c", f'({script}) || : >"$0"', later] if later else ["sh", "-c", script]
    os.execv("/bin/sh", argv)
