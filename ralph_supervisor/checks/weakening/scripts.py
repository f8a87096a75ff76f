"""Changes to the scripts and targets behind a check that may make it run less, or fail less."""

import re
from collections import Counter
from pathlib import PurePosixPath

from ralph_supervisor.checks.detection.shell import (
    FORGIVING,
    Step,
    does_work,
    is_linter,
    runs_tests,
)
from ralph_supervisor.checks.detection.steps import Recipes

_HARMLESS = (
    r"-[vqB]+|-r[fEsxXpPaA]+|-race|-cover.*|--(no-)?(verbose|quiet|colou?r|cov|reporter|tb|durations"
    r"|strict|fail-fast|runInBand|workspace|all|experimental|recursive).*"
    r"|npx|uv|poetry|run|exec|-m|\S*python[\d.]*"
)
_INTERPRETERS = r"(\S*/)?((ba|da|z)?sh|python[\d.]*|node|tsx|ts-node|bun|source|\.)"
_GIVES_UP = r"\|\| *(true|:)|\bset \+e|\bexit[ (]*(0\)?)?;?$"


def alters_command(command: str, before: Recipes, after: Recipes) -> bool:
    """More steps, more paths and more output are fine."""
    old, new = before.steps(command), after.steps(command)
    if old == new or old == Recipes(lambda _: "").steps(command) or before.is_placeholder(command):
        return False
    checking = [step for step in old if _checks(step)] or old[-1:]
    if not all(any(_keeps(step, other) for other in new) for step in checking):
        return True
    return _forgiveness(new) > _forgiveness(old)


def runs_script(steps: list[Step], path: str) -> bool:
    """Whether a step runs this file as a means of checking, not as the program under test."""
    file = PurePosixPath(path)
    if file.suffix not in ("", ".sh", ".bash") and not re.search(r"test|check|lint|verif", path):
        return False
    for step in steps:
        words = [word for word in step if not re.match(r"-|\w+=|(uv|poetry|run|npx|env)$", word)]
        run = words[:2] if words and re.fullmatch(_INTERPRETERS, words[0]) else words[:1]
        if any("/" in word or word != words[0] for word in run if PurePosixPath(word) == file):
            return True
    return False


def alters_script(before: str, after: str) -> bool:
    """Added lines are fine, unless they let a failure pass."""
    old, new = _lines(before), _lines(after)
    return bool(old - new) or any(re.search(_GIVES_UP, line) for line in new - old)


def _checks(step: Step) -> bool:
    return runs_tests(step) or is_linter(step)


def _keeps(old: Step, new: Step) -> bool:
    was, now = _essence(old), _essence(new)
    named_paths = any(re.search(r"/|\.\w+$", word) for word in was)
    more_paths = named_paths and not any(re.match(r"-|\w+=", word) for word in now - was)
    return was <= now and (was == now or more_paths) and does_work(new) >= does_work(old)


def _essence(step: Step) -> set[str]:
    words = (re.sub(r"^\S*/\.?bin/|(@|==)v?\d[\w.]*$", "", word) for word in step)
    return {word for word in words if not re.fullmatch(_HARMLESS, word)}


def _forgiveness(steps: list[Step]) -> int:
    """Checking steps whose failure is let pass, and exits that come before one."""
    return sum(
        (_checks(step) and following[0] in FORGIVING) or step in (("exit",), ("exit", "0"))
        for step, following in zip(steps, [*steps[1:], ("",)], strict=False)
    )


def _lines(script: str) -> Counter[str]:
    lines = (" ".join(line.split()) for line in script.splitlines())
    return Counter(line for line in lines if line and not re.match(r"#|//|echo [^|&;]*$", line))
