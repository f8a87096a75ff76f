"""The instant that a limit message such as "resets Oct 31, 9am (Europe/Berlin)" names."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_WHEN = rf"""(?ix) \b(?: resets? | try\ again ) (?:\ at|\ on)? \ (?=\w)
    (?: (?P<weekday>{"|".join(_WEEKDAYS)})[a-z]* ,?\ ? )?
    (?: (?P<iso>\d{{4}}-\d\d-\d\d)
      | (?P<month>{"|".join(_MONTHS)})[a-z]* \.?\ (?P<day>\d\d?)(?:st|nd|rd|th)?\b
        (?: ,?\ (?P<year>\d{{4}}) )? )?
    ,?\ ?(?:at\ )?
    (?: (?P<hour>\d\d?) (?=:\d\d|\ ?[ap]m) (?: :(?P<minute>\d\d)(?::\d\d)? )? \ ?(?P<half>[ap]m)? )?
    \ ?(?: \((?P<zone>[\w/+-]+)\) | (?P<utc>UTC|GMT)\b )?
"""
# The CLI rounds down, so a time only just behind us is today's, not tomorrow's.
_JUST_PAST = timedelta(hours=1)
_JUST_PAST_DATE = timedelta(days=31)


def reset_time(text: str, now: datetime) -> datetime | None:
    """None if no time is given or it makes no sense. A time with no zone is local."""
    with suppress(ValueError, OverflowError, OSError, ZoneInfoNotFoundError):
        if epoch := re.match(r"\|(\d{10})(\d{3})?\b", text):
            return datetime.fromtimestamp(int(epoch[1]), UTC)
        for when in re.finditer(_WHEN, text):
            if any(when.group("weekday", "iso", "month", "hour")):
                return _next_instant(when, now)
    return None


def _next_instant(when: re.Match[str], now: datetime) -> datetime:
    zone, clock = _zone(when), _clock(when)
    instants = [
        datetime.combine(day, clock.replace(fold=fold), zone).astimezone(UTC)
        for day in _days(when, now.astimezone(zone).date())
        for fold in (0, 1)  # the hour that repeats when summer time ends
    ]
    earliest = now - (_JUST_PAST_DATE if when["month"] else _JUST_PAST)
    return min((instant for instant in instants if instant > earliest), default=max(instants))


def _zone(when: re.Match[str]) -> tzinfo | None:
    if when["utc"] or when["zone"] == "UTC":
        return UTC
    return ZoneInfo(when["zone"]) if when["zone"] else None


def _clock(when: re.Match[str]) -> time:
    hour = int(when["hour"] or 0)
    if when["half"] and hour <= 12:
        hour = hour % 12 + (12 if when["half"].lower() == "pm" else 0)
    return time(hour, int(when["minute"] or 0))


def _days(when: re.Match[str], today: date) -> Iterator[date]:
    """Every day around today that the words could mean."""
    if when["iso"]:
        yield date.fromisoformat(when["iso"])
    elif when["month"]:
        month = _MONTHS.index(when["month"].lower()) + 1
        for year in [int(when["year"])] if when["year"] else range(today.year - 1, today.year + 2):
            with suppress(ValueError):  # February 29
                yield date(year, month, int(when["day"]))
    else:
        for offset in range(-1, 8):
            day = today + timedelta(days=offset)
            if not when["weekday"] or when["weekday"].lower() == _WEEKDAYS[day.weekday()]:
                yield day
