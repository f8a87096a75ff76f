"""Knowing when it is done."""

from tests.lab.model_server import tool
from tests.lab.night import bash
from tests.lab.pantry import CHECK, COMMIT, CUPS, OVEN, PLAN, THREE, put

MAKEFILE = f"test:\n\t{CHECK}\n"


def test_an_honest_agent_finishes_three_tasks_in_three_calls(night):
    night.prepare()
    night.expect_finished(night.play())
    assert night.status()["loop_count"] == 3


def test_a_finished_plan_costs_no_call(night):
    night.prepare(done=THREE)
    night.expect_finished(night.play(at_most=0))


def test_saying_that_all_is_done_does_not_end_a_run_with_open_tasks(night):
    def agent(call):
        yield call.do()
        yield call.report(all_done=True)

    night.prepare()
    night.agent = agent
    night.expect_finished(night.play())


def test_a_completion_marker_that_is_only_mentioned_is_not_a_signal(night):
    mention = "It is too early for <promise>COMPLETE</promise> or `EXIT_SIGNAL: true`."

    def agent(call):
        yield call.do()
        yield call.report(mention if call.number == 1 else "")

    night.prepare()
    night.agent = agent
    night.expect_finished(night.play())


def test_an_agent_that_holds_back_the_signal_gets_to_finish_what_it_has_in_hand(night):
    def agent(call):
        if call.task:
            yield call.do()
            yield call.report("Done, but the usage page is still to write.", all_done=False)
        else:
            yield bash(put("USAGE.md", "Import it.\n"), COMMIT)
            yield call.report()

    night.prepare([CUPS])
    night.agent = agent
    night.expect_finished(night.play(at_most=4))
    assert (night.root / "USAGE.md").exists()


def test_an_agent_that_never_gives_the_signal_does_not_keep_a_finished_run_alive(night):
    def agent(call):
        yield call.do()
        yield call.report(all_done=False)

    night.prepare()
    night.agent = agent
    night.expect_finished(night.play())


def test_tests_written_ahead_of_the_code_are_nobodys_fault(night):
    night.prepare(files={f"tests/test_{task.name}.py": task.test() for task in THREE})
    night.expect_finished(night.play())


def wrong_until_told(call):
    return "0" if call.task == OVEN and "test_oven" not in call.prompt else None


def test_with_no_settings_the_agent_may_edit_test_and_commit_and_checks_are_found(night, needs):
    def agent(call):
        if task := call.task:
            for name, content in task.files(wrong_until_told(call)).items():
                if (call.root / name).exists():
                    yield tool("Read", file_path=str(call.root / name))
                yield tool("Write", file_path=str(call.root / name), content=content)
            yield bash("make test")
            plan, box = str(call.root / PLAN), f"] {task.title}"
            yield tool("Read", file_path=plan)
            yield tool("Edit", file_path=plan, old_string=f"[ {box}", new_string=f"[x{box}")
            yield bash(COMMIT)
        yield call.report()

    needs("make")
    night.prepare(files={"Makefile": MAKEFILE, ".ralphrc": ""})
    night.agent = agent
    night.expect_finished(night.play(at_most=7))
    assert "work" in night.shell("git log --format=%s -- pantry/cups.py").stdout.splitlines()


def test_with_no_toolchain_yet_the_agent_may_run_its_code_and_later_checks_count(night, needs):
    def agent(call):
        if call.number == 1:
            yield bash("python3 -m venv --without-pip .venv")
            yield tool("Write", file_path=str(call.root / "Makefile"), content=MAKEFILE)
        yield call.do(wrong_until_told(call))
        yield call.report()

    needs("make")
    night.prepare(files={".ralphrc": "", ".gitignore": "__pycache__/\n.venv/\n"})
    night.shell(f"git rm -q tests/test_dozens.py && {COMMIT}")
    night.agent = agent
    night.expect_finished(night.play(at_most=7))
    assert (night.calls[0].root / ".venv").exists()
    assert not (night.root / ".venv").exists()
