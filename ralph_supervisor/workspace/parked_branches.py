"""The ralph/parked/ branches that hold set-aside work."""

import hashlib
import re
from collections.abc import Collection, Sequence
from itertools import count

import msgspec

from ralph_supervisor.workspace.git.command import git
from ralph_supervisor.workspace.git.repository import Edits, Repository
from ralph_supervisor.workspace.model import Span


def slug(name: str) -> str:
    return re.sub(r"\W+", "-", name)[:60].strip("-") or "task"


def new_branch(repository: Repository, name: str, commit: str) -> str:
    """A branch for set-aside work. One that exists is never overwritten."""
    taken = {branch.casefold() for branch in repository.refs("refs/heads/")}
    # Git cannot have ralph/parked/NAME beside a branch that is called ralph.
    folder = "ralph-parked" if taken & {"ralph", "ralph/parked"} else "ralph/parked"
    names = (f"{folder}/{slug(name)}{f'-{number}' if number > 1 else ''}" for number in count(1))
    branch = next(each for each in names if each.casefold() not in taken)
    repository.point(f"refs/heads/{branch}", commit, None)
    return branch


def save_attempt(
    repository: Repository, name: str, spans: Sequence[Span], paths: Collection[str], present: Edits
) -> tuple[str, str]:
    """A commit for each state that the paths went through, so that no edit to them is lost.

    Returns the branch and its tip. Saving the same attempt again adds to the same branch.
    """
    mark = f"Attempt: {hashlib.sha256(msgspec.json.encode((name, spans))).hexdigest()[:16]}"
    branch, saved = _saved_before(repository, mark)
    tip = saved or spans[0].before.head
    states: list[tuple[str, Edits]] = []
    for number, span in enumerate(() if saved else spans, 1):
        states.append((f"before call {number}", repository.look_up(span.before.tree, paths)))
        states.append((f"call {number}", repository.look_up(span.after.tree, paths)))
    states.append(("as it was set aside", {path: each for path, each in present.items() if each}))
    for moment, entries in states:
        tree = repository.edit(repository.tree_of(tip), entries)
        if tree != repository.tree_of(tip):
            tip = repository.commit(tree, tip, f"{name}: {moment}\n\n{mark}")
    if not tip or (not saved and tip == spans[0].before.head):
        tip = repository.commit(repository.tree_of(tip), tip, f"{name}: no change\n\n{mark}")
    if not branch:
        return new_branch(repository, name, tip), tip
    repository.point(f"refs/heads/{branch}", tip, saved)
    return branch, tip


def _saved_before(repository: Repository, mark: str) -> tuple[str | None, str | None]:
    fields = "--format=%(refname:lstrip=2) %(objectname) %(contents:body)"
    folders = ("refs/heads/ralph/parked", "refs/heads/ralph-parked")
    listing = git(repository.top, "for-each-ref", fields, *folders)
    found = re.search(rf"(?m)^(\S+) (\S+) {mark}$", listing)
    return (found[1], found[2]) if found else (None, None)
