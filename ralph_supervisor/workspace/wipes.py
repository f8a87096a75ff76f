"""Noticing that a call wiped work which the user had not committed."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from ralph_supervisor.text import listed
from ralph_supervisor.workspace.git.disk import look_at, read_files
from ralph_supervisor.workspace.git.paths import nul_ended, shown
from ralph_supervisor.workspace.kinds import is_secret
from ralph_supervisor.workspace.model import Snapshot, Span
from ralph_supervisor.workspace.snapshots import Camera

_MOST_NAMED = 8


class WipeWatcher:
    """The user's work is what was uncommitted at the start, and what changed between calls."""

    def __init__(self, camera: Camera) -> None:
        self._camera = camera
        self._last: Span | None = None
        self._edited_since: set[str] = set()

    def after_call(self, start: Snapshot, span: Span) -> tuple[list[str], Snapshot]:
        """The paths that the call wiped, and the state that holds them."""
        diff, last = self._camera.repository.diff, self._last or Span(span.before, span.before)
        if between := diff(last.after.tree, span.before.tree).keys():
            # In the last call's own files, it is more likely a formatter's doing.
            self._edited_since |= between - diff(last.before.tree, last.after.tree).keys()
        theirs = self._edited_since & diff(span.before.tree, span.after.tree).keys()
        self._last, self._edited_since = span, self._edited_since - theirs
        old = _wiped_paths(self._camera, start, span)
        new = theirs and theirs.intersection(_wiped_paths(self._camera, span.before, span))
        return sorted({*old, *new}), span.before if new else start


def _wiped_paths(camera: Camera, start: Snapshot, span: Span) -> list[str]:
    repository = camera.repository
    uncommitted = repository.diff(start.committed, start.tree)
    changes = repository.diff(span.before.tree, span.after.tree)
    arrived = {new.oid for old, new in changes.values() if new and not old}
    suspects = {
        path: (*uncommitted[path], *change)
        for path, change in changes.items()
        if path in uncommitted and uncommitted[path].new and change.old
        if path not in camera.kinds.plan and not camera.kinds.is_off_limits(path)
        if change.old.oid not in arrived  # only renamed
    }
    # A file that has left the tree may only have become ignored.
    gone = {path: before for path, (_, _, before, after) in suspects.items() if not after}
    hidden = read_files(repository, gone)
    blobs = repository.blobs([*hidden.values(), *(e for each in suspects.values() for e in each)])
    wiped = []
    for path, (committed, theirs, before, after) in suspects.items():
        after = after or hidden[path]
        base, users, old, new = (
            {line.strip() for line in blobs.get(each, b"").splitlines()} - {b""}
            for each in (committed, theirs, before, after)
        )
        added = (users - base) & old
        if after == committed or (not after and before == theirs) or (added and not added & new):
            wiped.append(path)
    return wiped


def lost_secrets(camera: Camera, before: Snapshot) -> list[str]:
    """A sentence if any is gone, since no pin holds them and nothing else would show it."""
    secrets = sorted(filter(is_secret, camera.backdrop(before.backdrop).unseen))
    gone = [shown(path) for path in secrets if not look_at(camera.repository.root, path)]
    return [f"The agent removed {listed(gone)}. Ralph keeps no copy of secrets."] if gone else []


def way_back(paths: Sequence[str], pin: str, list_file: Path) -> str:
    """A sentence with a command. Names that a command line would garble go in `list_file`."""
    if len(paths) <= _MOST_NAMED and all(re.fullmatch(r"[\w./@+-]+", path) for path in paths):
        chosen = f"-- {' '.join(paths)}"
    else:
        list_file.parent.mkdir(parents=True, exist_ok=True)
        list_file.write_bytes(nul_ended(f":(literal){path}" for path in paths))
        chosen = f"--pathspec-file-nul --pathspec-from-file={shlex.quote(str(list_file))}"
    return (
        f"The agent wiped uncommitted work of yours in {listed([*map(shown, paths)])}. "
        f"To get it back, run `git restore --source={pin} {chosen}` in the project."
    )
