"""What every shim runs: `main(scratch folder, program, arguments...)`."""

import os
import signal
from pathlib import Path

from ralph_supervisor.checks.shims.call import Call
from ralph_supervisor.checks.shims.cargo import cargo_test
from ralph_supervisor.checks.shims.go import go_test
from ralph_supervisor.checks.shims.rows import ROWS, run_row

# A recipe that sets PYTHONPATH for one of these drops the hooks, and its shim puts them back.
PYTHONS = ("python", "python3", "pytest", "coverage", "uv", "poetry")
RUNNERS = ("go", "cargo", *(program for row in ROWS for program in row.programs.split()))


def main(folder: str, program: str, *words: str) -> int:
    call, arguments, name = Call(Path(folder), program), list(words), Path(program).name
    command = next((word for word in words if not word.startswith(("-", "+"))), "")
    if name in PYTHONS and folder not in (path := os.environ.get("PYTHONPATH", "")):
        os.environ["PYTHONPATH"] = f"{folder}:{path}".rstrip(":")
    signal.signal(signal.SIGINT, lambda *_: None)  # the runner gets it too, and has last words
    if name in ("go", "cargo") and command == "test":
        return (go_test if name == "go" else cargo_test)(call, arguments)
    for row in ROWS:
        if row.fits(name, arguments):
            return run_row(row, call, arguments)
    return call.become(arguments)
