"""From a change of files to commits: what goes into them, and making them as the user would."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection
from posixpath import basename
from typing import NamedTuple

from ralph_supervisor.core.events import NewCommit
from ralph_supervisor.core.records import Caveat
from ralph_supervisor.core.work import Change, Heads, Snapshot
from ralph_supervisor.errors import RalphError
from ralph_supervisor.git.command import git
from ralph_supervisor.git.kinds import MAX_FILE_BYTES, is_blank_progress, is_manifest, is_secret
from ralph_supervisor.git.merging import merge
from ralph_supervisor.git.paths import covered, folders_above, nul_split
from ralph_supervisor.git.trees import SUBMODULE, Diff, Entries, Entry, Trees
from ralph_supervisor.text import one_line, plain

_SIGNING_SECONDS = 30


class Contents(NamedTuple):
    entries: dict[str, Entry | None]
    caveats: dict[Caveat, list[str]]


def contents_of(trees: Trees, heads: Heads, change: Change, ignored: Collection[str]) -> Contents:
    """The table in the manual, row by row."""
    diff = trees.diff(change.base, change.tree)
    users = trees.uncommitted(Snapshot(heads, change.base))
    entries, caveats = {}, defaultdict[Caveat, list[str]](list)
    added = _in_index(trees, [path for path in diff if path in users and not users[path][0]])
    large = _large(trees, {path: new for path, (old, new) in diff.items() if not old})
    renamed = {old for path, (old, new) in diff.items() if not new and path not in users}
    moved = _moved_untracked(trees, diff, users)
    for path, (old, new) in diff.items():
        committed = users[path][0] if path in users else old
        if path in ignored and path not in added:
            caveats["ignored"] += [path] * (not trees.kinds.is_note(path))
        elif (
            path in trees.kinds.notes
            and path in users
            and is_blank_progress(trees.blobs([old]).get(old, b""))
        ):
            entries[path] = new  # Ralph itself begins these afresh for a new feature
        elif old and not committed and path not in added:
            caveats["untracked"].append(path)
        elif not (old or committed or new in renamed) and (
            is_secret(path) or path in large or path in moved
        ):
            caveats["kept_out"].append(path)
        else:
            alone, conflicts = merge(trees, {path: (old, new)}, {path: committed}, keep_both=False)
            entries |= {path: new} if conflicts else alone
            caveats["whole"] += conflicts
            caveats["dependencies"] += [path] * is_manifest(path)
    return Contents(entries, caveats)


def uncommitted_files(trees: Trees, snapshot: Snapshot) -> list[str]:
    """Those that a fresh clone would lack, apart from what git ignores."""
    users = trees.uncommitted(snapshot)
    ignored = set()
    for prefix, repository in trees.repositories.items():
        listing = git(repository.top, "ls-files", "-zoi", "--directory", "--exclude-standard")
        ignored |= {prefix + path.rstrip("/") for path in nul_split(listing)}
    own = trees.kinds.fixed
    return [
        p
        for p in users
        if not (
            covered(p, ignored) or p in own or trees.kinds.is_note(p) or trees.kinds.is_ralphs(p)
        )
    ]


def plan_entries(
    trees: Trees, snapshot: Snapshot, old: str, new: str, edit: Callable[[str], str]
) -> Entries:
    """The committed plan with the edits, so that the user's uncommitted ones stay theirs."""
    prefix = trees.owner(old)
    entry, _ = trees.whole_diff(trees.committed(snapshot.heads), snapshot.tree).get(
        old, (None, None)
    )
    if not (entry and entry.is_file):
        return {}
    as_file = f"--path={old[len(prefix) :]}"
    content = trees.run("cat-file", "--filters", as_file, entry.oid, prefix=prefix).stdout
    try:
        edited = edit(content.decode()).encode()
    except (UnicodeDecodeError, RalphError):
        edited = content
    oid = trees.git("hash-object", "-w", "--stdin", as_file, prefix=prefix, stdin=edited)
    return {old: None} | {new: Entry(entry.mode, oid)}


