"""How times, money and wide characters are written in every view."""

from datetime import UTC, datetime
from unicodedata import combining, east_asian_width

from ralph_supervisor.text import one_line


def clock(at: datetime, now: datetime) -> str:
    """Local time, with the day unless that is today."""
    at, now = at.astimezone(), now.astimezone()
    days = abs((at.date() - now.date()).days)
    return at.strftime("%H:%M" if days == 0 else "%a %H:%M" if days < 7 else "%Y-%m-%d %H:%M")


def stamp(at: datetime) -> str:
    """A time in JSON."""
    return at.astimezone(UTC).isoformat(timespec="seconds")


def dollars(amount: float) -> str:
    return f"${amount:,.2f}"


def sentence(text: str) -> str:
    line = one_line(text, 2000)
    return line if line.endswith((*".!?…`。", '."')) or not line else f"{line}."


def columns(text: str) -> int:
    """How wide a line is in a terminal."""
    return len(text) if text.isascii() else sum(map(_columns, text))


def clipped(text: str, width: int) -> str:
    return text if columns(text) <= width else f"{_head(text, width - 1).rstrip()}…"


def padded(text: str, width: int) -> str:
    text = clipped(text, width)
    return text + " " * (width - columns(text))


def wrapped(text: str, width: int, most: int) -> list[str]:
    """At most `most` lines, broken at spaces where there are any."""
    rest, lines = one_line(text, width * most + most + 1), list[str]()
    while columns(rest) > width and len(lines) < most - 1:
        line = _head(rest, width)
        if rest[len(line)] != " " and " " in line and line[-1].isascii():
            line = line.rpartition(" ")[0]
        lines.append(line.rstrip())
        rest = rest[len(line) :].lstrip()
    return [*lines, clipped(rest, width)]


def _head(text: str, width: int) -> str:
    for index, character in enumerate(text):
        width -= _columns(character)
        if width < 0:
            return text[:index]
    return text


def _columns(character: str) -> int:
    return 0 if combining(character) else 2 if east_asian_width(character) in "WF" else 1
