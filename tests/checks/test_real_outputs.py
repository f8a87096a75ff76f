"""What real runners printed, played back by a program of the same name."""

import pytest

from tests.checks.real_runs import OUTPUTS, RUNS

UNITTEST = ["tests.test_cups.Cups.test_each (n=2)", "tests.test_cups.Cups.test_wrong"]
JS = ["cups.test.js::cups::is 240 ml", "oven.test.js (did not load)"]
SUITE = "the test suite (did not load)"
MYPY = (
    'cups.py: Incompatible types in assignment (expression has type "str", variable has type'
    ' "int") [assignment]'
)
FAILURES = {
    "unittest": [*UNITTEST, "tests.test_oven (did not load)"],
    "unittest_3.10": [*UNITTEST, "tests.test_oven (did not load)"],
    "pytest": [
        "tests/test_cups.py::test_sizes[a - b]",
        "tests/test_cups.py::test_sizes[big cup]",
        "tests/test_cups.py::TestCups::test_fixture",
        "tests/test_oven.py (did not load)",
    ],
    "pytest_interrupted": ["tests/test_oven.py (did not load)", SUITE],
    "jest": JS,
    "bun": JS,
    "node_tap": ["is 240 ml", "cups", "oven.test.js"],
    "go_vet": ["oven/oven_test.go: undefined: Heat"],
    "mypy": [MYPY, f"{MYPY} (2)", f"{MYPY} (3)"],
    "ruff": ["cups.py: F401 [*] `os` imported but unused"],
    "flake8": ["cups.py: F401 'os' imported but unused"],
    "tsc": ["cups.ts: TS2322: Type 'string' is not assignable to type 'number'."],
    "eslint": ["cups.js: 'pour' is not defined no-undef"],
}
MISSING = [name for name in RUNS if name.endswith("missing")]
EMPTY = sorted({*RUNS} - {*FAILURES, *MISSING})


@pytest.fixture
def replay(check, install, root, tmp_path):
    def play(name, detected=True, line_end="\n", noise=0):
        command, files = RUNS[name]
        code, text = (OUTPUTS / f"{name}.txt").read_text().split("\n", 1)
        chatter = "".join(f"warming oven number {n}\n" for n in range(noise))
        text = chatter + text.replace("<root>", str(root.resolve())) + chatter
        (tmp_path / "output").write_text(text, newline=line_end)
        install(command.split()[0], f"cat {tmp_path}/output; exit {code}")
        return check(command, files, detected=detected)

    return play


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("name", FAILURES)
def test_failing_tests_are_named(replay, name, line_end):
    result = replay(name, line_end=line_end)
    assert result.status == "failed"
    assert sorted(result.failures) == sorted(FAILURES[name])
    assert "\x1b" not in result.excerpt


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("unittest", "AssertionError: 1 != 240"),
        ("pytest", "No module named 'oven'"),
        ("jest", "Expected value to be equal to"),
        ("node_tap", "1 == 240"),
        ("tsc", "cups.ts(1,5)"),
    ],
)
def test_long_output_is_cut_to_the_names_and_the_reason(replay, name, reason):
    excerpt = replay(name, noise=500).excerpt
    assert len(excerpt) <= 3000
    assert all(failure in excerpt for failure in FAILURES[name])
    assert reason in excerpt


@pytest.mark.parametrize("detected", [True, False])
@pytest.mark.parametrize("name", EMPTY)
def test_finding_no_tests_is_no_check_yet(replay, name, detected):
    assert replay(name, detected).status == "absent"


@pytest.mark.parametrize(("detected", "status"), [(True, "absent"), (False, "cannot_start")])
@pytest.mark.parametrize("name", MISSING)
def test_a_runner_that_is_not_installed_is_told_from_a_failure(replay, name, detected, status):
    result = replay(name, detected)
    assert result.status == status
    assert "is not installed" in result.excerpt
