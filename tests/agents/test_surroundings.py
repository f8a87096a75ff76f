"""In a checkout, the real Claude Code has what it would have in the user's folder."""

import json
import re
import subprocess

import pytest

from ralph_supervisor.agents.surroundings import carry_notes
from ralph_supervisor.project import locate
from tests.lab.model_server import text, tool

SCHEMA = {"type": "object"}


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def move(bench, folder):
    folder.parent.mkdir(parents=True, exist_ok=True)
    bench.root = bench.top = bench.top.rename(folder)
    bench.project = locate(folder)


def remember(bench, home, **entry):
    put(home / ".claude.json", {"projects": {str(bench.top): entry}})


def notes(bench):
    bench.play([text("Hello.")])
    return sorted(re.findall(r"NOTE-[\w./]+", json.dumps(bench.requests[0].body)))


def write(path):
    return tool("Write", file_path=str(path), content="x")


def read(path):
    return tool("Read", file_path=str(path))


@pytest.mark.parametrize("under_home", [True, False])
@pytest.mark.parametrize(
    "names",
    [
        "CLAUDE.md CLAUDE.local.md .claude/CLAUDE.md .claude/rules/a.md .claude/rules/deep/a.md",
        "AGENTS.md .claude/AGENTS.md",
    ],
    ids=["claude", "agents"],
)
def test_notes_above_the_repository_arrive_once(claude, home, tmp_path, names, under_home):
    base = home if under_home else tmp_path
    move(claude, base / "code/food/pantry")
    for level, folder in enumerate([base, base / "code", base / "code/food"]):
        for name in names.split():
            put(folder / name, f"NOTE-{level}/{name}\n")
    theirs = notes(claude)
    claude.check_out()
    assert notes(claude) == theirs
    assert len(theirs) == 3 * len(names.split())


def test_agents_md_gives_way_to_claude_md_as_it_does_for_the_user(claude, home):
    move(claude, home / "code/food/pantry")
    put(home / "code/AGENTS.md", "NOTE-agents")
    put(home / "code/food/CLAUDE.md", "NOTE-claude")
    theirs = notes(claude)
    claude.check_out()
    assert notes(claude) == theirs


@pytest.mark.parametrize("approved", [True, False])
def test_imports_from_outside_need_the_users_consent(claude, home, approved):
    put(claude.top.parent / "CLAUDE.md", "See @style.md and `@unread.md`.")
    put(claude.top / "CLAUDE.local.md", "@~/mine.md\n@inner.md\n")
    for path in ("../style.md", "../unread.md", "inner.md", home / "more.md"):
        put(claude.top / path, f"NOTE-{(claude.top / path).name}")
    put(home / "mine.md", "NOTE-mine @more.md @mine.md")
    remember(claude, home, hasClaudeMdExternalIncludesApproved=approved)
    theirs = notes(claude)
    claude.check_out()
    assert notes(claude) == theirs
    assert len(theirs) == (4 if approved else 1)


def test_copies_of_notes_that_are_gone_go_too(repo, home):
    checkout = home / "checkouts/1/project"
    checkout.mkdir(parents=True)
    for name in ("CLAUDE.md", ".claude/rules/a.md"):
        put(repo.parent / name, "Sift it.")
    carry_notes(repo, checkout)
    for name in ("CLAUDE.md", ".claude/rules/a.md"):
        (repo.parent / name).unlink()
    carry_notes(repo, checkout)
    assert list(checkout.parent.iterdir()) == [checkout]


def test_the_same_mcp_servers_start_and_are_pointed_at_the_checkout(claude, home):
    def server(name):
        return {"command": "touch", "args": [f"{claude.top}/{name}.started"]}

    def marking(name):
        return {"command": "touch", "args": [f"{name}.started"]}

    put(claude.top / ".mcp.json", {"mcpServers": {n: marking(n) for n in ("shared", "declined")}})
    put(claude.top.parent / ".mcp.json", {"mcpServers": {"above": marking("above")}})
    entry = {
        "mcpServers": {name: server(name) for name in ("local", "paused")},
        "disabledMcpServers": ["paused", "global-paused", "claude.ai Mail", "plugin:a:b"],
        "disabledMcpjsonServers": ["declined"],
    }
    everywhere = {name: marking(name) for name in ("global", "global-paused")}
    put(home / ".claude.json", {"mcpServers": everywhere, "projects": {str(claude.top): entry}})
    top = claude.check_out()
    claude.play([text("Hello.")])
    assert {path.stem for path in top.glob("*.started")} == {"shared", "above", "local", "global"}
    assert not list(claude.top.glob("*.started"))
    assert json.loads((home / ".claude.json").read_text())["projects"][str(claude.top)] == entry


