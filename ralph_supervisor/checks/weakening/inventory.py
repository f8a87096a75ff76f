"""The tests in a source file, read without parsing it, so that broken code reads too."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate

from msgspec import Struct

from ralph_supervisor.checks.weakening.languages import Language, language_of_tests

_WORD = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\x00-\x7f]"
_ASSERTION = r"(?i:assert|expect|should)\w*|\.to[A-Z]\w*|\bt\.\w+|\btesting\.T"
_RETURNS_AT_ONCE = re.compile(r'.*[:{] *\n\s*(?:" *"\s*)?return(?: None)?;? *\n')
_KEYWORDS = frozenset(
    re.findall(r"\w+", "self pass true return async await function const let var t none done test")
)


class Test(Struct, frozen=True):
    path: str
    name: str
    words: frozenset[str]  # of its body, without those that every test has
    skipped: bool = False  # also by its class, suite or file
    may_be_skipped: bool = False
    is_suite: bool = False  # it holds other tests, which answer for it


def tests_in(path: str, text: str) -> list[Test]:
    language = language_of_tests(path)
    return list(_Source(text, language).tests(path)) if language and text else []


class _Source:
    """Blocks are told by indentation, as people write all these languages."""

    def __init__(self, text: str, language: Language) -> None:
        self._language = language
        lexeme = re.compile(f"(?P<comment>{language.comment})|{language.string}", re.DOTALL)
        # Both keep every position: one lacks the comments, the other the strings' contents too.
        self._text = lexeme.sub(lambda m: " " * len(m[0]) if m["comment"] else m[0], text)
        self._code = lexeme.sub(
            lambda m: " " * len(m[0]) if m["comment"] else f'"{" " * (len(m[0]) - 2)}"', text
        )
        self._lines = self._code.split("\n")
        self._starts = [0, *accumulate(len(line) + 1 for line in self._lines)]
        self._ends = _block_ends(self._code.expandtabs(4).split("\n"))

    def tests(self, path: str) -> Iterator[Test]:
        places = [found.end() for found in re.finditer(self._language.test, self._code, re.M)]
        skipped = self._marked(self._language.skip, places)
        may_be = self._marked(self._language.skip_if, places) | skipped
        for index, place in enumerate(places):
            following = places[index + 1] if index + 1 < len(places) else self._starts[-1]
            end = self._block(place)[1]
            is_suite = following < end and "\n" in self._code[place:following]
            end = min(end, following)
            name = re.match(r'\w+|" *"|', self._code[place:end])
            body = place + (name.end() if name else 0)
            title = self._text[place:body].strip("\"'`") or "a table of cases"
            returns_at_once = _RETURNS_AT_ONCE.match(self._code, body, end)
            words = words_of("" if returns_at_once else self._text[body:end])
            yield Test(path, title, words, index in skipped, index in may_be, is_suite)
        if not places and not path.endswith(".rs") and re.search(r"(?m)^assert\b", self._code):
            yield Test(path, "its assertions", words_of(self._text))

    def _marked(self, marker: str, places: list[int]) -> set[int]:
        """A marker is for the tests in its block, or the test it stands in, or else the file."""
        marked: set[int] = set()
        for found in re.finditer(marker, self._code, re.M):
            start, end = self._block(found.start())
            first, last = bisect_left(places, start), bisect_left(places, end)
            if first < last:
                marked.update(range(first, last))
            elif first and self._block(places[first - 1])[1] > start:
                marked.add(first - 1)
            elif re.match(r"(pytestmark|pytest\.|raise|__test__|//|#!)", self._code[start:end]):
                return set(range(len(places)))
            else:
                marked.update(self._under_set_up(start, places))
        return marked

    def _under_set_up(self, start: int, places: list[int]) -> range:
        """The tests of the class or suite, if this place is in its body or in what sets it up."""
        line = bisect_right(self._starts, start) - 1
        for above in range(line, max(-1, line - 50), -1):
            text = self._lines[above]
            if self._ends[above] > line and re.match(r"\s*(class |describe\b|if |try:)", text):
                if text.lstrip().startswith(("class", "describe")):
                    first, last = self._starts[above], self._starts[self._ends[above]]
                    return range(bisect_left(places, first), bisect_left(places, last))
                if not text[0].isspace():
                    return range(len(places))
        return range(0)

    def _block(self, position: int) -> tuple[int, int]:
        line = bisect_right(self._starts, position) - 1
        return self._starts[line], self._starts[self._ends[line]]


def _block_ends(lines: list[str]) -> list[int]:
    """For each line, the first after its block. A decorator's block takes in what it decorates."""
    ends = [len(lines)] * len(lines)
    unclosed: list[tuple[int, int]] = []
    for number, line in enumerate(lines):
        code = line.lstrip()
        depth = len(line) - len(code)
        if code and code[0] not in ")]{":
            while unclosed and unclosed[-1][0] >= depth:
                ends[unclosed.pop()[1]] = number
        unclosed.append((depth if code else len(line) + 1000, number))
    for number in reversed(range(len(lines))):
        if lines[number].lstrip().startswith(("@", "#[")) and ends[number] < len(lines):
            is_whole = re.search(r"\b(fn|mod) ", lines[number])
            ends[number] = ends[number] if is_whole else ends[ends[number]]
    return ends


def words_of(body: str) -> frozenset[str]:
    words = re.findall(_WORD, re.sub(_ASSERTION, " ", body))
    return frozenset(map(str.lower, words)) - _KEYWORDS
