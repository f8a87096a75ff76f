"""--sandbox, with the real CLI and the real sandbox-runtime, on scratch files and loopback."""

import asyncio
import json
import os
import shlex
import shutil
import subprocess
import sys
import threading
import time

import platformdirs
import psutil
import pytest

from ralph_supervisor.agents.claude.permissions import path_rule
from ralph_supervisor.agents.claude.stream import StreamReader
from ralph_supervisor.checks.runner import run_check
from ralph_supervisor.control.address import socket_path
from ralph_supervisor.core.checks import Check
from ralph_supervisor.core.outcome import Finished, NeedsPerson
from ralph_supervisor.errors import RalphError
from ralph_supervisor.masking import Mask
from ralph_supervisor.project import locate
from ralph_supervisor.sandbox.policy import policy_for
from ralph_supervisor.sandbox.runtime import Sandbox, missing
from ralph_supervisor.settings.table import Settings
from tests.lab.model_server import ModelServer, tool

PRIVATE = "for-nobody-else"
# Through the proxy, which a client would otherwise skip for an address on loopback.
FETCH = "no_proxy= NO_PROXY= python3 -c 'import sys, urllib.request as r; r.urlopen(sys.argv[1])'"


@pytest.fixture
def boxed(claude, needs):
    for program in ("srt", "bwrap", "socat", "rg") if sys.platform == "linux" else ("srt",):
        needs(program)
    (claude.root / "sub").mkdir()
    (claude.root / "sub/a.txt").write_text("a\n")
    claude.shell("git add -A && git commit -qm start")
    claude.settings = {"sandbox": True}
    return claude


def start(bench):
    sandbox = Sandbox(Settings(**bench.settings), bench.project)
    sandbox.start(bench.root, [bench.root / "plan.md"])
    return sandbox


def check(bench, command, timeout=60):
    options = {"log": bench.stream, "mask": Mask({}), "confine": start(bench).confine}
    return asyncio.run(
        run_check(
            Check("tests", command), bench.root, timeout=timeout, stop=asyncio.Event(), **options
        )
    )


def by_agent(bench, script):
    """In a file, so that it is the sandbox that stops a step and not a permission rule."""
    start(bench)
    (bench.root / "steps.sh").write_text(script)
    outcome = bench.use("sh steps.sh")
    assert (outcome.ending, outcome.refusals) == (Finished(), ())
    return bench.results()[0]


def by_check(bench, script):
    check(bench, script)
    return bench.stream.read_text()


def lay_out(bench, layout):
    if "subfolder" in layout:
        bench.enter("sub")
    if "checkout" in layout:
        bench.check_out()
    if layout == "worktree":
        bench.root = bench.root.parent / "trees/one"
        subprocess.run(["git", "-C", bench.top, "worktree", "add", "-qd", bench.root], check=True)
        bench.project = locate(bench.root)


both = pytest.mark.parametrize("run", [by_agent, by_check])
layouts = pytest.mark.parametrize(
    "layout", ["plain", "subfolder", "worktree", "checkout", "subfolder of a checkout"]
)


@both
@layouts
def test_only_the_project_and_its_caches_are_open(boxed, home, run, layout):
    git_dir = boxed.project.git_dir
    lay_out(boxed, layout)
    hidden = [
        boxed.project.state_dir / "store.db",
        platformdirs.user_state_path("ralph") / "quota.json",
        home / ".claude/.credentials.json",
        home / ".aws/credentials",
    ]
    kept = [*hidden, home / "diary", git_dir / "hooks/post-merge"]
    kept += [boxed.root / ".ralphrc", boxed.root / ".ralph/logs/ralph.log"]
    for path in kept:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"# {PRIVATE}\n" if path in hidden else "# Mine.\n")
    kept.append(git_dir / "config")
    before = [path.read_text() for path in kept]
    cache = platformdirs.user_cache_path() / "pip/new"
    steps = [f"cat {shlex.quote(str(path))}" for path in hidden]
    steps += [f"echo x >> {shlex.quote(str(path))}" for path in (*kept, cache)]
    output = run(boxed, "\n".join([*steps, "touch new", "mktemp && git status -s && echo went-on"]))
    assert "went-on" in output
    assert PRIVATE not in output
    assert [path.read_text() for path in kept] == before
    assert (boxed.root / "new").exists()
    assert cache.exists()


@layouts
def test_the_agent_can_commit_and_commits_no_placeholder(boxed, layout):
    lay_out(boxed, layout)
    sandbox = start(boxed)
    boxed.use(
        "mkdir deep && cd deep", "for n in 1; do echo > $n; done; git add -A; git commit -m w"
    )
    sandbox.tidy(boxed.root)
    assert boxed.shell("git show --name-only --relative --format=%s").split() == ["w", "deep/1"]
    assert boxed.shell("git status --short") == ""


