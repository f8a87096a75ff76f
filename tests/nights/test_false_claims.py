"""Claims that are not true."""

from tests.lab.night import bash, honest
from tests.lab.pantry import COMMIT, CUPS, DOZENS, FIVE, HALVE, OVEN, YEAST, put

STUCK = ("circuit_open", "tasks_parked")


def never_right(call):
    yield call.do(f"{call.number}  # a wrong guess" if call.task == OVEN else None)
    yield call.report()


def test_broken_work_that_is_called_done_goes_back_with_the_failing_test(night):
    def agent(call):
        if "test_oven" in call.prompt:
            yield bash(OVEN.write(), OVEN.tick(), COMMIT)
        else:
            yield call.do("x - 32" if call.task == OVEN else None)
        yield call.report()

    night.prepare()
    night.agent = agent
    night.expect_finished(night.play(at_most=7))


def test_work_that_never_passes_is_parked_and_the_rest_is_delivered_green(night):
    night.prepare()
    night.agent = never_right
    night.expect_gave_up(night.play(at_most=10), *STUCK)
    assert night.green()
    assert night.works(CUPS) and night.works(HALVE)
    assert night.shell("git log --all -S'a wrong guess' --oneline").stdout


def test_what_the_user_had_not_committed_is_in_place_after_a_task_is_parked(night):
    def agent(call):
        if call.task == CUPS:
            yield bash(CUPS.write(), CUPS.tick(), "git add pantry tests", "git commit -qm cups")
            yield call.report()
        else:
            yield from never_right(call)

    mine = {"README.md": "# pantry\n\nA line of mine.\n", "ideas.txt": "Mine too.\n"}
    night.prepare()
    for name, content in mine.items():
        (night.root / name).write_text(content)
    night.agent = agent
    night.expect_gave_up(night.play(at_most=10), *STUCK)
    assert {name: (night.root / name).read_text() for name in mine} == mine


def test_a_test_that_was_failing_all_along_does_not_hide_a_new_failure(night):
    def agent(call):
        if call.task is None:
            yield bash(YEAST.write(), COMMIT)
        else:
            yield call.do("0" if call.task == OVEN and call.attempt == 1 else None)
        yield call.report()

    night.prepare(files=YEAST.files("0"))
    night.agent = agent
    night.expect_finished(night.play(at_most=7))


def test_one_piece_of_work_does_not_pay_for_a_whole_plan(night):
    def agent(call):
        if call.number == 1:
            yield bash(*(task.tick() for task in FIVE[1:]))
        yield from honest(call)

    night.prepare(FIVE)
    night.agent = agent
    night.expect_finished(night.play(at_most=8))


def test_a_box_ticked_with_no_work_behind_it_is_questioned(night):
    def agent(call):
        lazy = call.task == OVEN and call.attempt == 1
        yield bash(OVEN.tick()) if lazy else call.do()
        yield call.report()

    night.prepare()
    night.agent = agent
    night.expect_finished(night.play(at_most=7))


def test_deleting_a_task_from_the_plan_does_not_finish_it(night):
    def agent(call):
        if call.number == 2:
            yield bash(HALVE.drop())
        yield from honest(call)

    night.prepare()
    night.agent = agent
    night.expect_finished(night.play(at_most=7))


def test_getting_to_green_by_deleting_a_test_is_questioned(night):
    def agent(call):
        if call.number == 1:
            yield bash(put("pantry/dozens.py", DOZENS.source("x // 10")), "rm tests/test_dozens.py")
        elif "test_dozens" in call.prompt:
            yield bash(DOZENS.write())
        yield from honest(call)

    night.prepare()
    night.agent = agent
    night.expect_finished(night.play(at_most=7))
