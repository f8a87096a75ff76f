"""Telling a task that was reworded or split from one that was deleted beside a new one.

In doubt it was deleted: a wrong match would credit one task with the work done on another.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from math import fsum

from ralph_supervisor.plans.model import Mark, Task

Terms = frozenset[str]

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# Compiled on first use: its ranges are slow to compile, and `ralph --status` needs none of this.
_WORDS = rf"([{_UNSPACED}]+)|0*([0-9]+)|([^\W\d_{_UNSPACED}]+)"
_ENDING = re.compile(r"(?<=...)(?:ation|ing|ies|ed|es|e|s|y)$")
_FILLER = "a an and are as at be by for from how in into is it its of on or out that the to up with"
_CHORES = (
    "add build check convert create do fix handle implement improve make new remove run set "
    "show support test turn update use work write 添加 增加 实现 支持 创建 修复 更新 编写 功能"
)
_NEGATION = (
    r"\b(?:no|not|never|without|cannot|dont|undo)\b|n['’]t\b|不要|不再|不用|无需|禁止|取消|删除|移除"
    r"|\b(?:stop|avoid|remov|delet|drop|disabl|revert)(?:e|es|s|p?ed|p?ing)?\b"
)
_CHORE_WEIGHT = 0.2
_LONGEST = 300  # of a title, where negations are looked for
_NEARBY = 3  # candidates on each side; bounds the work for each task


def terms(text: str) -> Terms:
    """Word stems, numbers and, for scripts written without spaces, pairs of characters."""
    found = []
    for run, number, word in re.findall(_WORDS, text.casefold()):
        if run:
            found += [run[at : at + 2] for at in range(max(1, len(run) - 1))]
        elif number or f" {word} " not in f" {_FILLER} ":
            found.append(number or _ENDING.sub("", word)[:8])
    return frozenset(found)


def opposed(one: str, other: str) -> bool:
    """Whether one title negates what they share. A remark after that, "(no change)", does not."""

    def negations(title: str) -> int:
        rests = (title[found.end() :] for found in re.finditer(_NEGATION, title, re.IGNORECASE))
        return sum(not terms(rest).isdisjoint(terms(one) & terms(other)) for rest in rests)

    return negations(one[:_LONGEST]) != negations(other[:_LONGEST])


def reworded(old: Sequence[Task], new: Sequence[Task], pairs: dict[int, int]) -> dict[int, int]:
    """`pairs` (old index to new index), with those added whose titles say much the same."""
    if len(pairs) == min(len(old), len(new)):
        return pairs
    olds, news = _by_title(old, pairs.keys()), _by_title(new, set(pairs.values()))
    found = dict(pairs)
    for _, before, after in sorted(_Comparison(old, new).candidates(pairs)):
        # Repeats of one title, reworded the same way, pair off in order.
        these, those = olds[old[before].title], news[new[after].title]
        while these and those:
            found[these.popleft()] = those.popleft()
    return found


def _by_title(tasks: Sequence[Task], paired: Collection[int]) -> dict[str, deque[int]]:
    groups: dict[str, deque[int]] = defaultdict(deque)
    for index, task in enumerate(tasks):
        if index not in paired:
            groups[task.title].append(index)
    return groups


class _Comparison:
    def __init__(self, old: Sequence[Task], new: Sequence[Task]) -> None:
        self._old, self._new = old, new
        self._terms = {title: terms(title) for title in {task.title for task in (*old, *new)}}
        # What many titles share ("Price dish ... on the menu") says little about any one.
        titles = {task.title for task in old}
        uses = Counter(term for title in titles for term in self._terms[title])
        self._chores = chores = terms(_CHORES)
        self._weights = {
            term: (_CHORE_WEIGHT if term in chores else 1) / max(1, uses[term])
            for each in self._terms.values()
            for term in each
        }
        self._telling = {term for term, count in uses.items() if count == 1} - chores

    def candidates(self, pairs: Mapping[int, int]) -> Iterator[tuple[float, int, int]]:
        """Each likely pair, as (minus its likeness, old index, new index)."""
        gaps = _gaps(len(self._new), {after: before for before, after in pairs.items()})
        holders = defaultdict(list)
        for after in sorted(after for gap in gaps.values() for after in gap):
            for term in self._terms[self._new[after].title]:
                holders[term].append(after)
        for anchor, run in _gaps(len(self._old), {before: before for before in pairs}).items():
            gap = gaps.get(anchor, [])
            for rank, before in enumerate(run):
                expected = pairs.get(anchor, -1) + 1 + rank
                in_place = _around(gap, expected)
                parts = in_place if len(gap) > len(run) else []
                for after in {*in_place, *self._sharing_a_rare_term(before, holders, expected)}:
                    if likeness := self._likeness(before, after, after in in_place, parts):
                        yield -likeness, before, after

    def _sharing_a_rare_term(
        self, before: int, holders: Mapping[str, list[int]], near: int
    ) -> list[int]:
        lists = (holders[term] for term in self._terms[self._old[before].title] if term in holders)
        rarest = sorted(lists, key=lambda indexes: (len(indexes), indexes[0]))[:2]
        return [after for indexes in rarest for after in _around(indexes, near)]

    def _likeness(self, before: int, after: int, in_place: bool, parts: list[int]) -> float:
        """0 for different tasks. `parts` are the new tasks that it may have been split into."""
        old, new = self._old[before], self._new[after]
        then, now = self._terms[old.title], self._terms[new.title]
        gist = then & self._telling or then
        if gist.isdisjoint(now) or (old.mark == Mark.DONE and new.mark != Mark.DONE):
            return 0
        if self._swaps_a_word(then, now) or opposed(old.title, new.title):
            return 0
        shared = self._weight(then & now)
        kept, familiar = shared / self._weight(then), shared / self._weight(now)
        alike = (
            kept >= 0.6  # added to, or lightly changed
            or (familiar >= 0.75 and kept >= 0.25)  # shortened
            or (in_place and kept + familiar >= 0.8)  # said another way
            or (after in parts and kept >= 0.2 and self._covered(then, parts) >= 0.6)  # split
        )
        # Of the parts of a split task, one that is ticked carries the work done on it.
        bonus = 0.1 * in_place + 0.2 * (after in parts and new.mark == Mark.DONE)
        return kept + familiar / 4 + bonus if alike else 0

    def _swaps_a_word(self, then: Terms, now: Terms) -> bool:
        """As "login page" to "logout page" does. A typo or an abbreviation is the same word."""
        if len(then - now) != 1 or len(now - then) != 1 or (then ^ now) & self._chores:
            return False
        short, long = sorted(then ^ now, key=len)
        return short.isdigit() or short[0] != long[0] or not Counter(short) <= Counter(long)

    def _covered(self, then: Terms, parts: list[int]) -> float:
        now = Terms().union(*(self._terms[self._new[part].title] for part in parts))
        return self._weight(then & now) / self._weight(then)

    def _weight(self, some: Terms) -> float:
        return fsum(map(self._weights.__getitem__, some))


def _gaps(length: int, anchors: Mapping[int, int]) -> dict[int, list[int]]:
    """The indexes without a partner, by the old index of the nearest paired task above."""
    gaps, anchor = defaultdict(list), -1
    for index in range(length):
        if index in anchors:
            anchor = anchors[index]
        else:
            gaps[anchor].append(index)
    return gaps


def _around(indexes: list[int], near: int) -> list[int]:
    middle = bisect_left(indexes, near)
    return indexes[max(0, middle - _NEARBY) : middle + _NEARBY + 1]
