import json

from ralph_supervisor.bootstrap.archive import begin_feature
from ralph_supervisor.plans.file import PlanFile
from tests.bootstrap.helpers import git, write


def feature(root, branch, name="prd.json"):
    story = {"id": "US-001", "title": f"制作 {branch}", "passes": False}
    text = json.dumps({"branchName": branch, "userStories": [story]}, ensure_ascii=False)
    return PlanFile(write(root, {name: f"{text}\r\n"}) / name, ()).read()


def test_the_first_feature_starts_the_progress_log(repo):
    assert begin_feature(repo / "prd.json", feature(repo, "ralph/one"), None) is None
    assert (repo / "progress.txt").read_text().startswith("# Ralph Progress Log\nStarted: ")
    assert (repo / ".last-branch").read_text() == "ralph/one\n"


def test_the_same_feature_keeps_its_progress(repo):
    plan = feature(
        write(repo, {"progress.txt": "lesson", ".last-branch": "ralph/a\r\n"}), "ralph/a"
    )
    assert begin_feature(repo / "prd.json", plan, plan) is None
    assert (repo / "progress.txt").read_text() == "lesson"


def test_each_archive_holds_the_old_plan_and_none_is_overwritten(repo):
    previous = None
    for number, branch in enumerate(["ralph/one", "ralph/two", "ralph/one", "ralph/two"]):
        plan = feature(repo, branch)
        news = begin_feature(repo / "prd.json", plan, previous)
        assert "lesson" not in (repo / "progress.txt").read_text()
        previous = plan
        write(repo, {"progress.txt": f"lesson {number}"})
    folders = sorted(repo.glob("archive/????-??-??-one*"))
    assert [(each / "progress.txt").read_text() for each in folders] == ["lesson 0", "lesson 2"]
    assert all("制作 ralph/one" in (each / "prd.json").read_text() for each in folders)
    assert folders[1].name in news


def test_a_feature_that_another_tool_ran_is_archived_from_git(repo):
    name = "scripts/ralph/prd.json"
    old = feature(write(repo, {"scripts/ralph/.last-branch": "ralph/../x\n"}), "ralph/../x", name)
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", "old")
    begin_feature(repo / name, feature(repo, "ralph/new", name), None)
    (copy,) = repo.glob("scripts/ralph/archive/*-x/prd.json")
    assert copy.read_bytes().decode() == old.text


def test_the_new_plan_is_never_archived_in_place_of_one_that_is_gone(repo):
    write(repo, {".last-branch": "ralph/old\n", "progress.txt": b"caf\xe9"})
    news = begin_feature(repo / "prd.json", feature(repo, "ralph/new"), None)
    assert [path.name for path in repo.glob("archive/*/*")] == ["progress.txt"]
    assert "replaced before it was committed" in news


def test_what_a_skill_has_archived_is_not_archived_again(repo):
    old = feature(repo, "ralph/old")
    write(repo, {"archive/2026-01-01-old/prd.json": old.text})
    assert begin_feature(repo / "prd.json", feature(repo, "ralph/new"), old) is None


def test_progress_in_the_root_stays_the_notes_of_a_plan_in_scripts(repo):
    name = "scripts/ralph/prd.json"
    begin_feature(repo / name, feature(write(repo, {"progress.txt": "x"}), "ralph/a", name), None)
    assert not (repo / "scripts/ralph/progress.txt").exists()
