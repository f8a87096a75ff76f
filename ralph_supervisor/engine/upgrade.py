"""From store format 1, whose runs worked in the user's folder, to format 2.

Runs, tasks and calls read as they are. What has to move is the work in hand.
"""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ralph_supervisor.core.prompt import EXTRAS
from ralph_supervisor.core.rails.session import Session
from ralph_supervisor.core.records import Run, Working
from ralph_supervisor.core.work import Backlog, Calling, Change, Job, Ready, Snapshot, Stage, Work
from ralph_supervisor.errors import RalphError
from ralph_supervisor.git.command import git
from ralph_supervisor.git.commits import uncommitted_files
from ralph_supervisor.git.disk import look_at
from ralph_supervisor.git.folder import Folder
from ralph_supervisor.git.kinds import Kinds, is_secret
from ralph_supervisor.git.repository import Repository
from ralph_supervisor.git.trees import Trees
from ralph_supervisor.plans.file import PlanFile
from ralph_supervisor.plans.model import Mark, Plan
from ralph_supervisor.plans.queries import find, newly_ticked
from ralph_supervisor.project import Layout, Project
from ralph_supervisor.settings.table import Settings
from ralph_supervisor.store.database import Store


class _Snapshot(Struct):
    tree: str  # of the project's folder
    branch: str | None


class _Bookmark(Struct):
    worktree: str | None
    snapshot: _Snapshot
    task: str | None


class _InFlight(Struct):
    call: int
    ended: float | None = None


class _Memory(Struct):
    session: Session | None = None
    bookmark: _Bookmark | None = None
    in_flight: _InFlight | None = None
    landing: list[str] = []


class _Span(Struct):
    before: _Snapshot
    after: _Snapshot


class _Task(Struct):
    spans: list[_Span] = []


def upgrade(project: Project, store: Store, last_alive: float) -> None:
    """For the holder of the project's lock. It can be killed and done again."""
    if store.version > 1:
        return
    old, run, plan = store.document("memory", _Memory) or _Memory(), store.run(), store.plan()
    store.upgrade()
    work, memory = Work(), store.memory()
    memory.sessions = {1: old.session} if old.session else {}
    if run and plan:
        notices = _leave_worktrees(project)
        if old.bookmark and not old.bookmark.worktree:
            _untick_claims(project.root / run.plan_file, plan, old)
            with suppress(RalphError):  # git has pruned its snapshots: the files stay as they are
                work = _work_in_hand(project, store, run, plan, old, last_alive)
        store.save_run(replace(run, notices=[*run.notices, *notices]))
    store.save_memory(memory)
    store.save_unmasked("work", work)
    store.commit()


def _untick_claims(path: Path, judged: Plan, old: _Memory) -> None:
    file = PlanFile(path, Settings().optional_sections)
    if old.in_flight and not path.exists():
        file.write(judged)
    with suppress(RalphError):
        plan = file.read(judged)
        claims = [task.key for task in newly_ticked(judged, plan)] if old.in_flight else []
        if (unticked := file.with_marks(plan, [*claims, *old.landing], Mark.OPEN)) != plan:
            file.write(unticked)


def _work_in_hand(
    project: Project, store: Store, run: Run, plan: Plan, old: _Memory, alive: float
) -> Work:
    assert old.bookmark
    key = old.bookmark.task or ""
    task = find(plan, key) or next((each for each in EXTRAS.values() if each.key == key), None)
    if not (task and (record := store.task(run.id, key))):
        return Work()
    repository = Repository(project.root)
    kinds = Kinds(repository.top, project.root, Layout(project.root / run.plan_file, None, None))
    trees = Trees({"": repository}, project.objects_dir, kinds)
    now = Folder(trees, repository.top, project.state_dir / "indexes").read_as_users()
    spans = (store.task_as(_Task, run.id, key) or _Task()).spans
    touched = {path for span in spans for path in trees.diff(span.before.tree, span.after.tree)}
    loose = uncommitted_files(trees, Snapshot({"": repository.head()[1]}, now))
    uncommitted = {
        path.removeprefix(kinds.prefix) for path in loose if path.startswith(kinds.prefix)
    }
    stage: Stage = Ready()
    if old.in_flight:
        call = store.call(old.in_flight.call)
        during = call.started.timestamp(), old.in_flight.ended or alive + 1
        touched |= {
            path
            for path in uncommitted
            if during[0] <= _changed_at(project.root, path) <= during[1]
        }
        stage = stage if call.ending else Calling(call.id)  # its cost is still to be counted
    first = spans[0].before if spans else old.bookmark.snapshot
    # Those snapshots left out secrets, so one that is there may always have been.
    earlier = trees.look_up(
        first.tree, [path for path in touched & uncommitted if not is_secret(path)]
    )
    base = trees.edit(now, {kinds.prefix + path: entry for path, entry in earlier.items()})
    store.save_task(run.id, replace(record, excused=True, state=Working()))
    job = Job(
        id=1,
        task=task,
        kind=record.kind,
        since=datetime.now(UTC),
        change=Change(base, now),
        stage=stage,
    )
    backlog = Backlog(places={"": old.bookmark.snapshot.branch or ""}, plan_file=run.plan_file)
    return Work(jobs={1: job}, backlog=backlog, in_place=True, last_job=1)


def _changed_at(root: Path, path: str) -> float:
    found = look_at(root, path) or look_at(root, str(Path(path).parent))
    return found.st_mtime if found else 0.0


def _leave_worktrees(project: Project) -> list[str]:
    """A dead run's may hold work, so they stay."""
    listing = git(project.root, "worktree", "list", "--porcelain").split("\n")
    left = [line.partition(" ")[2] for line in listing if "/ralph/worktrees/" in line]
    return [
        f"An earlier run left the worktree {path}. See to it with `git worktree`." for path in left
    ]
