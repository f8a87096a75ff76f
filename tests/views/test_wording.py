import time
from datetime import timedelta

from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from ralph_supervisor.views.wording import clock, wrapped
from tests.views.nights import NOW


@given(st.text("ab 菜，e\u0301🍳", max_size=80), st.integers(2, 30))
def test_wrapping_loses_nothing_and_keeps_within_the_width(text, width):
    lines = wrapped(text, width, most=100)
    assert "".join("".join(lines).split()) == "".join(text.split())
    assert max(map(cell_len, lines)) <= width


def test_text_that_is_cut_short_shows_it():
    assert wrapped("one two three four five", 9, most=2) == ["one two", "three fo…"]


def test_times_are_local_and_name_the_day_unless_it_is_today(monkeypatch):
    monkeypatch.setenv("TZ", "CST-8")
    time.tzset()
    shown = [clock(NOW + timedelta(hours=hours), NOW) for hours in (1, 9, -240)]
    assert shown == ["16:30", "Wed 00:30", "2026-02-28 15:30"]
