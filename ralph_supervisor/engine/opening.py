"""The few lines with which a run says what it will do."""

import os
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from ralph_supervisor import __version__
from ralph_supervisor.agents.events import Account
from ralph_supervisor.checks.detection.unrun import unrun_test_files
from ralph_supervisor.core.checks import NOT_LOADED, CheckResult, Report
from ralph_supervisor.core.events import Started
from ralph_supervisor.core.rails.permit import Caps
from ralph_supervisor.core.records import Run
from ralph_supervisor.engine.setup import Setup
from ralph_supervisor.plans.queries import cancelled, summarize
from ralph_supervisor.settings.table import Settings
from ralph_supervisor.text import counted, duration, listed, one_line

_STANDINGS = {"passed": "passing", "no_worse": "complaining"}
_PAYERS = {
    "subscription": "Your subscription is paying.",
    "api_key": "An API key is paying, by the token.",
    "gateway": "A gateway is paying.",
    "unknown": "Ralph cannot tell who is paying.",
}


def opening(
    setup: Setup, started: Started, account: Account, awake: bool
) -> Iterator[tuple[str, str]]:
    """Each line with its name in the log."""
    run, settings = replace(started.run, tasks=summarize(started.plan)), setup.settings
    yield "run.started", f"Ralph {__version__}, run {run.id}. {_plan(setup, run)}"
    if number := cancelled(started.plan):
        yield "run.cancelled", f"Leaving out {counted(number, 'cancelled task')}."
    yield "run.checks", _checks(started.baseline)
    model = settings.model or os.environ.get("ANTHROPIC_MODEL") or "its default model"
    modes = "".join(f", {mode}" for mode in _modes(settings))
    yield "run.agent", f"Agent: {run.agent}, {model}{modes}. {_PAYERS[account.payer]}"
    yield "run.caps", f"Caps: {', '.join(_caps(run.caps, settings))}."
    if awake:
        yield "run.awake", "Keeping the machine awake. A closed lid still sleeps."


def _plan(setup: Setup, run: Run) -> str:
    if run.from_prompt:
        return "There are no tasks, so it works from the prompt alone and progress is unknown."
    others = listed(
        [os.path.relpath(path, setup.project.root) for path in setup.layout.other_plans]
    )
    choice = f" (not {others}; choose with --plan)" if others else ""
    tasks = counted(run.tasks.total, "task")
    return f"Plan: {run.plan_file}{choice}, {run.tasks.open_required} of {tasks} open."


def _checks(baseline: Report) -> str:
    if baseline.passing is None:
        return "No checks yet, so tasks are unverified until there are. Name one with --check."
    return "Checks: " + "; ".join(
        f"{named(result)} ({_STANDINGS.get(result.status, 'failing now')})"
        for result in baseline.results
        if result.present
    )


def named(result: CheckResult) -> str:
    """A check with its folder and its number of tests."""
    folder = f" in {result.check.folder}" if result.check.folder else ""
    tests = f", {counted(result.tests, 'test')}" if result.tests else ""
    return f"`{one_line(result.check.command)}`{folder}{tests}"


def unrun_warning(paths: Iterable[str], results: Sequence[CheckResult]) -> str:
    names = (name for each in results for name in (*each.passed, *each.skipped, *each.failures))
    ran = {name.partition("::")[0].removesuffix(NOT_LOADED) for name in names}
    files = unrun_test_files(paths, ran, [each.check for each in results if each.present])
    return f"No check runs {listed(files, 5)}. Name a command that does with --check." * bool(files)


def _modes(settings: Settings) -> Iterator[str]:
    yield "in your folder" if settings.in_place else "in its own copy of your folder"
    if settings.parallel > 1:
        yield f"{settings.parallel} at once"
    if settings.worktree:
        yield "for a ralph/ branch"
    if settings.review is not None:
        yield "with every task reviewed" if settings.review else "with no reviews"
    if settings.sandbox:
        yield "in the sandbox"
    if settings.skip_permissions:
        yield "WITH NO PERMISSION CHECKS"


def _caps(caps: Caps, settings: Settings) -> Iterator[str]:
    yield f"{counted(caps.calls_per_hour, 'call')} an hour"
    if caps.tokens_per_hour:
        yield f"{counted(caps.tokens_per_hour, 'token')} an hour"
    yield f"{duration(settings.timeout_minutes * 60)} a call"
    if caps.iterations:
        yield f"{counted(caps.iterations, 'call')} in all"
    yield f"${caps.cost_usd:.2f}" if caps.cost_usd else "no cost cap"
    if caps.deadline:
        yield f"until {caps.deadline.astimezone():%a %H:%M}"
