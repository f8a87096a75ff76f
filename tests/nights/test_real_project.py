"""A project that we did not write: the source release of `inflection`, with its own tests."""

import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tests.lab.model_server import tool
from tests.lab.night import bash
from tests.lab.pantry import COMMIT
from tests.lab.pip import pip_environment

NAME, VERSION = "inflection", "0.5.1"
CODE, TESTS = "inflection/__init__.py", "test_inflection.py"
SPACES, CONSTANTS = "Let dasherize replace spaces too", "Add constantize"
DASHERIZE = "return word.replace('_', '-')"


@pytest.fixture
def release(outside_environment, tmp_path):
    cache = Path(outside_environment.get("RALPH_TEST_CACHE", tmp_path))
    archive = cache / f"{NAME}-{VERSION}.tar.gz"
    if not archive.exists():
        download = ["download", "--no-deps", "--no-binary", NAME, f"{NAME}=={VERSION}", "-d", cache]
        environment = pip_environment(outside_environment)
        subprocess.run([sys.executable, "-m", "pip", *download], env=environment, check=True)
    with tarfile.open(archive) as files:
        files.extractall(tmp_path, filter="data")
    return tmp_path / f"{NAME}-{VERSION}"


def edit(call, name, old, new):
    path = str(call.root / name)
    yield tool("Read", file_path=path)
    yield tool("Edit", file_path=path, old_string=old, new_string=new)


def add_before(call, name, anchor, code):
    yield from edit(call, name, anchor, f"{code}\n\n\n{anchor}")


def agent(call):
    """Its first try at the first task breaks what the package's own tests cover."""
    careless, careful = "return word.replace(' ', '-')", "return re.sub('[_ ]', '-', word)"
    if call.title == SPACES and "test_dasherize" in call.prompt:
        yield from edit(call, CODE, careless, careful)
    elif call.title == SPACES:
        yield from edit(call, CODE, DASHERIZE, careless)
    else:
        function = "def constantize(word: str) -> str:\n    return underscore(word).upper()"
        test = "def test_constantize():\n    assert inflection.constantize('aB') == 'A_B'"
        yield from add_before(call, CODE, "def dasherize(", function)
        yield from add_before(call, TESTS, "def test_pluralize_plurals(", test)
    yield bash("python3 -m pytest -q")
    yield from edit(call, "TODO.md", f"[ ] {call.title}", f"[x] {call.title}")
    yield bash(COMMIT)
    yield call.report(all_done=call.title == CONSTANTS)


def test_a_plan_is_finished_with_no_settings_and_the_projects_own_tests_as_checks(night, release):
    night.root, night.agent = release, agent
    plan = f"- [ ] {SPACES}\n- [ ] {CONSTANTS}\n"
    night.commit_files({"TODO.md": plan, ".gitignore": "__pycache__/\n"})

    assert night.play("--plan", "TODO.md") == 0

    assert [call.title for call in night.calls] == [SPACES, SPACES, CONSTANTS]
    assert (release / "TODO.md").read_text() == plan.replace("[ ]", "[x]")
    assert "456 passed" in night.shell("python3 -m pytest -q").stdout
    trial = "from inflection import *; print(dasherize('a b_c'), constantize('eggCount'))"
    assert night.run("python3", "-c", trial).stdout == "a-b-c EGG_COUNT\n"
    assert night.shell("git status --short").stdout == ""
    assert night.status()["exit_reason"] == "project_complete"
