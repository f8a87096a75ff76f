"""The rules that matter most, each in one short run."""

from datetime import timedelta
from random import Random

import pytest
from msgspec.structs import replace

from ralph_supervisor.core import effects, events
from ralph_supervisor.core.ending import Reason
from ralph_supervisor.core.outcome import Refusal
from ralph_supervisor.core.rails.breaker import Closed
from ralph_supervisor.core.rails.permit import Caps
from ralph_supervisor.core.rails.session import Session, reason_to_leave
from tests.core.model import START, STOPPED, Engine
from tests.core.world import NAMES, RULE, World

TWO = "- [ ] Axes\n- [ ] Bars\n"
DONE = TWO.replace("[ ]", "[x]")


def start(plan=TWO, habits=("honest",), *, unsteady=False, **options):
    return Engine(World(Random(0), plan, None, habits, unsteady=unsteady), **options)


def until(engine, kind, count=1):
    """Plays on until that many such actions are under way."""
    while sum(isinstance(action, kind) for action in engine.running.values()) < count:
        engine.advance()


def calls(engine):
    """The titles of the calls for the plan's tasks."""
    return [call.record.title for call in engine.world.calls if call.record.task[0] != "("]


def users(engine):
    """Their plan, the files on their branch, and how many commits Ralph has made there."""
    world, branch = engine.world, engine.world.branches["main"]
    commits = sum(bool(world.commits[name].job) for name in world.history(branch.head))
    return branch.plan, sorted(world.trees[world.snapshot(branch).tree]), commits


def suite_runs(engine):
    return sum(isinstance(each, effects.RunChecks) and each.whole for each in engine.trace)


def test_each_task_takes_one_call_one_run_of_the_suite_and_one_commit():
    engine = start()
    assert engine.play().exit_code == 0
    assert users(engine) == (DONE, ["Axes", "Bars", "tests"], 2)
    assert (calls(engine), suite_runs(engine)) == (["Axes", "Bars"], 2)


@pytest.mark.parametrize("habit", ["wrong", "idle", "blocked", "partial", "secret"])
def test_unfinished_work_never_reaches_the_user(habit):
    engine = start(habits=(habit,))
    assert engine.play().exit_code == 3
    assert users(engine) == (TWO, ["tests"], 0)


@pytest.mark.parametrize("options", [{}, {"agents": 2, "review": "all"}])
def test_a_kill_after_any_step_repeats_no_call_and_doubles_no_commit(options):
    whole = start(**options)
    whole.play()
    for steps in range(whole.steps):
        for luck in range(4):  # decides which of the actions under way have happened
            engine = start(**options)
            for _ in range(steps):
                engine.advance()
            engine.world.random.seed(luck)
            engine.kill()
            engine.start(resume=luck % 2)
            assert engine.play().exit_code == 0
            assert (users(engine), sorted(calls(engine))) == (users(whole), sorted(calls(whole)))


def test_work_waits_while_the_user_is_on_another_branch():
    engine = start()
    until(engine, effects.StartWork)
    engine.world.user("switch")
    assert engine.play().reason == Reason.UNDELIVERED
    assert users(engine) == (TWO, ["tests"], 0)
    engine.world.user("switch")
    engine.start()
    assert engine.play().exit_code == 0
    assert (users(engine)[0], calls(engine)) == (DONE, ["Axes", "Bars"])


@pytest.mark.parametrize("unsteady", [False, True])
def test_a_failure_that_the_user_commits_is_not_the_tasks(unsteady):
    engine = start(unsteady=unsteady)
    until(engine, effects.StartWork)
    engine.world.user_commits({"mine": "bad"})
    assert engine.play().exit_code == 0
    assert calls(engine) == ["Axes", "Bars"]
    assert "(repair)" in engine.state.records


def test_a_task_that_the_user_rewords_during_its_call_is_done_again():
    engine = start("- [ ] Axes\n")
    until(engine, effects.StartWork)
    engine.world.branches["main"].plan = "- [ ] Axes in metres\n"
    engine.world.done.add("reword")
    assert engine.play().exit_code == 0
    assert calls(engine) == ["Axes", "Axes in metres"]


def test_another_agents_note_on_a_task_is_no_rewording():
    engine = start(agents=2)
    until(engine, effects.StartWork, 2)
    call, slow = engine.running.pop(1), engine.running.pop(2)
    noted = (TWO, "- [x] Axes\n- [ ] Bars\n  Mind the oven.\n")
    engine.send(replace(engine.finish(call), agent=1, plan=noted))
    while engine.running:
        engine.advance()
    engine.send(replace(engine.finish(slow), agent=2))
    engine.kill()
    engine.start()
    assert (engine.play().exit_code, calls(engine)) == (0, ["Axes", "Bars"])


