"""Naming what failed in each step: from its report, else from its text, else after the step."""

import os
from collections import Counter
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ralph_supervisor.checks.detection.shell import Step, does_work, is_linter, simple_commands
from ralph_supervisor.checks.reading.excerpt import excerpt_of
from ralph_supervisor.checks.reading.output import by_step
from ralph_supervisor.checks.reading.reports import FAILING, RanStep, Reports, only_misses_a_name
from ralph_supervisor.checks.reading.runners import Named, complaints, failing_tests
from ralph_supervisor.core.checks import MOST_NAMES, SUITE_NOT_LOADED, Check
from ralph_supervisor.text import one_line


class Failures(Struct, frozen=True):
    names: tuple[str, ...] = ()
    unresolved: tuple[str, ...] = ()
    steps: tuple[str, ...] = ()  # those that failed and named nothing
    is_chain: bool = False

    @property
    def all(self) -> tuple[str, ...]:
        """A name for the only step would make all that it names later look new."""
        return (*self.names, *(self.steps if self.is_chain else ()))[:MOST_NAMES]


def failures_of(
    check: Check, root: Path, reports: Reports, lines: list[str], narrowed: bool
) -> Failures:
    names, unresolved = [*reports.failures], [*reports.named("unresolved")]
    texts, nameless = by_step(lines), []
    complained: Counter[str] = Counter()
    outer = {step.id.rsplit(".", 2)[0] for step in reports.steps}
    explained = {step.id.rsplit(".", 2)[0] for step in reports.steps if step.failed}
    is_chain = sum(step.id not in outer and bool(_work(step)) for step in reports.steps) > 1
    for step in reports.steps:
        outcomes = reports.outcomes_in(step)
        # A run of a few passing tests fails only for what it left out, such as coverage.
        if not step.failed or outcomes & {*FAILING} or (narrowed and outcomes):
            continue
        text = texts.get(step.id, [])
        lints = check.kind in ("lint", "typecheck") or any(map(is_linter, _work(step)))
        # In a chain, that name would excuse the other steps' failures.
        tests = [
            each for each in failing_tests(text) if not is_chain or each[1] != SUITE_NOT_LOADED
        ]
        own = [*dict.fromkeys(_placed(each, step, root) for each in tests[:MOST_NAMES])]
        # Beside failing tests, lines that look like a linter's are the tests' own output.
        for each in [] if tests and not lints else complaints(text, in_any_form=lints):
            complained[name := _placed(each, step, root)] += 1
            own.append(name if complained[name] == 1 else f"{name} ({complained[name]})")
        names += own
        misses_a_name = only_misses_a_name(excerpt_of(text, ()))
        if not own and step.id not in explained:
            where = "" if step.folder == "." else f" in {step.folder}"
            nameless += (own := [f"`{one_line(step.text)}`{where}"])
            if misses_a_name and not is_chain and check.kind == "tests":
                names += (own := [SUITE_NOT_LOADED])
        unresolved += own if misses_a_name else ()
    found = Failures(tuple(dict.fromkeys(names)), (), tuple(dict.fromkeys(nameless)), is_chain)
    return replace(found, unresolved=tuple(filter({*unresolved}.__contains__, found.all)))


def _work(step: RanStep) -> list[Step]:
    return [*filter(does_work, simple_commands(step.text))]


def _placed(named: Named, step: RanStep, root: Path) -> str:
    """The same in every checkout, and another in every package."""
    here = root.resolve()
    file, rest = named[0].removeprefix("file://"), named[1].replace(f"{here}/", "")
    if file:
        return os.path.relpath(here / step.folder / file, here) + rest
    return rest if step.folder == "." else f"{step.folder}::{rest}"
