"""A project as another process finds it: the run may have died, and the plan may have moved on."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

import msgspec
from msgspec.structs import replace

from ralph_supervisor.core.ending import End
from ralph_supervisor.core.rails.permit import Caps
from ralph_supervisor.core.records import Run
from ralph_supervisor.errors import RalphError
from ralph_supervisor.files import read_text
from ralph_supervisor.plans.model import Mark, Plan, Summary, Task
from ralph_supervisor.project import Project, find_layout
from ralph_supervisor.store.database import Store, has_store, open_store
from ralph_supervisor.store.lock import is_live
from ralph_supervisor.views.files import write_status
from ralph_supervisor.views.overview import Idle, Overview, awaits_merge, overview_of


@contextmanager
def store_if_run(project: Project) -> Iterator[Store | None]:
    """The project's store if it holds a run. Creates nothing."""
    if not has_store(project.state_dir):
        yield None
        return
    with open_store(project.state_dir) as store:
        yield store if store.run() else None


def observe(project: Project, store: Store, now: datetime) -> Overview:
    """The latest run."""
    run, crashed = _latest_run(project, store)
    overview = replace(overview_of(project, store, run, now), crashed=crashed)
    if crashed:
        write_status(project, overview)  # a dead run cannot say so itself
    if overview.live or awaits_merge(run):
        return overview
    if not run.undelivered:
        plan = edited_plan(project, store, run)
    elif _is_dropped(project, store):
        dropped = f"{run.undelivered.branch} was deleted, so its work will not be delivered."
        run = replace(run, undelivered=None, notices=[*run.notices, dropped])
        plan = edited_plan(project, store, run) or store.plan()
    else:
        return overview
    if plan is None:
        return overview
    run = replace(run, tasks=_summary(masked(project, plan)))
    return replace(overview, run=run, plan_changed=True)


def run_plan(store: Store, run: Run) -> Plan | None:
    """The user's plan as the latest run knows it, with the marks of its undelivered work."""
    if not ((plan := store.plan()) and run.undelivered):
        return plan
    from ralph_supervisor.plans.format import PlanFormat

    optional = tuple({task.heading for task in plan.tasks if not task.required})
    return PlanFormat(run.plan_file, optional).with_edits(plan, store.work().backlog.edits)


def masked(project: Project, plan: Plan) -> Plan:
    """Its tasks, fit to show. The store keeps the user's words as they are, secrets included."""
    from ralph_supervisor.masking import Mask
    from ralph_supervisor.settings.load import load

    mask = Mask(os.environ)
    with suppress(RalphError):
        mask = load(project.root, {}, os.environ, only_to_show=True).mask
    text = msgspec.json.encode(plan.tasks).decode()
    if (hidden := mask(text)) == text:
        return plan
    pairs = zip(plan.tasks, msgspec.json.decode(hidden, type=list[Task]), strict=True)
    return replace(
        plan, tasks=tuple(replace(t, key=old.key, parent=old.parent) for old, t in pairs)
    )


def _is_dropped(project: Project, store: Store) -> bool:
    from ralph_supervisor.git.branches import is_discarded
    from ralph_supervisor.git.repository import Repository

    return is_discarded(Repository(project.root), store.work().backlog)


def observe_idle(project: Project, now: datetime) -> Idle:
    from ralph_supervisor.plans.file import PlanFile
    from ralph_supervisor.plans.queries import refuse_template
    from ralph_supervisor.settings.load import load

    idle = Idle(project.root, now)
    try:
        settings = load(project.root, {}, os.environ).settings
        idle.caps = Caps(settings.max_calls_per_hour, settings.max_tokens_per_hour)
        path = find_layout(project, settings).plan
        idle.plan_file = os.path.relpath(path, project.root)
        if path.exists():
            idle.plan = masked(project, PlanFile(path, settings.optional_sections).read())
            idle.tasks = _summary(idle.plan)
            refuse_template(idle.plan, path)
    except RalphError as error:
        idle.problem = str(error)
    return idle


def edited_plan(project: Project, store: Store, run: Run) -> Plan | None:
    """The plan on disk, if it can be read and is not what the run left."""
    with suppress(RalphError):
        left = store.plan_text()
        if read_text(project.root / run.plan_file) != left:
            plan = _read_again(project, store, run)
            return plan if plan.text != left else None
    return None


def _read_again(project: Project, store: Store, run: Run) -> Plan:
    # The Markdown parser alone takes longer to load than the rest of the status.
    from ralph_supervisor.plans.file import PlanFile
    from ralph_supervisor.plans.queries import newly_ticked
    from ralph_supervisor.settings.load import load

    settings = load(project.root, run.flags, os.environ).settings
    file, judged = PlanFile(project.root / run.plan_file, settings.optional_sections), store.plan()
    plan = file.read(judged)
    if judged and store.has_unjudged_ticks():
        return file.with_marks(plan, [task.key for task in newly_ticked(judged, plan)], Mark.OPEN)
    return plan


def _latest_run(project: Project, store: Store) -> tuple[Run, bool]:
    """With whether it crashed. A run saves its end before it lets go of the lock, so only a record
    that is the same before and after the lock was found free was left by a dead one."""
    unattended = None
    while (run := store.run()) != unattended:
        assert run
        if isinstance(run.phase, End) or is_live(project):
            return run, False
        unattended = run
    assert run
    return run, True


def _summary(plan: Plan) -> Summary:
    from ralph_supervisor.plans.queries import summarize

    return summarize(plan)