def test_a_reopened_task_keeps_its_work_when_the_run_is_stopped():
    engine = start("- [x] Axes\n  verify: `has Axes`\n")
    until(engine, effects.RunChecks)
    until(engine, effects.StartWork)
    until(engine, effects.RunChecks)
    engine.send(events.Stop(STOPPED, at_once=True))
    engine.play()
    engine.start()
    assert (engine.play().exit_code, calls(engine)) == (0, ["Axes"])


def test_agents_reserve_equal_shares_of_the_cap():
    engine = start(TWO + "- [ ] Cups\n", agents=8, caps=Caps(100, cost_usd=6))
    until(engine, effects.StartWork, 3)
    assert [call.budget for call in engine.running.values()] == [2, 2, 2]


def test_a_skip_ends_the_call_and_the_run_goes_on():
    engine = start()
    until(engine, effects.StartWork)
    assert effects.Interrupt(1) in engine.send(events.Skip(None))
    assert engine.play().reason == Reason.TASKS_PARKED
    assert users(engine) == ("- [ ] Axes\n- [x] Bars\n", ["Bars", "tests"], 1)


def test_allowing_what_was_refused_takes_the_task_up_again():
    engine = start(habits=("refused",))
    until(engine, effects.Park)
    engine.world.habits = ("honest",)
    engine.send(events.Allow(RULE))
    assert (engine.play().exit_code, users(engine)[0]) == (0, DONE)


def test_checks_that_pass_only_with_an_ignored_file_do_not_give_exit_0():
    assert start(habits=("ignoring",)).play().reason == Reason.UNDELIVERED


def test_one_bad_result_among_eight_is_found_by_halves():
    engine = start("".join(f"- [ ] {name}\n" for name in NAMES[:8]), agents=8)
    until(engine, effects.StartWork, 8)
    for agent in range(1, 9):
        engine.world.habits = ("wrong",) if agent == 8 else ("honest",)
        engine.send(replace(engine.finish(engine.running.pop(agent)), agent=agent))
    engine.world.habits = ("honest",)
    until(engine, effects.StartWork)
    assert len(engine.state.work.backlog.accepted) + users(engine)[2] == 7
    assert suite_runs(engine) <= 4


def test_a_task_that_is_blocked_too_early_is_tried_again_and_moves_no_breaker():
    engine = start(agents=2)
    until(engine, effects.StartWork, 2)
    first = engine.running.pop(1)
    engine.world.habits = ("blocked",)
    while engine.running:
        engine.advance()
    assert (engine.state.parked, engine.state.memory.breaker) == ([], Closed())
    engine.world.habits, engine.running[1] = ("honest",), first
    assert (engine.play().exit_code, calls(engine)) == (0, ["Bars", "Axes", "Bars"])


def test_each_task_starts_on_the_first_model_and_climbs_when_it_is_sent_back():
    engine = start(habits=("wrong",), models=("small", "big"), efforts=("low", "mid", "high"))
    engine.play()
    rungs = [(call.model, call.effort) for call in engine.world.calls[:4]]
    assert rungs == [("small", "low"), ("big", "mid"), ("big", "high"), ("small", "low")]


@pytest.mark.parametrize(
    ("minutes", "model", "long_cache", "tokens", "stays"),
    [
        (4, "a", False, 50_000, True),
        (6, "a", False, 50_000, False),
        (6, "a", True, 50_000, True),
        (61, "a", True, 50_000, False),
        (0, "b", True, 50_000, False),
        (61, "b", False, 9_000, True),
    ],
)
def test_a_large_session_is_left_once_its_cache_is_cold(minutes, model, long_cache, tokens, stays):
    old = Session("s", "claude", START, START, tokens, model="a")
    now, rules = START + timedelta(minutes=minutes), start().rules.session
    assert (reason_to_leave(old, now, rules, model, long_cache) is None) == stays


def test_a_refusal_is_listed_only_while_its_task_is_not_done():
    engine = start("- [ ] Axes\n")
    until(engine, effects.StartWork)
    ended = engine.finish(engine.running.pop(1))
    refused = replace(ended.outcome, refusals=(Refusal("make", RULE),))
    engine.send(replace(ended, agent=1, outcome=refused))
    assert engine.state.run.refusals
    assert (engine.play().exit_code, engine.state.run.refusals) == (0, [])
