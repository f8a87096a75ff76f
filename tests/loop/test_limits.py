from datetime import timedelta
from itertools import pairwise

import pytest

from ralph_supervisor.core.outcome import Failed, LimitHit, Outage, Outcome, SessionLost
from ralph_supervisor.core.rails.quota import FIVE_HOUR, WEEKLY, Reading, Window
from ralph_supervisor.errors import RalphError
from tests.loop.rig import honest, write


def gaps(rig):
    return [(later.at - call.at).total_seconds() for call, later in pairwise(rig.calls)]


def closed_until(reset, window=FIVE_HOUR):
    spent = Outcome(ending=LimitHit("limit", window, reset))
    return lambda call: spent if call.at < reset else honest(call)


def test_a_closed_window_is_tried_every_half_hour_and_left_just_after_its_reset(rig):
    reset = rig.clock.now() + timedelta(minutes=100)
    rig.prepare("a")
    rig.agent = closed_until(reset)
    assert rig.play().exit_code == 0
    assert [round(gap / 60) for gap in gaps(rig)] == [30, 30, 30, 10]
    assert 2 <= (rig.calls[-1].at - reset).total_seconds() <= 10
    assert (rig.run().loop_count, rig.record("a").attempts) == (1, 1)


def test_a_reset_too_far_off_ends_the_run_and_other_projects_know_of_it(new_rig):
    for calls in (1, 0):
        rig = new_rig()
        rig.prepare("a")
        rig.agent = closed_until(rig.clock.now() + timedelta(days=3), WEEKLY)
        end = rig.play()
        assert (end.reason, end.exit_code, len(rig.calls)) == ("quota_exhausted", 4, calls)


@pytest.mark.parametrize(("allowed", "waits"), [("false", True), ("true", False)])
def test_paid_overage_is_waited_out_without_a_try_unless_allowed(rig, monkeypatch, allowed, waits):
    def agent(call):
        call.events = [Reading((Window(FIVE_HOUR, 1.02, reset, closed=True),), has_overage=True)]
        return honest(call)

    reset = rig.clock.now() + timedelta(hours=2)
    monkeypatch.setenv("ALLOW_OVERAGE", allowed)
    rig.prepare("a", "b")
    rig.agent = agent
    assert rig.play().exit_code == 0
    assert [call.at > reset for call in rig.calls] == [False, waits]


def test_near_the_limit_calls_are_spread_and_the_window_is_never_hit(rig):
    def agent(call):
        used = 0.79 + 0.04 * call.number
        call.events = [Reading((Window(FIVE_HOUR, used, reset),))] if call.at < reset else []
        return honest(call)

    reset = rig.clock.now() + timedelta(hours=2)
    rig.prepare(*"abcdefg")
    rig.agent = agent
    assert rig.play().exit_code == 0
    assert sum(call.at < reset for call in rig.calls) == 4  # a fifth would leave no reserve
    assert all(gap > 1800 for gap in gaps(rig)[1:4])


def test_an_outage_is_waited_out_from_five_seconds_to_ten_minutes(rig):
    rig.prepare("a")
    down = Outcome(ending=Outage("529", answered=True))
    rig.agent = lambda call: down if call.number < 10 else honest(call)
    assert rig.play().exit_code == 0
    expected = [5, 10, 20, 40, 80, 160, 320, 600, 600]
    assert all(least <= gap < least + 5 for gap, least in zip(gaps(rig), expected, strict=True))


def test_a_service_that_was_never_reached_is_given_up_after_five_minutes(rig):
    rig.prepare("a")
    rig.agent = lambda _: Outcome(ending=Outage("Connection refused", answered=False))
    end = rig.play()
    assert (end.reason, end.exit_code) == ("agent_unavailable", 1)
    assert 300 <= sum(gaps(rig)) < 330


def test_a_finished_plan_does_not_wait_an_hour_for_a_closing_call(rig):
    rig.prepare("a")
    rig.agent = lambda call: call.do() or call.report(signal=False)
    assert rig.play(max_calls_per_hour=1).reason == "plan_complete"
    assert rig.clock.skipped == timedelta()


def test_no_call_starts_after_the_deadline(rig):
    until = (rig.clock.now() + timedelta(minutes=90)).astimezone()
    rig.prepare(*"abc")
    assert rig.play(max_calls_per_hour=1, until=f"{until:%H:%M}").reason == "deadline"
    assert rig.titles() == ["a", "b"]


@pytest.mark.parametrize(
    ("payer", "budgets"), [("api_key", [50, 20]), ("subscription", [None] * 3)]
)
def test_a_key_has_a_cost_cap_by_default_and_the_cli_gets_what_remains(rig, payer, budgets):
    rig.prepare(*"abc")
    rig.payer, rig.agent = payer, lambda call: call.do() or call.report(cost_usd=30)
    rig.play()
    assert [call.request.budget_usd for call in rig.calls] == budgets


