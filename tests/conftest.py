"""Every test runs with a scratch HOME and no inherited credential."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.lab")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

INHERITED = ("PATH", "CI", "TMPDIR", "PYTEST_CURRENT_TEST", "PYTEST_XDIST_WORKER")
OUTSIDE = dict(os.environ)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name not in INHERITED:
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", f"unix:path={folder}/no-bus")  # keep-awake
    monkeypatch.setenv("LANG", "C.UTF-8")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    (folder / ".gitconfig").write_text(
        "[user]\nname = Cook\nemail = cook@example.com\n[init]\ndefaultBranch = main\n"
    )
    return folder


@pytest.fixture
def outside_environment():
    """For package installers, which may need this machine's proxy and certificate settings."""
    return OUTSIDE


@pytest.fixture
def needs():
    """`needs("claude")` skips the test where that program is missing, and fails it in CI."""

    def find(program):
        if path := shutil.which(program):
            return path
        if os.environ.get("CI"):
            pytest.fail(f"{program} is not on PATH")
        pytest.skip(f"{program} is not on PATH; see tests/run")

    return find


@pytest.fixture
def repo(tmp_path):
    """A git repository with no commit yet."""
    root = tmp_path / "project"
    subprocess.run(["git", "init", "-q", root], check=True)
    return root


@pytest.fixture
def night(tmp_path, home, needs):
    """`ralph` and the real Claude Code CLI, with a scripted model. See tests/lab/night.py."""
    from tests.lab.night import Night  # only after `register_assert_rewrite`

    needs("claude")
    night = Night(tmp_path, home)
    with night.server:
        yield night
        night.sweep()
    print(night.output())  # shown if the test fails
    for call in night.calls:
        print(f"===== call {call.number}, session {call.session}\n{call.prompt}")
