import shutil

import pytest

from ralph_supervisor.errors import RalphError
from ralph_supervisor.workspace import checkpoints
from ralph_supervisor.workspace.parallel import worktrees
from tests.workspace.kitchen import COMMIT, GC, PLAN, TICK, Kitchen, files_in

IGNORING_RALPH = f"echo .ralph >> .gitignore; {COMMIT}"


@pytest.fixture
def kitchen(repo):
    return Kitchen.stocked(repo)


def lane_of(kitchen, name="1", branch=None):
    workspace = worktrees.add(kitchen.workspace, name, branch)
    return Kitchen(workspace.root, workspace)


def rebase(lane, kitchen):
    return worktrees.rebase(lane.workspace, lane.spans, kitchen.workspace)


def land(lane, kitchen):
    return worktrees.land(lane.workspace, rebase(lane, kitchen).span, kitchen.workspace, "Soup")


def worktree_count(kitchen):
    return len(kitchen.sh("git worktree list").splitlines())


@pytest.mark.parametrize("layout", [COMMIT, IGNORING_RALPH, ":"])
@pytest.mark.parametrize("folder", [".", "apps/soup"])
def test_two_lanes_land_in_one_file_and_their_notes_are_both_kept(repo, folder, layout):
    kitchen = Kitchen.stocked(
        repo / folder, f"{layout}; echo mine > draft; echo rye > src/bread.py"
    )
    first, second = lane_of(kitchen, "1"), lane_of(kitchen, "2")
    assert files_in(first.root) == files_in(kitchen.root)
    first.call(
        f"echo top | cat - src/soup.py > a; mv a src/soup.py; echo one >> .ralph/AGENT.md; {COMMIT}"
    )
    second.call(f"echo end >> src/soup.py; echo two >> .ralph/AGENT.md; echo junk > {PLAN}")

    kitchen.sh(TICK)
    spans = [land(first, kitchen), land(second, kitchen)]

    assert kitchen.read("src/soup.py").split() == ["top", *map(str, range(1, 21)), "end"]
    assert kitchen.read(".ralph/AGENT.md") == "Notes\none\ntwo\n"
    assert kitchen.read(PLAN) == "- [x] Soup\n"
    assert files_in(second.root) == files_in(kitchen.root)
    assert [file.path for file in kitchen.workspace.changes(spans[1:])] == ["src/soup.py"]
    assert kitchen.sh("git log --format=%s -- draft src/bread.py") in ("work", "")
    assert kitchen.sh(f"git status --porcelain src/soup.py {PLAN}") == ""
    assert [worktrees.remove(lane.workspace) for lane in (first, second)] == [None, None]
    assert (worktree_count(kitchen), first.root.exists()) == (1, False)


@pytest.mark.parametrize(
    ("homes", "lanes", "conflict"),
    [
        ("echo rye > src/bread.py", "echo spelt > src/bread.py", "src/bread.py"),
        ("rm src/bread.py", "echo spelt > src/bread.py", "src/bread.py"),
        ("echo a > menu", "echo b > menu", "menu"),
        ("echo a > menu", "mkdir menu; echo b > menu/b", "menu/b"),
        ("mkdir menu; echo a > menu/a", "echo b > menu", "menu"),
        ("printf '\\0a' > src/bread.py", "printf '\\0b' > src/bread.py", "src/bread.py"),
    ],
)
def test_a_conflict_is_left_as_home_has_it_and_the_attempt_is_kept(kitchen, homes, lanes, conflict):
    lane = lane_of(kitchen)
    lane.call(f"{lanes}; echo fine > fine")
    kitchen.sh(f"{homes}; {COMMIT}")

    rebased = rebase(lane, kitchen)

    assert (rebased.conflicts, rebased.moved) == ((conflict,), True)
    assert files_in(lane.root) == files_in(kitchen.root) | {"fine": (b"fine\n", False)}
    assert kitchen.sh(f"git show --format= --name-only {rebased.attempt}").split() == sorted(
        [conflict, "fine"]
    )


def test_a_tick_at_home_does_not_count_as_home_having_moved(kitchen):
    lane = lane_of(kitchen)
    lane.call("echo salt >> src/soup.py")
    kitchen.sh(f"{TICK}; {COMMIT}")

    assert not rebase(lane, kitchen).moved


def test_an_ignored_file_of_the_users_is_never_written_over(kitchen):
    kitchen.sh("echo mine > a.log")
    lane = lane_of(kitchen)
    lane.call("echo agent > a.log; git add -f a.log; git commit -qm log")

    land(lane, kitchen)

    assert kitchen.read("a.log") == "mine\n"


def test_a_fixture_lands_but_the_lanes_own_secrets_and_dependencies_stay_in_the_lane(kitchen):
    kitchen.sh("echo KEY=home > .env")
    lane = lane_of(kitchen)
    lane.sh("echo KEY=lane > .env; mkdir node_modules; touch node_modules/a")
    lane.call(f"echo certificate > fixture.pem; {COMMIT}")

    land(lane, kitchen)

    assert kitchen.sh("git show --format= --name-only") == "fixture.pem"
    assert (kitchen.read(".env"), lane.read(".env")) == ("KEY=home\n", "KEY=lane\n")
    assert lane.read("node_modules/a") == ""


