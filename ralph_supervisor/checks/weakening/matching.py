"""Finding what became of each test, through moves, renames and edits."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from ralph_supervisor.checks.weakening.inventory import Test, words_of

_ALIKE = 0.6  # the share of words that two bodies must have in common
_ALIKE_NAMESAKE = 0.35
_RARE_WORDS = 5
_MOST_CANDIDATES = 40  # for each rare word, which keeps the time linear

_SURE_SIGNS: tuple[Callable[[Test], Hashable], ...] = (
    lambda test: test,
    lambda test: (test.path, test.name, test.words),
    lambda test: (test.name, test.words),
    lambda test: test.words or object(),
    lambda test: (test.path, test.name),
)


class Matching:
    def __init__(self, before: Sequence[Test], after: Sequence[Test]) -> None:
        self.pairs: list[tuple[Test, Test]] = []
        self.gone, self.new = list(before), list(after)
        for sign in _SURE_SIGNS:
            self._pair_by(sign)
        self._pair_alike()

    def _pair_by(self, sign: Callable[[Test], Hashable]) -> None:
        free = defaultdict(list)
        for test in reversed(self.new):
            free[sign(test)].append(test)
        gone = []
        for test in self.gone:
            if same := free.get(sign(test)):
                self.pairs.append((test, same.pop()))
            else:
                gone.append(test)
        self.gone, self.new = gone, [test for tests in free.values() for test in tests]

    def _pair_alike(self) -> None:
        holding = defaultdict(list)
        for index, test in enumerate(self.new):
            for word in (test.name, *test.words):
                holding[word].append(index)
        scored = []
        for place, test in enumerate(self.gone):
            known = (word for word in (test.name, *test.words) if word in holding)
            rare = sorted(known, key=lambda word: (len(holding[word]), word))[:_RARE_WORDS]
            for index in {i for word in rare for i in holding[word][:_MOST_CANDIDATES]}:
                if score := _likeness(test, self.new[index]):
                    scored.append((score, place, index))
        gone, new = dict(enumerate(self.gone)), dict(enumerate(self.new))
        for _, place, index in sorted(scored, reverse=True):
            if place in gone and index in new:
                self.pairs.append((gone.pop(place), new.pop(index)))
        self.gone, self.new = list(gone.values()), list(new.values())


def _likeness(old: Test, new: Test) -> float:
    """0 unless `new` may be `old`, edited or grown."""
    share = _share(old.words, new.words)
    grown = len(old.words & new.words) >= max(3, 0.9 * len(old.words))
    namesakes = old.name == new.name or _share(words_of(old.name), words_of(new.name)) >= 0.5
    return share if grown or share >= (_ALIKE_NAMESAKE if namesakes else _ALIKE) else 0


def _share(one: frozenset[str], other: frozenset[str]) -> float:
    return len(one & other) / (len(one | other) or 1)
