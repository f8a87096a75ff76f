import re
import subprocess

import pytest

from ralph_supervisor.errors import RalphError
from ralph_supervisor.project import find_layout, locate
from ralph_supervisor.settings.table import Settings
from ralph_supervisor.store.database import open_store


def git(root, *arguments):
    done = subprocess.run(["git", "-C", root, *arguments], check=True, capture_output=True)
    return done.stdout.decode().strip()


def touch(root, names):
    for name in names.split():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


@pytest.mark.parametrize(
    ("files", "start", "root"),
    [
        (".ralph/fix_plan.md src/app/x", "src/app", "."),
        (".ralph/@fix_plan.md", ".ralph", "."),
        ("scripts/ralph/prd.json", "scripts/ralph", "."),
        ("prd.json 茶/.ralphrc 茶/src/x", "茶/src", "茶"),
        ("src/x", "src", "src"),
        ("../.ralphrc", ".", "."),
    ],
)
def test_the_project_is_the_nearest_one_within_the_repository(repo, files, start, root):
    touch(repo, files)
    assert locate(repo / start).root == repo / root


def test_a_named_plan_runs_where_it_was_started_and_is_found_again_by_its_store(repo):
    touch(repo, ".ralphrc tool/src/x")
    project = locate(repo / "tool", here=True)
    with open_store(project.state_dir):
        assert locate(repo / "tool/src") == project


def test_each_folder_and_worktree_has_a_key_that_survives_a_move(repo, tmp_path):
    git(repo, "commit", "--allow-empty", "-m", "Start")
    git(repo, "worktree", "add", "--detach", tmp_path / "night shift")
    touch(repo, "tool/x")
    main, folder, linked = map(locate, (repo, repo / "tool", tmp_path / "night shift"))
    assert len({main.key, folder.key, linked.key}) == 3
    assert str(linked.git_dir) == git(linked.root, "rev-parse", "--absolute-git-dir")
    assert locate(repo.rename(tmp_path / "moved")).key == main.key
    with pytest.raises(RalphError, match="git worktree repair"):
        locate(linked.root)


def test_outside_git_the_way_in_is_named(tmp_path):
    (tmp_path / ".git").mkdir()
    with pytest.raises(RalphError, match="git init"):
        locate(tmp_path)


@pytest.mark.parametrize(
    ("files", "settings", "found"),
    [
        (
            ".ralph/fix_plan.md .ralph/PROMPT.md .ralph/AGENT.md prd.json",
            {},
            ".ralph/fix_plan.md .ralph/PROMPT.md .ralph/AGENT.md prd.json",
        ),
        (".ralph/@fix_plan.md .ralph/@AGENT.md", {}, ".ralph/@fix_plan.md - .ralph/@AGENT.md"),
        (".ralph/PROMPT.md", {}, ".ralph/fix_plan.md .ralph/PROMPT.md -"),
        ("PROMPT.md", {"prompt_file": "PROMPT.md"}, ".ralph/fix_plan.md PROMPT.md -"),
        ("todo.md PROMPT.md prd.json", {"plan_file": "./todo.md"}, "todo.md - -"),
        ("prd.json CLAUDE.md", {}, "prd.json - progress.txt"),
        ("prd.json CLAUDE.md ralph.sh prompt.md", {}, "prd.json CLAUDE.md progress.txt"),
        (
            "prd.json CLAUDE.md ralph.sh prompt.md",
            {"tool": "amp"},
            "prd.json prompt.md progress.txt",
        ),
        ("prd.json scripts/ralph/CLAUDE.md", {}, "prd.json scripts/ralph/CLAUDE.md progress.txt"),
        (
            "scripts/ralph/prd.json scripts/ralph/prompt.md CLAUDE.md",
            {},
            "scripts/ralph/prd.json scripts/ralph/prompt.md scripts/ralph/progress.txt",
        ),
    ],
)
def test_each_layout_gives_its_plan_prompt_and_notes(repo, files, settings, found):
    touch(repo, files)
    layout = find_layout(locate(repo), Settings(**settings))
    paths = layout.plan, layout.prompt, layout.notes, *layout.other_plans
    assert " ".join(str(path.relative_to(repo)) if path else "-" for path in paths) == found


@pytest.mark.parametrize(
    ("files", "settings", "words"),
    [
        ("README.md", {}, "ralph-enable"),
        ("PROMPT.md", {}, "ralph-migrate"),
        ("@fix_plan.md PROMPT.md", {"prompt_file": "PROMPT.md"}, "ralph-migrate"),
        ("prd.json", {"plan_file": "todo.md"}, "todo.md: the plan does not exist"),
        ("prd.json docs/x", {"prompt_file": "docs"}, "docs: the prompt is not a file"),
    ],
)
def test_a_project_that_cannot_run_is_told_what_to_do(repo, files, settings, words):
    touch(repo, files)
    with pytest.raises(RalphError, match=re.escape(words)):
        find_layout(locate(repo), Settings(**settings))
