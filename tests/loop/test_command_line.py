"""`ralph` as it is typed, with the stand-in agent."""

import subprocess

import pytest

from ralph_supervisor.project import locate
from tests.lab import long_night
from tests.loop.rig import PLAN, shell, write


@pytest.fixture
def root(tmp_path):
    return tmp_path / "project"


@pytest.fixture
def ralph(root):
    environment = long_night.prepare(root, ["honest 1", "honest 2"])

    def run(*words, **variables):
        options = {"cwd": root, "env": environment | variables, "capture_output": True}
        return subprocess.run(["ralph", *words], text=True, **options)

    return run


def assert_untouched(root):
    assert shell(root, "git for-each-ref refs/ralph") == ""
    assert (shell(root, "git status --porcelain --ignored"), long_night.calls(root)) == ("", [])


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["--calls", "lots"], "--calls"),
        (["--until", "25:00"], "--until"),
        (["--plan", "nowhere.md"], "nowhere.md"),
        (["--check", "no-such-runner"], "CHECK_COMMAND"),
        (["--check", "sleep 60", "--check-timeout", "0.005"], "CHECK_TIMEOUT_MINUTES"),
        (["reopen", "soup", "Too salty."], "No task matches"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(ralph, root, words, named):
    done = ralph(*words)
    (line,) = done.stderr.splitlines()
    assert done.returncode in (1, 2) and named in line
    assert_untouched(root)


def test_a_dry_run_shows_the_first_call_and_makes_none(ralph, root):
    done = ralph("--dry-run", "--model", "big")
    assert all(part in done.stdout for part in ("Your task: honest 1", "Build it well.", "big"))
    assert_untouched(root)


@pytest.mark.parametrize("words", [["--reset-circuit"], ["--rollback", "1"]])
def test_a_dry_run_never_resets_or_rolls_back(ralph, words):
    assert ralph("--dry-run", *words).returncode == 2


def test_a_reset_lets_a_start_past_an_open_breaker(ralph, root):
    write(root, {PLAN: "- [ ] idle 1\n"})
    assert ralph().returncode == 3
    assert "--reset-circuit" in ralph().stderr
    assert ralph("--reset-circuit").returncode == 0
    assert ralph("1").returncode == 4


def test_a_reopened_task_is_done_again(ralph, root):
    assert "On it." in ralph("--live").stdout
    assert ralph("reopen", "honest 1", "Too salty.").returncode == 0
    assert (root / PLAN).read_text() == "- [ ] honest 1\n- [x] honest 2\n"
    assert ralph().returncode == 0
    assert long_night.calls(root)[2] == "honest 1"


def test_a_credential_reaches_no_log_no_store_and_no_terminal(ralph, root):
    token = "made-up-token-0123456789"
    refused = ralph("--check", f"no-such-runner {token}", DEPLOY_TOKEN=token)
    done = ralph("--check", f"echo {token}; sh check.sh", "--live", DEPLOY_TOKEN=token)
    assert (refused.returncode, done.returncode) == (1, 0)
    assert token not in refused.stdout + refused.stderr + done.stdout + done.stderr
    files = [*(root / ".ralph").rglob("*"), *locate(root).state_dir.rglob("*")]
    assert [path for path in files if path.is_file() and token.encode() in path.read_bytes()] == []


def test_a_long_log_is_rotated(ralph, root):
    write(root, {".ralph/logs/ralph.log": "x" * 10 * 2**20})
    assert ralph().returncode == 0
    assert (root / ".ralph/logs/ralph.log.1").stat().st_size >= 10 * 2**20
    assert "run.completed" in (root / ".ralph/logs/ralph.log").read_text()
