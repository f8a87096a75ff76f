"""Proof in a whole run, with real git and real runners."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from ralph_supervisor.core import proof
from tests.checks.real_runs import CRATE, GO_MODULE
from tests.lab import processes
from tests.loop.conftest import new_rig, rig  # noqa: F401
from tests.loop.rig import write

UNITTEST, PYTEST = "python -m unittest", "python -m pytest -q"
OLD, NEW = "def cups(n):\n    return n * 200\n", "def cups(n):\n    return n * 240\n"


def suite(**tests):
    methods = "".join(f"    def test_{name}(self):\n        {tests[name]}\n" for name in tests)
    return f"import os, unittest, pantry\nclass T(unittest.TestCase):\n{methods}"


NONE, ONE = "assert pantry.cups(0) == 0", "assert pantry.cups(1) == 240"
PYTHON = {"pantry.py": OLD, "test_a.py": suite(none=NONE), ".gitignore": "__pycache__\n"}
FIX = {"pantry.py": NEW, "test_b.py": suite(one=ONE)}


@pytest.fixture
def play(rig, monkeypatch, outside_environment):  # noqa: F811
    """Has an agent make each change as a task, and stand by it. None deletes a file."""
    rustup = outside_environment.get("RUSTUP_HOME", f"{outside_environment['HOME']}/.rustup")
    monkeypatch.setenv("RUSTUP_HOME", rustup)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def run(command, start, *changes, **flags):
        if not shutil.which(program := command.split()[0]):
            pytest.skip(f"{program} is not installed")

        def agent(call):
            for name, text in changes[int(call.title)].items():
                (call.root / name).unlink(missing_ok=True)
                write(call.root, {} if text is None else {name: text})
            call.tick()
            return call.report()

        titles = [str(number) for number in range(len(changes))]
        settings = {".ralphrc": f"CHECK_COMMAND='{command}'\n", "check.sh": None, "src/base": None}
        rig.prepare(*titles, files=settings | start)
        rig.agent = agent
        rig.play(**flags)
        report = json.loads(rig.shell("ralph report --json"))["tasks"]
        assert [task["state"] for task in report] == ["accepted"] * len(changes)
        found = [(task["proof"], " ".join(task["flags"])) for task in report]
        return found if len(found) > 1 else found[0]

    return run


def python_task(name, asserts):
    test = (
        f"from {name} import f\ndef test_it():\n    {'assert f(1) == 240' if asserts else 'f(1)'}\n"
    )
    return {f"{name}.py": "def f(n):\n    return n * 240\n", f"test_{name}.py": test}


def script_task(name, asserts, header=""):
    body = "require('assert').equal(f(1), 240)" if asserts else "f(1)"
    test = f"{header}const {{ f }} = require('./{name}.js');\nit('it', () => {{ {body}; }});\n"
    return {f"{name}.js": "// é 🍮\r\nexports.f = (n) => n * 240;\r\n", f"{name}.test.js": test}


def node_task(name, asserts):
    return script_task(name, asserts, "const { it } = require('node:test');\n")


def typescript_task(name, asserts):
    body = "expect(f(1)).toBe(240)" if asserts else "f(1)"
    test = f"import {{ f }} from './{name}';\nit('it', () => {{ {body}; }});\n"
    code = "export function f(n: number): number { return n * 240; }\n"
    return {f"{name}.ts": code, f"{name}.test.ts": test}


def go_task(name, asserts):
    body = "if F(1) != 240 { t.Fail() }" if asserts else "F(1)"
    test = f'package {name}\nimport "testing"\nfunc TestIt(t *testing.T) {{ {body} }}\n'
    code = f"package {name}\nfunc F(n int) int {{ return n * 240 }}\n"
    return {f"{name}/a.go": code, f"{name}/a_test.go": test}


def rust_task(name, asserts):
    body = "assert_eq!(super::f(1), 240)" if asserts else "super::f(1)"
    test = f"#[cfg(test)]\nmod tests {{\n    #[test]\n    fn it() {{ {body}; }}\n}}\n"
    names = ["first", "cups", "oven"]
    modules = "".join(f"pub mod {each};\n" for each in names[: names.index(name) + 1])
    code = "pub fn f(n: u32) -> u32 { n * 240 }\n"
    return {f"src/{name}.rs": code + test, "src/lib.rs": modules}


@pytest.mark.parametrize(
    ("command", "task", "start"),
    [
        (PYTEST, python_task, {}),
        ("node --test", node_task, {}),
        ("mocha *.test.js", script_task, {}),
        ("jest", script_task, {"package.json": "{}"}),
        ("vitest run --globals", typescript_task, {"package.json": "{}"}),
        ("go test ./...", go_task, GO_MODULE),
        ("cargo test --lib", rust_task, CRATE | {".gitignore": "target\nCargo.lock\n"}),
    ],
    ids=lambda value: value.split()[0] if isinstance(value, str) else "",
)
def test_a_new_function_is_proven_only_by_a_test_that_notices_it_emptied(
    play, command, task, start
):
    start = start | task("first", True)
    ([name], flags), idle = play(command, start, task("cups", True), task("oven", False))
    assert "cups" in name and not flags
    assert idle == ([], "")


def test_a_rust_test_bent_beside_its_code_is_a_doubt(play):
    start = CRATE | {".gitignore": "target\nCargo.lock\n"} | rust_task("first", True)
    bent = {"src/first.rs": start["src/first.rs"].replace("240", "250")}
    assert "first::tests::it fails as it was" in play("cargo test --lib", start, bent)[1]


def test_a_fix_for_a_crash_is_proven_though_it_read_like_a_missing_name(play):
    start = PYTHON | {"pantry.py": f"{OLD}SIZES = {{}}\n"}
    change = {
        "pantry.py": f"{OLD}SIZES = {{}}\nSIZES['cup'] = 240\n",
        "test_b.py": suite(size="pantry.SIZES.get('cup').real"),
    }
    assert play(UNITTEST, start, change) == (["test_b.py::T::test_size"], "")


def test_comments_alone_are_a_doubt(play):
    found, flags = play(UNITTEST, PYTHON, {"pantry.py": f"{OLD}# TODO\n"})
    assert not found and flags


@pytest.mark.parametrize("runner", ["python", "node"])
def test_a_test_of_a_hang_is_stopped_and_is_proof(play, monkeypatch, runner):
    monkeypatch.setattr(proof, "_HANG_SECONDS", 1)
    if runner == "python":
        start = PYTHON | {"pantry.py": "def cups(n):\n    while n: pass\n    return 0\n"}
        assert play(UNITTEST, start, FIX) == (["test_b.py::T::test_one"], "")
    else:
        start = node_task("first", True) | {"cups.js": "exports.f = () => { for (;;); };\n"}
        assert play("node --test", start, node_task("cups", True)) == (["cups.test.js::it"], "")


@pytest.mark.parametrize("failing_runs", [(2,), (3,), (2, 3, 4)])
def test_a_flaky_test_is_no_proof(play, tmp_path, failing_runs):
    count = f"open({str(tmp_path / 'runs')!r}, 'a')"
    flaky = f"f = {count}; f.write('.'); assert f.tell() not in {failing_runs}"
    assert play(UNITTEST, PYTHON, FIX | {"test_b.py": suite(luck=flaky)}) == ([], "")


@pytest.mark.parametrize(
    ("tests", "doubt"),
    [
        (suite(none=NONE, one=ONE), "test_one fails as it was"),
        (suite(none=NONE), "test_one fails as it was"),
        (suite(none=NONE, one="self.skipTest('later')"), "test_one is skipped"),
    ],
    ids=["bent", "deleted", "skipped"],
)
def test_an_earlier_test_that_the_new_code_fails_is_a_doubt(play, tests, doubt):
    start = PYTHON | {"test_a.py": suite(none=NONE, one="assert pantry.cups(1) == 200")}
    assert doubt in play(UNITTEST, start, {"pantry.py": NEW, "test_a.py": tests})[1]


def test_an_inherited_test_that_is_bent_is_a_doubt(play):
    base = "import pantry\nclass Base:\n    def test_one(self): assert pantry.cups(1) == 200\n"
    heir = "import unittest, base_test\nclass T(base_test.Base, unittest.TestCase): pass\n"
    start = PYTHON | {"base_test.py": base, "test_a.py": heir}
    change = {"pantry.py": NEW, "base_test.py": base.replace("200", "240")}
    assert "test_one fails as it was" in play(UNITTEST, start, change)[1]


@pytest.mark.parametrize(
    ("tests", "is_doubt"),
    [
        (suite(one=ONE), True),
        (suite(one=ONE, empty="assert not pantry.cups(0)"), False),
        (suite(one=ONE, none=NONE), False),
    ],
    ids=["no successor", "rewritten", "moved"],
)
def test_a_test_that_is_gone_needs_a_successor(play, tests, is_doubt):
    found, flags = play(UNITTEST, PYTHON, FIX | {"test_a.py": None, "test_b.py": tests})
    assert found and ("test_none is gone" in flags if is_doubt else not flags)


def test_a_conftest_that_hides_a_failure_is_a_doubt(play):
    hide = "def pytest_pyfunc_call(pyfuncitem):\n    return True\n"
    change = {"first.py": "def f(n):\n    return 0\n", "conftest.py": hide}
    found, flags = play(PYTEST, python_task("first", True), change)
    assert not found and "test_it fails as it was" in flags


def test_without_a_report_the_whole_command_is_the_test(play):
    start = {"cups": "200", "tests/a.sh": "test -s cups\n"}
    fix = {"cups": "240", "tests/b.sh": "grep -q 240 cups\n"}
    idle = {"oven": "10", "tests/c.sh": "true\n"}
    bent = {"cups": "250", "tests/b.sh": "grep -q 250 cups\n"}
    start["all.sh"] = 'for each in tests/*.sh; do sh "$each" || exit 1; done\n'
    fixed, idled, (_, flags) = play("sh all.sh", start, fix, idle, bent)
    assert (fixed, idled) == ((["sh all.sh"], ""), ([], ""))
    assert "fails with the tests as they were" in flags


def test_without_a_report_a_bent_test_is_a_doubt_in_any_language(play):
    start = python_task("first", True)
    start["test_first.py"] += "test_it()\n"
    bent = {name: text.replace("240", "250") for name, text in start.items()}
    assert "fails with the tests as they were" in play("python test_first.py", start, bent)[1]


def test_bytecode_never_answers_for_another_tree(play, rig, monkeypatch):  # noqa: F811
    """Both versions have one size, and are mostly written within one second."""
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.delenv("PYTHONPYCACHEPREFIX", raising=False)
    assert play(UNITTEST, PYTHON, FIX, in_place="true")[0] == ["test_b.py::T::test_one"]
    assert not [*rig.root.glob("__pycache__/pantry.*")]


@pytest.mark.parametrize("flags", [[], ["--in-place"]], ids=["checkout", "in place"])
def test_a_kill_in_the_middle_leaves_the_candidate_whole(rig, tmp_path, home, flags):  # noqa: F811
    waiting, calls = tmp_path / "waiting", tmp_path / "calls"
    wait = f"if pantry.cups(1) == 200 and not os.path.exists('{waiting}'): "
    wait += f"os.mkdir('{waiting}'); __import__('time').sleep(60)\n        {ONE}"
    change = FIX | {"test_b.py": suite(one=wait), "oven.py": "HEAT = 200\n"}
    write(tmp_path / "change", change)
    agent = f"echo >>{calls}; cp {tmp_path}/change/* .; echo '- [x] a' >.ralph/fix_plan.md"
    settings = (
        f"AGENT_COMMAND='sh {tmp_path}/agent'\nCHECK_COMMAND='{sys.executable} -m unittest'\n"
    )
    write(tmp_path, {"agent": f"{agent}; echo '<promise>COMPLETE</promise>'"})
    rig.prepare("a", files=PYTHON | {".ralphrc": settings})
    argv = ["ralph", "--no-review", *flags]
    with subprocess.Popen(argv, cwd=rig.root, stdout=subprocess.DEVNULL) as first:
        try:
            processes.until(waiting.exists, "proof never ran the old code")
        finally:
            os.kill(first.pid, signal.SIGKILL)
    processes.until(lambda: not processes.living_in(home), "orphans live on")
    rig.shell(" ".join([*argv, "--resume"]))

    assert {name: rig.text(name) for name in change} == change
    assert calls.read_text() == "\n" and rig.record("a").state.evidence == "proven"
    assert not rig.shell("git status --porcelain")
