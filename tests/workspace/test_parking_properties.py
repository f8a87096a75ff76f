"""For any mix of the user's and the agent's changes, parking loses nothing of either."""

import os
import shutil
import sys
from contextlib import suppress

from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from ralph_supervisor.workspace.model import Span
from tests.workspace.kitchen import COMMIT, GC, LARGE, Kitchen, files_in, shell

ODD = ['a b/"c" *.txt', "-rf", ":(top)x", "line\nbreak", "汤/面.py", "back\\slash "]
if sys.platform == "linux":  # macOS refuses names that are not UTF-8
    ODD.append(os.fsdecode(b"caf\xe9.txt"))
NAMES = ["src/soup.py", "src/bread.py", "src", "menu", "menu/starter", "mine.txt", *ODD]
FILE_STEPS = ["write", "write", "append", "write CRLF", "delete", "rename", "link", "chmod"]
PRIVATE = """
mkdir -p node_modules/left-pad scratch; echo pad > node_modules/left-pad/index.js
echo KEY=1 > .env; echo diary > diary.log; echo plans > scratch/plans; echo scratch/ >> .gitignore
"""
NESTED = "git init -q lib; echo mine > lib/a; git -C lib add a; git -C lib commit -qm a"
# Each leaves the shell in the project.
LAYOUTS = {
    "plain": f"{COMMIT}; git switch -qc side; echo rye > src/bread.py; echo soup > menu; {COMMIT}; "
    f"git switch -q main; echo spelt > src/bread.py; {COMMIT}",
    "no commit yet": "true",
    "detached": f"{COMMIT}; git switch -q --detach",
    "linked worktree": f"{COMMIT}; git worktree add -q ../linked; cd ../linked",
    "subfolder": f"mkdir 'a [b]'; mv src .ralph .gitignore 'a [b]'; echo o > other; {COMMIT}; "
    "echo o2 >> other; cd 'a [b]'",
    "submodule": f"{NESTED}; git submodule -q add ./lib lib; {COMMIT}; echo more >> lib/a",
    "nested repository": f"{COMMIT}; {NESTED}",
    "autocrlf": f"{COMMIT}; git config core.autocrlf input",
    "autocrlf on checkout": f"{COMMIT}; git config core.autocrlf true",
    "attributes": f"echo '* text=auto' > .gitattributes; {COMMIT}",
    "failing hooks": f"{COMMIT}; for hook in pre-commit post-checkout reference-transaction; do "
    "printf '#!/bin/sh\\nexit 1\\n' > .git/hooks/$hook; chmod +x .git/hooks/$hook; done",
    "no identity": f"{COMMIT}; git config user.name ''; git config user.useConfigOnly true",
}
GIT = "git -c core.hooksPath=/dev/null -c user.name=Agent"
GIT_STEPS = {
    "stage all": f"{GIT} add -A .",
    "commit all": f"{GIT} add -A . && {GIT} commit -qm work --allow-empty",
    "unstage": f"{GIT} reset -q .",
    "new branch": f"{GIT} switch -qC idea || true",
    "other branch": f"{GIT} switch -q side || true",
    "merge": f"{GIT} merge side || true",
    "rebase": f"{GIT} rebase side || true",
    "collect garbage": GC,
    "show the ignored": "echo '# nothing' > .gitignore",
    "hide the untracked": "echo hidden.txt >> .gitignore",
    "edit the untracked": "git check-ignore -q hidden.txt || echo agent >> hidden.txt",
    "edit the submodule": "test ! -f .gitmodules || { echo agent >> lib/a; echo agent > lib/b; }",
}
COMMIT_AND_LEAVE = [("commit all", "", ""), ("other branch", "", "")]
MODEL = f"echo weights > model.bin; {LARGE}model.bin"
# Shrinking a failure would take minutes on real repositories.
UNSHRUNK = settings(phases=[Phase.explicit, Phase.generate], report_multiple_bugs=False)


def file_steps(*others):
    names = st.sampled_from(NAMES)
    return st.lists(st.tuples(st.sampled_from([*FILE_STEPS, *others]), names, names), max_size=6)


def clear(path):
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def make_room(root, name):
    folder = root / name.split("/")[0]
    if "/" in name and (folder.is_symlink() or not folder.is_dir()):
        clear(folder)
        folder.mkdir()
    clear(root / name)
    return root / name


def play(root, steps, who):
    for number, (step, name, other) in enumerate(steps):
        found, line = files_in(root).get(name), f"{who} {number}".encode()
        content = found[0] if isinstance(found, tuple) else None
        if step in GIT_STEPS:
            shell(root, GIT_STEPS[step])
        elif step == "stage":
            os.environ["NAME"] = name
            with suppress(AssertionError):  # there may be no such file
                shell(root, f'{GIT} --literal-pathspecs add -- "$NAME"')
        elif step == "link":
            make_room(root, name).symlink_to(f"to-{who}-{number}")
        elif step.startswith("write"):
            make_room(root, name).write_bytes(line + (b"\r\n" if "CRLF" in step else b"\n"))
        elif step == "delete" and found:
            clear(root / name)
        elif step == "append" and content:
            (root / name).write_bytes(content + line + b"\n")
        elif step == "chmod" and content:
            (root / name).chmod((root / name).stat().st_mode ^ 0o111)
        elif step == "rename" and content:
            clear(root / name)
            make_room(root, other).write_bytes(content)


