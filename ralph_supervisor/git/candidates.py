"""What a call made: its files, less what the agent's git took away or brought along."""

import hashlib
import re
from contextlib import suppress
from operator import methodcaller
from pathlib import Path
from typing import NamedTuple

from ralph_supervisor.core.events import Conflict
from ralph_supervisor.core.records import FileStat
from ralph_supervisor.core.work import Candidate, Change, Heads, Snapshot
from ralph_supervisor.git.checkout import Checkout
from ralph_supervisor.git.command import git, together
from ralph_supervisor.git.disk import look_at
from ralph_supervisor.git.merging import apply, conflict_of
from ralph_supervisor.git.paths import nul_split, quoted, shown
from ralph_supervisor.git.trees import Entry, Trees, before
from ralph_supervisor.text import listed, plain

_MOST_COMMITS = 20
_MOST_FILES = 5000  # named in a task's record


class Made(NamedTuple):
    tree: str
    messages: tuple[str, ...]
    remarks: tuple[str, ...]
    conflict: Conflict | None
    untracked: tuple[str, ...]  # with `git rm --cached`


def made_by_call(checkout: Checkout, heads: Heads, change: Change, until: float | None) -> Made:
    trees, kinds, remarks, conflict = checkout.trees, checkout.trees.kinds, [], None
    untracked = _no_longer_tracked(checkout, heads)
    moved = {
        p: each
        for p, each in checkout.agents_git(heads, until).items()
        if each[0] not in ("", heads[p])
    }
    histories, tree = together(
        lambda: {
            prefix: _history(trees, prefix, heads[prefix], *moved[prefix]) for prefix in moved
        },
        lambda: checkout.files_after_call(change.tree, until),
    )
    stood = heads | {prefix: base for prefix, (base, _) in histories.items()}
    messages = [message for _, own in histories.values() for message in own]
    committed = trees.committed(heads)
    for prefix in trees.repositories:
        if prefix and trees.part(tree, prefix) == trees.empty != trees.part(change.base, prefix):
            inside = before(trees.diff(change.base, tree), methodcaller("startswith", prefix))
            tree = trees.edit(tree, inside)
            remarks.append(
                f"{kinds.name(prefix)} is a repository of its own, so Ralph keeps its files."
            )
    if stood != heads:
        origin = trees.committed(stood)
        accepted = trees.diff(origin, committed)
        now = trees.look_up(tree, accepted)
        lacking = {p for p in accepted if not _has_their_lines(trees, accepted[p], now[p])}
        merged, conflicts = apply(
            trees, Change(origin, committed), tree, True, lacking.__contains__
        )
        conflict = conflict_of(trees, Change(origin, tree), conflicts) if conflicts else None
        tree = merged
        remarks.append("The agent moved to another commit. Ralph kept only what it made there.")
    touched, users = trees.diff(change.base, tree), trees.uncommitted(Snapshot(heads, change.base))
    if not users.keys().isdisjoint(touched):
        # What the user has not committed is never deleted, but a task can edit it.
        edits = Change(committed, change.base)
        whole, _ = apply(
            trees,
            edits,
            tree,
            only=lambda p: p in touched and not _has_their_lines(trees, users[p], touched[p][1]),
            keep_both=False,
        )
        if wiped := [*map(kinds.name, trees.diff(tree, whole))]:
            remarks.append(
                f"The user's uncommitted work in {listed(wiped)} was undone. Ralph put it back."
            )
        tree = whole
    if fixed := before(trees.diff(change.base, tree), kinds.fixed.__contains__):
        tree = trees.edit(tree, fixed)
        remarks.append(f"The agent's change to {listed([*map(kinds.name, fixed)])} is dropped.")
    return Made(tree, tuple(messages), tuple(remarks), conflict, untracked)


def _no_longer_tracked(checkout: Checkout, heads: Heads) -> tuple[str, ...]:
    """Committed files that the agent has taken out of its index, and left on disk as ignored."""
    ignores = (look_at(each, ".gitignore") for each in (checkout.top, checkout.root))
    if not (heads[""] and any(each and each.st_ctime >= checkout.called_at for each in ignores)):
        return ()
    query = ("diff-index", "--cached", "-z", "--name-only", "--diff-filter=D", heads[""])
    removed = nul_split(git(checkout.top, *query, check=False))
    return tuple(shown(path) for path in removed if look_at(checkout.top, path))


