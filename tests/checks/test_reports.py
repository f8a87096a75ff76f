"""Each test's outcome, from the real runners."""

import shutil

import pytest

from ralph_supervisor.core.checks import Selection
from tests.checks import toolchains
from tests.checks.real_runs import CRATE, GO_MODULE, script

PYTHON = {
    "tests/__init__.py": "",
    "src/cups.py": "ml = 1\n",
    "tests/test_oven.py": "import oven\n",
    "tests/test_rice.py": "import unittest\nclass T(unittest.TestCase):\n def test_it(self): pass",
    "tests/test_cups.py": """import unittest, src.cups as cups
class T(unittest.TestCase):
    def test_a_wrong(self): self.assertEqual(cups.ml, 240)
    def test_missing(self): cups.pour()
    def test_right(self): pass
    @unittest.expectedFailure
    def test_later(self): assert 0
""",
}
SUITE = """describe('T', () => {
  it('wrong', () => { require('assert').equal(1, 240); });
  it('missing', () => { ({}).pour(); });
  it('right', () => {});
  it.skip('later', () => {});
});
"""
JS = {
    "package.json": "{}",
    "test/cups.test.js": SUITE,
    "test/oven.test.js": "require('./oven');",
    "test/rice.test.js": "it('it', () => {});",
}
IMPORT = "const { describe, it } = require('node:test');\n"
NODE = {name: IMPORT * name.endswith(".js") + text for name, text in JS.items()}
GO = GO_MODULE | {
    "cups/cups_test.go": """package cups
import "testing"
func TestWrong(t *testing.T) { t.Error("not 240") }
func TestRight(t *testing.T) {}
func TestLater(t *testing.T) { t.Skip() }
""",
    "oven/oven_test.go": 'package oven\nimport "testing"\nfunc TestHeat(t *testing.T) { Heat() }\n',
    "rice/rice_test.go": 'package rice\nimport "testing"\nfunc TestIt(t *testing.T) {}\n',
}
RUST = CRATE | {
    "src/lib.rs": "mod cups;",
    "src/cups.rs": """#[test] fn wrong() { assert_eq!(1, 240); }
#[test] fn right() {}
#[test] #[ignore] fn later() {}
""",
    "tests/oven.rs": "#[test] fn heat() { pantry::heat(); }\n",
    "tests/rice.rs": "#[test] fn it() {}\n",
}


def ids(cups, names, oven, rice, rice_file=None, before=""):
    found = dict(zip(("wrong", "right", "later", "missing"), names.split(), strict=False))
    return {key: f"{cups}::{before}{name}" for key, name in found.items()} | {
        **({"oven": f"{oven} (did not load)"} if oven else {}),
        "rice": rice,
        "rice_file": rice_file or rice.partition("::")[0],
    }


PLAIN = "wrong right later missing"
IN_PYTHON = ids(
    "tests/test_cups.py::T",
    "test_a_wrong test_right test_later test_missing",
    "tests/test_oven.py",
    "tests/test_rice.py::T::test_it",
)
IN_JS = ids(
    "test/cups.test.js::T",
    PLAIN,
    "test/oven.test.js",
    "test/rice.test.js::it",
)
IN_GO = ids("cups", "TestWrong TestRight TestLater", "oven", "rice::TestIt", "rice/rice_test.go")
IN_RUST = ids("src/lib.rs::cups", "wrong right later", "tests/oven.rs", "tests/rice.rs::it")
MAKE = {"Makefile": "test:\n\tPYTHONPATH=src python3 -m pytest -qq -rs\n"}
RUNS = {
    "pytest": ("PYTHONPATH=src:. python3 -B -m pytest -q -o addopts= -x", PYTHON, IN_PYTHON),
    "pytest xdist": ("pytest -p xdist -n2 tests/test_*.py", PYTHON, IN_PYTHON),
    "make": ("make test", PYTHON | MAKE, IN_PYTHON),
    "python3": ("python3 -B -m unittest -qf", PYTHON, IN_PYTHON),
    "node": ("node --test --test-reporter=spec", NODE, IN_JS),
    "npm": ("npm test", NODE | script("node --test"), IN_JS),
    "jest": ("npm test", JS | script("jest --bail"), IN_JS),
    "vitest": ("vitest run --globals test", JS, IN_JS),
    "mocha": ("mocha --bail", JS, IN_JS),
    "go": ("go test -failfast ./...", GO, IN_GO),
    "cargo": ("cargo test -q", RUST, IN_RUST),
    "rspec": (
        "rspec --fail-fast",
        toolchains.RSPEC,
        ids("spec/cups_spec.rb::T", PLAIN, "spec/oven_spec.rb", "spec/rice_spec.rb::R::it"),
    ),
    "rake": (
        "rake test",
        toolchains.MINITEST,
        ids(
            "test/cups_test.rb::T",
            "test_wrong test_right test_later test_missing",
            "",
            "test/rice_test.rb::R::it",
        ),
    ),
    "phpunit": (
        "phpunit tests",
        toolchains.PHPUNIT,
        ids(
            "tests/CupsTest.php",
            "testWrong testRight testLater testMissing",
            "",
            "tests/RiceTest.php::testIt",
        ),
    ),
    "mix": (
        "mix test",
        toolchains.MIX,
        ids("test/cups_test.exs::T", PLAIN, "", 'test/rice_test.exs::R::test "é"', before="test "),
    ),
    "deno": ("deno test -A", toolchains.DENO, ids("cups_test.ts", PLAIN, "", "rice_test.ts::it")),
}


