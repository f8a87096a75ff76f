"""Giving each task a key, and knowing it again in the next version of the plan."""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

from msgspec.structs import replace

from ralph_supervisor.plans.model import Mark, Plan, Task
from ralph_supervisor.plans.rewording import opposed, reworded, terms

Signature = Callable[["_Side", int], Hashable]


def with_keys(plan: Plan, kept: Mapping[str, str], retired: Iterable[Task] = ()) -> Plan:
    """Renames the keys by `kept`. Other tasks get new ones, unlike any of the `retired` tasks."""
    taken = {task.key for task in retired} | set(kept.values())
    uses: Counter[str] = Counter()
    keys = {}
    for task in plan.tasks:
        if not (key := kept.get(task.key)):
            key = stem = task.id or f"{zlib.crc32(task.title.encode()):08x}"
            while key in taken:
                uses[stem] += 1
                key = f"{stem}-{uses[stem] + 1}"
            taken.add(key)
        keys[task.key] = key
    return replace(plan, tasks=tuple(_renamed(task, keys) for task in plan.tasks))


def following(plan: Plan, previous: Plan) -> Plan:
    """`plan` with the keys that its tasks had in `previous`."""
    pairs = _Matcher(previous.tasks, plan.tasks).pairs()
    kept = {plan.tasks[new].key: previous.tasks[old].key for old, new in pairs.items()}
    return with_keys(plan, kept, previous.tasks)


def _renamed(task: Task, keys: Mapping[str, str]) -> Task:
    return replace(
        task,
        key=keys[task.key],
        parent=task.parent and keys[task.parent],
        depends_on=tuple(keys[key] for key in task.depends_on),
    )


class _Side:
    """One version's tasks, and which of them are still without a partner."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self.tasks = tasks
        self.single = dict.fromkeys(range(len(tasks)))
        self._titles = {task.key: task.title for task in tasks}

    def groups(self, signature: Signature) -> dict[Hashable, list[int]]:
        groups = defaultdict(list)
        for index in self.single:
            groups[signature(self, index)].append(index)
        return groups

    def name(self, index: int) -> Hashable:
        return self.tasks[index].name if 0 <= index < len(self.tasks) else None

    def place(self, index: int) -> Hashable:
        task = self.tasks[index]
        return task.name, task.heading, self._titles.get(task.parent or "")

    def is_done(self, index: int) -> bool:
        return self.tasks[index].mark == Mark.DONE


# Surest first. Tasks that share a signature pair off in order, if both versions have as many.
_SIGNATURES: tuple[Signature, ...] = (
    lambda side, index: (side.place(index), side.tasks[index].detail),
    _Side.place,
    lambda side, index: (side.name(index), side.tasks[index].heading),
    lambda side, index: (side.name(index), side.name(index - 1)),
    lambda side, index: (side.name(index), side.name(index + 1)),
)


class _Matcher:
    def __init__(self, old: Sequence[Task], new: Sequence[Task]) -> None:
        self._old, self._new = _Side(old), _Side(new)
        self._pairs: dict[int, int] = {}

    def pairs(self) -> dict[int, int]:
        for signature in _SIGNATURES:
            for old, new in self._groups(signature):
                if len(old) == len(new):
                    self._pair(old, new)
        self._pair_twins(_Side.name)
        self._pair_twins(lambda side, index: side.tasks[index].title)
        self._pair_twins(lambda side, index: side.tasks[index].id)
        self._pair_by_detail()
        self._pair_with_parts()
        return reworded(self._old.tasks, self._new.tasks, self._pairs)

    def _groups(self, signature: Signature) -> list[tuple[list[int], list[int]]]:
        old, new = self._old.groups(signature), self._new.groups(signature)
        return [(indexes, new[each]) for each, indexes in old.items() if each and each in new]

    def _pair(self, old: Sequence[int], new: Sequence[int]) -> None:
        for before, after in zip(old, new, strict=False):
            self._pairs[before] = after
            del self._old.single[before], self._new.single[after]

    def _pair_twins(self, signature: Signature) -> None:
        """Of tasks that look the same, done ones stay done, and a new tick is the first's."""
        for old, new in self._groups(signature):
            done = [index for index in old if self._old.is_done(index)]
            self._pair(done, [index for index in new if self._new.is_done(index)])
            old = sorted((each for each in old if each in self._old.single), key=self._old.is_done)
            new = [index for index in new if index in self._new.single]
            self._pair(old, sorted(new, key=self._new.is_done, reverse=True))

    def _pair_by_detail(self) -> None:
        """Under any title, a task is known by detail that no other task had."""
        if self._old.single and self._new.single:
            uses = Counter(map(_substance, self._old.tasks))
            for old, new in self._groups(lambda side, index: _substance(side.tasks[index])):
                substance = _substance(self._old.tasks[old[0]])
                if uses[substance] == 1 and len(substance) >= 4:
                    title = self._old.tasks[old[0]].title
                    self._pair(
                        old, [n for n in new if not opposed(title, self._new.tasks[n].title)]
                    )

    def _pair_with_parts(self) -> None:
        """A task that was split may live on as its parts' heading, or in their ids (US-2a)."""
        headings = {task.heading for task in self._old.tasks}

        def whole(side: _Side, index: int) -> str:
            task = side.tasks[index]
            if side is self._old:
                return task.id or ("" if task.title in headings else task.title)
            return re.sub(r"(?<=\d)(?:[.-]?[A-Za-z]|[.-]\d+)$", "", task.id) or task.heading

        self._pair_twins(whole)


def _substance(task: Task) -> frozenset[str]:
    text = " ".join((task.detail, *task.criteria))
    return terms(text.replace("[x]", "").replace("[X]", "")) if text else frozenset()