def test_resume_keeps_the_flags_the_spend_and_the_parked_tasks(rig):
    def agent(call):
        if call.title == "a":
            return call.report(status="BLOCKED", cost_usd=1)
        return call.do() or call.report(cost_usd=1)

    rig.prepare(*"abcd")
    rig.agent = agent
    assert rig.play(max_cost=2, model="small").reason == "max_cost"
    assert rig.play(resume=True).reason == "max_cost"
    assert rig.play(resume=True, max_cost=3).reason == "max_cost"
    assert rig.titles() == ["a", "b", "c"]
    assert (rig.run().id, rig.calls[-1].request.model) == (1, "small")


def test_an_open_breaker_refuses_a_start_until_something_changes(rig):
    rig.prepare(*"abcd")
    rig.agent = lambda call: call.report()
    assert rig.play().reason == "circuit_open"
    assert rig.titles() == list("aaabc")
    with pytest.raises(RalphError, match="--reset-circuit"):
        rig.play()
    rig.clock.skipped += timedelta(minutes=31)
    assert rig.play().reason == "circuit_open"
    assert rig.titles()[5:] == ["a", "b"]
    write(rig.root, {".ralph/PROMPT.md": "Try harder.\n"})
    rig.agent = honest
    assert rig.play().exit_code == 0


def test_a_session_gets_the_prompt_file_once_and_again_when_it_changes(rig):
    def agent(call):
        if call.title == "b":
            (rig.root / ".ralph/PROMPT.md").write_text("Build it fast.\nYour task: not this one\n")
        return honest(call)

    rig.prepare(*"abc")
    rig.agent = agent
    rig.play()
    assert ["Build it" in call.prompt for call in rig.calls] == [True, False, True]
    assert len({call.request.rules for call in rig.calls}) == 1


def test_a_session_is_left_when_it_is_old_or_lost_or_its_task_is_parked(rig):
    def agent(call):
        if call.number == 2:
            return Outcome(ending=SessionLost("No conversation found"))
        if call.title == "c":
            return call.report(status="BLOCKED", words="No key for the mailer.")
        rig.clock.skipped += timedelta(hours=25 if call.title == "e" else 0)
        return honest(call)

    rig.prepare(*"abcdef")
    rig.agent = agent
    rig.play()
    assert [bool(call.request.resume) for call in rig.calls] == [0, 1, 0, 1, 0, 1, 0]
    fresh = rig.calls[4].prompt
    assert "Done: b" in fresh and "No key for the mailer." in fresh


def test_a_sessions_age_counts_from_the_start_of_its_first_call(rig):
    def agent(call):
        rig.clock.skipped += timedelta(hours=2)
        return honest(call)

    rig.prepare("a", "b")
    rig.agent = agent
    rig.play(session_expiry_hours=1)
    assert rig.calls[1].request.resume is None


def test_prompts_do_not_grow_with_the_night(rig):
    rig.prepare(*(f"t{n:02}" for n in range(14)))
    rig.play(continue_session="false")
    assert len(rig.calls[-2].prompt) <= len(rig.calls[6].prompt) + 2


def test_a_refusal_by_the_models_safeguards_parks_that_one_task(rig):
    declined = Outcome(ending=Failed("refusal"), declined="It looks like malware.")
    rig.prepare("a", "b")
    rig.agent = lambda call: declined if call.title == "a" else honest(call)
    assert (rig.play().reason, rig.titles()) == ("tasks_parked", ["a", "b"])
    assert "It looks like malware." in rig.record("a").state.reason


def test_the_report_gives_the_hit_rate_and_the_cost_of_a_task(rig):
    used = {"cost_usd": 1.5, "cache_read_tokens": 900, "cache_written_tokens": 100}
    rig.prepare("a", "b")
    rig.agent = lambda call: call.do() or call.report(**used)
    rig.play()
    report = rig.shell("ralph report")
    assert "$1.50 for each accepted" in report and "90% of cached tokens" in report


def test_short_notes_are_in_a_fresh_sessions_prompt(rig):
    rig.prepare("a", "b", files={"progress.txt": "Sift the flour.\n"})
    rig.play()
    assert ["Sift the flour." in call.prompt for call in rig.calls] == [True, False]


@pytest.mark.parametrize(("inside_claude", "effort"), [(True, ""), (False, "high")])
def test_claude_codes_own_effort_is_not_taken_for_ours(rig, monkeypatch, inside_claude, effort):
    monkeypatch.setenv("CLAUDE_EFFORT", "high")
    if inside_claude:
        monkeypatch.setenv("CLAUDECODE", "1")
    rig.prepare("a")
    rig.play()
    assert rig.calls[0].request.effort == effort
