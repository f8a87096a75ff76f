import os
import pty
import re
import shutil
import subprocess
import sys
import tomllib

import pytest

from ralph_supervisor import __version__

THEIRS = "#!/bin/sh\necho another tool\n"


@pytest.fixture
def user(tmp_path):
    """A home folder with an awkward name."""
    (tmp_path / "家 of mine/.local/bin").mkdir(parents=True)
    return tmp_path / "家 of mine"


@pytest.fixture
def script(source, user, with_pip, tmp_path):
    # With a space in its path, the checkouts would be in a folder that other homes share.
    state = {"XDG_STATE_HOME": str(tmp_path / "state")}

    def run(name, *arguments, answer="", terminal=None, **variables):
        environment = with_pip | {"HOME": str(user)} | state | variables
        options = {"cwd": user, "capture_output": True, "text": True}
        options |= {"stdin": terminal} if terminal else {"input": answer}
        return subprocess.run([source / name, *arguments], env=environment, **options)

    return run


def files_in(user):
    found = (path for path in (user / ".local").rglob("*") if not path.is_dir())
    return sorted(str(path.relative_to(user)) for path in found)


def test_install_with_the_demo_then_again_then_uninstall(script, source, user, tmp_path):
    bin_dir, environment = user / ".local/bin", user / ".local/share/ralph-supervisor"
    commands = tomllib.loads((source / "pyproject.toml").read_text())["project"]["scripts"]
    (bin_dir / "ralph").write_text(THEIRS)

    first = script("install.sh", "--force", "--demo")
    assert first.returncode == 0, first.stdout + first.stderr
    assert "scripted agent" in first.stdout
    assert not (tmp_path / "state").exists()
    assert f"{bin_dir} is not on PATH" in first.stdout
    assert f"{bin_dir}/ralph.before-supervisor" in first.stdout
    for command in commands:
        assert b"Usage:" in subprocess.check_output([bin_dir / command, "--help"], cwd=user)
    subprocess.run([environment / "bin/python", "-c", "import apprise, pypdf"], check=True)

    version_file = source / "ralph_supervisor/__init__.py"
    version_file.write_text(version_file.read_text().replace(__version__, "99.0"))
    again = script("install.sh", PATH=f"{bin_dir}:{os.environ['PATH']}")
    assert (again.returncode, "Warning" in again.stdout) == (0, False)
    assert b"99.0" in subprocess.check_output([bin_dir / "ralph", "--version"], cwd=user)

    (source / "ralph_supervisor").rename(source / "broken")
    assert script("install.sh").returncode == 1
    assert b"99.0" in subprocess.check_output([bin_dir / "ralph", "--version"], cwd=user)

    idle, unfinished = (tmp_path / "state/ralph/checkouts" / name for name in ("a", "b"))
    for checkout in (idle, unfinished):
        checkout.mkdir(parents=True)
        (checkout / "project").write_text(str(tmp_path / "gone"))
        (checkout / "code").write_bytes(os.urandom(2_000_000))
    (unfinished / "holds-work").touch()

    declined = script("uninstall.sh", answer="n\n")
    assert re.search(r"2\.\d MB  can be freed", declined.stdout) and idle.exists()
    assert str(unfinished) in declined.stdout
    assert (declined.returncode, environment.exists()) == (0, True)
    assert all(str(bin_dir / command) in declined.stdout for command in commands)

    assert script("uninstall.sh", "-y").returncode == 0
    assert (idle.exists(), (unfinished / "code").exists()) == (False, True)
    assert files_in(user) == [".local/bin/ralph"]
    assert (bin_dir / "ralph").read_text() == THEIRS


def test_another_tools_command_is_neither_replaced_nor_removed_unasked(script, user):
    (user / ".local/bin/ralph").write_text(THEIRS)
    refused = script("install.sh", answer="y\n")
    assert (refused.returncode, "--force" in refused.stderr) == (1, True)
    removal = script("uninstall.sh", "--yes")
    assert (removal.returncode, removal.stdout) == (0, "Ralph is not installed.\n")
    assert files_in(user) == [".local/bin/ralph"]
    assert (user / ".local/bin/ralph").read_text() == THEIRS


@pytest.mark.parametrize(("typed", "goes_on"), [(b"y\n", True), (b"\n", False)])
def test_at_a_terminal_it_asks_before_replacing_a_command(script, user, typed, goes_on):
    (user / ".local/bin/ralph").write_text(THEIRS)
    (user / ".local/share").write_text("in the way, so that it gets no further")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed)
    asked = script("install.sh", terminal=terminal)
    os.close(keyboard)
    os.close(terminal)
    assert "Replace them, keeping copies? [y/N]" in asked.stdout
    assert ("Installing" in asked.stdout) == goes_on
    assert (user / ".local/bin/ralph").read_text() == THEIRS


def test_a_first_install_that_fails_leaves_nothing(script, source, user):
    (source / "pyproject.toml").write_text("[project")
    failed = script("install.sh")
    assert (failed.returncode, "pip could not install" in failed.stderr) == (1, True)
    assert files_in(user) == []


def test_a_newer_python_is_found_beside_one_that_will_not_do(script, tmp_path):
    tools = tmp_path / "tools"
    tools.mkdir()
    (tools / "python3").symlink_to(shutil.which("false"))
    (tools / "python3.12").symlink_to(sys.executable)
    (tools / "dirname").symlink_to(shutil.which("dirname"))
    assert script("install.sh", "--find-python", PATH=str(tools)).stdout == f"{tools}/python3.12\n"


@pytest.mark.parametrize(
    ("arguments", "variables", "words"),
    [(["--dmeo"], {}, "unknown argument: --dmeo"), ([], {"PYTHON": "false"}, "Python 3.11")],
)
def test_what_stops_an_install_is_told_in_one_line(script, user, arguments, variables, words):
    failed = script("install.sh", *arguments, **variables)
    assert (failed.returncode, failed.stderr.count("\n"), files_in(user)) == (1, 1, [])
    assert words in failed.stderr


@pytest.mark.parametrize("name", ["install.sh", "uninstall.sh"])
def test_help_changes_nothing(script, user, name):
    shown = script(name, "--help")
    assert (shown.returncode, shown.stdout[:6], files_in(user)) == (0, "Usage:", [])
