"""The kinds of value that a setting can have. A parser's ValueError says what to write instead."""

import os
import re
import shlex
from collections.abc import Callable
from datetime import time
from itertools import accumulate

from msgspec import Struct

YES, NO = ("true", "yes", "on", "1"), ("false", "no", "off", "0")


class Unsupported(ValueError):
    """A value that means something to frankbria's tool. It stops a run, but can be shown."""


class Kind(Struct, frozen=True):
    metavar: str  # empty for a switch
    parse: Callable[[str], object]
    secret: bool = False


def number(metavar: str, least: float, most: float, *, whole: bool = False) -> Kind:
    def parse(raw: str) -> float:
        value = _float(raw)
        if not least <= value <= most or (whole and not value.is_integer()):
            raise ValueError(f"Use a {'whole ' * whole}number from {least:g} to {most:.0f}")
        return int(value) if whole else value

    return Kind(metavar, parse)


def count(least: int, most: int = 1_000_000_000) -> Kind:
    return number("N", least, most, whole=True)


def choice(*words: str) -> Kind:
    def parse(raw: str) -> str:
        if raw.lower() not in words:
            raise ValueError(f"Use one of {', '.join(words)}")
        return raw.lower()

    return Kind("|".join(words), parse)


def text(metavar: str) -> Kind:
    return Kind(metavar, str)


def urls(raw: str) -> tuple[str, ...]:
    """A URL may hold commas of its own, as between the recipients of a mail."""
    return _split(raw, r",?\s|,(?=[\w+.-]+://|$)")


def _float(raw: str) -> float:
    try:
        return float(raw)
    except ValueError:
        return float("nan")  # outside every range


def _switch(raw: str) -> bool:
    if raw.lower() not in YES + NO:
        raise ValueError("Use true or false")
    return raw.lower() in YES


def _share(raw: str) -> float:
    value = _float(raw.removesuffix("%"))
    share = value / 100 if raw.endswith("%") or value >= 1 else value
    if not 0 <= share < 1:
        raise ValueError("Use a percentage below 100, such as 5%")
    return share


def _clock(raw: str) -> time:
    match = re.fullmatch(r"(\d\d?)(?:[:.：]([0-5]\d)(?::([0-5]\d))?)? ?(am|pm)?", raw.lower())
    if match:
        hour, minute, second = (int(part or 0) for part in match.group(1, 2, 3))
        if match[4] and 1 <= hour <= 12:
            return time(hour % 12 + 12 * (match[4] == "pm"), minute, second)
        if match[2] and not match[4] and hour < 24:
            return time(hour, minute, second)
    raise ValueError("Use a time of day, such as 07:00")


def _command(raw: str) -> tuple[str, ...]:
    try:
        program, *arguments = shlex.split(raw)
    except ValueError:
        raise ValueError("Name a program and its arguments, and close every quote") from None
    return (os.path.expanduser(program), *arguments)  # noqa: PTH111 (Path drops a leading "./")


def _tools(raw: str) -> tuple[str, ...]:
    """Split at commas and spaces outside parentheses: `Bash(git add *)` is one rule."""
    depths = list(accumulate((char == "(") - (char == ")") for char in raw))
    if depths and (depths[-1] or min(depths) < 0):
        raise ValueError("Pair up the parentheses, as in Read,Edit,Bash(make *)")
    marked = "".join(
        "\0" if not depth and (char in ",，" or char.isspace()) else char
        for char, depth in zip(raw, depths, strict=True)
    )
    return _split(marked, "\0")


def _sandbox(raw: str) -> bool:
    if raw.lower() in ("docker", "e2b"):
        raise Unsupported(
            "That provider is not supported. Use native (plain --sandbox), "
            "or run Ralph as a whole inside a container, as docs/safety.md shows"
        )
    if raw.lower() not in ("native", "none", *YES, *NO):
        raise ValueError("Use native or none")
    return raw.lower() in ("native", *YES)


def _split(raw: str, separator: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(str.strip, re.split(separator, raw)))))


SWITCH = Kind("", _switch)
SWITCH_OR_AUTO = Kind("", lambda raw: None if raw.lower() == "auto" else _switch(raw))
MINUTES = number("MINUTES", 0.001, 10_080)
SHARE = Kind("PERCENT", _share)
CLOCK = Kind("HH:MM", _clock)
COMMAND = Kind("COMMAND", _command)
TOOLS = Kind("LIST", _tools)
SANDBOX = Kind("[native|none]", _sandbox)
HEADINGS = Kind("LIST", lambda raw: _split(raw, "[,，\n]"))
HOSTS = Kind("LIST", lambda raw: _split(raw, r"[,，\s]"))
URLS = Kind("LIST", urls, secret=True)
