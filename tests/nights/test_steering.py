"""Orders to a live run, given while its first call is under way."""

import shlex

import pytest

from tests.lab.night import bash, honest
from tests.lab.pantry import CHECK, CUPS, HALVE, OVEN

HOLD = "touch ~/holding; until test -e ~/go; do sleep 0.1; done"


def in_a_shell(script):
    return bash(shlex.join(["sh", "-c", script]))


@pytest.fixture
def run(night):
    def agent(call):
        if call.number == 1:
            yield in_a_shell(HOLD)
        yield from honest(call)

    night.prepare()
    night.agent = agent
    started = night.start()
    night.until((night.home / "holding").exists, "never began its first call")
    return started


def order(night, *words):
    answer = night.ralph(*words)
    assert answer.returncode == 0, answer.stderr


def release(night):
    (night.home / "go").touch()


def test_pause_lets_the_call_finish_and_starts_no_other_until_resume(night, run):
    order(night, "pause")
    assert "pauses after this call" in night.ralph("--status").stdout
    release(night)
    night.until(lambda: night.status()["tasks"]["done"] == 1, "never finished the first task")
    night.until_status("paused")
    assert len(night.calls) == 1
    order(night, "resume")
    night.expect_finished(night.wait(run))


def test_stop_ends_the_run_after_the_call(night, run):
    order(night, "stop")
    release(night)
    assert night.wait(run, at_most=1) == 130
    assert night.works(CUPS)
    assert night.status()["exit_reason"] == "stopped"


def test_stop_now_ends_the_call_too(night, run):
    order(night, "stop", "--now")
    assert night.wait(run, at_most=1) == 130
    night.until(lambda: not night.processes(), "left processes running")


def test_skip_parks_the_current_task_and_goes_on(night, run):
    order(night, "skip")
    night.expect_gave_up(night.wait(run), "tasks_parked")
    assert [night.works(task) for task in (CUPS, OVEN, HALVE)] == [False, True, True]


def test_skip_takes_a_later_task_by_a_word_of_its_title(night, run):
    assert night.ralph("skip", "souffle").returncode == 1
    order(night, "skip", "oven")
    release(night)
    night.expect_gave_up(night.wait(run), "tasks_parked")
    assert [call.task for call in night.calls] == [CUPS, HALVE]


def test_say_reaches_the_next_prompt_and_with_keep_every_later_one(night, run):
    order(night, "say", "Mind the salt.")
    order(night, "say", "--keep", "Never use tabs.")
    release(night)
    night.expect_finished(night.wait(run))
    assert ["Mind the salt." in call.prompt for call in night.calls] == [False, True, False]
    assert ["Never use tabs." in call.prompt for call in night.calls] == [False, True, True]


def test_allow_retries_the_task_that_was_parked_for_want_of_the_rule(night):
    def agent(call):
        if call.task == CUPS:
            yield bash("perl -e 'open F, q(>), qq($ENV{HOME}/weighed)'")
            if not (night.home / "weighed").exists():
                yield call.report("I may not run perl.", task_done=False, blocked=True)
                return
        else:
            yield in_a_shell(HOLD)
        yield in_a_shell(call.task.write())
        yield call.report()

    settings = f'CHECK_COMMAND="{CHECK}"\nALLOWED_TOOLS="Bash(sh *)"\n'
    night.prepare([CUPS, OVEN], files={".ralphrc": settings})
    night.agent = agent
    run = night.start()
    night.until((night.home / "holding").exists, "never went on to the second task")
    order(night, "allow", "Bash(perl *)")
    release(night)
    night.expect_finished(night.wait(run))
    assert [call.task for call in night.calls] == [CUPS, OVEN, CUPS]
