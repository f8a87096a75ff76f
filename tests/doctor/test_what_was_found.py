"""What the doctor and the start of a run say of the checks and the plan."""

import subprocess

import pytest

PLAN = ".ralph/fix_plan.md"
TEST = "import unittest\n\nclass Test(unittest.TestCase):\n    def test_a(self): pass\n"
BOTH = pytest.mark.parametrize("command", [["doctor"], []], ids=["doctor", "start"])


@pytest.fixture
def ralph(repo):
    def run(arguments, files, exits=0):
        settings = {".ralphrc": "AGENT_TOOL=custom\nAGENT_COMMAND=true\n", PLAN: "- [x] Shop\n"}
        for name, content in (settings | files).items():
            (repo / name).parent.mkdir(parents=True, exist_ok=True)
            (repo / name).write_text(content)
        subprocess.run("git add . && git commit -qm Files", shell=True, cwd=repo, check=True)
        done = subprocess.run(["ralph", *arguments], cwd=repo, capture_output=True, text=True)
        assert done.returncode == exits, done.stdout + done.stderr
        return " ".join((done.stdout + done.stderr).split())

    return run


@BOTH
def test_each_check_is_listed_with_its_folder_and_its_number_of_tests(ralph, command):
    files = {
        "api/requirements.txt": "",
        "api/test_api.py": f"{TEST}    def test_b(self): pass\n",
        "worker/requirements.txt": "",
        "worker/test_worker.py": TEST,
    }
    said = ralph(command, files)
    assert "in api/, 2 tests" in said and "in worker/, 1 test" in said
    assert "No check runs" not in said


@BOTH
def test_test_files_that_no_check_runs_are_named(ralph, command):
    files = {"test_soup.py": TEST, "test_bread.py": TEST}
    said = ralph([*command, "--check", "python3 -B -m unittest test_soup"], files)
    assert "No check runs test_bread.py. Name a command" in said


def test_the_start_counts_the_cancelled_tasks(ralph):
    said = ralph([], {PLAN: "- [x] Shop\n- [-] Bake\n- [-] Fry\n"})
    assert "Leaving out 2 cancelled tasks." in said


@BOTH
def test_a_plan_whose_only_open_box_is_not_read_is_refused(ralph, command):
    said = ralph(command, {PLAN: "- [x] Shop\n\n[ ] Make soup\n"}, exits=1)
    assert "may not be finished" in said and "line 3: [ ] Make soup" in said


@pytest.mark.parametrize(("command", "code"), [(["doctor"], 0), ([], 3)], ids=["doctor", "start"])
def test_beside_an_open_task_it_is_named_and_the_run_does_not_finish(ralph, command, code):
    files = {
        PLAN: "- [ ] Shop\n\n[ ] Make soup\n",
        ".ralphrc": "AGENT_TOOL=custom\nAGENT_COMMAND='sh shop'\n",
        "shop": "echo leeks > bag; printf '%s\\n' ---RALPH_STATUS--- 'TASK_DONE: true'",
    }
    said = ralph(command, files, exits=code)
    assert "Not read as tasks" in said and "line 3: [ ] Make soup" in said
    assert "Finished" not in said