def _has_their_lines(
    trees: Trees, edit: tuple[Entry | None, Entry | None], now: Entry | None
) -> bool:
    """Whether all the lines that an edit added to a file are still somewhere in it."""
    blobs = trees.blobs([*edit, now])
    old, theirs, present = ({*blobs.get(each, b"").splitlines()} for each in (*edit, now))
    return bool(theirs - old) and theirs - old <= present and present.isdisjoint(old - theirs)


def _history(
    trees: Trees, prefix: str, tip: str, head: str, git_dir: Path
) -> tuple[str, list[str]]:
    """The commit that the agent built on, and the messages of its own."""
    borrowed = {"GIT_ALTERNATE_OBJECT_DIRECTORIES": quoted(str(git_dir / "objects"))}
    in_place = git_dir == trees.repositories[prefix].git_dir
    known = [*filter(None, [tip]), "--tags", "--remotes", *["--branches"] * (not in_place)]
    options = ("-z", "--boundary", "--reverse", "--format=%m%H %B", head, "--not", *known, "--")
    log = list(nul_split(trees.git("log", *options, prefix=prefix, env=borrowed, check=False)))
    bases = [entry[1:].split()[0] for entry in log if entry[0] == "-"] if log else [head]
    own = [plain(entry.partition(" ")[2]).strip()[:4000] for entry in log if entry[0] != "-"]
    on_the_tip = tip in bases or not bases or _only_committed(git_dir, tip)
    return tip if on_the_tip else bases[0], own[-_MOST_COMMITS:]


def _only_committed(git_dir: Path, tip: str) -> bool:
    """An amended commit has another parent, though the files never left the tip."""
    with suppress(OSError):
        log = (git_dir / "logs/HEAD").read_text(errors="replace").splitlines()
        mine = [line for line in log if not line.endswith("\tralph")]
        since = max((at for at, line in enumerate(mine) if line.startswith(tip)), default=0)
        return bool(mine) and all("\tcommit" in line for line in mine[since:])
    return False


def describe(checkout: Checkout, heads: Heads, change: Change) -> Candidate:
    trees, kinds = checkout.trees, checkout.trees.kinds
    diff = trees.diff(change.base, change.tree)
    ignored, counts = together(
        lambda: checkout.ignored(tuple(heads.items()), change),
        lambda: trees.git("diff-tree", "-r", "-z", "--numstat", change.base, change.tree),
    )
    work = {p: sides for p, sides in diff.items() if p not in ignored and not kinds.is_note(p)}
    if not work:
        return Candidate(change=change)
    files = [
        FileStat(kinds.name(path), int(added.replace("-", "0")), int(removed.replace("-", "0")))
        for added, removed, path in (line.split("\t", 2) for line in nul_split(counts))
        if path in work
    ]
    return Candidate(
        change=change,
        files=tuple(files[:_MOST_FILES]),
        digest=hashlib.sha256(ascii(sorted(work.items())).encode()).hexdigest()[:32],
        conflicted=_conflicted(trees, change) if any(all(sides) for sides in work.values()) else (),
    )


def _conflicted(trees: Trees, change: Change) -> tuple[str, ...]:
    """Markers in a new file, or in one that had some before, are taken to be meant."""

    def markers(content: bytes) -> bool:
        return all(re.search(rb"(?m)^%s{7} " % sign, content) for sign in (b"<", b">"))

    query = ("diff-tree", "-r", "-z", "--name-only", "--diff-filter=M", "-G^<{7} ")
    diff = trees.diff(change.base, change.tree)
    suspects = {path: diff[path] for path in nul_split(trees.git(*query, change.base, change.tree))}
    blobs = trees.blobs(side for sides in suspects.values() for side in sides)
    return tuple(
        trees.kinds.name(path)
        for path, (old, new) in suspects.items()
        if markers(blobs.get(new, b"")) and not markers(blobs.get(old, b""))
    )