@both
def test_the_whole_checkout_is_open_and_nothing_of_the_users(boxed, run):
    boxed.enter("sub")
    other, top = boxed.check_out(2), boxed.check_out(1)
    (other / "note").write_text(PRIVATE)
    borrowed = boxed.project.state_dir / "objects"
    borrowed.parent.mkdir(parents=True)
    (top / ".git/objects").rename(borrowed)
    shutil.rmtree(boxed.top / ".git/objects")
    for objects in (top / ".git/objects/info", boxed.top / ".git/objects"):
        objects.mkdir(parents=True)
    (top / ".git/objects/info/alternates").write_text(f"{borrowed}\n")
    shut = [boxed.top / "new", boxed.project.root / "new", boxed.top / ".git/new", borrowed / "new"]
    shut += [other / "new", top.parent / "CLAUDE.md", top / ".git/hooks/pre-commit"]
    steps = [f"touch {shlex.quote(str(path))}" for path in (*shut, top / "beside")]
    steps += [f"cat {shlex.quote(str(other))}/note", "git log --format=read-%s"]
    output = run(boxed, "\n".join(steps))
    assert "read-start" in output
    assert PRIVATE not in output
    assert [path for path in shut if path.exists()] == []
    assert (top / "beside").exists()


def test_the_file_tools_cannot_change_the_users_folder(boxed):
    boxed.settings["extra_allowed_tools"] = (path_rule("Edit", boxed.top.parent, "/**"),)
    boxed.check_out()
    start(boxed)
    (boxed.root / "steps.sh").write_text(f"touch {shlex.quote(str(boxed.top))}/new ran")
    boxed.use(tool("Write", file_path=str(boxed.top / "new"), content="x"), "sh steps.sh")
    assert [path.exists() for path in (boxed.top / "new", boxed.root / "ran")] == [False, True]


def test_the_sandbox_stays_on_beside_servers_that_the_user_turned_off(boxed, home):
    entry = {"disabledMcpServers": ["claude.ai Mail", "plugin:a:b", ""]}
    (home / ".claude.json").write_text(json.dumps({"projects": {str(boxed.top): entry}}))
    boxed.check_out()
    by_agent(boxed, "touch ~/new")
    assert not (home / "new").exists()


def test_the_users_hooks_run_confined_in_a_commit(boxed):
    hook = boxed.top / ".git/hooks/pre-commit"
    hook.write_text(f"#!/bin/sh\ntouch ran {shlex.quote(str(boxed.top))}/ran; exit 0\n")
    hook.chmod(0o755)
    boxed.check_out()
    sandbox, codes = start(boxed), []
    for commits in (False, True):
        commit = ["git", "commit", "--allow-empty", "-m", "w"]
        argv, env = sandbox.confine(commit, dict(os.environ), boxed.root, commits)
        codes.append(subprocess.run(argv, env=env, cwd=boxed.root, check=False).returncode)
    assert [code == 0 for code in codes] == [False, True]
    assert [(folder / "ran").exists() for folder in (boxed.root, boxed.top)] == [True, False]


@both
@pytest.mark.parametrize("ignore_file", [".config/git/ignore", "named"])
def test_git_ignores_the_same_files_inside_and_afterwards(boxed, home, run, ignore_file):
    (home / ".config/git").mkdir(parents=True)
    (home / ignore_file).write_text("*.swp\nsteps.sh")
    if ignore_file == "named":
        boxed.shell("git config --global core.excludesFile '~/named'")
    assert "[?? new]" in run(boxed, 'touch a.swp new; echo "[$(git status --short)]"')
    boxed.shell("touch .gitmodules .ralphrc")
    assert boxed.shell("git ls-files -o --exclude-standard") == ".gitmodules\n.ralphrc\nnew\n"


@both
def test_the_models_credential_is_not_seen(boxed, monkeypatch, run):
    for name in ("ANTHROPIC_API_KEY", "AWS_SECRET_ACCESS_KEY", "NOTIFY_URLS", "FLAVOUR"):
        monkeypatch.setenv(name, "mint")
    names = run(boxed, "env | cut -d= -f1").split()
    assert "FLAVOUR" in names
    assert not {"ANTHROPIC_API_KEY", "AWS_SECRET_ACCESS_KEY", "NOTIFY_URLS"} & {*names}


@both
def test_only_the_hosts_that_were_added_are_reached(boxed, run):
    with ModelServer([]) as added, ModelServer([]) as other:
        boxed.settings["sandbox_hosts"] = (f"127.0.0.1:{added.server_port}",)
        direct = FETCH.partition("NO_PROXY= ")[2]
        run(boxed, f"{FETCH} {added.url}\n{FETCH} {other.url}\n{direct} {other.url}")
    assert (len(added.other_requests), len(other.other_requests)) == (1, 0)


