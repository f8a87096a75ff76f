"""The few lines with which a run says what it will do."""

import os
from collections.abc import Iterator

from ralph_supervisor import __version__
from ralph_supervisor.rails.permit import Caps
from ralph_supervisor.run.night import Night
from ralph_supervisor.settings.table import Settings
from ralph_supervisor.text import counted, duration, listed

_PAYERS = {
    "subscription": "Your subscription is paying.",
    "api_key": "An API key is paying, by the token.",
    "gateway": "A gateway is paying.",
    "unknown": "Ralph cannot tell who is paying.",
}


def say_opening(night: Night, awake: bool) -> None:
    run, settings, account = night.run, night.settings, night.account
    night.log("info", "run.started", f"Ralph {__version__}, run {run.id}. {_plan(night)}")
    night.log("info", "run.checks", _checks(night))
    model = settings.model or os.environ.get("ANTHROPIC_MODEL") or "its default model"
    modes = "".join(f", {mode}" for mode in _modes(night))
    night.log("info", "run.agent", f"Agent: {run.agent}, {model}{modes}. {_PAYERS[account.payer]}")
    if variable := account.overriding_variable:
        night.notice(
            "run.key_overrides_login",
            f"{variable} IS PAYING, NOT YOUR SUBSCRIPTION: the key overrides your login. "
            f"To use the subscription, stop, run `unset {variable}` and start again.",
        )
    night.log("info", "run.caps", f"Caps: {', '.join(_caps(run.caps, settings))}.")
    if awake:
        night.log("info", "run.awake", "Keeping the machine awake. A closed lid still sleeps.")


def _plan(night: Night) -> str:
    run = night.run
    if run.from_prompt:
        return "There are no tasks, so it works from the prompt alone and progress is unknown."
    others = listed(
        [os.path.relpath(path, night.project.root) for path in night.layout.other_plans]
    )
    choice = f" (not {others}; choose with --plan)" if others else ""
    tasks = counted(run.tasks.total, "task")
    return f"Plan: {run.plan_file}{choice}, {run.tasks.open_required} of {tasks} open."


def _checks(night: Night) -> str:
    checker = night.home.checker
    if checker.passing is None:
        return "No checks yet, so tasks are unverified until there are. Name one with --check."
    return "Checks: " + "; ".join(
        f"`{result.check.command}` ({'failing now' if result.failing else 'passing'})"
        for result in checker.results
        if result.present
    )


def _modes(night: Night) -> Iterator[str]:
    settings = night.settings
    if settings.parallel > 1:
        yield f"{settings.parallel} at once"
    if settings.worktree:
        yield f"on the branch {night.home.snapshot.branch}"
    if settings.review:
        yield "reviewed"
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
