import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_supervisor.agents.limit_messages import read_limit
from ralph_supervisor.core.outcome import LimitHit, NeedsPerson, Outage

NOW = datetime(2025, 10, 22, 20, 0, tzinfo=UTC)  # a Wednesday
WINDOWS = {
    "five_hour": [
        *(f"You've hit your {kind}limit" for kind in ("", "session ", "5-hour ", "usage ")),
        *(f"{kind} reached" for kind in ("5-hour limit", "Session limit", "Usage limit", "Limit")),
        "You're out of extra usage",
        "You're out of usage credits",
        "Claude AI usage limit reached",
    ],
    "seven_day": ["You've hit your weekly limit", "Weekly limit reached"],
    "seven_day_opus": ["You've hit your Opus limit", "Opus weekly limit reached"],
    "seven_day_sonnet": ["You've hit your Sonnet limit"],
    "seven_day_fable": ["You've reached your Fable limit.", "Fable 5 requires usage credits."],
    "spending": [
        "Spending cap reached",
        "You've hit your individual spend limit",
        "You've hit your monthly spend limit",
        "You've hit your org's monthly usage limit",
        "You've hit your org's monthly spend limit",
        "You've hit your channel's monthly spend limit",
        "You've hit your usage credit limit",
        "You've hit your team's shared budget",
    ],
}
FORMS = [(form, window) for window, forms in WINDOWS.items() for form in forms]


@pytest.mark.parametrize(("form", "window"), FORMS)
def test_every_form_names_its_window_with_or_without_a_time(form, window):
    assert read_limit(form, NOW) == LimitHit(form, window, None)
    for between in (" · ", " ∙ ", " - ", " "):
        for advice in ("", " · progress saved", "\nSwitch to Sonnet, or /upgrade"):
            hit = read_limit(f"{form}{between}resets 2am (UTC){advice}".replace("'", "’"), NOW)
            assert (hit.window, hit.resets_at) == (window, datetime(2025, 10, 23, 2, tzinfo=UTC))


@pytest.mark.parametrize(
    ("when", "expected"),
    [
        ("12:30am (UTC)", "2025-10-23 00:30"),
        ("12pm (UTC)", "2025-10-23 12:00"),
        ("9:15 PM (UTC)", "2025-10-22 21:15"),
        ("8pm (UTC)", "2025-10-22 20:00"),
        ("7:59pm (UTC)", "2025-10-22 19:59"),
        ("Oct 24 (UTC)", "2025-10-24 00:00"),
        ("Oct 31, 9am (Europe/Berlin)", "2025-10-31 08:00"),
        ("May 31 at 5pm (UTC)", "2026-05-31 17:00"),
        ("Mon 12:00am (UTC)", "2025-10-27 00:00"),
        ("Wed 9am (UTC)", "2025-10-29 09:00"),
        ("Jan 1, 2026, 9am (UTC)", "2026-01-01 09:00"),
        ("2026-08-09 00:00 UTC", "2026-08-09 00:00"),
        ("2am (Asia/Calcutta)", "2025-10-22 20:30"),
        ("5pm (Etc/GMT+5)", "2025-10-22 22:00"),
        ("11pm (America/Argentina/Buenos_Aires)", "2025-10-23 02:00"),
    ],
)
def test_every_way_to_write_a_time_is_read(when, expected):
    for message in (
        f"You've hit your limit · resets {when}",
        f"Claude usage limit reached. Your limit will reset at {when}.",
    ):
        assert f"{read_limit(message, NOW).resets_at:%F %R}" == expected


def test_a_time_with_no_zone_is_local(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CST-8")
        time.tzset()
        hit = read_limit("You've hit your limit · resets 9am", NOW)
    time.tzset()
    assert hit.resets_at == datetime(2025, 10, 23, 1, tzinfo=UTC)


def test_the_oldest_form_gives_an_epoch():
    assert read_limit("Claude AI usage limit reached|1761170400", NOW).resets_at == NOW + timedelta(
        hours=2
    )


@pytest.mark.parametrize("when", ["25:99", "Feb 31", "2am (Mars/Olympus)", "2am (/etc)", "soon"])
def test_a_time_that_makes_no_sense_is_still_a_limit(when):
    assert read_limit(f"You've hit your limit · resets {when}", NOW).resets_at is None


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("Credit balance is too low", NeedsPerson),
        ("Your org is out of usage · contact your admin", NeedsPerson),
        ("Your seat type doesn’t include usage credits", NeedsPerson),
        ("Your usage allocation has been disabled by your admin", NeedsPerson),
        ("Your group's usage limit is set to $0", NeedsPerson),
        ("This service is disabled for your org", NeedsPerson),
        ("Server is temporarily limiting requests (not your usage limit)", Outage),
        ("API Error: Request rejected (429)", Outage),
        ("API Error: Rate limit reached", Outage),
        ("API Error: Repeated 529 Overloaded errors", Outage),
        ("You've used 90% of your weekly limit · resets 2am", type(None)),
        ("You're close to your usage limit", type(None)),
        ("Approaching Opus usage limit · resets 2am", type(None)),
        ("Context limit reached", type(None)),
        ("", type(None)),
    ],
)
def test_what_is_not_a_window_is_not_waited_for_as_one(message, kind):
    assert type(read_limit(message, NOW)) is kind


@given(
    st.datetimes(datetime(2025, 1, 1), datetime(2030, 1, 1), timezones=st.just(UTC)),  # noqa: DTZ001
    st.integers(1, 7 * 24 * 60),
    st.sampled_from(["UTC", "Asia/Shanghai", "Asia/Kathmandu", "Pacific/Kiritimati", "Etc/GMT+12"]),
)
def test_a_reset_reads_back_as_it_was_written(now, minutes, zone):
    reset = (now + timedelta(minutes=minutes)).replace(second=0, microsecond=0)
    local = reset.astimezone(ZoneInfo(zone))
    day = f"{local:%b} {local.day}, " if minutes > 300 else ""
    message = f"You've hit your limit · resets {day}{local:%I:%M%p} ({zone})"
    assert read_limit(message, now).resets_at == reset


PIECES = (
    "resets |reset at |Feb |Mon |29|0000|9999-12-31|0001-01-01|:|am|, | |(|)|UTC|Europe|ſun |٣|\0"
)


@given(
    st.sampled_from(FORMS),
    st.lists(st.sampled_from(PIECES.split("|")) | st.text(max_size=3), max_size=12),
)
def test_no_text_makes_the_reader_raise(form, pieces):
    hit = read_limit(f"{form[0]} resets {''.join(pieces)}", NOW)
    assert hit.window == form[1]
    assert hit.resets_at is None or hit.resets_at.tzinfo


@pytest.mark.parametrize(
    "wrapper",
    [
        "API Error: Request rejected (429)",
        "API Error: Server is temporarily limiting requests (not your usage limit)",
    ],
)
def test_a_limit_with_its_reset_is_read_inside_the_clis_words_for_a_429(wrapper):
    hit = read_limit(f"{wrapper} · You've hit your weekly limit · resets Oct 24, 9am (UTC)", NOW)
    assert (hit.window, hit.resets_at) == ("seven_day", datetime(2025, 10, 24, 9, tzinfo=UTC))
    assert isinstance(read_limit(f"{wrapper} · You've hit your limit", NOW), Outage)