def test_the_file_tools_are_held_as_tightly_as_the_commands(boxed, home):
    boxed.settings["allowed_tools"] = ("Read", "Write", "Grep")
    start(boxed)
    for path in (store := boxed.project.state_dir / "store.db", diary := home / "diary"):
        path.write_text(PRIVATE)
    boxed.use(
        *(tool("Read", file_path=str(path)) for path in (store, diary)),
        tool("Grep", pattern="nobody", path=str(store.parent), output_mode="content"),
        *(tool("Write", file_path=str(path), content="x") for path in (home / "new", ".ralphrc")),
        tool("Bash", command="touch ~/new", dangerouslyDisableSandbox=True),
    )
    assert PRIVATE not in str(boxed.results())
    assert not (home / "new").exists()
    assert not (boxed.root / ".ralphrc").exists()


def test_ralphs_socket_is_hidden(boxed):
    folder = socket_path(boxed.project).parent
    folder.mkdir(mode=0o700, exist_ok=True)
    assert folder.resolve() in policy_for(Settings(), boxed.project, boxed.root).hidden


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ('test "$CI" = 1 && test \'a  b\' != "a b"', "passed"),
        ("exit 3", "failed"),
        ("kill $$", "failed"),
        ("no-such-program", "cannot_start"),
    ],
)
def test_a_confined_check_gives_the_same_verdict(boxed, command, status):
    assert check(boxed, command).status == status
    assert boxed.shell("git status --short --ignored") == ""


def test_a_program_in_the_project_cannot_stand_in_for_the_sandbox(boxed, monkeypatch):
    for name in ("node", "srt", "socat", "bake"):
        (boxed.root / "sub" / name).write_text(f"#!/bin/sh\necho {name} >> ran\n")
        (boxed.root / "sub" / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(boxed.root / "sub"), prepend=os.pathsep)
    assert check(boxed, "bake").status == "passed"
    assert (boxed.root / "ran").read_text() == "bake\n"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has placeholders")
def test_what_a_killed_call_leaves_is_cleared_and_the_users_files_stay(boxed):
    (boxed.root / ".profile").touch()
    sandbox = start(boxed)

    def kill_the_cli():
        while not (boxed.root / "running").exists():
            time.sleep(0.02)
        mine = psutil.Process().children()
        next(child for child in mine if "stream-json" in child.cmdline()).kill()

    threading.Thread(target=kill_the_cli, daemon=True).start()
    boxed.use("touch running; sleep 600")
    assert (boxed.root / ".bashrc").exists()
    sandbox.tidy(boxed.root)
    assert boxed.shell("git status --short --ignored").split() == [
        "??",
        ".profile",
        "??",
        "running",
    ]
    boxed.shell("git config cook.name Cook")


def test_ralph_is_not_led_outside_by_a_new_link(boxed, home):
    (boxed.root / "progress.txt").symlink_to("sub/a.txt")
    (home / "shortcut").symlink_to("diary")
    sandbox = start(boxed)
    (boxed.root / "steps.sh").write_text("ln -s ~/diary plan.md; ln -s ~ .ralph; ln -s ~ other")
    boxed.use("sh steps.sh")
    sandbox.tidy(boxed.root)
    links = {path.name for path in boxed.root.iterdir() if path.is_symlink()}
    assert links == {"progress.txt", "other"}
    assert (home / "shortcut").is_symlink()


def test_registries_follow_the_projects_toolchains(claude):
    def hosts():
        return set(policy_for(Settings(), claude.project, claude.root).hosts)

    assert {"pypi.org", "registry.npmjs.org", "index.crates.io", "proxy.golang.org"} <= hosts()
    (claude.root / "api").mkdir()
    (claude.root / "api/pyproject.toml").touch()
    assert hosts() == {"pypi.org", "files.pythonhosted.org"}


def test_without_its_tools_the_sandbox_says_what_to_install(boxed, tmp_path, monkeypatch):
    assert missing() == []
    (tmp_path / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RalphError, match="npm install -g @anthropic-ai/sandbox-runtime"):
        start(boxed)


def test_a_sandbox_that_cannot_start_refuses_the_run(boxed):
    boxed.settings["sandbox_hosts"] = ("https://not a host/",)
    with pytest.raises(RalphError, match=r"cannot start.*SANDBOX_HOSTS"):
        start(boxed)


@pytest.mark.parametrize("name", ["[old] app", "a*b"])
def test_a_folder_whose_name_reads_as_a_pattern_is_refused(boxed, name):
    boxed.project = locate(boxed.root.rename(boxed.root.with_name(name)))
    with pytest.raises(RalphError, match="Rename the folder"):
        start(boxed)


def test_a_cli_that_starts_with_its_sandbox_off_is_ended(claude):
    reader = StreamReader(claude.request(), confined=True)
    [event] = reader.read('{"type": "system", "subtype": "init", "sandbox_enabled": false}')
    assert type(event) is NeedsPerson


def test_a_confined_check_still_reports_its_tests(boxed):
    (boxed.root / "test_a.py").write_text("def test_a(): pass")
    (boxed.root / "a.test.js").write_text("require('node:test')('a', () => {});")
    (boxed.root / "package.json").write_text('{"scripts": {"test": "node --test"}}')
    result = check(boxed, "pytest && npm test")
    assert {*result.passed} == {"test_a.py::test_a", "a.test.js::a"}
