"""Making ready the tree in which accepted work ends up, and carrying on from the last run's."""

from asyncio import to_thread
from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace

from ralph_supervisor.plans.model import Mark, Plan
from ralph_supervisor.project import Layout
from ralph_supervisor.rails.ending import End
from ralph_supervisor.rails.verdict import Tally
from ralph_supervisor.run.night import Night
from ralph_supervisor.run.sites.lanes import add_worktree, clear_worktrees, layout_in
from ralph_supervisor.run.sites.papers import Papers
from ralph_supervisor.run.sites.site import Site
from ralph_supervisor.run.start.setup import require_work
from ralph_supervisor.store.records import Bookmark, Run, TaskRecord, Working
from ralph_supervisor.workspace.git.command import succeeds
from ralph_supervisor.workspace.tree import Workspace


async def open_home(night: Night, previous: Run | None) -> Site:
    """With a call in flight, the site is as it was before that call."""
    project, memory, store = night.project, night.memory, night.ledger.store
    layout = night.layout
    same_plan = previous is not None and previous.plan_file == night.run.plan_file
    last_plan = store.plan() if same_plan else None
    left_in = memory.bookmark and memory.bookmark.worktree
    same_place = bool(left_in) == night.settings.worktree and Path(left_in or ".").exists()
    if memory.in_flight and not (last_plan and same_place):
        memory.in_flight = memory.bookmark = None
        night.notice("call.unjudged", "The last run's last call was never judged: check its tick.")
    if not memory.in_flight:
        require_work(Papers.read(layout, night.settings))

    root = Path(left_in) if left_in and memory.in_flight else project.root
    workspace = _workspace(night, root, layout_in(layout, project.root, root))
    crashed = previous is not None and not isinstance(previous.phase, End)
    await to_thread(workspace.prepare, bool(memory.in_flight) or crashed)
    if night.sandbox:
        await to_thread(night.sandbox.start, workspace)
    if root == project.root:
        await clear_worktrees(night)
        if night.settings.worktree:
            workspace = await add_worktree(night, workspace, "night", _branch(night, previous))

    layout = layout_in(layout, project.root, workspace.root)
    if memory.in_flight and last_plan:
        papers = Papers(layout, night.settings, last_plan, store.prompt() or "")
    else:
        papers = Papers.read(layout, night.settings, last_plan)
    site = await night.open_site(1, workspace, papers)
    if previous and last_plan and previous.worktree and previous.branch == site.snapshot.branch:
        _carry_marks(papers, last_plan, memory.complaints)
    if same_plan and previous and memory.bookmark:
        _carry_on(night, site, memory.bookmark, previous)
    return site


def _workspace(night: Night, root: Path, layout: Layout) -> Workspace:
    own_files = [path for path in (layout.plan, layout.prompt, layout.notes) if path]
    workspace = Workspace(night.project, root, own_files)
    if night.memory.bookmark:
        workspace.generated = set(night.memory.bookmark.generated)
    return workspace


def _branch(night: Night, previous: Run | None) -> str:
    """A night that was cut short goes on where it was, unless the user has merged it since."""
    root, last = night.project.root, previous.branch if previous and previous.worktree else None
    finished = previous and isinstance(previous.phase, End) and previous.phase.exit_code == 0
    if last and not finished and succeeds(root, "rev-parse", "--verify", f"refs/heads/{last}"):
        merged = succeeds(root, "merge-base", "--is-ancestor", f"refs/heads/{last}", "HEAD")
        if not merged:
            return last
    return f"ralph/night-{night.clock.now().astimezone():%Y%m%d-%H%M%S}"


def _carry_marks(papers: Papers, last_plan: Plan, reopened: Collection[str]) -> None:
    """A plan that git ignores does not travel with the branch, nor does `ralph reopen` reach it."""
    papers.mark([task.key for task in last_plan.tasks if task.mark == Mark.DONE], Mark.DONE)
    papers.untick(reopened)


def _carry_on(night: Night, site: Site, bookmark: Bookmark, previous: Run) -> None:
    """The task in hand and its baseline survive a restart, unless the user has changed the tree."""
    site.session = night.memory.session
    old = night.ledger.store.task(previous.id, bookmark.task) if bookmark.task else None
    if old is None:
        return
    record = old if previous.id == night.run.id else _for_new_run(old)
    if night.memory.in_flight:
        site.snapshot, record.state = bookmark.snapshot, Working()
    if site.snapshot.state == bookmark.snapshot.state:
        site.record, checker = record, site.checker
        checker.results, checker.baseline = bookmark.results, bookmark.baseline
        checker.ignored = bookmark.ignored
    else:
        record.excused, record.spans = record.excused or bool(record.spans), []
    night.ledger.note(record)


def _for_new_run(old: TaskRecord) -> TaskRecord:
    """Its work and what is known of it, with all its chances again."""
    fresh = {"attempts": 0, "cost_usd": 0.0, "seconds": 0.0, "refused": []}
    return replace(old, tally=Tally(asked=old.tally.asked), **fresh)
