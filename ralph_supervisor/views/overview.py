"""How a project's run stands at one moment: the facts behind every view, in bounded queries."""

from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct

from ralph_supervisor.core.ending import End
from ralph_supervisor.core.rails.breaker import Breaker
from ralph_supervisor.core.rails.permit import Caps
from ralph_supervisor.core.rails.rate_limit import HOUR
from ralph_supervisor.core.records import ACCEPTED, Run, TaskRecord
from ralph_supervisor.plans.model import Plan, Summary
from ralph_supervisor.project import Project
from ralph_supervisor.store.database import Store

MOST_SHOWN = 8


class Usage(Struct, frozen=True):
    """Of the hourly caps."""

    calls: int
    tokens: int
    next_reset: datetime  # when the oldest of these calls stops counting


class Overview(Struct, frozen=True, kw_only=True):
    root: Path
    now: datetime
    run: Run
    breaker: Breaker
    usage: Usage
    evidence: dict[str, int] = {}  # the plan's accepted tasks, by level
    crashed: bool = False
    plan_changed: bool = False  # since the run; `run.tasks` then counts the file as it is now

    @property
    def status(self) -> str:
        if isinstance(self.run.phase, End):
            return self.run.phase.status
        return "crashed" if self.crashed else tag(self.run.phase)

    @property
    def live(self) -> bool:
        return not self.crashed and not isinstance(self.run.phase, End)

    @property
    def accepted(self) -> int:
        return sum(self.evidence.values())

    @property
    def seconds(self) -> float:
        """How long the run has lasted."""
        return ((self.now if self.live else self.run.updated) - self.run.started).total_seconds()


class Idle(Struct):
    """A project in which Ralph has never run."""

    root: Path
    now: datetime
    caps: Caps = Caps(0)
    plan_file: str = ""
    plan: Plan | None = None
    tasks: Summary = Summary()
    problem: str = ""  # what would keep a run from starting


class Results(Struct, frozen=True):
    """What became of a run's tasks: those that need a person in numbers, and the latest few."""

    parked: int
    flagged: int
    last_accepted: list[TaskRecord]
    last_parked: list[TaskRecord]
    last_flagged: list[TaskRecord]


def tag(state: Struct) -> str:
    """The name under which a phase or a state of the breaker is known outside."""
    return str(state.__struct_config__.tag)


def awaits_merge(run: Run) -> bool:
    """Release 1.0.0 left a --worktree run's work, and its plan, on a branch to merge by hand."""
    return run.worktree and (run.branch or "").startswith("ralph/night-")


def overview_of(project: Project, store: Store, run: Run, now: datetime) -> Overview:
    calls, tokens, first = store.last_hour(now)
    next_reset = now if first is None else datetime.fromtimestamp(first, UTC) + HOUR
    usage = Usage(calls, tokens, next_reset)
    return Overview(
        root=project.root,
        now=now,
        run=run,
        breaker=store.memory().breaker,
        usage=usage,
        evidence=evidence_of(store, run.id),
    )


def evidence_of(store: Store, run_id: int) -> dict[str, int]:
    """The strongest first."""
    totals = Counter[str]()
    for standing, kind, _, number in store.counts(run_id):
        totals[standing] += number * (kind == "task")
    return {level: totals[level] for level in ACCEPTED if totals[level]}


def results_of(store: Store, run_id: int) -> Results:
    parked, flagged = 0, 0
    for standing, _, has_flags, number in store.counts(run_id):
        parked += number * (standing == "parked")
        flagged += number * has_flags
    accepted = store.tasks(run_id, *ACCEPTED, last=MOST_SHOWN)
    return Results(
        parked=parked,
        flagged=flagged,
        last_accepted=[task for task in accepted if task.kind == "task"],
        last_parked=store.tasks(run_id, "parked", last=MOST_SHOWN),
        last_flagged=store.tasks(run_id, flagged=True, last=MOST_SHOWN) if flagged else [],
    )
