"""The files that make a folder a Ralph project."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from string import Template

from msgspec import Struct

from ralph_supervisor.bootstrap.archive import fresh_progress
from ralph_supervisor.bootstrap.changes import Changes
from ralph_supervisor.bootstrap.names import slug
from ralph_supervisor.checks.detection.toolchain import Toolchain
from ralph_supervisor.errors import RalphError
from ralph_supervisor.git.command import git
from ralph_supervisor.git.repository import Repository
from ralph_supervisor.plans.model import holds_stories
from ralph_supervisor.plans.queries import TEMPLATE_MARK
from ralph_supervisor.project import PLANS, PROMPT, Layout, layout_at
from ralph_supervisor.settings.table import Settings
from ralph_supervisor.text import one_line

NOTES = ".ralph/AGENT.md"
SPECS = ".ralph/specs"
PLACEHOLDER = f"{TEMPLATE_MARK} with the first task"
USUAL_CALLS = Settings().max_calls_per_hour
_FOLDERS = ("src", ".ralph/examples", ".ralph/logs", ".ralph/docs/generated")


class Blueprint(Struct, frozen=True):
    name: str
    layout: Layout  # with the prompt and notes that the project has so far
    toolchain: Toolchain = Toolchain()
    branch: str = ""
    calls: int = USUAL_CALLS
    sandbox: bool = False
    force: bool = False  # also replace the prompt, the notes and .ralphrc; never the plan


def has_plan_or_prompt(root: Path) -> bool:
    return any((root / name).is_file() for name in (*PLANS, PROMPT))


def layout_for(root: Path, settings: Settings, plan_format: str | None = None) -> Layout:
    """What the project has; with no plan, or none in `plan_format`, where the new one goes."""
    layout = Layout(root / PLANS[0], None, None)
    if has_plan_or_prompt(root) or settings.plan_file:
        layout = layout_at(root, settings)
    if plan_format is None:
        return layout
    plans = (layout.plan, *layout.other_plans, root / "prd.json", root / PLANS[0])
    plan = next(each for each in plans if holds_stories(each) == (plan_format == "prd"))
    return Layout(plan, layout.prompt, layout.notes if plan == layout.plan else None)


def require_unused(root: Path) -> None:
    if os.path.lexists(root) and (not root.is_dir() or any(root.iterdir())):
        raise RalphError(
            f"{root}: exists already. Choose another name, or run `ralph-enable` in it."
        )


@contextmanager
def new_project(root: Path, blueprint: Blueprint) -> Iterator[Changes]:
    """A repository whose first commit also holds what the block adds."""
    require_unused(root)
    with Changes(root) as changes:
        start_repository(changes)
        for folder in _FOLDERS:
            changes.make_folder(root / folder)
        changes.add(root / "README.md", f"# {one_line(blueprint.name)}\n")
        changes.add(root / ".gitignore", template("gitignore"))
        lay_out(changes, blueprint)
        yield changes
        git(root, "add", "--all")
        message = ("--message", "Set up the project for Ralph")
        git(root, "commit", "--no-gpg-sign", *message, config=Repository(root).identity)


def start_repository(changes: Changes) -> None:
    changes.claim_folder(changes.root / ".git")
    git(changes.root, "init", "--quiet")


def lay_out(changes: Changes, blueprint: Blueprint) -> None:
    root, layout, name = changes.root, blueprint.layout, one_line(blueprint.name)
    put = changes.write if blueprint.force else changes.add
    progress = layout.plan.with_name("progress.txt")
    notes = layout.notes or (progress if holds_stories(layout.plan) else root / NOTES)
    changes.make_folder(root / SPECS)
    if layout.prompt in (None, root / PROMPT):
        notes_name = os.path.relpath(notes, root)
        put(root / PROMPT, template("prompt.md", name=name, specs=SPECS, notes=notes_name))
    add_empty_plan(changes, blueprint)
    if notes.name == progress.name:
        changes.add(notes, fresh_progress())
    else:
        put(notes, template("notes.md", name=name, commands=_commands(blueprint.toolchain)))
    put(root / ".ralphrc", ralphrc(blueprint.calls, blueprint.sandbox), 0o600)


def add_empty_plan(changes: Changes, blueprint: Blueprint) -> None:
    text = template("plan.md", placeholder=PLACEHOLDER)
    if holds_stories(blueprint.layout.plan):
        story = {"id": "US-001", "title": PLACEHOLDER, "description": "", "acceptanceCriteria": []}
        plan = {
            "project": one_line(blueprint.name),
            "branchName": blueprint.branch or f"ralph/{slug(blueprint.name)}",
            "description": "",
            "userStories": [story | {"priority": 1, "passes": False, "notes": ""}],
        }
        text = json.dumps(plan, indent=2, ensure_ascii=False) + "\n"
    changes.add(blueprint.layout.plan, text)


def ralphrc(calls: int = USUAL_CALLS, sandbox: bool = False) -> str:
    return template("ralphrc", calls=str(calls), sandbox="" if sandbox else "# ")


def template(file: str, /, **values: str) -> str:
    text = (Path(__file__).with_name("templates") / file).read_text(encoding="utf-8")
    return Template(text).substitute(values) if values else text


def _commands(toolchain: Toolchain) -> str:
    commands = [
        ("Install", toolchain.install),
        ("Build", toolchain.build),
        ("Test", toolchain.test),
    ]
    commands += [
        (check.kind.title().removesuffix("s"), check.command) for check in toolchain.checks
    ]
    commands.append(("Run", toolchain.run))
    lines = [f"- {purpose}: `{command}`" for purpose, command in dict.fromkeys(commands) if command]
    return "\n".join(lines) or "None yet. List here how to install, build, test and run."