def state(kitchen):
    """The files, the index, the last commit and the branch. Swept-up notes stay committed."""
    listing = (
        "git ls-files -s :/; git ls-tree -r --full-tree HEAD || true; git branch --show-current"
    )
    lines = [line for line in kitchen.sh(listing).split("\n") if ".ralph/" not in line]
    return files_in(kitchen.root), lines


def open_kitchen(folder, layout):
    top = folder / "project"
    shell(folder, "git init -q project")
    Kitchen.stocked(top, "true")
    kitchen = Kitchen(top / shell(top, f"{{ {LAYOUTS[layout]}; }} >&2; pwd -P"))
    kitchen.sh(f"{PRIVATE}\necho hidden > hidden.txt")
    kitchen.workspace.prepare()
    return kitchen


def call(kitchen, steps, who):
    before = kitchen.workspace.snapshot()
    play(kitchen.root, steps, who)
    kitchen.workspace.settle(before)
    kitchen.spans.append(Span(before, kitchen.workspace.snapshot()))


def on_branch(kitchen, branch):
    """Every content that any commit of the branch holds, whatever its line ends."""
    objects = f"git rev-list --objects --no-object-names {branch} | git cat-file --batch"
    return os.fsencode(kitchen.sh(objects)).replace(b"\r", b"") + b"\n"


def contents(found):
    return (found.encode() if isinstance(found, str) else found[0]).replace(b"\r", b"")


@settings(UNSHRUNK, max_examples=60)
@given(
    layout=st.just("plain") | st.sampled_from(sorted(LAYOUTS)),
    user=file_steps("stage", "stage", "stage"),
    calls=st.lists(file_steps(*GIT_STEPS, "commit all"), min_size=1, max_size=3),
    restart=st.booleans(),
    large=st.sampled_from(["nobody's"] * 6 + ["the user's", "the agent's"]),
)
@example(layout="plain", user=[], calls=[COMMIT_AND_LEAVE], restart=False, large="the user's")
@example(layout="plain", user=[], calls=[COMMIT_AND_LEAVE[:1]], restart=True, large="the agent's")
def test_after_parking_all_of_the_users_is_as_it_was_and_the_attempt_is_on_its_branch(
    tmp_path_factory, layout, user, calls, restart, large
):
    kitchen = open_kitchen(tmp_path_factory.mktemp("parking"), layout)
    play(kitchen.root, user, "user")
    if large == "the user's":
        kitchen.sh(MODEL)
    before = state(kitchen)
    if large == "the agent's":
        kitchen.call(MODEL)
        before[0]["model.bin"] = files_in(kitchen.root)["model.bin"]  # never removed
    for number, steps in enumerate(calls):
        call(kitchen, steps, f"call-{number}")
    attempt = files_in(kitchen.root)
    if restart:
        kitchen.restarted()

    aside = kitchen.park()

    assert state(kitchen) == before
    saved = on_branch(kitchen, aside.branch)
    for name, found in attempt.items():
        assert found == before[0].get(name) or name.startswith("lib/") or contents(found) in saved
    assert not any(private in saved for private in (b"KEY=1", b"pad\n"))
    # A rebase deletes what the agent has committed, and then the branch names that version.
    assert b"weights" not in saved or any(step[0] == "rebase" for each in calls for step in each)
    for ignored in {"diary.log", "scratch/plans"} & attempt.keys():
        assert contents(attempt[ignored]) not in saved
    assert ("hidden.txt" in aside.paths) == (attempt.get("hidden.txt") != before[0]["hidden.txt"])


@settings(UNSHRUNK, max_examples=15)
@given(first=file_steps("commit all"), between=file_steps(), second=file_steps("commit all"))
def test_an_edit_between_two_calls_survives_in_place_or_on_the_branch(
    tmp_path_factory, first, between, second
):
    kitchen = open_kitchen(tmp_path_factory.mktemp("between"), "plain")
    states = [files_in(kitchen.root)]
    call(kitchen, first, "call-1")
    states.append(files_in(kitchen.root))
    play(kitchen.root, between, "user")
    states.append(files_in(kitchen.root))
    call(kitchen, second, "call-2")
    states.append(files_in(kitchen.root))

    saved = on_branch(kitchen, kitchen.park().branch)

    after = files_in(kitchen.root)
    for name in {name for each in states for name in each}:
        start, tried, edited, end = (each.get(name) for each in states)
        in_place = [contents(found) for found in after.values()]
        if edited and edited != tried:
            assert contents(edited) in in_place or contents(edited) in saved
        if start == tried and edited == end and "/" not in name and name not in ("src", "menu"):
            assert after.get(name) == edited


@settings(UNSHRUNK, max_examples=10)
@given(user=file_steps("stage"), agent=file_steps("commit all", "hide the untracked"))
def test_putting_back_restores_the_attempt(tmp_path_factory, user, agent):
    kitchen = open_kitchen(tmp_path_factory.mktemp("back"), "plain")
    play(kitchen.root, user, "user")
    call(kitchen, agent, "agent")
    attempt = files_in(kitchen.root)

    kitchen.workspace.put_back(kitchen.park(), "Put the soup back")

    assert files_in(kitchen.root) == attempt
