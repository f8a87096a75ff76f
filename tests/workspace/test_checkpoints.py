import re

import pytest

from ralph_supervisor.cli.rollback import go_back, show
from ralph_supervisor.errors import RalphError
from ralph_supervisor.store.lock import holding
from ralph_supervisor.workspace import checkpoints
from tests.workspace.kitchen import COMMIT, PLAN, TICK, Kitchen, files_in

SOUP = f"echo salt >> src/soup.py; echo new > src/new.py; rm src/bread.py; {TICK}"


@pytest.fixture
def kitchen(repo):
    return Kitchen.stocked(repo)


def record(kitchen, title="Start of run 1"):
    return checkpoints.record(kitchen.workspace, kitchen.workspace.snapshot(), title)


@pytest.mark.parametrize(
    "layout", [COMMIT, f"echo .ralph >> .gitignore; {COMMIT}", "git add src; git commit -qm a"]
)
@pytest.mark.parametrize("folder", [".", "apps/soup"])
def test_going_back_restores_files_and_plan_by_a_new_commit_and_can_be_undone(repo, folder, layout):
    kitchen = Kitchen.stocked(repo / folder, layout)
    first = files_in(kitchen.root), kitchen.status()
    record(kitchen)
    head = kitchen.call(f"{SOUP}; {COMMIT}; echo uncommitted >> src/soup.py").after.head
    second = files_in(kitchen.root), kitchen.status()

    go_back(kitchen.project, 1)
    assert (files_in(kitchen.root), kitchen.status()) == first
    assert kitchen.sh("git rev-parse HEAD^") == head

    go_back(kitchen.project, 2)
    assert (files_in(kitchen.root), kitchen.status()) == second


def test_going_back_to_before_the_first_commit_leaves_the_users_files_untracked(repo):
    kitchen = Kitchen.stocked(repo, "true")
    first = files_in(repo), kitchen.status()
    record(kitchen)
    kitchen.sh(f"{SOUP}; {COMMIT}")

    go_back(kitchen.project, 1)

    assert (files_in(repo), kitchen.status()) == first


def test_going_back_takes_away_no_file_that_is_only_the_users(kitchen):
    kitchen.sh("echo old > draft; echo old > later.txt")
    record(kitchen)
    kitchen.sh(f"{SOUP}; git add src .ralph; git commit -qm soup")
    kitchen.sh("echo later.txt >> .git/info/exclude; touch staged; git add staged")
    mine = ["draft", "later.txt", "untracked", "a.log", ".env"]
    kitchen.sh(f"echo mine | tee {' '.join(mine)}")

    go_back(kitchen.project, 1)

    assert {kitchen.read(name) for name in mine} == {"mine\n"}
    assert kitchen.status() == ["A  staged", "?? .env", "?? draft", "?? untracked"]
    assert kitchen.read(PLAN) == "- [ ] Soup\n"


def test_a_secret_that_the_agent_committed_stays_on_disk(kitchen):
    record(kitchen)
    kitchen.sh(f"echo KEY=1 > .env; {COMMIT}")

    go_back(kitchen.project, 1)

    assert kitchen.status() == ["?? .env"]


def test_the_list_shows_titles_as_text_and_says_how_to_go_back(kitchen, capsys):
    show(kitchen.project)
    assert "no checkpoints yet" in capsys.readouterr().out
    for number in range(1, 11):
        assert record(kitchen, f"汤 \x1b[31m{number}\nmore") == number

    show(kitchen.project)

    *lines, _, advice = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines] == [str(number) for number in range(1, 11)]
    assert lines[-1].endswith("汤 10 more")
    assert "ralph --rollback N" in advice


def test_going_back_to_the_present_changes_nothing(kitchen, capsys):
    record(kitchen)

    go_back(kitchen.project, 1)

    assert "already" in capsys.readouterr().out
    assert len(checkpoints.listed(kitchen.project)) == 1


def test_going_back_is_refused_during_a_run_and_to_an_unknown_number(kitchen):
    record(kitchen)
    kitchen.sh(SOUP)
    files = files_in(kitchen.root)

    with pytest.raises(RalphError, match="no checkpoint 7"):
        go_back(kitchen.project, 7)
    with holding(kitchen.project), pytest.raises(RalphError, match="already going"):
        go_back(kitchen.project, 1)
    assert files_in(kitchen.root) == files


def test_old_checkpoints_are_pruned_and_their_numbers_are_not_used_again(kitchen, monkeypatch):
    monkeypatch.setattr(checkpoints, "ALWAYS_KEPT", 2)
    monkeypatch.setattr(checkpoints, "MOST_KEPT", 3)

    def numbers_after_pruning():
        checkpoints.prune(kitchen.project)
        return [checkpoint.number for checkpoint in checkpoints.listed(kitchen.project)]

    monkeypatch.setenv("GIT_COMMITTER_DATE", "2001-01-01T00:00:00Z")
    for _ in range(4):
        record(kitchen)
    assert numbers_after_pruning() == [3, 4]
    monkeypatch.delenv("GIT_COMMITTER_DATE")
    for _ in range(7):
        record(kitchen)
    assert numbers_after_pruning() == [9, 10, 11]


def test_each_project_in_a_repository_has_its_own_checkpoints(repo):
    soup, bread = Kitchen.stocked(repo / "soup"), Kitchen.stocked(repo / "bread")
    record(soup)
    soup.sh(f"{SOUP}; echo rye > ../bread/src/bread.py; {COMMIT}")

    go_back(soup.project, 1)

    assert checkpoints.listed(bread.project) == []
    assert (bread.read("src/bread.py"), bread.status()) == ("rye\n", [])


def test_a_checkpoint_of_a_branch_that_is_not_merged_is_refused(kitchen, capsys):
    kitchen.sh(f"git switch -qc night; {SOUP}; {COMMIT}")
    record(kitchen)
    kitchen.sh("git switch -q main")

    show(kitchen.project)
    assert "(night)" in capsys.readouterr().out
    with pytest.raises(RalphError, match="Switch to that branch"):
        go_back(kitchen.project, 1)
    kitchen.sh("git merge night")
    go_back(kitchen.project, 1)


def test_a_committed_fixture_named_like_a_secret_goes_back_too(kitchen):
    kitchen.sh(f"echo old > test.pem; {COMMIT}")
    record(kitchen)
    kitchen.sh(f"echo new > test.pem; {COMMIT}")

    go_back(kitchen.project, 1)

    assert (kitchen.read("test.pem"), kitchen.status()) == ("old\n", [])


@pytest.mark.parametrize("mark", ["skip-worktree", "assume-unchanged"])
def test_going_back_keeps_an_edit_that_git_was_told_to_overlook(kitchen, mark):
    record(kitchen)
    kitchen.sh(f"{SOUP}; {COMMIT}; git update-index --{mark} src/soup.py; echo mine > src/soup.py")

    go_back(kitchen.project, 1)

    assert kitchen.read("src/soup.py") == "mine\n"


def test_a_checkpoint_takes_two_git_processes_however_many_there_are(kitchen, monkeypatch, home):
    record(kitchen)
    snapshot = kitchen.workspace.snapshot()
    monkeypatch.setenv("GIT_TRACE", str(home / "trace"))

    assert checkpoints.record(kitchen.workspace, snapshot, "Soup") == 2

    assert re.findall(r"built-in: git (\S+)", (home / "trace").read_text()) == [
        *("commit-tree", "update-ref")
    ]
