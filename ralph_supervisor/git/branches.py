"""Ralph's branches in the user's repository: for undelivered work, and for parked work."""

import re
from itertools import count

from ralph_supervisor.core.work import Backlog, Heads
from ralph_supervisor.errors import RalphError
from ralph_supervisor.git.command import git, run_git
from ralph_supervisor.git.repository import Repository
from ralph_supervisor.git.trees import Trees


def hand_over(trees: Trees, prefix: str, new: list[str], known: str) -> None:
    """Give the user's repository the objects of these commits or blobs, and no others."""
    revisions = "".join(f"{each}\n" for each in (*new, *[f"^{known}"] * bool(known))).encode()
    options = (
        "--revs",
        "--stdout",
        "--quiet",
        "--window=0",
        "--compression=1",
        "--no-use-bitmap-index",
    )
    pack = trees.run("pack-objects", *options, prefix=prefix, stdin=revisions).stdout
    run_git(trees.repositories[prefix].top, "unpack-objects", "-q", stdin=pack)


def save_undelivered(trees: Trees, backlog: Backlog) -> dict[str, tuple[str, str]]:
    """A branch that the user has moved or checked out is theirs, and the work gets another."""
    saved = dict(backlog.branches)
    for prefix, repository in trees.repositories.items():
        tip, (name, last) = backlog.tip.heads[prefix], saved.get(prefix, ("", ""))
        if tip == backlog.delivered.heads[prefix]:
            continue
        hand_over(trees, prefix, [tip], backlog.delivered.heads[prefix])
        ours = {last, *(each.heads[prefix] for each in backlog.accepted)}
        free = _not_checked_out(repository)
        found = (b for b, oid in free.items() if oid in ours and re.match("ralph[/-]work/", b))
        name = next(found, "") or _unused(repository, "work", backlog.places[prefix] or "detached")
        old = free.get(name)
        repository.update_refs(
            [f"update refs/heads/{name} {tip} {old}" if old else f"create refs/heads/{name} {tip}"]
        )
        saved[prefix] = name, tip
    return saved


def remove_delivered(trees: Trees, backlog: Backlog) -> None:
    for prefix, (name, commit) in backlog.branches.items():
        if (repository := trees.repositories.get(prefix)) and _not_checked_out(repository).get(
            name
        ) == commit:
            repository.update_refs([f"delete refs/heads/{name} {commit}"])


def is_discarded(repository: Repository, backlog: Backlog) -> bool:
    """Deleting the branch is how a person says that they do not want the work."""
    name, commit = backlog.branches.get("", ("", ""))
    if not name or repository.refs(f"refs/heads/{name}"):
        return False
    place = backlog.places[""]
    is_gone = bool(place) and not repository.refs(f"refs/heads/{place}")
    return is_gone or not repository.contains(repository.head()[1], commit)


def save_parked(trees: Trees, title: str, old: Heads, new: Heads) -> tuple[str, str]:
    """The outermost branch and its commit. Saving the same work again makes no other."""
    saved = "", ""
    for prefix, repository in reversed(trees.repositories.items()):
        if new[prefix] == old[prefix]:
            continue
        fields = "--format=%(tree) %(parent) %(refname:lstrip=2) %(objectname)"
        listing = git(
            repository.top,
            "for-each-ref",
            fields,
            "refs/heads/ralph/parked",
            "refs/heads/ralph-parked",
        )
        same = rf"(?m)^{trees.tree_of(new[prefix])} {old[prefix]} (\S+/{_slug(title)}\S*) (\S+)$"
        if found := re.search(same, listing):
            saved = found[1], found[2]
        else:
            hand_over(trees, prefix, [new[prefix]], old[prefix])
            saved = _unused(repository, "parked", title), new[prefix]
            repository.update_refs([f"create refs/heads/{saved[0]} {saved[1]}"])
    return saved


def switch(repository: Repository, branch: str, plan: str) -> None:
    """To a prd.json's `branchName`."""
    top, (current, head) = repository.top, repository.head()
    if branch == current:
        return
    if not (tip := repository.refs(f"refs/heads/{branch}").get(f"refs/heads/{branch}")):
        git(top, "switch", "--quiet", "--no-track", "--create", branch)
        return
    if head and git(top, "rev-list", "-1", head, "--not", "--branches", "--tags", "--remotes"):
        raise RalphError(
            f"{top}: switching to {branch} would leave commits that are on no branch. "
            "Keep them with `git branch NAME` first."
        )
    fork = git(top, "merge-base", "HEAD", tip, check=False)
    here, there, forked = (
        commit and git(top, "rev-parse", "-q", "--verify", f"{commit}:{plan}", check=False)
        for commit in (head, tip, fork)
    )
    if here and here != there and (here != forked or not there):
        raise RalphError(
            f"{plan}: the branch {branch} lacks this version. "
            "Merge it into that branch, switch to the branch yourself, or change branchName."
        )
    git(top, "switch", "--quiet", "--no-overwrite-ignore", branch)


def is_valid(repository: Repository, branch: str) -> bool:
    asked = ("check-ref-format", "--branch", branch)
    return branch.isprintable() and git(repository.top, *asked, check=False) == branch


def _not_checked_out(repository: Repository) -> dict[str, str]:
    fields = "--format=%(refname:lstrip=2) %(objectname) %(worktreepath)"
    listing = git(
        repository.top, "for-each-ref", fields, "refs/heads/ralph", "refs/heads/ralph-work"
    )
    return dict(re.findall(r"(?m)^(\S+) (\S+) $", listing))


def _unused(repository: Repository, kind: str, title: str) -> str:
    taken = {ref.removeprefix("refs/heads/").casefold() for ref in repository.refs("refs/heads")}
    # Git cannot have ralph/parked/NAME beside a branch that is called ralph.
    folder = f"ralph-{kind}" if taken & {"ralph", f"ralph/{kind}"} else f"ralph/{kind}"
    names = (f"{folder}/{_slug(title)}{f'-{number}' if number > 1 else ''}" for number in count(1))
    return next(each for each in names if each.casefold() not in taken)


def _slug(title: str) -> str:
    return re.sub(r"\W+", "-", title)[:60].strip("-") or "task"