def commit(
    trees: Trees, heads: Heads, entries: Entries, message: str, sign: bool = True
) -> NewCommit:
    """One in each repository that changes, innermost first. They are on no branch."""
    groups, new, names = trees.by_owner(entries), dict(heads), []
    for prefix in sorted(trees.repositories, key=len, reverse=True):
        old, group = trees.tree_of(heads[prefix]), groups.get(prefix, {})
        moved = [
            path
            for path in trees.inside(prefix)
            if new[f"{prefix}{path}/"] != heads[f"{prefix}{path}/"]
        ]
        for path, entry in trees.look_up(old, moved).items():
            if entry and entry.mode == SUBMODULE:
                group[path] = Entry(SUBMODULE, new[f"{prefix}{path}/"])
        if ".gitmodules" in group:
            listing = trees.blobs([group[".gitmodules"]]).get(group[".gitmodules"], b"")
            unlisted = [p for p in trees.inside(prefix) if os.fsencode(f"= {p}\n") not in listing]
            group |= dict.fromkeys(unlisted)
        if (tree := trees.edit(old, group)) != old:
            new[prefix] = commit_tree(trees, prefix, tree, heads[prefix], message, sign)
            where = f" (in {trees.kinds.name(prefix)})" if prefix else ""
            names.append(
                f"{new[prefix]:.10} {one_line(message.strip().partition(chr(10))[0])}{where}"
            )
    return NewCommit(new, tuple(names))


def commit_tree(trees: Trees, prefix: str, tree: str, parent: str, message: str, sign: bool) -> str:
    repository = trees.repositories[prefix]
    signs = sign and repository.signs
    result = trees.run(
        *(
            "commit-tree",
            "-S" if signs else "--no-gpg-sign",
            tree,
            *(("-p", parent) if parent else ()),
        ),
        prefix=prefix,
        stdin=f"{plain(message).strip()}\n".encode(),
        config=repository.identity,
        check=not signs,
        env={"SSH_ASKPASS_REQUIRE": "never"},
        timeout=_SIGNING_SECONDS if signs else None,
    )
    if result.returncode:
        raise RalphError(
            f"{repository.top}: git cannot sign a commit with nobody there "
            f"({one_line(result.stderr.decode(errors='replace'), 300)}). Load the key into its "
            "agent for as long as the run lasts, or turn commit.gpgSign off."
        )
    made = result.stdout.decode().strip()
    trees.commits[made] = tree
    return made


def _moved_untracked(trees: Trees, diff: Diff, users: Diff) -> set[str]:
    """New files with an untracked one's content, or with its name after its folder has moved."""
    untracked = {path: new for path, (old, new) in users.items() if new and not old}
    contents = {new.oid for new in untracked.values()} - {trees.empty_file}
    gone = {path for path, (_, new) in diff.items() if not new}
    left = {folder for path in gone for folder in folders_above(path)}
    names = {basename(path) for path in untracked if covered(path, left)} - {*map(basename, gone)}
    new = ((path, new) for path, (old, new) in diff.items() if new and not old)
    return {path for path, entry in new if entry.oid in contents or basename(path) in names}


def _in_index(trees: Trees, paths: list[str]) -> set[str]:
    """Those that the user has added to git, and not yet committed."""
    found = set()
    for prefix, group in trees.by_owner(dict.fromkeys(paths)).items():
        listing = nul_split(git(trees.repositories[prefix].top, "ls-files", "-z"))
        found |= {prefix + path for path in listing if path in group}
    return found


def _large(trees: Trees, new: Entries) -> set[str]:
    files = {path: entry.oid for path, entry in new.items() if entry and entry.is_file}
    request = "".join(f"{oid}\n" for oid in files.values()).encode()
    sizes = trees.git("cat-file", "--batch-check=%(objectsize)", stdin=request) if files else ""
    return {
        path for path, size in zip(files, sizes.split(), strict=True) if int(size) > MAX_FILE_BYTES
    }
