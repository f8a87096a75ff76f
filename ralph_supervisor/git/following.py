"""The backlog on top of what the user has done since."""

from ralph_supervisor.core.events import Moved
from ralph_supervisor.core.work import Backlog, Change, Heads, Snapshot
from ralph_supervisor.git.merging import apply
from ralph_supervisor.git.trees import Trees


def look(trees: Trees, backlog: Backlog) -> tuple[str, Moved | None]:
    """What is in the way, or else the user's new commits, if there are any."""
    old, heads = backlog.delivered, dict(backlog.delivered.heads)
    for prefix, repository in trees.repositories.items():
        branch, head = repository.head()
        if not (obstacle := repository.obstacle(branch, backlog.places[prefix])):
            # A detached HEAD that has gone elsewhere is like another branch.
            if branch or prefix or repository.contains(head, old.heads[prefix]):
                heads[prefix] = head
            else:
                return f"{repository.top.name} has left the commit where the run began", None
        elif not prefix:
            return obstacle, None
    if heads == old.heads:
        return "", None
    theirs = Change(trees.committed(old.heads), trees.committed(heads))
    return "", on_top_of(
        trees, backlog, Snapshot(heads, apply(trees, theirs, old.tree, force=True)[0])
    )


def on_top_of(trees: Trees, backlog: Backlog, now: Snapshot) -> Moved:
    """Jobs whose commits the user has merged are kept, for their ticks and uncommitted files."""
    if now == backlog.delivered or _still_stands(trees, backlog, now):
        return Moved(backlog.delivered, backlog.tip, len(backlog.accepted))
    kept = 0
    while kept < len(backlog.accepted) and _has(
        trees, now.heads, backlog.accepted[kept].heads, backlog.delivered.heads
    ):
        kept += 1
    if not kept:
        return Moved(now, now, 0)
    last = backlog.accepted[kept - 1]
    in_commits = trees.diff(trees.committed(backlog.delivered.heads), trees.committed(last.heads))
    rest = Change(backlog.delivered.tree, last.job.change.tree)
    tree, _ = apply(trees, rest, now.tree, only=lambda path: path not in in_commits)
    return Moved(now, Snapshot(now.heads, tree), kept)


def _still_stands(trees: Trees, backlog: Backlog, now: Snapshot) -> bool:
    """Without new commits, only a change to an edit that the work was built on makes it stale."""
    old = backlog.delivered
    if not backlog.accepted or now.heads != old.heads:
        return False
    built_on = trees.uncommitted(old).keys() & trees.diff(old.tree, backlog.tip.tree).keys()
    return built_on.isdisjoint(trees.diff(old.tree, now.tree))


def _has(trees: Trees, heads: Heads, commits: Heads, base: Heads) -> bool:
    new = {prefix: commit for prefix, commit in commits.items() if commit != base.get(prefix)}
    return bool(new) and all(
        prefix in heads and trees.repositories[prefix].contains(heads[prefix], commit)
        for prefix, commit in new.items()
    )


def without(trees: Trees, snapshot: Snapshot, change: Change) -> Snapshot:
    """For unfinished work in the user's folder. What they have committed of it is theirs."""
    uncommitted = trees.uncommitted(snapshot)
    undo = Change(change.tree, change.base)
    return Snapshot(
        snapshot.heads, apply(trees, undo, snapshot.tree, only=uncommitted.__contains__)[0]
    )