@pytest.fixture(autouse=True)
def plain_pytest(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


@pytest.fixture(params=RUNS)
def project(request, monkeypatch, outside_environment):
    rustup = outside_environment.get("RUSTUP_HOME", f"{outside_environment['HOME']}/.rustup")
    monkeypatch.setenv("RUSTUP_HOME", rustup)
    if not shutil.which(program := request.param.split()[0]):
        pytest.skip(f"{program} is not installed")
    return RUNS[request.param]


def test_each_test_has_its_outcome(check, project):
    command, files, named = project
    result = check(command, files)
    unresolved = {named[key] for key in ("oven", "missing") if key in named}
    assert result.status == "failed" and not result.narrowed
    assert {*result.failures} == {named["wrong"], *unresolved}
    assert {*result.unresolved} == unresolved
    assert {*result.passed} == {named["right"], named["rice"]}
    assert result.skipped == (named["later"],)
    assert result.tests == len(result.failures) + 2 - ("oven" in named)
    assert "240" in result.excerpt


def test_only_the_selected_tests_run(check, project):
    command, files, named = project
    rice = check(command, files, only=Selection(files=(named["rice_file"], "gone.py")))
    assert (rice.status, rice.passed, rice.narrowed) == ("passed", (named["rice"],), True)
    failing = tuple(named[key] for key in ("wrong", "oven") if key in named)
    again = check(command, only=Selection(tests=failing))
    assert {*failing} <= {*again.failures}
    assert named["rice"] not in again.passed
    nothing = check(command, {"notes.txt": ""}, only=Selection(files=("notes.txt",)))
    assert (nothing.status, nothing.empty) == ("absent", True)


@pytest.mark.parametrize("command", ["pytest", "python3 -m unittest"])
def test_a_run_that_a_test_starts_is_left_alone(check, command):
    outer = """import os, subprocess, sys, unittest
class T(unittest.TestCase):
    def test_it(self):
        assert not {"PYTHONPATH", "PYTEST_ADDOPTS", "NODE_OPTIONS", "RUBYOPT"} & {*os.environ}
        assert subprocess.call([sys.executable, "-m", "pytest", "inner.py"]) == 1
        import inner, pytest
        assert pytest.main(["inner.py"]) == 1
        assert not unittest.main(inner, argv=["inner"], exit=False).result.wasSuccessful()
"""
    inner = "import unittest\nclass I(unittest.TestCase):\n def test_it(self): assert 0"
    files = {"test_outer.py": outer, "inner.py": inner}
    result = check(command, files, only=Selection(("test_outer.py",)))
    assert (result.failures, result.passed) == ((), ("test_outer.py::T::test_it",))


@pytest.mark.parametrize("command", ["pytest", "python3 -m unittest"])
def test_a_test_that_takes_its_runner_down_is_named(check, command):
    test = "import os, unittest\nclass T(unittest.TestCase):\n def test_it(self): os._exit(3)"
    assert check(command, {"test_a.py": test}).failures == ("test_a.py::T::test_it",)


def test_unittests_fixtures_and_subtests_are_named(check):
    tests = """import unittest
class A(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError
    def test_it(self): pass
class B(unittest.TestCase):
    def test_it(self):
        for n in (1, 2):
            with self.subTest(n=n): assert n == 1
"""
    assert check("python3 -m unittest", {"test_a.py": tests}).failures == (
        "test_a.py::A (did not load)",
        "test_a.py::B::test_it",
        "test_a.py::B::test_it[n=2]",
    )


def test_the_projects_own_sitecustomize_still_runs(check):
    files = {"own/sitecustomize.py": "ml = 240", "test_a.py": "def test_a(): pass"}
    command = "export PYTHONPATH=own && python3 -c 'from sitecustomize import ml' && pytest"
    assert check(command, files).passed == ("test_a.py::test_a",)


def test_a_file_that_the_command_leaves_out_is_not_selected(check):
    files = {"a/test_a.py": "def test_a(): pass", "b/test_b.py": "def test_b(): pass"}
    assert check("pytest a", files, only=Selection(("b/test_b.py",))).empty


def test_an_assertion_that_quotes_an_error_is_not_unresolved(check):
    result = check("pytest", {"test_a.py": "def test_a(): assert 0, 'NameError: x\\nNameError: y'"})
    assert result.failures and not result.unresolved


@pytest.mark.parametrize("project", ["pytest", "python3", "cargo", "go"], indirect=True)
def test_no_cache_answers_for_the_file_that_was_there_before(check, project):
    command, files, named = project
    [file] = [name for name, text in files.items() if "240" in text]
    wrong, command = files[file], command.replace(" -B", "")
    right = wrong.replace("240", "  1").replace("t.Error", "t.Log  ")
    only = Selection(tests=(named["wrong"],))
    runs = [check(command, files | {file: text}, only=only) for text in (wrong, right) * 2]
    assert [run.status for run in runs] == ["failed", "passed"] * 2
