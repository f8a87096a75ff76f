"""From a document to a new project, or to more tasks in one that exists."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct

from ralph_supervisor.bootstrap import scaffold
from ralph_supervisor.bootstrap.changes import Changes
from ralph_supervisor.bootstrap.importing import structured
from ralph_supervisor.bootstrap.importing.adding import Added, add_tasks
from ralph_supervisor.bootstrap.importing.documents import Document, read_document
from ralph_supervisor.bootstrap.importing.listed import listed_tasks
from ralph_supervisor.bootstrap.importing.prose import proposed_tasks
from ralph_supervisor.bootstrap.importing.specs import keep_document, keep_spec
from ralph_supervisor.bootstrap.migrate import refuse_flat_layout
from ralph_supervisor.checks.detection.toolchain import detect
from ralph_supervisor.plans.file import PlanFile
from ralph_supervisor.plans.model import Task
from ralph_supervisor.project import find_root
from ralph_supervisor.settings.load import load


class Imported(Struct, frozen=True):
    changes: Changes
    plan: Path
    added: Added


def import_document(
    path: Path, name: str | None, plan_format: str | None, say: Callable[[str], None]
) -> Imported:
    document = read_document(path)
    inside = None if name else _project_around(Path.cwd())
    root = inside or Path(name or path.stem).resolve()
    (refuse_flat_layout if inside else scaffold.require_unused)(root)
    # The settings of this shell may name files, which a new project does not have.
    loaded = load(root, {} if inside else {"plan_file": "", "prompt_file": ""}, os.environ)
    optional = loaded.settings.optional_sections
    layout = scaffold.layout_for(root, loaded.settings, plan_format)
    if layout.plan.exists():
        PlanFile(layout.plan, optional).read()  # Refuse a broken one before paying for a call.
    say(f"Read {path}.")
    tasks, branch = tasks_in(document, optional, say)
    tasks = tasks or proposed_tasks(document, inside, loaded, say)
    blueprint = scaffold.Blueprint(root.name, layout, detect(root), branch)
    with Changes(root) if inside else scaffold.new_project(root, blueprint) as changes:
        if scaffold.has_plan_or_prompt(root) or layout.plan.exists():
            scaffold.add_empty_plan(changes, blueprint)
        else:
            scaffold.lay_out(changes, blueprint)
        added = add_tasks(changes, layout.plan, optional, keep_document(changes, document, tasks))
        if not inside:
            keep_spec(changes, "requirements.md", document.text.encode())
    return Imported(changes, layout.plan, added)


def tasks_in(
    document: Document,
    optional_sections: Sequence[str],
    say: Callable[[str], None],
    numbered: bool = False,
) -> tuple[Sequence[Task], str]:
    """The tasks that the document lists, and the branch that it names."""
    if document.path.suffix.lower() in structured.SUFFIXES:
        plan = structured.structured_plan(document)
        return plan.tasks, plan.branch
    return listed_tasks(document.text, optional_sections, say, numbered), ""


def _project_around(folder: Path) -> Path | None:
    """A Ralph project at or above `folder`, else `folder` if it is the top of a repository."""
    root = find_root(folder)
    is_repository = (root / ".git").exists() and root != Path.home().resolve()
    is_project = scaffold.has_plan_or_prompt(root) or (root / ".ralphrc").exists()
    return root if is_repository or is_project else None
