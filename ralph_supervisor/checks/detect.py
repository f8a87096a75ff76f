"""The checks that a project defines, for when the user names none."""

from pathlib import Path

from ralph_supervisor.checks.model import Check
from ralph_supervisor.checks.toolchain import detect


def detect_checks(root: Path) -> list[Check]:
    return list(detect(root).checks)
