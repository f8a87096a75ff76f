"""Checks that already complain, and packages that a task cannot reach."""

import json


def test_a_linter_that_already_complains_stays_a_check(rig):
    def agent(call):
        call.do("UGLY\n" if call.attempt == 1 else "fine\n")
        return call.report()

    lint = "lint:\n\t@! grep -rl UGLY src | sed 's/$$/.py:1:1: E100 is ugly/' | grep .\n"
    files = {".ralphrc": "", "Makefile": f"test:\n\tsh check.sh\n{lint}", "src/old": "UGLY\n"}
    rig.prepare("a", files=files)
    rig.agent = agent
    assert rig.play().exit_code == 0
    assert rig.titles() == ["a", "a"] and "src/a" in rig.calls[1].prompt
    assert [result.status for result in rig.run().checks] == ["passed", "no_worse"]


def test_a_package_out_of_a_tasks_reach_runs_only_at_the_start_and_the_end(rig, tmp_path, needs):
    def agent(call):
        call.write(f"web/{call.title}.mjs", "export const x = 1;\n")
        return call.tick() or call.report()

    needs("npm")
    files = {".ralphrc": "", "check.sh": None}
    for name in ("web", "api"):
        files[f"{name}/package.json"] = json.dumps(
            {"name": name, "scripts": {"test": "node --test"}}
        )
        files[f"{name}/a.test.mjs"] = (
            "import test from 'node:test';\nimport fs from 'node:fs';\n"
            f"test('runs', () => fs.appendFileSync('{tmp_path}/{name}', '.'));\n"
        )
    rig.prepare(*"abc", files=files)
    rig.agent = agent
    assert rig.play().exit_code == 0
    assert [len((tmp_path / name).read_text()) for name in ("web", "api")] == [5, 2]


def test_deleting_a_test_file_that_did_not_load_is_questioned(rig):
    def agent(call):
        (call.root / "test_yeast.py").unlink(missing_ok=True)
        return call.report()

    fine = "import unittest\nclass T(unittest.TestCase):\n    def test_fine(self): pass\n"
    rig.prepare(plan="- [x] a\n", files={"test_fine.py": fine, "test_yeast.py": "import yeast\n"})
    rig.agent = agent
    rig.play(check_command="python3 -B -m unittest")
    assert "test_yeast.py is gone" in rig.calls[1].prompt
