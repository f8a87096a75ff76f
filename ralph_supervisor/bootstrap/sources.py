"""Where `ralph-enable` takes tasks from: beads, GitHub issues or a document. No call is made."""

import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct

from ralph_supervisor.bootstrap.import_document import tasks_in
from ralph_supervisor.bootstrap.importing.adding import Batch
from ralph_supervisor.bootstrap.importing.documents import Document, read_document
from ralph_supervisor.bootstrap.importing.trackers import beads_tasks, github_tasks
from ralph_supervisor.errors import RalphError
from ralph_supervisor.git.command import git

Fetched = tuple[Batch, Document | None]

_DOCUMENT_FOLDERS = ("docs", "specs", ".", "requirements", "tasks")
_DOCUMENT_NAME = re.compile(r"(?<![a-z])(prd|requirements|spec(s|ification)?)(?![a-z])", re.I)


class MissingDocument(RalphError):
    pass


class Query(Struct, frozen=True):
    document: Path | None
    label: str
    limit: int  # issues from one tracker; 0 for all
    optional_sections: Sequence[str]


def available(root: Path) -> list[str]:
    remote = git(root, "remote", "get-url", "origin", check=False)
    has = {
        "beads": (root / ".beads").is_dir() and shutil.which("bd"),
        "github": "github" in remote and shutil.which("gh"),
        "prd": find_document(root),
    }
    return [source for source, found in has.items() if found]


def find_document(root: Path) -> Path | None:
    for folder in _DOCUMENT_FOLDERS:
        for path in (*sorted(root.glob(f"{folder}/*.md")), *sorted(root.glob(f"{folder}/*/*.md"))):
            if _DOCUMENT_NAME.search(path.stem) and not path.parent.name.startswith("."):
                return path
    return None


def fetch(root: Path, source: str, query: Query, say: Callable[[str], None]) -> Fetched:
    if source == "prd":
        return _from_document(query.document or find_document(root), query, say)
    asked = query.limit and query.limit + 1  # One more tells whether any are left out.
    tasks = (
        beads_tasks(root, asked) if source == "beads" else github_tasks(root, asked, query.label)
    )
    name = "beads" if source == "beads" else "GitHub issues"
    if query.limit and len(tasks) > query.limit:
        say(f"Took only {query.limit} from {name}. Add `--limit 0` to take them all.")
    return Batch(name, tasks[: query.limit or None], unique_titles=True), None


def _from_document(path: Path | None, query: Query, say: Callable[[str], None]) -> Fetched:
    if not path or not path.exists():
        problem = f"{path}: does not exist" if path else "Found no requirements document"
        raise MissingDocument(f"{problem}. Name one with --prd FILE.")
    document = read_document(path)
    tasks, _ = tasks_in(document, query.optional_sections, say, numbered=True)
    if not tasks:
        raise RalphError(f"{path}: lists no tasks. Give it to `ralph-import`, which asks Claude.")
    return Batch(path.name, tasks), document
