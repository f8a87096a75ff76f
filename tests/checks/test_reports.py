"""Each test's outcome, from the real runners."""

import shutil

import pytest

from ralph_supervisor.core.checks import Selection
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


def ids(cups, names, oven, rice, rice_file=None):
    found = dict(zip(("wrong", "right", "later", "missing"), names.split(), strict=False))
    return {key: f"{cups}::{name}" for key, name in found.items()} | {
        "oven": f"{oven} (did not load)",
        "rice": rice,
        "rice_file": rice_file or rice.partition("::")[0],
    }


IN_PYTHON = ids(
    "tests/test_cups.py::T",
    "test_a_wrong test_right test_later test_missing",
    "tests/test_oven.py",
    "tests/test_rice.py::T::test_it",
)
IN_JS = ids(
    "test/cups.test.js::T",
    "wrong right later missing",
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
    assert result.tests == len(result.failures) + 1
    assert "240" in result.excerpt


def test_only_the_selected_tests_run(check, project):
    command, files, named = project
    rice = check(command, files, only=Selection(files=(named["rice_file"], "gone.py")))
    assert (rice.status, rice.passed, rice.narrowed) == ("passed", (named["rice"],), True)
    again = check(command, only=Selection(tests=(named["wrong"], named["oven"])))
    assert {named["wrong"], named["oven"]} <= {*again.failures}
    assert named["rice"] not in again.passed
    nothing = check(command, {"notes.txt": ""}, only=Selection(files=("notes.txt",)))
    assert (nothing.status, nothing.empty) == ("absent", True)
