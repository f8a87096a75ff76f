"""Checkpoints: numbered states of the project and its plan that a person can go back to.

A ref keeps the commit. The plan may be untracked, so it is in a file with the other details.
"""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec

from ralph_supervisor.errors import RalphError
from ralph_supervisor.files import write_text
from ralph_supervisor.git.command import git, run_git
from ralph_supervisor.git.paths import unshown
from ralph_supervisor.git.repository import Repository
from ralph_supervisor.project import Project
from ralph_supervisor.text import one_line

ALWAYS_KEPT, MOST_KEPT, KEPT_FOR = 50, 500, timedelta(days=30)


class Checkpoint(msgspec.Struct, frozen=True):
    number: int
    title: str
    at: datetime
    branch: str
    plan_file: str
    plan: str
    committed: str  # the project's folder, as git names a tree
    uncommitted: str = ""  # only format 1 has this: the same with the files that were not committed


class _InFormat1(msgspec.Struct, frozen=True):
    """The body of the commit's message."""

    branch: str | None
    committed: str
    own_files: tuple[str, ...]


def ref(project: Project, number: int | str = "") -> str:
    return f"refs/ralph/{project.key}/checkpoints/{number}"


def describe(project: Project, checkpoint: Checkpoint) -> None:
    """It is listed once its ref is set."""
    write_text(_file(project, checkpoint.number), msgspec.json.encode(checkpoint).decode())


def record(
    project: Project, repository: Repository, number: int, title: str, plan_file: str, plan: str
) -> None:
    """Of the repository as it stands."""
    branch, head = repository.head()
    if head:
        committed = f"{head}:{git(project.root, 'rev-parse', '--show-prefix')}"
        describe(
            project,
            Checkpoint(number, title, datetime.now(UTC), branch, plan_file, plan, committed),
        )
        repository.update_refs([f"update {ref(project, number)} {head}"])


def numbers(project: Project) -> list[int]:
    names = git(project.root, "for-each-ref", "--format=%(refname:lstrip=-1)", ref(project))
    return sorted(int(name) for name in names.split() if name.isdecimal())


def find(project: Project, number: int) -> Checkpoint:
    with suppress(FileNotFoundError):
        return msgspec.json.decode(_file(project, number).read_bytes(), type=Checkpoint)
    name = ref(project, number)
    fields = git(project.root, "log", "-1", "--format=%ct%x00%s%x00%b", name, "--", check=False)
    try:
        seconds, title, body = fields.split("\0")
        old = msgspec.json.decode(body, type=_InFormat1)
    except ValueError:
        raise RalphError(
            f"There is no checkpoint {number}. `ralph --rollback` lists them."
        ) from None
    plan_file = unshown(old.own_files[0]) if old.own_files else ""
    plan = run_git(
        project.root, "cat-file", "--filters", f"{name}:./{plan_file}", check=False
    ).stdout
    at, prefix = (
        datetime.fromtimestamp(int(seconds), UTC),
        git(project.root, "rev-parse", "--show-prefix"),
    )
    text = plan.decode(errors="replace") if plan_file else ""
    return Checkpoint(
        number,
        one_line(title),
        at,
        old.branch or "",
        plan_file,
        text,
        old.committed,
        f"{name}:{prefix}",
    )


def listed(project: Project) -> list[Checkpoint]:
    found = []
    for number in numbers(project):
        with suppress(RalphError):  # its details went with the store
            found.append(find(project, number))
    return found


def prune(project: Project, repository: Repository) -> None:
    older = numbers(project)[:-ALWAYS_KEPT]
    too_many, oldest = len(older) + ALWAYS_KEPT - MOST_KEPT, datetime.now(UTC) - KEPT_FOR
    for place, number in enumerate(older):
        with suppress(RalphError):
            if place >= too_many and find(project, number).at >= oldest:
                return
        repository.update_refs([f"delete {ref(project, number)}"])
        _file(project, number).unlink(missing_ok=True)


def _file(project: Project, number: int) -> Path:
    return project.state_dir / "checkpoints" / f"{number}.json"
