"""What every shim runs: `main(scratch folder, program, arguments...)`."""

import os
import signal
from pathlib import Path

from ralph_supervisor.checks.shims.call import Call
from ralph_supervisor.checks.shims.cargo import cargo_test
from ralph_supervisor.checks.shims.go import go_test

# A recipe that sets PYTHONPATH for one of these drops the hooks, and its shim puts them back.
_PYTHONS = ("python", "python3", "pytest", "coverage", "uv", "poetry")
PROGRAMS = (*_PYTHONS, "go", "cargo")


def main(folder: str, program: str, *words: str) -> int:
    call, arguments = Call(Path(folder), program), list(words)
    command = next((word for word in words if not word.startswith(("-", "+"))), "")
    if program in _PYTHONS and folder not in (path := os.environ.get("PYTHONPATH", "")):
        os.environ["PYTHONPATH"] = f"{folder}:{path}".rstrip(":")
    if program in ("go", "cargo") and command == "test":
        signal.signal(signal.SIGINT, lambda *_: None)  # the runner gets it too, and has last words
        return (go_test if program == "go" else cargo_test)(call, arguments)
    return call.become(arguments)
