import os
import sys
import time

import msgspec
import pytest

from ralph_supervisor.errors import RalphError
from ralph_supervisor.workspace.git import keeper
from ralph_supervisor.workspace.model import FileStat, Span
from tests.workspace.kitchen import COMMIT, PLAN, TICK, Kitchen

STAMPS = {
    "rewritten": "echo ran at $RANDOM$RANDOM > last-run",
    "appended": "echo ran at $RANDOM >> last-run",
    "binary": "printf '\\0%s' $RANDOM$RANDOM | tr 0-9 a-j > last-run",
}
FORMAT = "tr -d ' ' < src/soup.py > tidy; mv tidy src/soup.py"


@pytest.fixture
def kitchen(repo):
    return Kitchen.stocked(repo)


def test_the_same_files_are_the_same_work_whether_or_not_they_are_committed(kitchen):
    start = kitchen.workspace.snapshot()
    edited = kitchen.call("echo salt >> src/soup.py; echo new > new").after
    committed = kitchen.call(COMMIT).after
    reverted = kitchen.call("git revert --no-edit HEAD").after

    assert (edited.tree, edited.work) == (committed.tree, committed.work)
    assert start.work == reverted.work != edited.work
    assert not kitchen.workspace.worked(kitchen.spans)
    assert kitchen.restarted().snapshot() == reverted


def test_a_snapshot_leaves_the_index_alone(kitchen):
    kitchen.sh("echo a > a; git add a; echo b > b; rm src/soup.py")
    index = (kitchen.root / ".git/index").read_bytes()

    kitchen.workspace.snapshot()

    assert (kitchen.root / ".git/index").read_bytes() == index


@pytest.mark.parametrize(
    "script",
    [
        f"{TICK}; echo a > progress.txt; echo a > src/CLAUDE.md; echo a > AGENTS.md; {COMMIT}",
        "echo a > debug.log",
        "mkdir -p node_modules/a src/__pycache__; touch node_modules/a/b src/__pycache__/c.pyc",
        "mkdir -p target/debug; touch target/CACHEDIR.TAG target/debug/app",
        f"echo KEY=1 > .env; echo KEY > src/server.pem; {COMMIT}",
        "dd if=/dev/zero of=model.bin bs=1 count=0 seek=50000001",
        "touch src/soup.py; mkfifo pipe; git init -q nested",
    ],
)
def test_these_are_not_progress(kitchen, script):
    span = kitchen.call(script)

    assert span.before.work == span.after.work
    assert not kitchen.workspace.worked(kitchen.spans)
    assert kitchen.changed() == []


@pytest.mark.parametrize(
    "name", ["src/target/mod.rs", "env/settings.py", ".env.example", "src/secrets.py", "vendor/a.c"]
)
def test_source_with_a_look_alike_name_is_progress(kitchen, name):
    kitchen.call(f"mkdir -p $(dirname {name}); echo a > {name}")

    assert kitchen.workspace.worked(kitchen.spans)
    assert kitchen.changed() == [name]


@pytest.mark.parametrize("stamp", STAMPS.values(), ids=STAMPS)
@pytest.mark.parametrize("tracked_at_the_start", [False, True])
def test_a_file_that_every_test_run_rewrites_is_not_progress(kitchen, stamp, tracked_at_the_start):
    if tracked_at_the_start:
        kitchen.sh(f"{stamp}; {COMMIT}")
    seen = kitchen.checks(stamp).work
    for _ in range(3):
        assert kitchen.call(f"{stamp}; {COMMIT}").after.work == seen
        assert kitchen.checks(stamp).work == seen
    assert not kitchen.workspace.worked(kitchen.spans)
    assert kitchen.workspace.commit(kitchen.spans, "Soup") is None
    kitchen.restarted().generated = {"last-run"}
    assert kitchen.workspace.snapshot().work == seen


def test_a_file_rewritten_with_other_words_each_time_is_found_out_on_the_second_run(kitchen):
    kitchen.sh(f"echo one > motto; {COMMIT}")
    kitchen.checks("echo two > motto")
    kitchen.checks("echo three > motto")

    assert kitchen.workspace.generated == {"motto"}


def test_source_that_a_formatter_tidies_still_counts_and_is_committed_tidy(kitchen):
    seen = {kitchen.checks(FORMAT).work}
    for number in range(3):
        assert kitchen.call(f"echo 'x = {number}' > src/soup.py").after.work not in seen
        seen.add(kitchen.checks(FORMAT).work)
    kitchen.workspace.commit(kitchen.spans, "Soup")

    assert kitchen.workspace.generated == set()
    assert kitchen.sh("git show HEAD:src/soup.py") == "x=2"


def test_what_the_checks_create_is_not_copied_into_git_or_removed(kitchen):
    kitchen.call("echo burnt > src/soup.py")
    kitchen.checks("echo 98% > coverage.txt")
    kitchen.call("echo 97% > coverage.txt")
    kitchen.park()

    kitchen.sh("! git cat-file -e $(git hash-object coverage.txt)")
    assert kitchen.status() == ["?? coverage.txt"]


