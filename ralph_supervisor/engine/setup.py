"""Reading the settings and the project's files, before anything is started or changed."""

import os
from collections.abc import Mapping
from datetime import datetime, time, timedelta
from typing import Literal

from msgspec import Struct

from ralph_supervisor.agents.base import Agent
from ralph_supervisor.agents.claude.account import configured_variables
from ralph_supervisor.agents.events import Account
from ralph_supervisor.agents.registry import agent_for
from ralph_supervisor.core.checks import CheckResult
from ralph_supervisor.core.rails import breaker, quota, session
from ralph_supervisor.core.rails.breaker import Open
from ralph_supervisor.core.rails.permit import Caps
from ralph_supervisor.core.state import Rules
from ralph_supervisor.errors import RalphError
from ralph_supervisor.files import read_text
from ralph_supervisor.git.command import succeeds
from ralph_supervisor.git.kinds import Kinds
from ralph_supervisor.git.repository import Repository
from ralph_supervisor.plans.file import PlanFile
from ralph_supervisor.plans.model import NO_PLAN, Plan, holds_stories
from ralph_supervisor.plans.queries import refuse_template, refuse_unread
from ralph_supervisor.project import Layout, Project, find_layout
from ralph_supervisor.sandbox.runtime import Sandbox
from ralph_supervisor.settings.load import Loaded, load
from ralph_supervisor.settings.table import Settings, ladder
from ralph_supervisor.text import duration, one_line

DEFAULT_MAX_COST = 50.0


class Setup(Struct, frozen=True):
    project: Project
    flags: dict[str, str]
    loaded: Loaded
    layout: Layout
    agent: Agent
    sandbox: Sandbox | None

    @property
    def settings(self) -> Settings:
        return self.loaded.settings

    @property
    def plan_file(self) -> str:
        return os.path.relpath(self.layout.plan, self.project.root)


def read_setup(project: Project, flags: Mapping[str, str]) -> Setup:
    loaded = load(project.root, flags, os.environ)
    loaded.mask.learn(configured_variables(project.root))
    settings = loaded.settings
    layout = find_layout(project, settings)
    if settings.in_place and (settings.parallel > 1 or settings.worktree):
        raise RalphError(
            "--parallel and --worktree need checkouts. Leave out --in-place (IN_PLACE)."
        )
    sandbox = Sandbox(settings, project) if settings.sandbox else None
    return Setup(project, dict(flags), loaded, layout, agent_for(settings, project), sandbox)


def read_plan_files(
    layout: Layout, settings: Settings, last: Plan | None = None
) -> tuple[Plan, str]:
    """The plan and the prompt, which must hold something to work on."""
    file, prompt = (
        PlanFile(layout.plan, settings.optional_sections),
        read_text(layout.prompt) if layout.prompt else "",
    )
    plan = file.read(last) if layout.plan.exists() else NO_PLAN
    refuse_template(plan, layout.plan)
    refuse_unread(plan, layout.plan)
    if not plan.tasks and not prompt.strip():
        raise RalphError(
            f"{layout.plan}: has no tasks, and there is no prompt to work from. "
            "Write each task as a line like `- [ ] Add a login page`."
        )
    return plan, prompt


def open_repository(project: Project) -> Repository:
    repository = Repository(project.root)
    folder = f"./{project.root.relative_to(repository.top)}"
    if project.root != repository.top and succeeds(
        repository.top, "check-ignore", "--quiet", "--", folder
    ):
        raise RalphError(
            f"{project.root}: the repository at {repository.top} ignores this folder, so no "
            "work in it could be seen or saved. Run `git init` in it, or stop ignoring it."
        )
    return repository


def rules_for(setup: Setup, kinds: Kinds, only_deliver: bool = False) -> Rules:
    settings, layout = setup.settings, setup.layout
    auto: Literal["auto", "none"] = "auto" if settings.tool in ("claude", "codex") else "none"
    usual = not holds_stories(layout.plan)
    plan_copy = kinds.name(kinds.place_of_plan(layout.plan))
    return Rules(
        breaker=breaker.Rules(
            settings.no_progress_threshold,
            settings.same_error_threshold,
            settings.output_decline_percent,
            timedelta(minutes=settings.cooldown_minutes),
        ),
        quota=quota.Rules(settings.quota_reserve, settings.allow_overage, settings.model),
        session=session.Rules(
            setup.agent.name,
            usual if settings.continue_session is None else settings.continue_session,
            timedelta(hours=settings.session_expiry_hours),
            settings.session_max_tokens,
        ),
        models=ladder(settings.model),
        efforts=ladder(settings.effort),
        agents=settings.parallel,
        review={True: "all", False: "none", None: auto}[settings.review],
        in_place=settings.in_place,
        calls_while_delivering=settings.tool != "custom" and not settings.in_place,
        only_deliver=only_deliver,
        cap_for_a_key=DEFAULT_MAX_COST if settings.max_cost is None else 0.0,
        optional_sections=settings.optional_sections,
        plan_copy="" if plan_copy == setup.plan_file else plan_copy,
        notes_name=kinds.name(min(kinds.inside(layout.notes)))
        if kinds.inside(layout.notes)
        else "",
        logs=str(setup.project.logs_dir),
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


def way_out_of(tripped: Open, now: datetime) -> str:
    left = duration((tripped.retry_at - now).total_seconds())
    return f"Edit the plan, the prompt or the code, wait {left}, or run `ralph --reset-circuit`."


def caps_for(settings: Settings, agent: Agent, account: Account, now: datetime) -> Caps:
    if settings.max_cost and not agent.reports_cost:
        raise RalphError(
            f"--max-cost (MAX_COST) cannot be kept: {agent.name} reports no cost. "
            "Remove it, and use --max-iterations or --until."
        )
    billed = agent.reports_cost and account.payer != "subscription"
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
