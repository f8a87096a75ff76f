"""Telling a check that had nothing to run, or could not start, from one that failed."""

import os
import re
import shutil
from pathlib import Path

from ralph_supervisor.checks.steps import Step, program_of

_NOTHING_FOUND = re.compile(
    r"""Ran\ 0\ tests\ in\ [\d.]+s$                                          # unittest
    | (=+\ )?(no\ tests\ ran|\d+\ (deselected|warnings?)(,\ \d+\ warnings?)?)\ in\ [\d.]+s  # pytest
    | No\ test(s|\ files)\ found,\ exiting\ with\ code                       # jest, vitest
    | Error:\ No\ test\ files\ found | \ \ 0\ passing\ \(                    # mocha
    | [#ℹ]\ tests\ 0$                                                        # node
    | \?\ +\t\S+\t\[no\ test\ files\] | ok\ +\t.*\[no\ tests\ to\ run\]      # go
    | no\ packages\ to\ (test|vet)$
    | test\ result:\ ok\.\ 0\ passed;\ 0\ failed;\ 0\ ignored                # cargo
    | error\ TS18003: | There\ are\ no\ \.py\[i\]\ files                     # tsc, mypy
    """,
    re.VERBOSE,
)
_TESTS_RAN = re.compile(
    r"\b[1-9]\d* (passed|failed|passing|failing|skipped|errors?)\b"
    r"|^(Ran [1-9]\d* tests?\b|[#ℹ] tests [1-9]|ok\b|PASS\b|FAIL|Traceback )"
)
# What runners add to "nothing found", and what make and the package managers add to an exit code.
_AFTERWORD = re.compile(
    r"$|OK$|NO TESTS RAN$|g?make(\[\d+\])?: |npm |error (Command|script|: script)|error: script"
    r"|info Visit|\s*ELIFECYCLE|Run with `--passWith|In |  \S|Pattern: |(include|exclude|filter):"
)
_NOT_FOUND = re.compile(
    r"(?:\S+: )(?:line )?(?:\d+: )?(?:exec: )?(?P<program>[^:]+): "
    r"(?:(?:command )?not found|No such file or directory|Permission denied|cannot execute.*"
    r"|.*bad interpreter.*)$"
    r"|\S*python[\d.]*: No module named (?P<module>\S+)$"
    r"|(?:error: Failed to spawn: |Command not found: |error: no such command: )`?(?P<tool>[\w.-]+)"
    r"|error: 'cargo-(?P<component>\w+)' is not installed"
)
_RUNS_TESTS = re.compile(r"test|spec|check|jest|mocha|tox|nox")
_HOUSEKEEPING = ("cd", "echo", "printf", "rm", "mkdir", "export", "source", ".", "set")


class Absence:
    """Gathers the signs, one line of output at a time. In doubt, the exit code stands."""

    def __init__(self) -> None:
        self._tests_ran = False
        self._found_nothing = False
        self._went_on = False  # something else spoke after "nothing found"
        self._missing: re.Match[str] | None = None

    def read(self, line: str) -> None:
        if _NOTHING_FOUND.match(line):
            self._found_nothing, self._went_on = True, False
        elif self._found_nothing and not _AFTERWORD.match(line):
            self._went_on = True
        if not self._tests_ran and not _NOTHING_FOUND.match(line):
            self._tests_ran = bool(_TESTS_RAN.search(line))
            self._missing = _NOT_FOUND.match(line) or self._missing

    def found_no_tests(self, code: int | None, steps: list[Step]) -> bool:
        if self._tests_ran or not self._found_nothing:
            return False
        # Beside an empty suite there may be one that passed unseen, failed, or was never reached.
        suites = [step for step in steps if runs_tests(step)]
        return len(suites) <= 1 and (code == 0 or not self._went_on)

    def missing_program(self, code: int | None, steps: list[Step], root: Path) -> str | None:
        """What the command itself names and is not there; not what a test says is not there."""
        if self._tests_ran or not self._missing:
            return None
        name = next(filter(None, self._missing.groups()))
        if not self._missing["program"]:
            return name if any(name in step for step in steps) else None
        named = any(name == program_of(step) or ("run" in step and name in step) for step in steps)
        path = os.pathsep.join([*os.get_exec_path(), str(root / "node_modules/.bin")])
        is_there = shutil.which(root / name if "/" in name else name, path=path)
        return name if named and (code in (126, 127) or not is_there) else None


def runs_tests(step: Step) -> bool:
    program = program_of(step)
    if program in _HOUSEKEEPING or {"install", "sync"} & {*step}:
        return False
    is_script = re.search(r"\.(sh|py|[cm]?js)$", program) or program in ("sh", "bash")
    return bool(is_script or _RUNS_TESTS.search(" ".join(step)))
