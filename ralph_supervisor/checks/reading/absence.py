"""Telling a check that had nothing to run, or could not start, from one that failed."""

import os
import re
import shutil
from itertools import dropwhile
from pathlib import Path

from ralph_supervisor.checks.detection.shell import (
    Step,
    does_work,
    is_linter,
    program_of,
    runs_tests,
)

_NOTHING_FOUND = re.compile(
    r"""(?P<python>Ran\ 0\ tests\ in\ [\d.]+s$
        | (=+\ )?(no\ tests\ ran|\d+\ (deselected|warnings?)(,\ \d+\ warnings?)?)\ in\ [\d.]+s)
    | No\ test(s|\ files)\ found(,\ exiting\ with\ code|!$)                  # jest, vitest, bun
    | Error:\ No\ test\ files\ found | \ \ 0\ passing\ \(                    # mocha
    | [#ℹ]\ tests\ 0$                                                        # node
    | \?\ +\t\S+\t\[no\ test\ files\] | ok\ +\t.*\[no\ tests\ to\ run\]      # go
    | no\ packages\ to\ (test|vet)$
    | test\ result:\ ok\.\ 0\ passed;\ 0\ failed;\ 0\ ignored                # cargo
    | error\ TS18003: | There\ are\ no\ \.py\[i\]\ files                     # tsc, mypy
    """,
    re.VERBOSE,
)
# pytest also says "no tests ran" when it crashes, so only the exit code tells.
_PYTHON_FOUND_NOTHING = (0, 5)
_TESTS_RAN = re.compile(
    r"\b[1-9]\d* (passed|failed|passing|failing|skipped|errors?)\b"
    r"|^(Ran [1-9]\d* tests?\b|[#ℹ] tests [1-9]|ok\b|PASS\b|FAIL|Traceback )"
)
# What runners add to "nothing found", and what make and the package managers add to an exit code.
_AFTERWORD = re.compile(
    r"$|OK$|NO TESTS RAN$|[#ℹ] |Run with `--passWith|In |  \S|(Pattern|include|exclude|filter):"
    r"|Tests need |Learn more |g?make(\[\d+\])?: |npm |error:? (Command|script)|info Visit|Done in "
    r"|\s*(ELIFECYCLE|WARN)"
)
_MAKE_FAILED = re.compile(r"g?make(?:\[\d+\])?: \*\*\* .* Error (\d+)$")
_NOT_FOUND = re.compile(
    r"(?:\S+: )(?:line )?(?:\d+: )?(?:exec: )?(?P<program>[^:]+): "
    r"(?:(?:command )?not found|No such file or directory|Permission denied|cannot execute.*"
    r"|.*bad interpreter.*)$"
    r"|\S*python[\d.]*: No module named (?P<module>\S+)$"
    r"|(?:error: Failed to spawn: |Command not found: |error: no such command: )`?(?P<tool>[\w.-]+)"
    r"|error: 'cargo-(?P<component>\w+)' is not installed"
)


class Absence:
    """The signs at either end of the output. In doubt, the exit code stands."""

    def __init__(self, lines: list[str]) -> None:
        self._tests_ran = False
        self._nothing: re.Match[str] | None = None  # while it is the last word
        self._missing: re.Match[str] | None = None
        self._inner_code = 0  # make has an exit code of its own
        for line in lines if len(lines) < 2000 else [*lines[:1000], *lines[-1000:]]:
            self._read(line)

    def _read(self, line: str) -> None:
        if self._tests_ran:
            return
        if nothing := _NOTHING_FOUND.match(line):
            self._nothing = nothing
            return
        if not _AFTERWORD.match(line):
            self._nothing = None
        if not self._inner_code and (failed := _MAKE_FAILED.match(line)):
            self._inner_code = int(failed[1])
        self._tests_ran = bool(_TESTS_RAN.search(line))
        self._missing = _NOT_FOUND.match(line) or self._missing

    def found_no_tests(self, code: int | None, steps: list[Step]) -> bool:
        if self._tests_ran or not self._nothing:
            return False
        if self._nothing["python"] and (self._inner_code or code) not in _PYTHON_FOUND_NOTHING:
            return False
        # Beside an empty suite there may be one that passed unseen, failed, or was never reached.
        from_first_suite = dropwhile(lambda step: not runs_tests(step), steps)
        return sum(does_work(step) and not is_linter(step) for step in from_first_suite) <= 1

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
        return (
            name if named and ((self._inner_code or code) in (126, 127) or not is_there) else None
        )