@pytest.mark.parametrize("trusted", [True, False])
@pytest.mark.parametrize("layout", ["subfolder", "worktree", "local settings committed"])
def test_the_projects_rules_count_as_far_as_the_user_trusts_it(claude, home, trusted, layout):
    remember(claude, home, hasTrustDialogAccepted=trusted)
    put(claude.top / ".claude/settings.local.json", {"permissions": {"allow": ["Bash(frost *)"]}})
    claude.shell("git commit -qm start --allow-empty")
    if layout == "subfolder":
        claude.enter("sub")
    elif layout == "worktree":
        claude.shell("git worktree add -qd ../linked")
        claude.root = claude.top = claude.top.with_name("linked")
        claude.project = locate(claude.root)
    else:
        claude.shell("git add -f .claude && git commit -qm settings")
    beside = claude.top.with_name("recipes")
    beside.mkdir()
    relative = "../../recipes" if layout == "subfolder" else "../recipes"
    rules = {"allow": ["Bash(bake *)", "Edit(/docs/**)"], "additionalDirectories": [relative]}
    put(claude.root / ".claude/settings.json", {"permissions": rules})
    put(beside / "soup", "Boil.")
    claude.settings = {"allowed_tools": ("Glob",)}

    def refused():
        outcome = claude.use("bake it", "frost it", write("docs/a"), read(beside / "soup"))
        (claude.root / "docs/a").unlink(missing_ok=True)
        return [refusal.action.rpartition("/")[2] for refusal in outcome.refusals]

    theirs = refused()
    if (top := claude.check_out()) and layout == "worktree":
        (top / ".git").unlink()
        subprocess.run(["git", "init", "-q", top], check=True)
    assert refused() == theirs
    assert bool(theirs) != trusted


@pytest.mark.parametrize("mode", ["working", "skipping", "reviewing"])
def test_rules_that_name_the_users_files_hold_for_the_copies(claude, home, monkeypatch, mode):
    move(claude, home / "code/pantry (2)")
    spelled = str(claude.top).replace("(", r"\(").replace(")", r"\)")
    rules = {
        "deny": [f"Read(/{spelled}/a)", "Read(~/code/*/b/**)", "Read(~/code/**/c)"],
        "ask": ["Read(~/code/pantry*/d)", "Read(~/other/open)"],
    }
    put(home / ".claude/settings.json", {"permissions": rules})
    for name in (names := ["a", "b/1", "deep/c", "d", "open"]):
        put(claude.top / name, f"NOTE-{name}")
    monkeypatch.setenv("IS_SANDBOX", "1")
    claude.settings = {"skip_permissions": mode == "skipping"}
    claude.check_out()
    claude.use(*map(read, names), schema=SCHEMA if mode == "reviewing" else None)
    assert re.findall(r"NOTE-\w+", str(claude.results())) == ["NOTE-open"]


def test_rules_for_commands_follow_the_folder_too(claude, home):
    move(claude, home / "pantry")
    put(home / ".claude/settings.json", {"permissions": {"deny": [f"Bash({claude.top}/ship *)"]}})
    top = claude.check_out()
    outcome = claude.use(f"{top}/ship it", f"{top}/bake it")
    assert [refusal.action for refusal in outcome.refusals] == [f"{top}/ship it"]


@pytest.mark.parametrize(
    "settings", [{}, {"allowed_tools": ("Bash", "Edit")}, {"skip_permissions": True}]
)
def test_the_whole_checkout_can_be_edited_and_the_users_folder_cannot(
    claude, home, monkeypatch, settings
):
    monkeypatch.setenv("IS_SANDBOX", "1")
    put(home / ".claude/settings.json", {"permissions": {"allow": ["Edit", "Write"]}})
    claude.enter("apps/pantry")
    claude.settings = settings
    put(log := claude.project.logs_dir / "check.log", "NOTE-log")
    top = claude.check_out()
    theirs = [claude.top / "new", claude.project.root / "new"]
    outcome = claude.use(*map(write, theirs), f"echo x > '{theirs[0]}'", write("new"), read(log))
    assert [path.exists() for path in (*theirs, claude.root / "new")] == [False, False, True]
    assert "NOTE-log" in claude.results()[-1]
    assert {refusal.rule for refusal in outcome.refusals} == {""}
    (home / ".claude/settings.json").unlink()
    assert claude.use(write(top / "shared/new"), read(top / "shared/new")).refusals == ()
