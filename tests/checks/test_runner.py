import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest

from ralph_supervisor.checks.reading import output
from ralph_supervisor.core.checks import brought_in, fingerprint
from tests.checks.real_runs import lay_out, script

PYTEST = "python3 -m pytest -q"
UNITTEST = "python3 -B -m unittest -q"


@pytest.fixture(autouse=True)
def plain_pytest(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


def suite(module, answer):
    return (
        f"import unittest, {module}\nclass T(unittest.TestCase):\n"
        f"    def test_it(self): self.assertEqual({module}.f(), {answer})\n"
    )


def test_a_check_has_ci_set_no_stdin_and_no_model_credential(check, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"):
        monkeypatch.setenv(name, "made-up-for-this-test")
    monkeypatch.setenv("DATABASE_PASSWORD", "the-projects-own")
    result = check("cat; env")
    seen = Path(result.log).read_text().splitlines()
    assert result.status == "passed"
    assert {"CI=1", "DATABASE_PASSWORD=[masked]"} <= {*seen}
    assert not [line for line in seen if line.startswith(("ANTHROPIC", "CLAUDE"))]


def test_secrets_and_escapes_reach_neither_log_nor_excerpt(check, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "made-up-for-this-test")
    result = check(r'printf "\033[31mFAILED a.py::t[$SHOP_TOKEN]\033[0m\n\377\000\n"; exit 1')
    assert result.failures == ("a.py::t[[masked]]",)
    for text in (result.excerpt, Path(result.log).read_text()):
        assert "made-up" not in text and "\x1b" not in text and "\0" not in text


def test_a_check_that_hangs_times_out(check):
    result = check("sleep 600", timeout=0.1)
    assert result.status == "timed_out"
    assert "Timed out" in result.excerpt


def test_a_stopped_check_does_not_pass(check):
    stop = asyncio.Event()
    stop.set()
    assert check("true", stop=stop).failing


def test_a_silent_failure_says_its_exit_code(check):
    assert "exit code 3" in check("exit 3").excerpt


def test_the_check_runs_inside_what_confines_it(check):
    def confine(argv, env, root):
        return ["env", "INSIDE=1", *argv], env | {"ALSO": root.name}

    assert check("[[ $INSIDE$ALSO == 1pantry ]]", confine=confine).status == "passed"


def test_the_log_is_capped_and_keeps_the_end(check, monkeypatch):
    monkeypatch.setattr(output, "MOST_LOGGED", 1000)
    result = check("seq 9000; echo 'FAILED a.py::t'; seq 9000; echo the end; exit 1")
    assert result.failures == ("a.py::t",)
    assert Path(result.log).stat().st_size < 15_000
    assert Path(result.log).read_text().endswith("the end\n")


def test_the_excerpt_stays_short_with_many_long_names(check):
    result = check(f"for n in $(seq 300); do echo FAILED a.py::t$n.{'x' * 300}; done; exit 1")
    assert len(result.failures) == 300
    assert len(result.excerpt) <= 3000
    assert "a.py::t1.x" in result.excerpt


@pytest.mark.parametrize("command", ["no-such-tool -q", "CI=1 ./missing.sh", "./plain.txt"])
def test_a_command_of_the_users_that_cannot_start_says_so(check, command):
    assert check(command, {"plain.txt": "true"}).status == "cannot_start"


@pytest.mark.parametrize(
    "recipe",
    ["no-such-runner", ".venv/bin/pytest", PYTEST, UNITTEST, "@echo 'no tests yet'", "@true"],
)
def test_a_target_with_nothing_to_run_yet_is_absent(check, needs, recipe):
    needs("make")
    result = check("make test", {"Makefile": f"test:\n\t{recipe}\n"}, detected=True)
    assert result.status == "absent"


def test_npms_placeholder_is_absent_and_a_plain_true_passes(check):
    placeholder = script(r"echo \"Error: no test specified\" && exit 1")
    assert check("npm test", placeholder).status == "absent"
    assert check("true").status == "passed"


def test_a_linter_beside_an_empty_suite_is_still_no_tests(check, install):
    install("ruff", "echo All checks passed!")
    assert check(f"ruff check src tests && {PYTEST}").status == "absent"


@pytest.mark.parametrize(
    ("recipe", "files"),
    [
        ("sh t.sh", {"t.sh": "echo 'sh: 1: jq: command not found'; exit 1"}),
        ("sh t.sh", {"t.sh": "the-program-under-test --help"}),
        ("sh t.sh", {"t.sh": "echo 'sh: 1: sh: not found'; exit 1"}),
        ("sh t.sh", {"t.sh": "echo 'no tests ran in 0.01s'; exit 1"}),
        ("sh t.sh", {"t.sh": "echo 'No tests found, exiting with code 1'; echo wrong; exit 1"}),
        ("sh t.sh", {"t.sh": "python3 -m the_package_under_test"}),
        ("./build/app --self-test", {}),
        ("exit 1", {}),
        (f"{PYTEST}\n\t./end-to-end", {}),
        (f"{UNITTEST}\n\tfalse", {}),
        (f"sh t.sh; {PYTEST}", {"t.sh": "exit 1"}),
        (PYTEST, {"test_a.py": "def test_a():\n    print('no tests ran in 0.01s')\n    assert 0"}),
        (PYTEST, {"test_a.py": "raise SystemExit(1)"}),
        (PYTEST, {"conftest.py": "import missing", "test_a.py": "def test_a(): pass"}),
        (f"{PYTEST} a.py\n\t{PYTEST} b.py", {"a.py": "def test_a(): pass", "b.py": ""}),
    ],
)
def test_a_real_failure_is_never_read_as_absent(check, needs, recipe, files):
    needs("make")
    files = files | {"Makefile": f"test:\n\t{recipe}\n"}
    assert check("make test", files, detected=True).status == "failed"


def test_one_empty_suite_does_not_hide_that_another_passed(check):
    files = {"a/test_a.py": "def test_a(): pass"}
    assert check(f"{PYTEST} a && {UNITTEST} || [ $? = 5 ]", files).status == "passed"


@pytest.mark.parametrize("command", [PYTEST, UNITTEST])
def test_bytecode_from_the_same_second_does_not_hide_an_edit(check, root, command):
    source = root / "src/deep/cups.py"
    lay_out(root, {"src/deep/cups.py": "def f(): return 240\n", "test_a.py": suite("cups", 240)})
    os.utime(source, (1e9, 1e9 + 0.1))
    subprocess.run([sys.executable, "-c", "import cups"], cwd=source.parent, check=True)
    cached = next(root.rglob("*.pyc"))
    os.utime(cached, (1e9, 1e9 + 0.2))
    source.write_text("def f(): return 250\n")
    os.utime(source, (1e9, 1e9 + 0.3))
    command = f"PYTHONPATH=src/deep {command}"
    assert subprocess.run(command, shell=True, cwd=root, capture_output=True).returncode == 0
    assert check(command).status == "failed"
    assert cached.exists()


@pytest.mark.parametrize("command", [PYTEST, UNITTEST])
def test_tests_written_first_neither_count_against_a_task_nor_hide_its_fault(check, command):
    files = {"test_cups.py": suite("cups", 240), "test_oven.py": suite("oven", 10)}
    files |= {"cups.py": "def f(): return 240", "pytest.ini": "[pytest]\naddopts = -x -rN"}
    baseline = [check(command, files)]
    assert brought_in(baseline, [check(command, {"oven.py": "def f(): return 9"})]) == []
    [worse] = brought_in(baseline, [check(command, {"cups.py": "def f(): return 1"})])
    [name] = worse.failures
    assert name.startswith("test_cups")
    assert worse.excerpt.startswith(f"Failing: {name}\n")


@pytest.mark.parametrize("command", [PYTEST, UNITTEST])
def test_an_error_keeps_its_fingerprint_on_another_line_and_address(check, command):
    def failing_with(source):
        files = {"test_cups.py": suite("cups", 240), "cups.py": source}
        return fingerprint(check(command, files).excerpt)

    first = failing_with("def f(): return int(repr(object()))")
    assert failing_with("\n" * 12 + "def f(): return int(repr(object()))") == first
    assert failing_with("def f(): return 1") != first


@pytest.mark.parametrize("command", [PYTEST, UNITTEST])
def test_an_old_failure_that_is_moved_or_renamed_is_not_new_but_its_namesake_is(check, command):
    files = {"soup.py": "f = lambda: 0", "bread.py": "f = lambda: 2"}
    files |= {"test_soup.py": suite("soup", 1), "test_bread.py": suite("bread", 2)}
    before = check(command, files)

    renamed = suite("soup", 1).replace("test_it", "test_taste")
    moved = check(command, {"test_soup.py": "", "test_broth.py": renamed})
    copied = check(command, {"test_soup.py": suite("soup", 1)})
    swapped = check(
        command, {"test_broth.py": "", "soup.py": "f = lambda: 1", "bread.py": "f = lambda: 3"}
    )

    assert moved.failing and not brought_in([before], [moved])
    assert brought_in([before], [copied]) and brought_in([before], [swapped])
