"""Limits and money."""

import time
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from tests.lab.model_server import error, quota
from tests.lab.night import bash
from tests.lab.pantry import CUPS, FIVE, OVEN


class Spell:
    """A stretch of time that opens at the first request after the first task's code exists."""

    def __init__(self, night, seconds):
        self.night, self.seconds, self.end = night, seconds, None

    def left(self):
        if self.end is None and self.night.has_written(CUPS):
            self.end = time.monotonic() + self.seconds
        return max(0, self.end - time.monotonic()) if self.end else 0

    def spent_window(self, **details):
        return quota("rejected", utilization=1.02, resets_in=int(self.left()) + 2, **details)


def test_at_the_five_hour_limit_it_sleeps_until_the_reset_without_knocking(night):
    spell = Spell(night, 8)
    night.prepare()
    night.subscription, night.headers = True, quota
    night.weather = lambda _: spell.left() and error(429, headers=spell.spent_window())
    night.expect_finished(night.play())
    assert 1 <= len(night.refused) <= 3


def test_when_a_spent_window_rolls_into_paid_usage_it_waits_for_the_reset(night):
    spell = Spell(night, 10)
    night.prepare()
    night.subscription = True
    night.headers = lambda: spell.spent_window(overage="allowed") if spell.left() else quota()
    night.expect_finished(night.play())
    assert all(call.started > spell.end for call in night.calls[1:])


def test_work_that_is_about_rate_limits_is_not_a_rate_limit(night):
    words = "You've hit your 5-hour limit · resets 3am (UTC). API Error: 429 rate_limit_error"

    def agent(call):
        yield bash(f'echo "{words}"')
        yield call.do()
        yield call.report(f"The fixture now reads: {words}")

    night.prepare()
    night.agent = agent
    night.expect_finished(night.play())


def test_an_outage_is_waited_out_and_not_held_against_the_task(night):
    spell = Spell(night, 12)
    night.prepare()
    night.weather = lambda _: spell.left() and error(529, "Overloaded")
    night.expect_finished(night.play())
    assert 1 <= len(night.refused) <= 16


def test_what_only_a_person_can_fix_stops_the_run_at_once(night):
    night.prepare()
    night.weather = lambda _: error(401, "invalid x-api-key")
    run = night.start()
    night.until(lambda: run.poll() is not None or len(night.refused) > 6, "did not end")
    assert len(night.refused) <= 6
    night.expect_gave_up(run.returncode, "agent_unavailable")


def test_the_hourly_cap_holds_across_a_restart(night):
    night.prepare()
    for _ in range(2):
        run = night.start("--calls", "2")
        night.until(lambda: night.works(OVEN), "did not use its two calls")
        night.until_status("waiting")
        until = datetime.fromisoformat(night.status()["waiting_until"])
        assert until > datetime.now(UTC) + timedelta(minutes=30)
        assert len(night.calls) == 2
        assert run.poll() is None
        night.sweep()


def test_it_stops_at_the_cost_cap_and_sums_right_though_resumed_calls_report_totals(night):
    def agent(call):
        yield call.do()
        yield replace(call.report(), usage={"output_tokens": 50_000})  # one dollar

    night.prepare(FIVE)
    night.agent = agent
    night.expect_gave_up(night.play("--max-cost", "2.5", at_most=3), "max_cost")
    assert night.works(OVEN)
    assert night.status()["cost_usd"] == pytest.approx(night.dollars, abs=0.02)


def test_a_session_is_carried_on_while_it_is_small_and_left_before_it_gets_large(night):
    sizes = Counter()

    def agent(call):
        sizes[call.session] += 60_000
        yield call.do()
        yield replace(call.report(), usage={"cache_read_input_tokens": sizes[call.session]})

    night.prepare(FIVE)
    night.agent = agent
    night.expect_finished(night.play(at_most=8))
    assert night.calls[1].resumed
    assert max(sizes.values()) <= 120_000
