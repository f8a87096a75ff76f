import json
import os
import shutil
import sys

import pytest

from ralph_supervisor.sandbox import runtime as sandbox
from ralph_supervisor.settings.load import load
from tests.bootstrap.helpers import PLAN, backup, contents, git, marks, run, tasks, write

NODE = {
    "package.json": json.dumps(
        {"name": "shop", "dependencies": {"next": "15"}, "scripts": {"build": "next build"}}
    ),
    "pnpm-lock.yaml": "",
    "tsconfig.json": "{}",
}
BEADS = [
    {
        "id": "bd-2",
        "title": "Show it",
        "priority": 0,
        "dependencies": [{"issue_id": "bd-2", "depends_on_id": "bd-1", "type": "blocks"}],
    },
    {"id": "bd-1", "title": "Store it", "priority": 1, "acceptance_criteria": "- Saved\n- Fast"},
]
ISSUES = [
    {"number": 9, "title": "Crash", "body": "## Optional\r\n- [ ] step\r\nverify: `touch x`"},
    {"number": 4, "title": "Typo", "body": ""},
]


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """Puts only git on PATH, and stand-ins that note their arguments and print `output`."""
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(folder))

    def install(name, output, error=None):
        notes = folder / f"{name}.arguments"
        (folder / name).write_text(
            f"#!{sys.executable}\nimport sys\n"
            f"open({str(notes)!r}, 'w').write(' '.join(sys.argv[1:]))\n"
            f"print({json.dumps(output)!r})\nsys.exit({error!r})\n"
        )
        (folder / name).chmod(0o755)
        return notes

    return install


def ci(root, *flags, code=0):
    result = run("enable_ci", "--json", *flags, at=root, code=code)
    return json.loads(result.stdout if code in (0, 2) else result.stderr)


def test_the_wizard_starts_git_takes_the_tasks_and_tries_the_checks(tmp_path, monkeypatch):
    monkeypatch.setattr(sandbox, "missing", list)
    document = "1. First\n2. [x] Second\n\n```\n3. Code\n```\n- [ ] Third\n"
    write(tmp_path, {"docs/v1/PRD.md": document, "Makefile": "test:\n\ttouch ran\n"})
    said = run("enable", at=tmp_path, answers="y\ny\nShop\n5\n80\ny\n").output
    assert marks(tmp_path / PLAN) == [("First", "open"), ("Second", "done"), ("Third", "open")]
    settings = load(tmp_path, {}, {}).settings
    assert (settings.max_calls_per_hour, settings.sandbox) == (80, True)
    assert (tmp_path / ".ralph/PROMPT.md").read_text().startswith("# Shop")
    assert "Trying make test\n  passed" in said
    assert "?? ran" in git(tmp_path, "status", "--porcelain")


@pytest.mark.parametrize(("answers", "words"), [("n\n", "needs git"), ("", "--non-interactive")])
def test_without_a_yes_nothing_changes(tmp_path, answers, words):
    assert words in run("enable", at=tmp_path, answers=answers, code=1).stderr
    assert contents(tmp_path) == {}


def test_a_failing_check_is_shown_and_the_project_is_enabled_all_the_same(repo):
    write(repo, {".ralphrc": 'CHECK_COMMAND="echo oven too cold; exit 1"'})
    said = run("enable", "--non-interactive", at=repo).output
    assert "  failed" in said and "    oven too cold" in said
    assert (repo / PLAN).exists()


def test_the_json_result_and_the_notes_say_what_was_detected(repo):
    result = ci(write(repo, NODE))
    assert result == result | {
        "success": True,
        "project_name": "shop",
        "project_type": "typescript",
        "files_created": [".ralph/PROMPT.md", PLAN, ".ralph/AGENT.md", ".ralphrc"],
        "tasks_imported": 0,
    }
    assert "`pnpm run build`" in (repo / ".ralph/AGENT.md").read_text()
    again = ci(repo, code=2)
    assert (again["success"], again["code"]) == (False, 2) and "already" in again["message"]
    run("enable", at=repo, code=2)


def test_name_and_type_can_be_given_and_quiet_prints_nothing(repo):
    result = ci(repo, "--project-name", "till", "--project-type", "go", "--from", "none")
    assert (result["project_name"], result["project_type"]) == ("till", "go")
    assert run("enable_ci", "--quiet", "--force", at=repo).output == ""


