"""Edits to prd.json that leave the rest of the file as it is."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import count

from msgspec import Struct

from ralph_supervisor.files import BOM
from ralph_supervisor.plans.model import Draft, Mark, Plan
from ralph_supervisor.plans.prd import json_text, stories
from ralph_supervisor.plans.prd.json_text import Span, cut, spliced, with_member

_NOT_CARRIED = ("id", "passes", "complete", "status", "blocked")


class _File(Struct, frozen=True):
    text: str
    opener: int  # of the list of stories
    spans: dict[str, Span]  # by key, in file order

    def story(self, key: str) -> str:
        return cut(self.text, self.spans[key])


def with_marks(plan: Plan, keys: Collection[str], mark: Mark) -> str:
    file = _file(plan)
    marked = {key: _marked(file.story(key), mark) for key in file.spans if key in keys}
    return spliced(file.text, _replacing(file, marked))


def with_restored(plan: Plan, previous: Plan, keys: Collection[str]) -> Draft:
    """Also brings back what the stories depend on, without which the file would be unreadable."""
    file, source = _file(plan), _file(previous)
    needs = {task.key: task.depends_on for task in previous.tasks}
    missing: set[str] = set()
    waiting = list(keys)
    while waiting:
        key = waiting.pop()
        if key not in file.spans and key not in missing:
            missing.add(key)
            waiting += needs[key]
    ids = _ids(plan, previous, missing)
    added = {key: _renamed(source.story(key), ids) for key in missing}
    return _rebuilt(file, {}, source, added)


def with_edits(plan: Plan, base: Plan, edited: Plan) -> Draft:
    file, before, after = _file(plan), _file(base), _file(edited)
    present = {(task.key, task.title) for task in plan.tasks}
    fresh = {
        task.key
        for task in edited.tasks
        if task.key not in before.spans and (task.key, task.title) not in present
    }
    ids = _ids(plan, edited, fresh)
    changed = {
        key: _carried(file.story(key), before.story(key), _renamed(after.story(key), ids))
        for key in after.spans.keys() & before.spans.keys() & file.spans.keys()
        if before.story(key) != after.story(key)
    }
    return _rebuilt(file, changed, after, {key: _renamed(after.story(key), ids) for key in fresh})


def _file(plan: Plan) -> _File:
    document = json.loads(plan.text.removeprefix(BOM))
    opener = json_text.skip_gap(plan.text, 0)
    if isinstance(document, dict) and (name := stories.list_name(document)):
        document, opener = document[name], json_text.members(plan.text, opener)[name].value.start
    tasks = dict(zip(stories.work_order(document), plan.tasks, strict=True))
    spans = enumerate(json_text.items(plan.text, opener))
    return _File(plan.text, opener, {tasks[place].key: span for place, span in spans})


def _marked(text: str, mark: Mark) -> str:
    for name, value in _flags(json.loads(text), mark).items():
        text = _with_value(text, name, value)
    return text


def _flags(story: stories.Story, mark: Mark) -> dict[str, object]:
    """The fewest changes that give the story this mark, by the flags that it already uses."""
    status, flags = stories.status_of(story), dict[str, object]()
    if stories.mark_of(story) == mark:
        return flags
    if mark == Mark.DONE:
        flag = next((name for name in ("passes", "complete", "status") if name in story), "passes")
        return {flag: "done" if flag == "status" else True}
    for name in ("passes" if "passes" in story else "complete", "blocked"):
        if story.get(name) is True:
            flags[name] = False
    if status == "blocked" or (status in stories.DONE_WORDS and "passes" not in story):
        flags["status"] = "pending"
    return flags if mark == Mark.OPEN else flags | {"blocked": True}


def _carried(text: str, before: str, after: str) -> str:
    old, new = json.loads(before), json.loads(after)
    for name, member in json_text.members(after).items():
        if name not in _NOT_CARRIED and old.get(name) != new[name]:
            text = with_member(text, name, cut(after, member.value))
    return text


def _ids(plan: Plan, source: Plan, added: Collection[str]) -> dict[str, str]:
    """Ids of `source` that are different in `plan`: changed, removed, or used by another story."""
    current = {task.key: task.id for task in plan.tasks}
    taken = {task.id for task in (*plan.tasks, *source.tasks)}
    in_use = set(current.values())
    ids = {}
    for task in source.tasks:
        if task.key not in added:
            ids[task.id] = current.get(task.key, task.id)
        elif task.id in in_use:
            ids[task.id] = next(new for n in count(2) if (new := f"{task.id}-{n}") not in taken)
    return {old: new for old, new in ids.items() if old and old != new}


def _renamed(text: str, ids: Mapping[str, str]) -> str:
    story = json.loads(text)
    if new := ids.get(stories.id_of(story)):
        text = _with_value(text, "id", new)
    for name in stories.DEPENDENCIES:
        needs = stories.texts(story.get(name))
        if any(need in ids for need in needs):
            text = _with_value(text, name, [new for need in needs if (new := ids.get(need, need))])
    return text


def _with_value(text: str, name: str, value: object) -> str:
    return with_member(text, name, json.dumps(value, ensure_ascii=False))


def _replacing(file: _File, changed: Mapping[str, str]) -> list[json_text.Splice]:
    return [(file.spans[key].start, file.spans[key].end, text) for key, text in changed.items()]


def _rebuilt(
    file: _File, changed: Mapping[str, str], source: _File, added: Mapping[str, str]
) -> Draft:
    """Each added story goes after the nearest one that it follows in `source`."""
    following: dict[str | None, list[str | None]] = defaultdict(list)
    splices = _replacing(file, changed)
    anchor = None
    for key, span in source.spans.items():
        if key in added:
            text = json_text.margin(source.text, span.start) + added[key]
            if anchor is None:
                at, text = file.opener + 1, "," * bool(following[None]) + text
            else:
                at, text = file.spans[anchor].end, f",{text}"
            splices.append((at, at, text))
            following[anchor].append(None if key in file.spans else key)  # two may share an id
        elif key in file.spans:
            anchor = key
    if following[None] and file.spans:
        splices.append((file.opener + 1, file.opener + 1, ","))
    order = following[None] + [each for key in file.spans for each in (key, *following[key])]
    return Draft(spliced(file.text, splices), {at: key for at, key in enumerate(order) if key})
