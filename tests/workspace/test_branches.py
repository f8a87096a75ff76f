import subprocess

import pytest

from ralph_supervisor.errors import RalphError
from ralph_supervisor.workspace.git.command import git
from tests.workspace.kitchen import COMMIT, PLAN, TICK, Kitchen, files_in

HALF_DONE = {
    "merge": "git merge side",
    "rebase": "git rebase side",
    "cherry-pick": "git cherry-pick side",
    "revert": "git revert --no-edit side",
    "am": "git format-patch -1 --stdout side | git am -3",
}


@pytest.fixture
def kitchen(repo):
    return Kitchen.stocked(
        repo,
        f"{COMMIT}; git switch -qc side; echo rye > src/bread.py; {COMMIT}; git switch -q main; "
        f"echo spelt > src/bread.py; {COMMIT}",
    )


@pytest.mark.parametrize("command", HALF_DONE)
def test_a_start_during_a_merge_or_the_like_is_refused_with_the_way_out(kitchen, command):
    kitchen.sh(f"{HALF_DONE[command]} || true")

    with pytest.raises(RalphError, match=f"`git {command} --abort`"):
        kitchen.workspace.prepare()
    kitchen.workspace.prepare(after_crash=True)


@pytest.mark.parametrize("command", HALF_DONE)
def test_what_the_agent_left_half_done_is_ended_and_its_markers_are_named(kitchen, command):
    span = kitchen.call(f"{HALF_DONE[command]} || true")

    assert f"git {command} half done" in kitchen.sentences[0]
    assert (span.after.branch, span.after.head) == ("main", span.before.head)
    assert kitchen.workspace.conflicted(kitchen.spans) == ["src/bread.py"]
    assert kitchen.status() == [" M src/bread.py"]
    kitchen.workspace.prepare()


def test_a_new_file_that_shows_conflict_markers_is_not_a_conflict(kitchen):
    kitchen.call("printf '<<<<<<< HEAD\\na\\n=======\\nb\\n>>>>>>> side\\n' > tutorial.md")

    assert kitchen.workspace.conflicted(kitchen.spans) == []


def test_a_bisect_left_running_is_ended(kitchen):
    span = kitchen.call("git bisect start HEAD HEAD~1 || true")

    assert span.after == span.before
    kitchen.workspace.prepare()


def test_a_branch_that_the_agent_made_from_where_it_stood_is_followed(kitchen):
    span = kitchen.call(f"git switch -qc idea; echo a > a; {COMMIT}")

    assert span.after.branch == "idea"
    assert kitchen.sentences == ["The agent made the branch idea, and the run goes on there."]


@pytest.mark.parametrize("move", ["side", "twin", "--detach", "-c old HEAD~1"])
def test_from_anywhere_else_the_run_returns_and_keeps_the_files(kitchen, move):
    kitchen.sh("git branch twin")
    span = kitchen.call(f"git switch -q {move}; echo a > a; {COMMIT}")

    assert (span.after.branch, span.after.head) == ("main", span.before.head)
    assert "?? a" in kitchen.status()
    assert "went back to the branch main" in kitchen.sentences[0]


def test_a_secret_that_the_agent_swept_up_and_left_behind_on_the_branch_comes_back(kitchen):
    kitchen.sh("echo KEY=1 > .env")
    kitchen.call(f"{COMMIT}; git switch -q side")

    assert kitchen.read(".env") == "KEY=1\n"


def test_the_report_says_when_the_agent_removed_a_secret(kitchen):
    kitchen.sh("echo KEY=1 > .env")
    kitchen.call("git clean -qfdx")

    assert kitchen.sentences == ["The agent removed .env. Ralph keeps no copy of secrets."]


def test_a_branch_that_the_agent_deleted_is_made_again(kitchen):
    span = kitchen.call("git switch -q side; git branch -D main")

    assert kitchen.sh("git rev-parse main") == span.before.head


def test_commits_on_a_head_that_was_detached_at_the_start_are_in_order(kitchen):
    kitchen.sh("git switch -q --detach")
    span = kitchen.call(f"echo a > a; {COMMIT}")

    assert (kitchen.sentences, kitchen.status()) == ([], [])
    assert span.after.head != span.before.head


