"""Undelivered work, and what the commits do not hold, as real runs leave them."""

import json
import subprocess
from pathlib import Path

import pytest

from ralph_supervisor.git.command import git
from ralph_supervisor.plans.model import Summary
from ralph_supervisor.project import locate
from ralph_supervisor.views.board import read_board
from ralph_supervisor.views.task_details import details_of
from tests.views.nights import NOW, PLAN, Night

AGENT = """
task=$(sed -n 's/^Your task: //p')
echo "$task" | tee "$task.txt" >> notes.txt
[ ! -e ~/meanwhile ] || sh ~/meanwhile
printf -- '---RALPH_STATUS---\\nTASK_DONE: true\\nEXIT_SIGNAL: true\\n---END_RALPH_STATUS---\\n'
"""
BRANCH = "ralph/work/main"


@pytest.fixture
def project(repo, home, monkeypatch):
    (home / "agent").write_text(AGENT)
    (repo / ".ralph").mkdir()
    (repo / PLAN).write_text("- [ ] Boil\n")
    (repo / ".ralphrc").write_text(f"AGENT_TOOL=custom\nAGENT_COMMAND='sh {home}/agent'\n")
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", "Start")
    (repo / "notes.txt").write_text("Mine\n")
    monkeypatch.chdir(repo)
    return locate(repo)


def ralph(*arguments, code=0):
    done = subprocess.run(["ralph", *arguments], capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return " ".join((done.stdout + done.stderr).split())


def fields(*command):
    return json.loads(ralph(*command, "--json"))


def test_a_worktree_run_is_done_in_every_view_and_waits_for_deliver(project):
    ralph("--worktree")
    status = ralph("--status")
    assert f"1 accepted task not in your folder yet saved on {BRANCH}" in status
    assert "1 of 1 task done" in status and status.endswith("ralph deliver")
    for told in (fields("--status"), fields("report")):
        assert told["undelivered"] == {"tasks": 1, "branch": BRANCH, "obstacle": ""}
    assert "Left in the plan" not in ralph("report")
    (entry,) = read_board(project, NOW).entries
    assert entry.state == "unverified" and "+Boil" in details_of(project, entry.task).diff

    assert "removed" in ralph("clean")
    assert "no checkouts" in ralph("clean")
    ralph("deliver")
    told = fields("--status")
    assert (told["undelivered"], told["caveats"]["untracked"]) == (None, ["notes.txt"])
    assert (project.root / "notes.txt").read_text() == "Mine\nBoil\n"
    assert [path.read_text() for path in Path(told["copies"]).rglob("notes.txt")] == ["Mine\n"]
    for text in (ralph("--status"), ralph("report")):
        assert "still not in git: notes.txt" in text and told["copies"] in text


def test_work_that_could_not_be_delivered_says_what_is_in_the_way(project, home):
    (home / "meanwhile").write_text(f"git -C {project.root} switch -qc other")
    ralph(code=3)
    told = fields("--status")
    assert (told["status"], told["exit_reason"]) == ("halted", "undelivered")
    assert told["undelivered"]["obstacle"] in ralph("--status")
    assert "on other, not on main" in ralph("deliver", code=3)
    git(project.root, "switch", "-q", "main")
    ralph("deliver")
    assert fields("--status")["status"] == "completed"


def test_work_whose_branch_was_deleted_is_no_longer_offered(project):
    ralph("--worktree")
    git(project.root, "branch", "-D", BRANCH)
    assert "nothing to deliver" in ralph("deliver")
    status = ralph("--status")
    assert f"{BRANCH} was deleted" in status and "0 of 1 task done" in status
    assert status.endswith("ralph --worktree")
    assert fields("report")["undelivered"] is None
    assert [entry.state for entry in read_board(project, NOW).entries] == ["open"]


def test_a_secret_in_the_plan_is_in_no_view(repo, monkeypatch):
    monkeypatch.chdir(repo)
    monkeypatch.setenv("SHOP_TOKEN", secret := "made-up-4711")
    night = Night(repo, text := f"# {secret}\n- [ ] Order with {secret}\n  Use {secret}.\n")
    shown = [ralph("--status")]
    night.run.tasks = Summary()  # a real run masks this as it saves
    night.end("stopped")
    (entry,) = read_board(night.project, NOW).entries
    shown += [ralph("report"), entry.task.heading, str(details_of(night.project, entry.task))]
    night.plan_path.write_text(f"{text}- [ ] Fry\n")
    shown.append(ralph("--status", "--json"))
    assert [text for text in shown if secret in text or "[masked]" not in text] == []