def test_a_lock_file_that_the_checks_made_once_is_source_when_it_has_been_committed(kitchen):
    kitchen.checks("echo serde > Cargo.lock")
    kitchen.call(f"echo salt >> src/soup.py; {COMMIT}")
    kitchen.checks("true")
    kitchen.spans.clear()
    kitchen.call("echo tokio >> Cargo.lock")

    assert kitchen.changed() == ["Cargo.lock"]


def test_a_number_that_the_user_changes_while_the_checks_run_does_not_hide_the_file(kitchen):
    kitchen.checks("seq 2 21 > src/soup.py")
    kitchen.call("echo rye > src/bread.py")
    kitchen.checks("true")
    kitchen.call("echo salt >> src/soup.py")

    assert kitchen.changed() == ["src/bread.py", "src/soup.py"]


def test_a_stamp_rewritten_with_the_same_text_is_still_the_checks(kitchen):
    kitchen.checks("echo 1 > last-run")
    kitchen.call(f"echo salt >> src/soup.py; {COMMIT}")
    kitchen.checks("echo 1 > new; mv new last-run")

    assert kitchen.workspace.generated == {"last-run"}


def test_changes_are_net_and_leave_out_what_the_user_did_between_calls(kitchen):
    workspace = kitchen.workspace
    kitchen.call(f"echo salt >> src/soup.py; echo a > scrap; {TICK}; {COMMIT}")
    kitchen.sh("echo mine >> src/bread.py")
    kitchen.call("echo leek >> src/soup.py; rm scrap; printf '\\0' > logo")

    assert workspace.changes(kitchen.spans) == [
        FileStat("logo", 0, 0),
        FileStat("src/soup.py", 2, 0),
    ]
    assert workspace.contents(kitchen.spans, "logo".__eq__) == [("logo", None, b"\0")]
    assert [commit.split()[1] for commit in workspace.commits(kitchen.spans)] == ["work"]
    assert "+salt\n+leek\n" in workspace.diff(kitchen.spans, 10_000)
    assert "mine" not in workspace.diff(kitchen.spans, 10_000)
    assert len(workspace.diff(kitchen.spans, 100)) == 100


@pytest.mark.skipif(sys.platform != "linux", reason="macOS refuses names that are not UTF-8")
def test_names_that_are_not_utf8_can_be_stored(kitchen):
    kitchen.call("echo a > $'caf\\xe9'")
    kitchen.checks("echo a > $'out\\xff'")
    workspace = kitchen.workspace
    stored = msgspec.json.encode([workspace.generated, workspace.changes(kitchen.spans)])

    kitchen.restarted().generated = msgspec.json.decode(stored)[0]
    kitchen.call("echo b > $'out\\xff'")

    assert kitchen.changed() == ['"caf\\351"']


def test_a_project_in_a_subfolder_sees_only_its_own_files(repo):
    kitchen = Kitchen.stocked(repo / "apps/soup")
    kitchen.call(f"echo a > ../other; echo salt >> src/soup.py; {COMMIT}")

    assert kitchen.changed() == ["src/soup.py"]


def test_after_a_crash_later_changes_are_the_users(kitchen):
    before = kitchen.workspace.snapshot()
    kitchen.sh(f"echo burnt > src/soup.py; {COMMIT}; echo half > half")
    instant = (kitchen.root / "half").stat().st_ctime
    while (kitchen.root / "half").with_name(".git").stat().st_ctime <= instant:
        os.utime(kitchen.root / ".git")
    later = f"GIT_COMMITTER_DATE='{int(time.time()) + 60} +0000'"
    kitchen.sh(f"rm src/bread.py; echo mine > mine; git add mine; {later} git commit -qm mine")

    kitchen.spans = [Span(before, kitchen.restarted().snapshot_as_of(before, instant))]

    assert kitchen.changed() == ["half", "src/soup.py"]
    assert len(kitchen.workspace.commits(kitchen.spans)) == 1
    kitchen.park()
    assert kitchen.status() == [" D src/bread.py"]
    assert kitchen.sh("git show HEAD:mine") == "mine"


def test_ralphs_view_files_stay_out_of_commits_without_a_change_to_the_users_files(repo):
    kitchen = Kitchen.stocked(repo / "a [b]")
    kitchen.workspace.prepare()
    kitchen.sh("mkdir .ralph/logs; touch .ralph/{status.json,logs/a,cost_log.txt,.a.ralph-draft}")

    assert kitchen.status() == []
    assert (repo / ".git/info/exclude").read_text().count("status.json") == 1


