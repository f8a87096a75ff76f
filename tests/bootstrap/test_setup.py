import json

import pytest

from ralph_supervisor.plans.file import PlanFile
from ralph_supervisor.plans.queries import is_template
from ralph_supervisor.settings.load import load
from ralph_supervisor.settings.table import Settings
from tests.bootstrap.helpers import PLAN, contents, git, run, write


def test_a_new_project_is_committed_and_has_the_usual_layout(tmp_path):
    run("setup", at=tmp_path)
    root = tmp_path / "my-project"
    assert git(root, "ls-files").split() == [
        *(".gitignore", ".ralph/AGENT.md", ".ralph/PROMPT.md", PLAN, ".ralphrc", "README.md")
    ]
    assert git(root, "status", "--porcelain") == ""
    assert (root / "src").is_dir() and (root / ".ralph/specs").is_dir()
    assert (root / ".ralphrc").stat().st_mode & 0o777 == 0o600
    assert is_template(PlanFile(root / PLAN, ()).read())


def test_the_new_ralphrc_keeps_the_defaults_and_its_examples_are_real_settings(tmp_path):
    run("setup", ".", at=tmp_path)
    assert load(tmp_path, {}, {}).settings == Settings()
    lines = (tmp_path / ".ralphrc").read_text().splitlines()
    settings = [line.removeprefix("# ") for line in lines if "=" in line]
    loaded = load(write(tmp_path, {".ralphrc": "\n".join(settings)}), {}, {})
    assert list(loaded.sources.values()).count(".ralphrc") == len(settings)


def test_a_prd_project_can_have_any_name_and_needs_no_git_identity(tmp_path, home):
    (home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    run("setup", '菜谱 $app "2"', "--format", "prd", at=tmp_path)
    root = tmp_path / '菜谱 $app "2"'
    plan = json.loads((root / "prd.json").read_text())
    assert (plan["project"], plan["branchName"]) == (root.name, "ralph/菜谱-app-2")
    assert "progress.txt" in git(root, "ls-tree", "HEAD")
    assert not (root / PLAN).exists()


@pytest.mark.parametrize("there", ["mine/README.md", "mine"])
def test_what_exists_is_refused_untouched(tmp_path, there):
    before = contents(write(tmp_path, {there: "my words"}))
    assert "ralph-enable" in run("setup", "mine", at=tmp_path, code=1).stderr
    assert contents(tmp_path) == before


def test_a_failure_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "git is not on PATH" in run("setup", "deep/new", at=tmp_path, code=1).stderr
    assert contents(tmp_path) == {}
