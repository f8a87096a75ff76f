from datetime import UTC, datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st

from ralph_supervisor.core.ending import End
from ralph_supervisor.core.rails import backoff, quota
from ralph_supervisor.core.rails.permit import Caps, Usage, Wait, permit
from ralph_supervisor.core.rails.quota import FIVE_HOUR, WEEKLY, Quota, Reading, Window
from ralph_supervisor.core.rails.rate_limit import HOUR, Start

NOW = datetime(2030, 1, 1, tzinfo=UTC)
RULES = quota.Rules(reserve=0.02, allow_overage=False)


def hold(*windows, open_tasks=5, rules=RULES, **more):
    return quota.hold(Quota(windows, last_call=NOW, **more), NOW, open_tasks, rules)


@given(
    st.lists(st.tuples(st.integers(0, 4000), st.floats(0, 3), st.booleans()), max_size=60),
    st.builds(
        Caps,
        calls_per_hour=st.integers(1, 6),
        iterations=st.integers(0, 40),
        cost_usd=st.sampled_from([0, 5, 20]),
        deadline=st.none() | st.integers(0, 20).map(lambda hours: NOW + hours * HOUR),
    ),
)
def test_no_call_starts_past_a_cap_even_when_a_person_says_try_now(calls, caps):
    now, starts, spent = NOW, [], 0
    for seconds, cost, try_now in calls:
        usage = Usage(calls=len(starts), cost_usd=spent, starts=starts, try_now=try_now)
        if isinstance(answer := permit(usage, caps, now), Wait):
            now = answer.look_again
            answer = permit(usage, caps, now)
        if isinstance(answer, End):
            break
        assert answer is None
        assert sum(now - start.at < HOUR for start in starts) < caps.calls_per_hour
        assert len(starts) < (caps.iterations or 99) and spent < (caps.cost_usd or 999)
        assert caps.deadline is None or now < caps.deadline
        starts, spent = [*starts, Start(now)], spent + cost
        now += timedelta(seconds=seconds)


def test_the_token_cap_waits_until_enough_has_left_the_hour():
    starts = [Start(NOW - timedelta(minutes=ago), 400) for ago in (50, 30, 10)]
    wait = permit(Usage(starts=starts), Caps(100, tokens_per_hour=800), NOW)
    assert wait.until == NOW + timedelta(minutes=30)


def test_a_clock_set_back_a_day_does_not_hold_the_run_for_a_day():
    tomorrow = NOW + 24 * HOUR
    failing = backoff.after_failure(None, "529", "outage", tomorrow)
    assert permit(Usage(starts=[Start(tomorrow)], backoff=failing), Caps(1), NOW) is None


def test_try_now_lifts_a_quota_wait_but_never_pays_for_overage():
    spent = Window(FIVE_HOUR, 1, NOW + HOUR, closed=True)
    assert permit(Usage(hold=hold(spent), try_now=True), Caps(9), NOW) is None
    assert permit(Usage(hold=hold(spent, has_overage=True), try_now=True), Caps(9), NOW)


def test_a_nearly_spent_window_is_waited_for_only_when_a_call_would_not_fit():
    assert hold(Window(FIVE_HOUR, 0.79, NOW + HOUR), shares={FIVE_HOUR: (0.5,)}) is None
    assert hold(Window(FIVE_HOUR, 0.9, NOW + HOUR)) is None
    assert hold(Window(FIVE_HOUR, 0.97, NOW + HOUR)).until > NOW + HOUR
    assert hold(Window(FIVE_HOUR, 0.97, NOW - HOUR)) is None


def test_only_the_five_hour_window_is_paced_and_only_when_the_tasks_do_not_fit():
    shares = {FIVE_HOUR: (0.04,), WEEKLY: (0.04,)}
    five, weekly = (Window(name, 0.85, NOW + HOUR) for name in shares)
    assert hold(five, shares=shares).until == NOW + HOUR / 4
    assert hold(five, shares=shares, open_tasks=3) is None
    assert hold(weekly, shares=shares) is None


def test_a_limit_on_one_model_does_not_hold_another():
    reading = Reading((Window("seven_day_opus", 1, NOW + HOUR, closed=True),))
    windows = quota.with_reading(Quota(), reading, "opus").windows
    assert hold(*windows, rules=quota.Rules(0.02, False, "opus"))
    assert hold(*windows, rules=quota.Rules(0.02, False, "sonnet")) is None


def test_a_call_that_gets_through_shows_that_the_window_is_open():
    closed = Quota((Window(FIVE_HOUR, 1, NOW + HOUR, closed=True),))
    assert quota.after_success(closed, before=closed).windows == ()
    assert quota.after_success(closed, before=Quota()).windows == closed.windows
