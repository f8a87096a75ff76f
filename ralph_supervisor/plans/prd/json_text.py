"""Changing valid JSON text in place, so that the rest stays byte for byte."""

import json
import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

Splice = tuple[int, int, str]  # start, end, and what replaces the text between
_GAP = re.compile(r"[\s,:\ufeff]*")


class Span(Struct, frozen=True):
    start: int
    end: int


class Member(Struct, frozen=True):
    name: Span
    value: Span


def skip_gap(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    assert gap
    return gap.end()


def items(text: str, opener: int) -> Iterator[Span]:
    """The values of the array at `opener`; for an object, its names and values in turn."""
    decoder = json.JSONDecoder()
    start = skip_gap(text, opener + 1)
    while text[start] not in "]}":
        end = decoder.raw_decode(text, start)[1]
        yield Span(start, end)
        start = skip_gap(text, end)


def members(text: str, opener: int = 0) -> dict[str, Member]:
    spans = items(text, opener)
    return {
        json.loads(cut(text, name)): Member(name, value)
        for name, value in zip(spans, spans, strict=True)
    }


def cut(text: str, span: Span) -> str:
    return text[span.start : span.end]


def margin(text: str, at: int) -> str:
    """The white space before `at`."""
    start = at
    while text[start - 1].isspace():
        start -= 1
    return text[start:at]


def with_member(text: str, name: str, value: str) -> str:
    """The object `text` with this member set. A new one comes last, laid out like the others."""
    found = members(text)
    if member := found.get(name):
        return spliced(text, [(member.value.start, member.value.end, value)])
    if not found:
        return f"{{{json.dumps(name)}: {value}{text[1:]}"
    last = max(found.values(), key=lambda member: member.value.end)
    colon = text[last.name.end : last.value.start]
    space = margin(text, last.name.start) or colon.partition(":")[2]
    end = last.value.end
    return spliced(text, [(end, end, f",{space}{json.dumps(name)}{colon}{value}")])


def without_member(text: str, name: str) -> str:
    while member := members(text).get(name):  # JSON lets a name stand twice
        start, end = member.name.start, skip_gap(text, member.value.end)
        if text[end] == "}":  # the last one takes the comma before it along
            start, end = len(text[:start].rstrip().removesuffix(",")), member.value.end
        text = text[:start] + text[end:]
    return text


def spliced(text: str, splices: Iterable[Splice]) -> str:
    parts, at = [], 0
    for start, end, replacement in sorted(splices, key=lambda splice: splice[:2]):
        parts += [text[at:start], replacement]
        at = end
    return "".join(parts) + text[at:]
