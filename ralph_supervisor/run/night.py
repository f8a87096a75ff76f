"""Everything that one run works with."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from ralph_supervisor.agents.base import Agent
from ralph_supervisor.agents.events import Account
from ralph_supervisor.checks.model import Check, CheckResult
from ralph_supervisor.checks.runner import run_check
from ralph_supervisor.masking import Mask
from ralph_supervisor.plans.model import Task
from ralph_supervisor.project import Layout, Project
from ralph_supervisor.rails import breaker
from ralph_supervisor.rails.backoff import Backoff
from ralph_supervisor.run.books.disk_room import require_room
from ralph_supervisor.run.books.journal import Journal, Level
from ralph_supervisor.run.books.ledger import Ledger
from ralph_supervisor.run.books.log_files import log_path
from ralph_supervisor.run.clock import Clock
from ralph_supervisor.run.notices.notifier import Notifier
from ralph_supervisor.run.sites.checker import Checker
from ralph_supervisor.run.sites.papers import Papers
from ralph_supervisor.run.sites.site import Site
from ralph_supervisor.run.steering.state import Steering
from ralph_supervisor.sandbox.runtime import Sandbox
from ralph_supervisor.settings.table import Settings
from ralph_supervisor.store.accounts import QuotaFile
from ralph_supervisor.store.records import Memory, Problem, Run, TaskRecord
from ralph_supervisor.text import one_line
from ralph_supervisor.views.files import ViewFiles
from ralph_supervisor.views.status import headline
from ralph_supervisor.workspace.tree import Workspace

_MOST_PROBLEMS = 10
_MOST_NOTICES = 50


@dataclass(kw_only=True)
class Night:
    project: Project
    layout: Layout  # in the project itself
    settings: Settings
    mask: Mask
    agent: Agent
    account: Account
    sandbox: Sandbox | None
    quota: QuotaFile
    clock: Clock
    journal: Journal
    ledger: Ledger
    views: ViewFiles
    notifier: Notifier
    steering: Steering
    ready: Callable[[], None]  # lets go of whoever waits for a detached run to be under way
    resumed: bool
    home: Site = field(init=False)  # where accepted work ends up
    home_lock: asyncio.Lock = field(default_factory=asyncio.Lock)  # for each change to home
    landing: asyncio.Lock = field(default_factory=asyncio.Lock)  # lanes land one at a time
    lanes: list[Site] = field(default_factory=list)  # with --parallel
    backoff: Backoff | None = None
    announced_wait: datetime | None = None  # the end of the last wait that was notified
    begun: bool = False  # the start was not refused
    last_look: tuple[int, str, list[str]] | None = None  # the call, the tree and the proofs

    @property
    def run(self) -> Run:
        return self.ledger.run

    @property
    def memory(self) -> Memory:
        return self.ledger.memory

    @property
    def sites(self) -> list[Site]:
        return [self.home, *self.lanes]

    @property
    def in_hand(self) -> dict[str, TaskRecord]:
        return {site.record.key: site.record for site in self.sites if site.record}

    @property
    def breaker_rules(self) -> breaker.Rules:
        settings = self.settings
        return breaker.Rules(
            settings.no_progress_threshold,
            settings.same_error_threshold,
            settings.output_decline_percent,
            timedelta(minutes=settings.cooldown_minutes),
        )

    def record_of(self, task: Task) -> TaskRecord:
        return self.in_hand.get(task.key) or self.ledger.record(task.key, task.name)

    def save(self) -> None:
        steering = self.steering
        self.run.pending = "stops" if steering.end else "pauses" if steering.paused else ""
        if flight := self.memory.in_flight:
            written = self.home.papers.written or flight.plan_written
            self.memory.in_flight = replace(flight, plan_written=written)
        self.ledger.save(None if flight else self.home)

    async def open_site(self, number: int, workspace: Workspace, papers: Papers) -> Site:
        run_here = partial(self.run_check, workspace.root)
        checker = Checker(workspace.root, self.settings.check_command, run_here, self._left_out)
        return Site(number, workspace, papers, checker, await asyncio.to_thread(workspace.snapshot))

    async def run_check(self, root: Path, check: Check) -> CheckResult:
        # The agent must be able to read the output, but a start that is refused leaves no trace.
        logs = root / ".ralph/logs" if self.begun else self.project.state_dir / "logs"
        result = await run_check(
            check,
            root,
            timeout=self.settings.check_timeout_minutes * 60,
            stop=self.steering.abort,
            log=log_path(logs, "check", self.clock.now()),
            mask=self.mask,
            confine=self.sandbox.confine if self.sandbox else None,
        )
        if self.sandbox:
            self.sandbox.tidy(root)
        self.run.time_spent.checks += result.seconds
        self.steering.check()
        if result.failing:
            require_room(self.project)
        return result

    async def catch_up(self) -> None:
        """Take in the user's edits at home. The checks take time, so the plan is read last too."""
        self.reread(self.home)
        await self.home.catch_up()
        self.reread(self.home)

    def reread(self, site: Site) -> None:
        for sentence in site.papers.reread(self.project.logs_dir):
            self.notice("file.restored", sentence, site)
            site.remarks.append(sentence)

    def log(self, level: Level, event: str, message: str, site: Site | None = None) -> None:
        self.journal.log(level, event, message, site.number if site else 0)
        if level in ("warning", "error"):
            problem = Problem(self.clock.now(), one_line(self.mask(message), 300))
            self.run.problems = [*self.run.problems, problem][-_MOST_PROBLEMS:]

    def notice(self, event: str, message: str, site: Site | None = None) -> None:
        """Something for the morning report as well as the log."""
        self.log("warning", event, message, site)
        message = one_line(message, 1000)
        if message not in self.run.notices and len(self.run.notices) < _MOST_NOTICES:
            self.run.notices.append(message)

    def _left_out(self, check: Check) -> None:
        self.notice("check.left_out", f"`{check.command}` already fails, so it is not a check.")

    def notify(self) -> None:
        if self.settings.notify or self.settings.notify_urls:
            self.notifier.send(*headline(self.project, self.ledger.store))
