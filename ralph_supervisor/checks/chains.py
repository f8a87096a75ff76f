"""Running the steps of `A && B` one by one."""

import re

from ralph_supervisor.checks.detection.shell import is_linter, simple_commands

_TOKEN = r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.|&&|\|\||[<>]&|&>|<<|\[\[|\$\{[^}]*\}|."""


def steps_of(command: str) -> list[str]:
    """The whole command is one step unless only `&&` joins its parts."""
    steps, depth = [""], 0
    for token in re.findall(_TOKEN, command.strip(), re.DOTALL):
        depth += (token == "(") - (token == ")")
        if token in ("#", "`", "<<", "[[") or (not depth and token in ("||", ";", "&", "\n")):
            return [command]
        if token == "&&" and not depth:
            steps.append("")
        else:
            steps[-1] += token
    return [step.strip() for step in steps]


def without_linters(command: str) -> str:
    steps = steps_of(command)
    kept = [step for step in steps if not all(map(is_linter, simple_commands(step)))]
    return " && ".join(kept or steps)
