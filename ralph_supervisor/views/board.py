"""What the dashboard shows: the run, and each of the plan's tasks as it stands."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ralph_supervisor.core.records import ACCEPTED, Waiting
from ralph_supervisor.plans.model import Mark, Plan, Task
from ralph_supervisor.project import Project
from ralph_supervisor.store.database import Store
from ralph_supervisor.store.lock import is_live
from ralph_supervisor.views.outside import (
    edited_plan,
    masked,
    observe,
    observe_idle,
    run_plan,
    store_if_run,
)
from ralph_supervisor.views.overview import Idle, Overview, Results, results_of

_COSTS_SHOWN = 120


class Entry(NamedTuple):
    task: Task
    state: str  # "current", "parked", "flagged", a level of evidence, "optional", or the mark
    depth: int = 0


class RunBoard(Struct, frozen=True):
    overview: Overview
    results: Results
    entries: list[Entry]
    costs: list[float]  # of the latest calls
    work_left: float | None  # seconds, if the tasks to come take as long as those done

    def at(self, now: datetime) -> "RunBoard":
        return replace(self, overview=replace(self.overview, now=now))

    @property
    def seconds_left(self) -> float | None:
        phase, now = self.overview.run.phase, self.overview.now
        wait = max((phase.until - now).total_seconds(), 0) if isinstance(phase, Waiting) else 0
        return self.work_left + wait if self.work_left else None


class IdleBoard(Struct, frozen=True):
    idle: Idle
    entries: list[Entry]


Board = RunBoard | IdleBoard


def read_board(project: Project, now: datetime) -> Board:
    with store_if_run(project) as store:
        if store is None:
            idle = observe_idle(project, now)
            return IdleBoard(idle, list(_entries(idle.plan, {})))
        overview = observe(project, store, now)
        run = overview.run
        plan = _plan(project, store, overview)
        entries = list(_entries(plan and masked(project, plan), _states(store, overview)))
        results = results_of(store, run.id)
        costs = [call.cost_usd for call in store.calls(run.id, _COSTS_SHOWN) if call.loop]
    return RunBoard(overview, results, entries, costs, _work_left(overview, entries))


def signs_of_change(project: Project, board: Board) -> object:
    """Cheap to ask for, and different whenever `read_board` has something new."""
    plan_file = (
        board.overview.run.plan_file if isinstance(board, RunBoard) else board.idle.plan_file
    )
    paths = (project.root / plan_file, project.state_dir / "store.db")
    return is_live(project), [path.stat().st_mtime_ns for path in paths if path.exists()]


def _plan(project: Project, store: Store, overview: Overview) -> Plan | None:
    edited = edited_plan(project, store, overview.run) if overview.plan_changed else None
    return edited or run_plan(store, overview.run)


def _states(store: Store, overview: Overview) -> dict[str, str]:
    run = overview.run
    states: dict[str, str] = {**store.standings(run.id)}
    flagged = store.tasks(run.id, *ACCEPTED, flagged=True)
    current = run.assignments.values() if overview.live else ()
    return states | {t.key: "flagged" for t in flagged} | {a.task: "current" for a in current}


def _entries(plan: Plan | None, states: dict[str, str]) -> Iterator[Entry]:
    depths: dict[str | None, int] = {}
    for task in plan.tasks if plan else ():
        depths[task.key] = depths.get(task.parent, -1) + 1
        yield Entry(task, _state(task, states.get(task.key, "")), depths[task.key])


def _state(task: Task, recorded: str) -> str:
    """The mark has the last word: a person may have ticked or reopened the task since."""
    if task.mark is Mark.DONE:
        return recorded if recorded in (*ACCEPTED, "flagged", "current") else "done"
    if recorded in ("current", "parked") and task.mark is not Mark.CANCELLED:
        return recorded
    return "optional" if task.mark is Mark.OPEN and not task.required else task.mark.value


def _work_left(overview: Overview, entries: list[Entry]) -> float | None:
    if not (overview.live and overview.accepted):
        return None
    run = overview.run
    each = (run.time_spent.agent + run.time_spent.checks) / overview.accepted
    to_do = sum(entry.state in ("open", "current") and not entry.depth for entry in entries)
    return each * to_do / max(len(run.assignments), 1)
