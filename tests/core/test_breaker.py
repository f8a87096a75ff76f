from datetime import UTC, datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st

from ralph_supervisor.core.rails.breaker import (
    Call,
    Closed,
    HalfOpen,
    Open,
    Rules,
    after_call,
    at_start,
)

NOW = datetime(2030, 1, 1, tzinfo=UTC)
RULES = Rules(idle_calls=3, same_errors=5, decline_percent=70, cooldown=timedelta(minutes=30))
GOOD, IDLE = Call(True, output_size=1000), Call(False, output_size=1000)


def states(*calls):
    breaker, seen = Closed(), []
    for call in calls:
        breaker = after_call(breaker, call, NOW, RULES)
        seen.append(type(breaker))
    return seen


def test_three_idle_calls_trip_it_and_two_more_leave_it_open():
    assert states(*[IDLE] * 5) == [Closed, Closed, HalfOpen, HalfOpen, Open]


def test_progress_restarts_the_count():
    assert set(states(IDLE, IDLE, GOOD, IDLE, IDLE)) == {Closed}


def test_half_open_closes_only_on_progress_without_an_error():
    assert states(IDLE, IDLE, IDLE, Call(True, "boom"), GOOD)[3:] == [HalfOpen, Closed]


def test_only_the_same_error_five_times_in_a_row_trips_it():
    assert states(*[Call(True, "boom")] * 5)[3:] == [Closed, HalfOpen]
    assert set(states(*[Call(True, "boom"), Call(True, "bang")] * 5)) == {Closed}


def test_output_that_falls_trips_it_only_without_progress():
    assert states(GOOD, *[Call(False, output_size=299)] * 2)[-1] == HalfOpen
    assert states(GOOD, *[Call(False, output_size=300)] * 2)[-1] == Closed
    assert set(states(GOOD, *[Call(True, output_size=1)] * 9)) == {Closed}


def test_an_open_breaker_lets_a_start_through_after_the_cooldown_or_a_change():
    breaker = Open("stuck", NOW + RULES.cooldown)
    assert at_start(breaker, NOW, False) == breaker
    assert at_start(breaker, NOW, True) == at_start(breaker, breaker.retry_at, False)
    assert at_start(breaker, NOW, True) == HalfOpen("stuck")


@given(st.lists(st.builds(Call, st.booleans(), st.sampled_from("a "), st.integers(0, 9999))))
def test_after_any_history_five_idle_calls_leave_it_open(history):
    assert states(*history, *[IDLE] * 5)[-1] == Open
