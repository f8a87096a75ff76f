"""A project as 1.0.0 left it: a --worktree run, then one that parked a task and was killed.

The killed call had ticked "untidy 4" and half written its file. README and ideas.txt are the
user's from before the run, and later.txt is theirs from after it.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.lab.long_night import STAND_IN
from tests.loop.rig import PLAN, shell

MINE = {"README": "Mine.\nAn edit.\n", "ideas.txt": "ideas\n", "later.txt": "later\n"}


@pytest.fixture
def root(tmp_path, monkeypatch):
    shell(tmp_path, f"tar -xf {Path(__file__).with_name('version-1-project.tar.xz')}")
    monkeypatch.setenv("CLAUDE_CODE_CMD", STAND_IN)
    monkeypatch.setenv("DIARY", str(tmp_path / "diary"))
    return tmp_path / "project"


def told(root):
    reports = [json.loads(shell(root, f"ralph report --json {run}")) for run in (1, 2)]
    tasks = [task for report in reports for task in report["tasks"] if task["title"] != "untidy 4"]
    return tasks, shell(root, "ralph --rollback").splitlines()[:4]


@pytest.mark.parametrize("flags", [[], ["--in-place"]])
def test_the_run_carries_on_and_nothing_is_lost(root, flags):
    before, branches = told(root), shell(root, "git for-each-ref refs/heads/ralph")
    status = json.loads(shell(root, "ralph --status --json"))
    assert (status["status"], status["tasks"]["done"]) == ("crashed", 1)

    done = subprocess.run(["ralph", "--resume", *flags], cwd=root, capture_output=True, text=True)

    assert done.returncode == 3, done.stdout + done.stderr
    assert Path(os.environ["DIARY"]).read_text() == "untidy 4\n"
    assert (root / PLAN).read_text() == "- [x] honest 2\n- [ ] hopeless 3\n- [x] untidy 4\n"
    assert shell(root, "git show --format= --name-only").split() == [PLAN, "src/untidy_4"]
    assert {name: (root / name).read_text() for name in MINE} == MINE
    assert shell(root, "git status -s") == "M README\n?? ideas.txt\n?? later.txt"
    assert (told(root), shell(root, "git for-each-ref refs/heads/ralph")) == (before, branches)
    assert [task["state"] for task in before[0]] == ["accepted", "accepted", "parked"]


def test_half_done_work_moves_to_the_checkout_and_its_tick_does_not_count(root, home):
    subprocess.run(["ralph", "--resume", "--max-iterations", "1"], cwd=root, capture_output=True)
    assert "[ ] untidy 4" in (root / PLAN).read_text()
    assert not (root / "src/untidy_4").exists()
    assert [file.read_text() for file in home.glob("**/copies/*/src/untidy_4")] == ["half\n"]


def test_an_old_checkpoint_can_be_gone_back_to(root):
    shell(root, "ralph --rollback 3")
    assert not (root / "src/honest_2").exists()
    assert "[x]" not in (root / PLAN).read_text()
    assert {name: (root / name).read_text() for name in MINE} == MINE
