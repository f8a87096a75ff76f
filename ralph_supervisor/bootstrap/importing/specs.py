"""Keeping an imported document in the project, where the agent can read it."""

import glob
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from ralph_supervisor.bootstrap.changes import Changes, unused
from ralph_supervisor.bootstrap.importing.adding import Batch
from ralph_supervisor.bootstrap.importing.documents import Document
from ralph_supervisor.bootstrap.scaffold import SPECS
from ralph_supervisor.plans.model import Task


def keep_document(changes: Changes, document: Document, tasks: Sequence[Task]) -> Batch:
    """The tasks, each pointing to the kept text: the agent is shown only its own task."""
    spec = keep_spec(changes, document.path.name, document.original)
    if document.converted:
        spec = keep_spec(changes, f"{document.path.stem}.md", document.text.encode())
    pointer = f"Spec: {spec.relative_to(changes.root)}"
    pointing = [
        task if task.parent else replace(task, detail=f"{pointer}\n{task.detail}") for task in tasks
    ]
    return Batch(document.path.name, pointing)


def keep_spec(changes: Changes, name: str, content: bytes) -> Path:
    path = changes.root / SPECS / name
    for kept in sorted(path.parent.glob(f"{glob.escape(path.stem)}*")):
        if kept.is_file() and kept.read_bytes() == content:
            return kept
    changes.add(path := unused(path, path.suffix), content)
    return path
