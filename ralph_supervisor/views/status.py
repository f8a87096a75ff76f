"""The morning on one screen: the answer, the evidence, what needs a person, and what to run."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import groupby, zip_longest

from ralph_supervisor.core.records import TaskRecord
from ralph_supervisor.project import Project
from ralph_supervisor.store.database import Store
from ralph_supervisor.text import counted, one_line
from ralph_supervisor.views import account
from ralph_supervisor.views.account import Need
from ralph_supervisor.views.next_step import Step, first_step, next_step
from ralph_supervisor.views.overview import Idle, Overview, Results, overview_of, results_of
from ralph_supervisor.views.wording import clipped, columns, wrapped

WIDTH = 80
HEIGHT = 22  # of 24, leaving one row for the command that asked and one for the next prompt
LABEL_WIDTH = 9
_MOST_LINES = 5  # for one paragraph


def morning(project: Project, store: Store) -> str:
    """For the run itself to print; another process begins with `outside.observe`."""
    return "\n".join(screen(*_own_run(project, store)))


def headline(project: Project, store: Store) -> tuple[str, str]:
    """The title and body of a notification."""
    overview, results = _own_run(project, store)
    run = overview.run
    needs = account.needs(overview, results.last_parked[::-1], results.last_flagged[::-1])
    lines = [
        account.answer(overview),
        f"{account.progress(run.tasks, run.plan_file)}. {account.evidence(overview)}.",
        *(f"{need.kind}: {need.text}" for need in _by_turns(needs)[:3]),
        f"{account.cost(run)}.",
    ]
    title = one_line(f"Ralph, {project.root.name}: {account.status_word(overview.status)}")
    return title, "\n".join(one_line(line, 300) for line in lines)


def screen(overview: Overview, results: Results) -> list[str]:
    run = overview.run
    head = [*wrapped(account.answer(overview), WIDTH, 4), ""]
    plan = _row("Plan", account.progress(run.tasks, run.plan_file), WIDTH)
    if overview.plan_changed:
        plan += _row("", "The plan has changed since the run.", WIDTH)
    about = plan + _row(f"Run {run.id}", account.setting(overview), WIDTH)
    return head + body(overview, results, WIDTH, HEIGHT - len(head), about)


def idle_screen(idle: Idle) -> list[str]:
    return ["Idle: Ralph has not run here yet.", "", *idle_body(idle, WIDTH)]


def body(
    overview: Overview, results: Results, width: int, height: int, about: Sequence[str] = ()
) -> list[str]:
    """From what was done to the command to run next, which is the last line."""
    run = overview.run
    done = _row("Done", account.evidence(overview), width, 2)
    facts = [*_row("Checks", account.checks(run), width, 2), *about]
    spent = [
        *_row("Cost", account.cost(run), width, 2),
        *_row("Time", account.time_spent(run), width, 2),
    ]
    step = _step(next_step(overview), width)
    needs = account.needs(overview, results.last_parked, results.last_flagged)
    in_full = [line for need in needs for line in _need(need, width, _MOST_LINES)]
    total = len(needs) + results.parked - len(results.last_parked)
    total += results.flagged - len(results.last_flagged)
    rest = [*facts, *([""] if needs else []), *in_full, "", *spent, "", *step]
    if total != len(needs) or _height(done + rest, width) > height:
        room = height - _height(done + facts + spent + step, width)
        rest = facts + _needs_within(needs, total, room, width) + spent + step
    room = height - _height(done + rest, width)
    return done + _proofs_within(results.last_accepted, overview.accepted, room, width) + rest


def idle_body(idle: Idle, width: int) -> list[str]:
    if idle.problem:
        facts = _row("Problem", idle.problem, width, _MOST_LINES)
    else:
        facts = _row("Plan", account.progress(idle.tasks, idle.plan_file), width, 2)
    if idle.tasks.next:
        facts += _row("First", idle.tasks.next, width, 2)
    return [*facts, "", *_step(first_step(idle), width)]


def _own_run(project: Project, store: Store) -> tuple[Overview, Results]:
    run = store.run()
    assert run, "a run saves itself before it tells of itself"
    return overview_of(project, store, run, datetime.now(UTC)), results_of(store, run.id)


def _proofs_within(tasks: list[TaskRecord], total: int, room: int, width: int) -> list[str]:
    """As many of the latest as fit."""
    told = [f"{clipped(one_line(t.title), width // 2)}: {account.shown_by(t)}" for t in tasks]
    for count in range(len(told), 0, -1):
        lines = [line for text in told[-count:] for line in _row("", text, width, 2)]
        if total > count:
            lines += _row("", f"and {total - count:,} earlier: see `ralph report`", width)
        if len(lines) <= room:
            return lines
    return []


def _needs_within(needs: list[Need], total: int, room: int, width: int) -> list[str]:
    """As many as fit, each kind in its turn, and then each at as much length as fits."""
    urgent = _by_turns(needs)[: max(room, 0)]
    for count in range(len(urgent), 0, -1):
        shown = sorted(urgent[:count], key=needs.index)
        for most in range(_MOST_LINES, 1, -1):
            lines = [line for need in shown for line in _need(need, width, most)]
            if total > count:
                lines += _row("", f"and {total - count:,} more: see `ralph report`", width)
            if _height(lines, width) <= room:
                return lines
    return _row("For you", f"{counted(total, 'thing')}: see `ralph report`", width) if total else []


def _by_turns(needs: list[Need]) -> list[Need]:
    kinds = [list(group) for _, group in groupby(needs, lambda need: need.kind)]
    return [need for turn in zip_longest(*kinds) for need in turn if need]


def _need(need: Need, width: int, most: int) -> list[str]:
    lines = _row(need.kind, need.text, width, most)
    if need.exact:
        lines.append(" " * LABEL_WIDTH + one_line(f"{need.label} {need.exact}", 2000))
    return lines


def _step(step: Step, width: int) -> list[str]:
    return [*_row("Next", f"{step.advice}:", width, 2), f"{'':{LABEL_WIDTH}}{step.command}"]


def _row(label: str, text: str, width: int, most: int = 1) -> list[str]:
    lines = wrapped(text, width - LABEL_WIDTH, most)
    return [f"{'' if index else label:{LABEL_WIDTH}}{line}" for index, line in enumerate(lines)]


def _height(lines: list[str], width: int) -> int:
    """What must be copied whole is left for the terminal to fold."""
    return sum(max(1, -(-columns(line) // width)) for line in lines)
