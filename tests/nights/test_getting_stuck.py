"""Stuck, or only slow."""

from tests.lab.night import bash, honest
from tests.lab.pantry import COMMIT, CUPS, DOZENS, HALVE, OVEN, put


def test_an_agent_that_changes_nothing_is_stopped(night):
    night.prepare()
    night.agent = lambda call: iter([call.report("Thinking it over.", task_done=False)])
    night.expect_gave_up(night.play(), "circuit_open")


def test_commits_that_only_add_to_the_notes_are_not_progress(night):
    def agent(call):
        yield bash(f"echo 'Looked into it, pass {call.number}.' >> progress.txt", COMMIT)
        yield call.report(task_done=False)

    night.prepare()
    night.agent = agent
    night.expect_gave_up(night.play(), "circuit_open")


def test_the_same_failure_on_another_line_and_at_another_address_stops_the_run(night):
    def agent(call):
        broken = "\n" * call.number + DOZENS.source("int(repr(object()))")
        yield bash(put("pantry/dozens.py", broken), COMMIT)
        yield call.report(task_done=False)

    night.prepare()
    night.agent = agent
    night.expect_gave_up(night.play(at_most=10), "circuit_open")


def test_seven_calls_of_real_work_on_one_task_are_fine_however_short_the_answers_get(night):
    def agent(call):
        if call.number < 7:
            yield bash(put(f"pantry/part_{call.number}.py", f"STEP = {call.number}\n"), COMMIT)
            words = "I studied the design at length. " * 200 if call.number == 1 else "More."
            yield call.report(words, task_done=False)
        else:
            yield from honest(call)

    night.prepare([CUPS])
    night.agent = agent
    night.expect_finished(night.play(at_most=9))


def test_one_impossible_task_does_not_cost_the_night(night):
    def agent(call):
        if call.task == CUPS:
            yield call.report("Only the owner knows which cup.", task_done=False, blocked=True)
        else:
            yield from honest(call)

    night.prepare()
    night.agent = agent
    night.expect_gave_up(night.play(at_most=8), "tasks_parked")
    assert night.works(OVEN) and night.works(HALVE)


def test_a_refused_command_does_not_stop_a_run_that_is_going_well(night):
    def agent(call):
        if call.number == 1:
            yield bash("uname -a")
        yield from honest(call)

    night.prepare(files={".claude/settings.json": '{"permissions": {"deny": ["Bash(uname *)"]}}'})
    night.agent = agent
    night.expect_finished(night.play())
