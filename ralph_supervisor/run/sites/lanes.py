"""Worktrees to work in: one per agent with --parallel, or one for the night with --worktree."""

from asyncio import to_thread
from pathlib import Path

from ralph_supervisor.checks.model import Check
from ralph_supervisor.errors import RalphError
from ralph_supervisor.plans.queries import summarize
from ralph_supervisor.project import Layout
from ralph_supervisor.run.night import Night
from ralph_supervisor.run.sites.papers import Papers
from ralph_supervisor.run.sites.site import Site
from ralph_supervisor.text import one_line
from ralph_supervisor.workspace.parallel import worktrees
from ralph_supervisor.workspace.tree import Workspace


def layout_in(layout: Layout, old_root: Path, root: Path) -> Layout:
    """The same files in another worktree. A prompt outside the project is shared."""

    def moved(path: Path) -> Path:
        return root / path.relative_to(old_root) if path.is_relative_to(old_root) else path

    return Layout(
        moved(layout.plan),
        layout.prompt and moved(layout.prompt),
        layout.notes and moved(layout.notes),
    )


async def add_worktree(
    night: Night, source: Workspace, name: str, branch: str | None = None
) -> Workspace:
    workspace = await to_thread(worktrees.add, source, name, branch)
    if command := night.settings.worktree_setup:
        before = await to_thread(workspace.snapshot)
        result = await night.run_check(workspace.root, Check("verify", command))
        if result.failing:
            raise RalphError(f"WORKTREE_SETUP failed: {one_line(result.excerpt[-300:])} Fix it.")
        await to_thread(workspace.snapshot_after_checks, before)
    return workspace


async def clear_worktrees(night: Night) -> None:
    for sentence in await to_thread(worktrees.clean_up, night.project):
        night.notice("worktree.removed", sentence)


async def open_lanes(night: Night) -> None:
    home = night.home
    if night.settings.parallel == 1:
        return
    for number in range(
        1, min(night.settings.parallel, summarize(home.papers.plan).open_required) + 1
    ):
        workspace = await add_worktree(night, home.workspace, f"agent-{number}")
        workspace.generated |= home.workspace.generated
        layout = layout_in(home.papers.layout, home.root, workspace.root)
        papers = Papers(layout, night.settings, home.papers.plan, home.papers.prompt)
        night.lanes.append(await night.open_site(number, workspace, papers))
        if number == 1 and not night.memory.in_flight:  # else the baseline is not of this tree
            await _try_checks(night, night.lanes[0])


async def refresh(night: Night, lane: Site) -> None:
    """Start the lane's next task from all that has landed."""
    async with night.home_lock:
        lane.snapshot = await to_thread(worktrees.refresh, lane.workspace, night.home.workspace)
        lane.papers.plan, lane.papers.prompt = night.home.papers.plan, night.home.papers.prompt
        _inherit_checks(night, lane)


def _inherit_checks(night: Night, lane: Site) -> None:
    checker = night.home.checker
    lane.checker.results, lane.checker.ignored = checker.results, checker.ignored
    lane.checker.settle()


async def _try_checks(night: Night, lane: Site) -> None:
    """Without its dependencies, a worktree would have every task blamed for the same failure."""
    _inherit_checks(night, lane)
    await lane.check()
    if failing := lane.checker.brought_in:
        raise RalphError(
            f"`{failing[0].check.command}` fails in a fresh worktree, which lacks the files that "
            'git ignores. Install them with WORKTREE_SETUP in .ralphrc, such as "npm ci".'
        )
