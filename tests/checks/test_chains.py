"""An old failure hides no new one: in `A && B`, in a workspace, or among a linter's complaints."""

import json
import shutil
import time
from pathlib import Path

import pytest

from ralph_supervisor.core.checks import Selection, brought_in
from tests.checks.real_runs import script

FAILING = "def test_a(): assert 0"
NODE_TEST = "require('node:test')('kilo', () => require('assert').equal({}, 1000));"


@pytest.fixture(autouse=True)
def plain_pytest(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


@pytest.mark.parametrize("form", ["{}", "({}) && true", "npm test"])
def test_each_failing_step_has_its_own_names(check, form):
    chain = "sh old-test.sh && cd web && export N=1 && sh test.sh && cd .. && pytest -qq -rs"
    files = {"old-test.sh": "exit 3", "web/test.sh": "echo not ok $N - soup; exit 1"}
    result = check(form.format(chain), files | {"test_a.py": FAILING} | script(chain))
    assert {*result.failures} == {"`sh old-test.sh`", "web::soup", "test_a.py::test_a"}
    assert "ralph-step" not in result.excerpt + Path(result.log).read_text()


@pytest.mark.parametrize(
    "chain",
    [
        "cd nowhere && sh test.sh",
        "source nothing && sh test.sh",
        "[ -f nothing ] && sh test.sh",
        "false && sh test.sh deploy",
        "false && sh unknown",
        "cp nothing saved && rm test.sh && touch ran",
        "false && npm test",
        "false && echo fine && git push && sh test.sh",
        "false && sh test.sh || false",
    ],
)
def test_some_steps_never_run_after_a_failure(check, root, chain):
    files = {"test.sh": "touch ran", "unknown": "touch ran"} | script("sh test.sh && npm publish")
    assert check(chain, files).status == "failed"
    assert (root / "test.sh").exists() and not (root / "ran").exists()


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("echo 'a && b' && echo \"c && d\"", "a && b\nc && d\n"),
        ("X=$(true && echo a) && echo $X", "a\n"),
        ("if true && true; then echo a; fi", "a\n"),
        ("[[ a && b ]] && echo a # && echo b", "a\n"),
        ("cat <<E && echo b\na\nE", "a\nb\n"),
        ("true && \\\n printf a && echo b 2>&1", "a\nb\n"),
        ("(echo a && echo b) | (cat && echo c)", "a\nb\nc\n"),
        ("set -eu && exec echo a", "a\n"),
        ("echo a && exit 0 && false", "a\n"),
    ],
)
def test_the_shell_means_what_it_meant(check, command, said):
    result = check(command)
    assert (result.status, Path(result.log).read_text()) == ("passed", said)


def test_a_narrowed_run_leaves_out_linters_and_thresholds_but_not_a_build(check, install, root):
    for program in ("ruff", "coverage"):
        install(program, "exit 1")
    install("tsc", "touch built")
    command = "ruff check && tsc && pytest test_lint.py && coverage report --fail-under=90"
    only = Selection(files=("test_lint.py",))
    result = check(command, {"test_lint.py": "def test_a(): pass"}, only=only)
    assert (result.status, result.narrowed, result.tests) == ("passed", True, 1)
    assert (root / "built").exists()


def test_a_runner_that_cannot_select_runs_everything(check):
    result = check("sh t.sh", {"t.sh": "echo not ok 1 - a; exit 1"}, only=Selection(("t.sh",)))
    assert (result.failures, result.narrowed) == (("a",), False)


def test_a_failing_pretest_hides_no_test_and_lets_nothing_else_run(check, root):
    scripts = {"pretest": "sh lint", "test": "node --test", "posttest": "touch ran"}
    files = {"package.json": json.dumps({"scripts": scripts}), "lint": "exit 2"}
    result = check("npm test && touch ran", files | {"a.test.js": NODE_TEST.format(1)})
    assert {*result.failures} == {"`sh lint`", "a.test.js::kilo"}
    assert not (root / "ran").exists()
    assert check("npm test", {"a.test.js": NODE_TEST.format(1000)}).failures == ("`sh lint`",)


WORKSPACES = ["npm test --workspaces", "pnpm -r test", "yarn workspaces run test", "turbo run test"]


@pytest.mark.parametrize("command", WORKSPACES)
def test_each_package_of_a_workspace_is_judged_by_itself(check, command):
    if not shutil.which(program := command.split()[0]):
        pytest.skip(f"{program} is not installed")
    top = {"name": "top", "private": True, "workspaces": ["p/*"], "scripts": {"ci": command}}
    manager = {"packageManager": "npm@10.0.0"} if program == "turbo" else {}
    files = {
        "package.json": json.dumps(top | manager),
        "pnpm-workspace.yaml": "packages: [p/*]",
        "turbo.json": '{"tasks": {"test": {"dependsOn": ["^test"]}}}',
    }
    for name, needs in (("a", {}), ("b", {"a": "1.0.0"})):
        own = {"name": name, "version": "1.0.0", "dependencies": needs}
        scripts = {"scripts": {"test": "sh lint && node --test"}}
        files[f"p/{name}/package.json"] = json.dumps(own | scripts)
        files[f"p/{name}/units.test.js"] = NODE_TEST.format(1)
        files[f"p/{name}/lint"] = f"echo 'units.js:1:2: untidy {name}'; exit 1"
    assert {*check("npm run ci", files).failures} == {
        *("p/a/units.test.js::kilo", "p/a/units.js: untidy a"),
        *("p/b/units.test.js::kilo", "p/b/units.js: untidy b"),
    }


@pytest.mark.parametrize(
    ("command", "file", "complaint"),
    [
        ("mypy --cache-dir=/dev/null a.py", "a.py", "def f(): ...\n"),
        ("ruff check --no-cache --select F821", "a.py", "pour()\n"),
        ("ruff check --no-cache --select F821 --output-format concise", "a.py", "pour()\n"),
        ("grep -Hn pour a.sh; false", "a.sh", " pour\n"),
    ],
)
def test_only_a_further_complaint_is_new(check, command, file, complaint):
    before = check(command, {file: complaint * 2}, kind="lint")
    shifted = check(command, {file: "\n\n" + complaint * 2}, kind="lint")
    [worse] = brought_in([before], [check(command, {file: complaint * 3}, kind="lint")])
    assert before.failures and shifted.failures == before.failures
    assert len(worse.failures) == 1


def test_big_output_is_cheap(check, root):
    line = "\x1b[32mINFO\x1b[0m warming the oven at shelf 12, error margin 3 °C, all is well\n"
    half = line * (10_000_000 // len(line))
    began = time.process_time()
    result = check("cat big; exit 1", {"big": f"{half}FAILED a.py::t\n{half}"})
    assert result.failures == ("a.py::t",)
    assert time.process_time() - began < 3  # a few tenths on an idle machine