def test_locks_left_by_a_killed_git_are_cleared(kitchen):
    kitchen.call("touch .git/index.lock")
    kitchen.sh("git add -A; touch .git/refs/heads/main.lock .git/config.lock")
    kitchen.workspace.prepare(after_crash=True)

    kitchen.sh("git config a.b c; git commit -q --allow-empty -m free")
    assert not [*kitchen.root.glob(".git/**/*.lock")]


def test_a_lock_that_a_live_git_holds_is_left(kitchen, monkeypatch):
    monkeypatch.setattr("ralph_supervisor.workspace.git.stale_locks._PATIENCE_SECONDS", 0.2)
    kitchen.sh("echo mine > src/soup.py")
    argv = ["git", "-c", "core.editor=echo editing; read _; echo mine >", "commit", "-qa"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(argv, cwd=kitchen.root, **pipes) as user:
        user.stdout.readline()
        kitchen.workspace.prepare(after_crash=True)
        assert (kitchen.root / ".git/index.lock").exists()
        user.communicate(b"\n")
    assert user.returncode == 0


def test_switching_makes_the_branch_and_carries_uncommitted_work(kitchen):
    kitchen.sh(f"{TICK}; echo mine > u")
    expected = files_in(kitchen.root)

    kitchen.workspace.switch("ralph/soup")
    kitchen.workspace.switch("ralph/soup")

    assert kitchen.sh("git branch --show-current") == "ralph/soup"
    assert files_in(kitchen.root) == expected


def test_switching_to_an_earlier_runs_branch_takes_up_its_plan(kitchen):
    kitchen.sh(f"git switch -q side; {TICK}; {COMMIT}; git switch -q main")

    kitchen.workspace.switch("side")

    assert kitchen.read(PLAN) == "- [x] Soup\n"


@pytest.mark.parametrize(
    ("script", "branch", "words"),
    [
        (f"{TICK}; {COMMIT}", "side", "lacks this version"),
        (f"git switch -q side; git rm -q {PLAN}; {COMMIT}; git switch -q -", "side", "lacks"),
        ("echo mine > src/bread.py", "side", "src/bread.py"),
        (
            "git switch -q side; touch a.log; git add -f a.log; git commit -qm a; git switch -q -; "
            "echo mine > a.log",
            "side",
            "a.log",
        ),
        (f"git switch -q --detach; touch a; {COMMIT}", "side", "on no branch"),
        ("true", "--force", "not a valid name"),
        ("true", "@{-1}", "not a valid name"),
        ("true", "a\0b", "not a valid name"),
    ],
)
def test_a_switch_that_would_lose_or_strand_anything_is_refused(kitchen, script, branch, words):
    kitchen.sh(script)
    before, files = kitchen.workspace.snapshot(), files_in(kitchen.root)

    with pytest.raises(RalphError, match=words):
        kitchen.workspace.switch(branch)
    assert (kitchen.workspace.snapshot(), files_in(kitchen.root)) == (before, files)


def test_a_failure_of_git_is_one_line_in_its_own_words(repo):
    with pytest.raises(RalphError, match=r"^[^\n]*unknown revision[^\n]*$"):
        git(repo, "log", "nowhere")
    assert git(repo, "log", "nowhere", check=False) == ""


def test_variables_left_by_a_hook_do_not_point_git_elsewhere(repo, monkeypatch):
    monkeypatch.setenv("GIT_DIR", "/nowhere")

    assert git(repo, "rev-parse", "--git-dir") == ".git"


def test_a_missing_git_is_named(repo, monkeypatch):
    monkeypatch.setenv("PATH", str(repo))

    with pytest.raises(RalphError, match="git is not on PATH"):
        git(repo, "status")


@pytest.mark.parametrize("command", ["reset -q --hard HEAD~", "commit -q --amend -m other"])
def test_commits_that_the_agent_took_off_the_branch_are_named(kitchen, command):
    span = kitchen.call(f"git {command}")

    [sentence] = kitchen.sentences
    assert f"`git log {span.before.head[:10]}`" in sentence


def test_a_lock_that_is_held_for_a_moment_is_waited_for(kitchen, monkeypatch):
    lock = kitchen.root / ".git/index.lock"
    lock.touch()
    monkeypatch.setattr("time.sleep", lambda _: lock.unlink(missing_ok=True))
    (kitchen.root / "new").touch()
    git(kitchen.root, "add", "new")
    assert "new" in kitchen.sh("git ls-files")