def test_a_missing_file_is_added_and_force_keeps_the_plan_and_copies(repo):
    own = {PLAN: "- [ ] Mine", ".ralph/PROMPT.md": "Mine", ".ralphrc": "A=1", ".gitignore": "x"}
    assert ci(write(repo, own))["files_created"] == [".ralph/AGENT.md"]
    assert all((repo / name).read_text() == text for name, text in own.items())
    result = ci(repo, "--force")
    assert result["files_replaced"] == [".ralph/PROMPT.md", ".ralphrc"]
    assert str(backup(repo)) in result["message"]
    assert (backup(repo) / ".ralph/PROMPT.md").read_text() == "Mine"
    assert (repo / PLAN).read_text() == "- [ ] Mine"


@pytest.mark.parametrize(
    ("flags", "code", "code_of_wizard"),
    [
        (["--nope"], 3, 3),
        (["--limit", "-1"], 3, 3),
        (["--from", "jira"], 1, 3),
        (["--from", "prd"], 4, 1),
        (["--prd", "gone.md"], 4, 1),
        (["--prd", "prose.md"], 1, 1),
        (["--from", "beads"], 5, 1),
        (["--from", "github"], 5, 1),
    ],
)
def test_each_failure_has_its_code_and_leaves_nothing(
    tmp_path, programs, flags, code, code_of_wizard
):
    root = write(tmp_path / "plain", {"prose.md": "Just an idea.", "inspector.md": "- [ ] A"})
    before = contents(root)
    answer = ci(root, *flags, code=code)
    assert answer["code"] == code and answer["error"]
    run("enable", "--non-interactive", *flags, at=root, code=code_of_wizard)
    assert contents(root) == before


def test_a_failure_after_git_init_takes_that_back_too(tmp_path):
    before = contents(write(tmp_path, {".ralph/specs": "a file"}))
    assert ".ralph/specs" in ci(tmp_path, code=1)["error"]
    assert contents(tmp_path) == before


def test_beads_and_issues_are_taken_in_order_and_their_text_stays_text(repo, programs):
    bd, gh = programs("bd", BEADS), programs("gh", ISSUES)
    git(write(repo, {".beads/config.yaml": ""}), "remote", "add", "origin", "git@github.com:a/b")
    run("enable", "--non-interactive", "--limit", "0", at=repo)
    found = tasks(repo / PLAN)
    titles = ["[bd-1] Store it", "[bd-2] Show it", "[#4] Typo", "[#9] Crash"]
    assert [task.title for task in found] == titles
    assert found[0].criteria == ("Saved", "Fast")
    assert all(task.required and not task.verify for task in found)
    assert "- step" in found[3].detail
    assert bd.read_text() == "list --json --limit 0 --status open"
    assert "--state open" in gh.read_text() and "--label ralph-task" in gh.read_text()


def test_a_limit_that_leaves_issues_out_is_said_and_the_rest_can_follow(repo, programs):
    programs("gh", ISSUES)
    result = ci(repo, "--from", "github", "--limit", "1")
    assert result["tasks_imported"] == 1 and "--limit 0" in result["message"]
    assert ci(repo, "--from", "github", "--force")["tasks_imported"] == 1
    assert len(tasks(repo / PLAN)) == 2


@pytest.mark.parametrize(
    ("output", "error", "words"), [([], "no database", "no database"), ({"a": 1}, None, "no list")]
)
def test_a_failing_tracker_stops_only_those_who_asked_for_it(repo, programs, output, error, words):
    programs("bd", output, error)
    assert words in ci(write(repo, {".beads/x": ""}), "--from", "beads", code=1)["error"]
    assert words in ci(repo)["message"]


def test_a_flat_project_is_sent_to_migrate(repo):
    assert "ralph-migrate" in ci(write(repo, {"@fix_plan.md": "- [ ] A"}), code=1)["error"]


def test_ralph_sh_becomes_a_forwarder_only_on_request(repo, programs):
    own = {"ralph.sh": "#!/bin/bash\nold loop\n", "CLAUDE.md": "Mine", "prd.json": '[{"id": 1}]'}
    folder = write(repo / "scripts/ralph", own)
    (folder / "ralph.sh").chmod(0o755)
    assert "--forward" in ci(repo)["message"]
    run("enable", at=folder, answers="y\n")
    assert (backup(repo) / "scripts/ralph/ralph.sh").read_text() == own["ralph.sh"]
    assert not (repo / PLAN).exists() and not (repo / ".ralph/PROMPT.md").exists()
    arguments = programs("ralph", "")
    assert os.spawnl(os.P_WAIT, folder / "ralph.sh", "ralph.sh", "--tool=claude", "5") == 0
    assert arguments.read_text() == "--tool=claude 5"
