"""One call of a runner, as its shim sees it."""

import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn


class Call:
    def __init__(self, folder: Path, program: str) -> None:
        request = json.loads((folder / "request.json").read_bytes())
        self.program, self.folder = program, folder
        # Each selected file or folder, with the names of its tests; none for all of them.
        self.only: dict[str, list[str]] | None = request["only"]
        self._added: dict[str, str] = request["added"]
        self.out = folder / "out" / f"{os.environ.get('RALPH_STEP', '0')}-{os.urandom(6).hex()}"
        self.leave("PATH")

    def leave(self, *variables: str) -> None:
        """Takes the hooks out of these variables, or out of all."""
        for name in variables or self._added:
            if rest := os.environ.pop(name, "").replace(self._added[name], "").strip(": "):
                os.environ[name] = rest

    def become(self, arguments: Sequence[str]) -> NoReturn:
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        os.execvp(self.program, [self.program, *arguments])

    def ask(self, *arguments: str) -> str:
        argv = [self.program, *arguments]
        return subprocess.run(argv, capture_output=True, errors="replace", check=False).stdout

    def run(self, arguments: Sequence[str], show: Callable[[str], str]) -> int:
        """Prints what `show` makes of each line."""
        with subprocess.Popen(
            [self.program, *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        ) as child:
            for line in child.stdout or ():
                if shown := show(line):
                    sys.stdout.buffer.write(shown.encode(errors="replace"))
                    sys.stdout.buffer.flush()
        return child.returncode

    def begin(self) -> None:
        self.leave()
        Path(f"{self.out}.jsonl").touch()

    def add(self, file: str, names: Sequence[str], outcome: str, error: str = "") -> None:
        with Path(f"{self.out}.jsonl").open("a") as report:
            report.write(json.dumps([file, names, outcome, error[:4000]]) + "\n")


def take(arguments: list[str], option: str, valued: bool = True) -> list[str]:
    """Removes each use of the options that match, and gives their values."""
    values, rest, words = [], [], iter(arguments)
    for word in words:
        name, equals, value = word.partition("=")
        if not re.fullmatch(option, name):
            rest.append(word)
        else:
            values.append(value if equals else next(words, "") if valued else name)
    arguments[:] = rest
    return values