def test_an_edit_made_while_the_checks_ran_is_merged_or_saved(kitchen):
    lane = lane_of(kitchen)
    lane.call("echo end >> src/soup.py; echo spelt > src/bread.py")
    span = rebase(lane, kitchen).span
    kitchen.sh("echo top | cat - src/soup.py > a; mv a src/soup.py; echo rye > src/bread.py")

    worktrees.land(lane.workspace, span, kitchen.workspace, "Soup")

    [saved] = checkpoints.listed(kitchen.project)
    assert {"top", "end"} < {*kitchen.read("src/soup.py").split()}
    assert kitchen.sh(f"git show {saved.commit}:src/bread.py") == "rye"


def test_refreshing_keeps_dependencies_and_drops_the_rest(kitchen):
    lane = lane_of(kitchen)
    lane.call(f"git switch -qc idea; touch a; {COMMIT}; touch b; rm src/soup.py {PLAN}")
    lane.sh("mkdir node_modules; touch node_modules/a build.log")
    kitchen.sh(f"echo rye > src/bread.py; {COMMIT}; echo mine > draft; {TICK}")

    state = worktrees.refresh(lane.workspace, kitchen.workspace)

    assert state.tree == kitchen.workspace.snapshot().tree
    assert files_in(lane.root).keys() - files_in(kitchen.root).keys() == {
        "node_modules/a",
        "build.log",
    }


def test_a_night_on_its_own_branch_leaves_the_users_tree_and_uncommitted_files_out(kitchen):
    committed = files_in(kitchen.root)
    kitchen.sh("echo mine > draft; echo rye > src/bread.py")
    before = files_in(kitchen.root), kitchen.status()
    lane = lane_of(kitchen, "night", "ralph/night")
    assert files_in(lane.root) == committed
    lane.call(f"echo salt >> src/soup.py; {TICK}")
    lane.workspace.commit(lane.spans, "Soup")

    assert worktrees.remove(lane.workspace) is None
    assert (files_in(kitchen.root), kitchen.status()) == before
    assert kitchen.sh("git diff --name-only main ralph/night").split() == [PLAN, "src/soup.py"]
    assert lane_of(kitchen, "night", "ralph/night").read(PLAN) == "- [x] Soup\n"


def test_the_branch_that_the_user_is_on_is_refused(kitchen):
    with pytest.raises(RalphError, match="already"):
        lane_of(kitchen, "night", "main")


def test_after_a_crash_unlanded_work_is_saved_and_only_our_worktrees_go(kitchen):
    kitchen.sh("git worktree add -q ../mine; git worktree add -q ../unmounted; rm -r ../unmounted")
    busy, idle, gone, landed = (lane_of(kitchen, name) for name in ("1", "2", "3", "4"))
    busy.sh(
        f"echo a > committed; {COMMIT}; echo b > half; touch $(git rev-parse --git-dir)/index.lock"
    )
    idle.sh(TICK)
    shutil.rmtree(gone.root)
    landed.call("echo salt >> src/soup.py")
    land(landed, kitchen)
    (worktrees.folder_of(kitchen.project) / "half-made").mkdir()

    [sentence] = worktrees.clean_up(kitchen.project)

    assert "ralph/parked/unlanded-1" in sentence
    saved = kitchen.sh("git diff --name-only main...ralph/parked/unlanded-1")
    assert saved.split() == ["committed", "half"]
    assert worktree_count(kitchen) == 3
    assert not [*worktrees.folder_of(kitchen.project).iterdir()]
    assert worktrees.clean_up(kitchen.project) == []


def test_a_garbage_collection_elsewhere_does_not_make_landed_work_look_unlanded(kitchen):
    lane = lane_of(kitchen)
    lane.call("echo salt >> src/soup.py")
    land(lane, kitchen)
    kitchen.sh(GC)

    assert worktrees.remove(lane.workspace) is None
    assert kitchen.sh("git log --all --format=%s").split() == ["Soup", "work"]


def test_landing_never_writes_over_an_edit_that_git_was_told_to_overlook(repo):
    overlooked = "git update-index --skip-worktree src/bread.py; echo mine > src/bread.py"
    kitchen = Kitchen.stocked(repo, f"{COMMIT}; {overlooked}")
    lane = lane_of(kitchen)
    lane.call("echo rye > src/bread.py")

    assert rebase(lane, kitchen).conflicts == ("src/bread.py",)


def test_what_the_set_up_wrote_in_a_lane_lasts_from_task_to_task(kitchen):
    lane = lane_of(kitchen)
    lane.checks("echo a > local_settings.py")
    lane.call("echo salt >> src/soup.py")
    lane.checks("true")
    land(lane, kitchen)

    assert lane.read("local_settings.py") == "a\n"
    assert kitchen.status() == []