def test_committing_takes_the_tasks_paths_and_the_plan_and_leaves_the_users_work(kitchen):
    kitchen.sh("echo staged > src/bread.py; git add src; echo u > u; echo mine >> .ralph/PROMPT.md")
    kitchen.call("echo salt >> src/soup.py; echo KEY=1 > .env; echo hot >> .ralph/AGENT.md")
    kitchen.sh(TICK)

    after = kitchen.workspace.commit(kitchen.spans, "Soup")

    assert kitchen.sh("git show --format=%s --name-only").split() == [
        *("Soup", ".ralph/AGENT.md", PLAN, "src/soup.py")
    ]
    assert kitchen.status() == [" M .ralph/PROMPT.md", "M  src/bread.py", "?? .env", "?? u"]
    assert after == kitchen.workspace.snapshot()
    assert kitchen.workspace.commit(kitchen.spans, "Soup") is None


def test_committing_builds_on_a_commit_that_the_user_has_just_made(kitchen):
    kitchen.call("echo salt >> src/soup.py")
    kitchen.sh("touch mine; git add mine; git commit -qm mine")

    kitchen.workspace.commit(kitchen.spans, "Soup")

    assert (kitchen.sh("git log --format=%s").split(), kitchen.status()) == (
        ["Soup", "mine", "work"],
        [],
    )


def test_a_project_folder_that_its_repository_ignores_is_refused(repo):
    (repo / ".gitignore").write_text("*\n")

    with pytest.raises(RalphError, match="ignores this folder"):
        Kitchen.stocked(repo / "soup", "true")


def test_a_file_of_the_users_that_the_task_changed_and_changed_back_is_not_committed(kitchen):
    kitchen.sh("echo mine > u")
    kitchen.call("mv u v")
    kitchen.call("mv v u")

    assert kitchen.workspace.commit(kitchen.spans, "Soup") is None


def test_committing_needs_no_earlier_commit_no_identity_no_hook_and_no_signing_key(repo, home):
    (home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n[commit]\ngpgSign = true\n")
    kitchen = Kitchen.stocked(repo, "echo 'exit 1' > .git/hooks/pre-commit; chmod +x .git/hooks/*")
    kitchen.call("echo new > new")

    kitchen.workspace.commit(kitchen.spans, "Soup")

    assert kitchen.sh("git show --format=%an --name-only").split() == ["Ralph", PLAN, "new"]


def test_a_usual_turn_runs_git_status_twice_and_rebuilds_no_index(kitchen, monkeypatch, tmp_path):
    workspace, trace = kitchen.workspace, tmp_path / "trace"
    start = workspace.snapshot()
    kitchen.sh(f"echo salt >> src/soup.py; {TICK}; {COMMIT}")
    monkeypatch.setenv("GIT_TRACE", str(trace))

    workspace.settle(start)
    span = Span(start, workspace.snapshot())
    workspace.snapshot_after_checks(span.after)
    assert workspace.worked([span])
    assert workspace.commit([span], "Soup") is None
    assert workspace.wiped(1, start, span) is None

    commands = [
        line.split("built-in: git ")[1].split()[0] for line in trace.read_text().splitlines()
    ]
    assert (commands.count("status"), commands.count("diff-tree")) == (2, 1)
    assert not {"read-tree", "update-index", "write-tree", "fast-import"} & {*commands}


@pytest.mark.parametrize(("name", "tasks_between"), [("src/idea.py", 0), ("todo.txt", 1)])
def test_a_file_that_the_user_creates_while_the_checks_run_is_theirs(kitchen, name, tasks_between):
    kitchen.checks(f"echo mine > {name}")
    for _ in range(tasks_between):
        kitchen.call("echo rye > src/bread.py")
        kitchen.checks("true")
        kitchen.workspace.commit(kitchen.spans, "Bread")
        kitchen.spans.clear()
    assert kitchen.status() == [f"?? {name}"]

    kitchen.call(f"echo burnt >> {name}")
    kitchen.checks("true")

    assert kitchen.changed() == [name]
    kitchen.park()
    assert kitchen.read(name) == "mine\n"


def test_source_that_the_user_edits_during_each_run_of_the_checks_stays_in_view(kitchen):
    kitchen.checks("seq 2 21 > src/soup.py")
    assert kitchen.workspace.generated == set()
    kitchen.checks("echo pepper >> src/soup.py")
    assert kitchen.workspace.generated == set()


def test_source_that_the_checks_stamp_is_theirs_from_the_second_run(kitchen):
    for number in (1, 2):
        kitchen.checks(f"echo 'BUILD = {number}' > src/version.py")

    assert kitchen.workspace.generated == {"src/version.py"}


def test_what_a_build_made_once_stays_the_checks(kitchen):
    kitchen.checks("mkdir dist; touch dist/soup.js soup.o")
    kitchen.call("echo rye > src/bread.py")
    kitchen.checks("true")

    assert kitchen.workspace.generated == {"dist/soup.js", "soup.o"}


def test_only_the_latest_snapshots_are_kept_and_no_log_shows_them(kitchen, monkeypatch):
    monkeypatch.setattr(keeper, "MOST_KEPT", 3)
    for number in range(5):
        kitchen.restarted()
        kitchen.call(f"echo {number} > draft")

    assert len(kitchen.sh("git for-each-ref refs/ralph").splitlines()) == 3
    assert kitchen.sh("git fsck --no-dangling; git log --all --format=%s") == "work"
