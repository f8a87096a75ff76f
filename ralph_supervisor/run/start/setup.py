"""Reading the settings and the project's files, before anything is started or changed."""

import os
from collections.abc import Mapping
from datetime import datetime, time, timedelta

from msgspec import Struct

from ralph_supervisor.agents.base import Agent
from ralph_supervisor.agents.claude.account import configured_variables
from ralph_supervisor.agents.events import Account
from ralph_supervisor.agents.registry import agent_for
from ralph_supervisor.checks.model import CheckResult
from ralph_supervisor.errors import RalphError
from ralph_supervisor.plans.queries import refuse_template
from ralph_supervisor.project import Layout, Project, find_layout
from ralph_supervisor.rails.breaker import Open
from ralph_supervisor.rails.permit import Caps
from ralph_supervisor.run.sites.papers import Papers
from ralph_supervisor.sandbox.runtime import Sandbox
from ralph_supervisor.settings.load import Loaded, load
from ralph_supervisor.settings.table import Settings
from ralph_supervisor.text import duration, one_line

DEFAULT_MAX_COST = 50.0


class Setup(Struct, frozen=True):
    loaded: Loaded
    layout: Layout
    agent: Agent
    sandbox: Sandbox | None


def read_setup(project: Project, flags: Mapping[str, str]) -> Setup:
    loaded = load(project.root, flags, os.environ)
    loaded.mask.learn(configured_variables())
    settings = loaded.settings
    layout = find_layout(project, settings)
    in_worktrees = settings.parallel > 1 or settings.worktree
    if in_worktrees and not layout.plan.is_relative_to(project.root):
        raise RalphError(f"{layout.plan}: a worktree needs its own plan. Move it into the project.")
    sandbox = Sandbox(settings, project) if settings.sandbox else None
    return Setup(loaded, layout, agent_for(settings, project), sandbox)


def require_work(papers: Papers) -> None:
    plan = papers.layout.plan
    refuse_template(papers.plan, plan)
    if not papers.plan.tasks and not papers.prompt.strip():
        raise RalphError(
            f"{plan}: has no tasks, and there is no prompt to work from. "
            "Write each task as a line like `- [ ] Add a login page`."
        )


def objection_to(result: CheckResult, settings: Settings) -> str | None:
    """Why no run starts with this result of a check."""
    command = f"The check `{one_line(result.check.command)}`"
    if result.status == "cannot_start":
        why = one_line(result.excerpt[-200:])
        return f"{command} cannot start ({why}). Fix --check or CHECK_COMMAND."
    if result.status == "timed_out":
        return (
            f"{command} did not finish in {duration(settings.check_timeout_minutes * 60)}. "
            "Raise CHECK_TIMEOUT_MINUTES, or name a quicker check with --check."
        )
    return None


def way_out_of(breaker: Open, now: datetime) -> str:
    left = duration((breaker.retry_at - now).total_seconds())
    return f"Edit the plan, the prompt or the code, wait {left}, or run `ralph --reset-circuit`."


def caps_for(settings: Settings, agent: Agent, account: Account, now: datetime) -> Caps:
    if settings.max_cost and not agent.reports_cost:
        raise RalphError(
            f"--max-cost (MAX_COST) cannot be kept: {agent.name} reports no cost. "
            "Remove it, and use --max-iterations or --until."
        )
    billed = agent.reports_cost and account.payer in ("api_key", "gateway")
    usual_cost = DEFAULT_MAX_COST if billed else 0.0
    return Caps(
        calls_per_hour=settings.max_calls_per_hour,
        tokens_per_hour=settings.max_tokens_per_hour,
        iterations=settings.max_iterations,
        cost_usd=usual_cost if settings.max_cost is None else settings.max_cost,
        deadline=None if settings.until is None else _next(settings.until, now),
        longest_wait=timedelta(hours=settings.max_wait_hours),
    )


def _next(clock_time: time, now: datetime) -> datetime:
    """By the calendar, since tomorrow may not be 24 hours away."""
    today = now.astimezone().date()
    days = (datetime.combine(today + timedelta(days), clock_time).astimezone() for days in (0, 1))
    return next(instant for instant in days if instant > now).astimezone(now.tzinfo)
