"""The long form of the morning, for this run or an earlier one."""

from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct
from msgspec.structs import asdict, replace

from ralph_supervisor.core.ending import End
from ralph_supervisor.core.records import Accepted, CallRecord, TaskRecord
from ralph_supervisor.errors import RalphError
from ralph_supervisor.plans.model import Task
from ralph_supervisor.plans.queries import is_owed
from ralph_supervisor.project import Project
from ralph_supervisor.store.database import Store
from ralph_supervisor.views import account
from ralph_supervisor.views.document import Block, Fact, Facts, Heading, Paragraph, Verbatim
from ralph_supervisor.views.fields import fields_of
from ralph_supervisor.views.outside import masked, observe, run_plan
from ralph_supervisor.views.overview import Overview, evidence_of
from ralph_supervisor.views.task_record import record_blocks, record_fields
from ralph_supervisor.views.wording import clock, dollars

_MOST_OPEN = 20
# These describe the project at present, and so say nothing of a run.
_NOT_OF_THE_RUN = ("circuit", "calls_made_this_hour", "tokens_used_this_hour", "next_reset")


class Report(Struct, frozen=True):
    overview: Overview
    tasks: list[TaskRecord]
    calls: list[CallRecord]
    still_open: list[Task]  # known only of the latest run


def report_on(project: Project, store: Store, run_id: int | None, now: datetime) -> Report:
    latest = observe(project, store, now)
    run = store.run(run_id) if (run_id or 0) <= latest.run.id else None
    if run is None:
        raise RalphError(f"There is no run {run_id} here. Name one from 1 to {latest.run.id}.")
    is_latest = run.id == latest.run.id
    if is_latest:
        run = replace(latest.run, tasks=run.tasks)
    crashed = not isinstance(run.phase, End) and (latest.crashed or not is_latest)
    evidence = evidence_of(store, run.id)
    overview = replace(latest, run=run, evidence=evidence, crashed=crashed, plan_changed=False)
    plan = run_plan(store, run) if is_latest else None
    tasks = masked(project, plan).tasks if plan else ()
    still_open = list(filter(is_owed, tasks))
    return Report(overview, store.tasks(run.id), store.calls(run.id), still_open)


def report_blocks(report: Report) -> Iterator[Block]:
    overview, run = report.overview, report.overview.run
    yield Heading(1, f"{overview.root.name}: run {run.id}, {run.started.astimezone():%Y-%m-%d}")
    yield Paragraph(account.answer(overview))
    yield Facts(_summary(report))
    if needs := account.needs(
        overview, report.tasks, [task for task in report.tasks if task.flags], most=200
    ):
        yield Heading(2, "Needs you")
        yield Facts([_need(need) for need in needs])
    for result in run.checks:
        if result.failing and result.excerpt.strip():
            yield from (Heading(2, f"Failing: {result.check.command}"), Verbatim(result.excerpt))
    yield from _records("Done", [t for t in report.tasks if isinstance(t.state, Accepted)])
    yield from _records("Not done", [t for t in report.tasks if not isinstance(t.state, Accepted)])
    yield from _still_open(report.still_open)
    if run.problems:
        yield Heading(2, "Latest errors")
        yield Facts([Fact(clock(error.at, overview.now), error.message) for error in run.problems])


def report_fields(report: Report) -> dict[str, object]:
    run, status = report.overview.run, asdict(fields_of(report.overview))
    return {name: value for name, value in status.items() if name not in _NOT_OF_THE_RUN} | {
        "agent": run.agent,
        "model": run.model,
        "payer": run.payer,
        "branch": run.branch,
        "plan": run.tasks,
        "cost_per_task_usd": _cost_per_task(report),
        "cache_hit_rate": _hit_rate(report),
        "time_spent": run.time_spent,
        "checks": [asdict(result) for result in run.checks],
        "notices": run.notices,
        "refusals": run.refusals,
        "problems": run.problems,
        "tasks": [record_fields(task) for task in report.tasks],
        "calls": [asdict(call) for call in report.calls],
    }


def _summary(report: Report) -> list[Fact]:
    run = report.overview.run
    return [
        Fact("Done", account.evidence(report.overview)),
        Fact("Plan", account.progress(run.tasks, run.plan_file)),
        Fact("Checks", account.checks(run)),
        *(Fact("" if at else "Flaky", "", test) for at, test in enumerate(run.flaky)),
        Fact("Run", account.setting(report.overview)),
        Fact("Cost", account.cost(run)),
        *_economy(report),
        Fact("Time", account.time_spent(run)),
    ]


def _economy(report: Report) -> Iterator[Fact]:
    if each := _cost_per_task(report):
        yield Fact("Per task", f"{dollars(each)} for each accepted one")
    if (rate := _hit_rate(report)) is not None:
        yield Fact("Cache", f"{rate:.0%} of cached tokens were read, and the rest written")


def _cost_per_task(report: Report) -> float | None:
    accepted = report.overview.accepted
    return round(report.overview.run.cost_usd / accepted, 6) if accepted else None


def _hit_rate(report: Report) -> float | None:
    read = sum(call.cache_read_tokens for call in report.calls)
    written = sum(call.cache_written_tokens for call in report.calls)
    return round(read / (read + written), 4) if read + written else None


def _need(need: account.Need) -> Fact:
    text = f"{need.text.rstrip('.')}; {need.label}" if need.label and need.exact else need.text
    return Fact(need.kind, text, need.exact)


def _records(heading: str, tasks: list[TaskRecord]) -> Iterator[Block]:
    if tasks:
        yield Heading(2, heading)
    for task in tasks:
        yield Heading(3, task.title)
        yield from record_blocks(task)


def _still_open(tasks: list[Task]) -> Iterator[Block]:
    facts = [Fact(task.mark.capitalize(), task.name) for task in tasks[:_MOST_OPEN]]
    if len(tasks) > _MOST_OPEN:
        facts.append(Fact("", f"and {len(tasks) - _MOST_OPEN:,} more"))
    if facts:
        yield from (Heading(2, "Left in the plan"), Facts(facts))
