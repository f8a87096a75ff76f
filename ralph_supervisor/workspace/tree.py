"""A project's working tree, as the loop sees it. Each step can be killed and run again."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import count
from pathlib import Path

from ralph_supervisor.project import Project
from ralph_supervisor.workspace import branches, checkpoints, interrupted, parking, wipes
from ralph_supervisor.workspace import spans as history
from ralph_supervisor.workspace.commits import commit_entries, commit_task
from ralph_supervisor.workspace.generated import OutputWatcher
from ralph_supervisor.workspace.git import excludes, line_ends
from ralph_supervisor.workspace.git.repository import Repository
from ralph_supervisor.workspace.git.stale_locks import clear_stale_locks
from ralph_supervisor.workspace.kinds import DRAFT, Kinds
from ralph_supervisor.workspace.model import FileStat, SetAside, Snapshot, Span
from ralph_supervisor.workspace.pins import checkpoints_folder, start_pin, state_commit
from ralph_supervisor.workspace.snapshots import Camera


class Workspace:
    def __init__(self, project: Project, root: Path, own_files: Sequence[Path]) -> None:
        """`own_files` are the plan, which comes first, the prompt and the notes."""
        self.project, self.root, self.own_files = project, root, tuple(own_files)
        self.repository = Repository(root)
        self.kinds = Kinds(root, own_files)
        self.camera = Camera(self.repository, self.kinds)
        self._outputs = OutputWatcher(self.camera, shared_with_user=root == project.root)
        self._wipes = wipes.WipeWatcher(self.camera)

    @property
    def generated(self) -> set[str]:
        """The files that the checks write."""
        return self.kinds.generated

    @generated.setter
    def generated(self, names: Iterable[str]) -> None:
        kept = set(names)
        self.kinds.generated &= kept  # in place, as lanes share the set
        self.kinds.generated |= kept

    @cached_property
    def checkpoint_numbers(self) -> Iterator[int]:
        """Only the holder of the project's lock makes checkpoints, so one look is enough."""
        taken = filter(str.isdecimal, self.repository.refs(checkpoints_folder(self.project)))
        return count(max(map(int, taken), default=0) + 1)

    def prepare(self, after_crash: bool = False) -> None:
        if after_crash:
            clear_stale_locks(self.repository, thoroughly=True)
        else:
            branches.refuse_half_done(self.repository)
        excludes.refuse_ignored_project(self.repository)
        self.exclude([*map(excludes.literal, self.kinds.views), f"*{DRAFT}"])
        self.camera.look(refresh_index=True)
        line_ends.remember(self.repository)

    def exclude(self, patterns: Iterable[str]) -> None:
        excludes.exclude(self.repository, patterns)

    def switch(self, branch: str) -> None:
        branches.switch(self.repository, branch, self.kinds.own[:1])

    def snapshot(self) -> Snapshot:
        return self.camera.take()

    def snapshot_after_checks(self, before: Snapshot) -> Snapshot:
        return self._outputs.snapshot_after_checks(before)

    def snapshot_as_of(self, before: Snapshot, instant: float) -> Snapshot:
        """After a crash: what changed later than `instant` is the user's, and stays as before."""
        return interrupted.snapshot_as_of(self.camera, before, instant)

    def settle(self, before: Snapshot) -> list[str]:
        """Put git in order after a call, keeping the files. Returns sentences for the report."""
        clear_stale_locks(self.repository)
        ended = branches.end_half_done(self.repository)
        moved = branches.keep_to_branch(self.camera, before)
        dropped = branches.dropped_commits(self.repository, before)
        return ended + moved + dropped + wipes.lost_secrets(self.camera, before)

    def conflicted(self, spans: Sequence[Span]) -> list[str]:
        return history.conflicted(self.camera, spans)

    def worked(self, spans: Sequence[Span]) -> bool:
        return history.worked(self.camera, spans)

    def changes(self, spans: Sequence[Span]) -> list[FileStat]:
        return history.file_stats(self.camera, spans)

    def diff(self, spans: Sequence[Span], limit: int) -> str:
        return history.patch(self.camera, spans, limit)

    def commits(self, spans: Sequence[Span]) -> list[str]:
        return history.commits(self.repository, spans)

    def contents(self, spans: Sequence[Span], wanted: Callable[[str], bool]) -> history.Contents:
        return history.contents(self.camera, spans, wanted)

    def commit(self, spans: Sequence[Span], message: str) -> Snapshot | None:
        """Commit what the spans left uncommitted, and the plan. None if there is nothing."""
        return commit_task(self.camera, spans, message)

    def set_aside(self, name: str, spans: Sequence[Span]) -> SetAside:
        return parking.set_aside(self.camera, name, spans)

    def put_back(self, aside: SetAside, message: str) -> None:
        now, attempt = self.snapshot(), parking.attempted(self.repository, aside)
        if attempt.keys() & self.repository.diff(aside.left, now.tree).keys():
            checkpoints.record(self, now, f"Before putting back {aside.branch}")
        parking.write_attempt(self.camera, aside)
        commit_entries(self.repository, now, attempt, message)
        self.camera.take(self.camera.look(refresh_index=True))

    def pin_start(self, run_id: int, start: Snapshot) -> str:
        pin = start_pin(self.project, run_id, start)
        if not self.repository.resolve(pin):
            commit = state_commit(self.repository, start, start.tree, f"Your files in run {run_id}")
            self.repository.point(pin, commit, None)
        return pin

    def wiped(self, run_id: int, start: Snapshot, span: Span) -> str | None:
        paths, source = self._wipes.after_call(start, span)
        list_file = self.project.state_dir / "wiped" / f"{run_id}-{span.after.tree[:10]}"
        return wipes.way_back(paths, self.pin_start(run_id, source), list_file) if paths else None
