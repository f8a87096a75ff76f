"""A check, and what running it showed."""

from typing import Literal

from msgspec import Struct

# "absent": a placeholder script, no tests found, or a detected command not installed yet
Status = Literal["passed", "failed", "timed_out", "cannot_start", "absent"]


class Check(Struct, frozen=True):
    kind: Literal["tests", "typecheck", "lint", "verify"]
    command: str
    detected: bool = False


class CheckResult(Struct, frozen=True, omit_defaults=True):
    check: Check
    status: Status
    failures: tuple[str, ...] = ()  # the failing tests, by name
    excerpt: str = ""  # the part of the output that names the failure
    log: str = ""  # where the whole output is
    seconds: float = 0.0
    bodies: tuple[tuple[str, str], ...] = ()  # failing tests, each with a digest of its body
    empty: bool = False  # absent for want of anything to check, not of a program

    @property
    def present(self) -> bool:
        return self.status != "absent"

    @property
    def failing(self) -> bool:
        return self.status not in ("passed", "absent")
