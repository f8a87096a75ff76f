import json
import re
import shutil
from pathlib import Path

import pytest

from ralph_supervisor import __version__
from ralph_supervisor.bootstrap.install_skills import SKILLS
from tests.bootstrap.helpers import backup, imported, run, tasks, write
from tests.lab.model_server import text

REPOSITORY = Path(__file__).parents[2]


def example(skill):
    return re.search(r"```\w+\n(.*?)```", (SKILLS / skill / "SKILL.md").read_text(), re.S)[1]


def prompt_for(night, command):
    night.agent = lambda call: iter([text("ok")])
    assert night.run("claude", "-p", command).returncode == 0
    return night.calls[-1].prompt


def test_the_examples_in_the_skills_mean_the_same_to_ralph(tmp_path):
    (story,) = tasks(imported(tmp_path, "prd.md", example("prd"), "--format", "prd"))
    (planned,) = tasks(write(tmp_path, {"prd.json": example("ralph")}) / "prd.json")
    assert (story.name, story.verify) == (planned.name, planned.verify)
    assert story.verify and len(story.criteria) == 2


def test_another_skill_of_the_same_name_is_kept(home):
    write(home, {".claude/skills/prd/SKILL.md": "mine"})
    said = run("skills", "install", at=home).output
    assert str(backup(home / ".claude")) in said
    assert (backup(home / ".claude") / "skills/prd/SKILL.md").read_text() == "mine"
    assert "Kept" not in run("skills", "install", at=home).output


@pytest.mark.parametrize(("tool", "folder"), [("claude", "own"), ("amp", ".config/amp")])
def test_skills_go_where_the_agent_looks(home, monkeypatch, tool, folder):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / "own"))
    run("skills", "install", "--tool", tool, at=home)
    assert sorted(path.name for path in (home / folder / "skills").iterdir()) == ["prd", "ralph"]


def test_claude_code_runs_the_installed_skills(night):
    night.root.mkdir()
    assert night.ralph("skills", "install").returncode == 0
    assert "# Write a PRD" in prompt_for(night, "/prd a pantry")
    assert "# Turn a PRD into a plan" in prompt_for(night, "/ralph")


def test_claude_code_installs_the_plugin_from_this_repository(night):
    for folder in (".claude-plugin", "ralph_supervisor/bootstrap/skills"):
        shutil.copytree(REPOSITORY / folder, night.root / folder)
    for command in (
        "validate . --strict",
        "marketplace add ./",
        "install ralph-skills@ralph-marketplace",
    ):
        answer = night.run("claude", "plugin", *command.split())
        assert answer.returncode == 0, answer.stdout + answer.stderr
    assert "# Write a PRD" in prompt_for(night, "/ralph-skills:prd a pantry")
    manifest = json.loads((REPOSITORY / ".claude-plugin/plugin.json").read_text())
    assert manifest["version"] == __version__
