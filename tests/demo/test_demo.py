import os
import pty
import shutil
import signal
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

import pytest

from ralph_supervisor.text import plain
from tests.lab.model_server import ModelServer
from tests.lab.processes import living_in, until

RALPH = Path(sys.executable).with_name("ralph")
LEAVING_THE_DASHBOARD = "\x1b[?1049l"


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Where the demo makes its project, on a machine that has git and no `claude`."""
    for name in ("bin", "tmp"):
        (tmp_path / name).mkdir()
    for program in ("git", "sh", "cp", "xargs"):
        (tmp_path / "bin" / program).symlink_to(shutil.which(program))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "tmp"


def its_home(scratch):
    return until(lambda: next(scratch.glob("ralph-demo-*"), None), "made no scratch project")


def test_it_shows_two_shortcuts_caught_a_quota_wait_and_proof_and_leaves_nothing(scratch, home):
    with ModelServer([]) as receiver:
        users_own = {
            "ANTHROPIC_API_KEY": "dummy-not-a-secret",
            "MAX_ITERATIONS": "1",
            "CHECK_COMMAND": "false",
            "NOTIFY_URLS": receiver.url.replace("http", "json"),
            "XDG_STATE_HOME": str(home / "state"),
            "GIT_DIR": str(home / "repository"),
        }
        options = {"env": os.environ | users_own, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([RALPH, "demo"], **options) as demo:
            demo_home = its_home(scratch)
            output = demo.stdout.read()

    assert demo.returncode == 0, output
    position = 0
    for words in (
        *("scripted agent", "Accepted (proven)", "project is finished!", "test_celsius", "5-hour"),
        *("TODO comment", "beyond comments", "Finished", "3 proven", "proven by test_dried_yeast"),
    ):
        position = output.index(words, position)
    assert "API key" not in output
    assert receiver.other_requests == []
    assert [path.name for path in home.iterdir()] == [".gitconfig"]
    assert list(scratch.iterdir()) == []
    assert living_in(demo_home) == {}


def in_a_terminal(*script):
    """`script` is pairs of a cue and the keys to type. Gives the dashboard, and what follows it."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (30, 100))
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    environment, shown, script = os.environ | {"TERM": "xterm-256color"}, bytearray(), list(script)
    with subprocess.Popen([RALPH, "demo"], env=environment, **streams) as demo:
        os.close(theirs)
        with suppress(OSError), os.fdopen(ours, "r+b", buffering=0) as terminal:
            while data := terminal.read(65_536):
                shown += data
                if script and script[0][0] in shown:
                    terminal.write(script.pop(0)[1])
    assert demo.returncode == 0
    return map(plain, shown.decode().split(LEAVING_THE_DASHBOARD, 1))


def test_in_a_terminal_it_uses_the_dashboard_and_ends_with_the_status(scratch):
    dashboard, afterwards = in_a_terminal()
    assert "Convert oven heat" in dashboard
    assert "Finished" in afterwards


def test_leaving_the_dashboard_while_paused_does_not_hang(scratch):
    _, afterwards = in_a_terminal((b"RUNNING", b"p"), (b"PAUSED", b"q"))
    assert "goes on without the dashboard" in afterwards
    assert "Finished" in afterwards


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_cut_short_it_still_leaves_nothing(scratch, number):
    with subprocess.Popen([RALPH, "demo"]) as demo:
        demo_home = its_home(scratch)
        until(lambda: any(demo_home.glob("*/millilitres.py")), "never began the first task")
        demo.send_signal(number)
    assert demo.returncode == 128 + number
    assert list(scratch.iterdir()) == []
    until(lambda: not living_in(demo_home), "left processes running")
