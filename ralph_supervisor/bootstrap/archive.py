"""A prd.json with a new `branchName` is a new feature: the one before it goes to archive/."""

import json
import os
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from ralph_supervisor.bootstrap.changes import Changes, unused
from ralph_supervisor.bootstrap.names import slug
from ralph_supervisor.files import read_text, write_text
from ralph_supervisor.git.command import git, run_git
from ralph_supervisor.git.kinds import PROGRESS_TITLE, is_blank_progress
from ralph_supervisor.plans.model import Plan
from ralph_supervisor.project import find_root, layout_at
from ralph_supervisor.settings.table import Settings
from ralph_supervisor.text import BOM, one_line

_COMMITS_SEARCHED = 50


def fresh_progress() -> str:
    return f"{PROGRESS_TITLE}\nStarted: {datetime.now().astimezone():%Y-%m-%d %H:%M %Z}\n---\n"


def begin_feature(plan_path: Path, plan: Plan, previous: Plan | None) -> str | None:
    """Called as a run starts; `previous` is the last run's plan. Returns a sentence to log."""
    marker = plan_path.with_name(".last-branch")
    last = previous.branch if previous else ""
    if marker.exists():
        last = read_text(marker).removeprefix(BOM).strip()
    layout = layout_at(find_root(plan_path.parent), Settings(plan_file=str(plan_path)))
    progress, news = layout.notes or plan_path.with_name("progress.txt"), None
    with Changes(plan_path.parent) as changes:
        if last and plan.branch and last != plan.branch:
            remembered = previous.text if previous and previous.branch == last else None
            old_plan = remembered or _committed(plan_path, last)
            news = _archive(changes, plan_path, progress, last, old_plan)
        changes.add(progress, fresh_progress())
        if plan.branch:
            write_text(marker, f"{plan.branch}\n")
    return news


def _archive(
    changes: Changes, plan_path: Path, progress: Path, branch: str, old_plan: str | None
) -> str | None:
    archive = plan_path.with_name("archive")
    feature = slug(branch.removeprefix("ralph/"))
    # A skill that wrote the new plan may have archived the old one already.
    archived = any(archive.glob(f"*-{feature}/{plan_path.name}"))
    if not _has_entries(progress) and (old_plan is None or archived):
        return None
    folder = unused(archive / f"{datetime.now().astimezone():%Y-%m-%d}-{feature}")
    if old_plan is not None:
        changes.add(folder / plan_path.name, old_plan)
    if progress.exists():
        changes.move(progress, folder / progress.name)
    lacking = "" if old_plan else f" Its {plan_path.name} was replaced before it was committed."
    return f"Archived the feature {one_line(branch)} in {os.path.relpath(folder)}.{lacking}"


def _has_entries(progress: Path) -> bool:
    return progress.exists() and not is_blank_progress(progress.read_bytes())


def _committed(plan_path: Path, branch: str) -> str | None:
    """The feature's last plan in git, for a project that another tool ran until now."""
    return next((text for text in _versions(plan_path) if _branch_in(text) == branch), None)


def _versions(path: Path) -> Iterator[str]:
    log = ("log", "--branches", f"-{_COMMITS_SEARCHED}", "--format=%H", "--", path.name)
    for commit in git(path.parent, *log, check=False).split():
        shown = run_git(path.parent, "show", f"{commit}:./{path.name}", check=False)
        yield shown.stdout.decode(errors="replace")


def _branch_in(text: str) -> object:
    try:
        return json.loads(text.removeprefix(BOM)).get("branchName")
    except (ValueError, AttributeError):
        return None
