"""Pinning states under refs/ralph/, where git keeps them and no branch shows them."""

from ralph_supervisor.project import Project
from ralph_supervisor.workspace.git.repository import Repository
from ralph_supervisor.workspace.model import Snapshot


def starts_folder(project: Project) -> str:
    return f"refs/ralph/{project.key}/starts/"


def start_pin(project: Project, run_id: int, start: Snapshot) -> str:
    """A run that is resumed starts more than once."""
    return f"{starts_folder(project)}{run_id}-{start.tree[:7]}"


def checkpoints_folder(project: Project) -> str:
    return f"refs/ralph/{project.key}/checkpoints/"


def state_commit(repository: Repository, state: Snapshot, tree: str, message: str) -> str:
    """As in a stash, a second parent holds the index where that has versions of its own."""
    staged = []
    if state.staged not in (state.committed, state.tree):
        staged.append(repository.commit(state.staged, state.head, "What was staged"))
    return repository.commit(tree, state.head, message, *staged)
