"""Edits to prd.json that leave the rest of the file as it is."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import count

from msgspec import Struct

from ralph_supervisor.plans.model import Addition, Draft, Mark, Plan
from ralph_supervisor.plans.prd import json_text, stories
from ralph_supervisor.plans.prd.json_text import Span, cut, spliced, with_member
from ralph_supervisor.text import BOM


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


def additions(base: Plan, edited: Plan, with_verify: bool = False) -> Iterator[Addition]:
    """The stories that `edited` has gained, and its new notes."""
    before, after, last = _file(base), _file(edited), None
    titles = {task.key: task.title for task in edited.tasks}
    for key, span in after.spans.items():
        text = after.story(key)
        if key not in before.spans:
            story = text if with_verify else json_text.without_member(text, "verify")
            yield Addition(json_text.margin(after.text, span.start) + story, last, titles[key])
            continue
        last, old = key, _notes(before.story(key))
        lines = _notes(text).removeprefix(old).strip().split("\n")
        if gained := "\n".join(line for line in lines if line not in old):
            yield Addition(gained, key)


def missing(plan: Plan, added: Sequence[Addition]) -> Iterator[Addition]:
    """Leaves out each story whose title is there already."""
    titles = {task.title for task in plan.tasks}
    for each in added:
        if not each.title or each.title not in titles:
            titles.add(each.title)
            yield each


def with_additions(plan: Plan, added: Sequence[Addition]) -> Draft:
    file, notes = _file(plan), dict[str, str]()
    for each in added:
        if not each.title and (key := each.after) and key in file.spans:
            notes[key] = _with_note(notes.get(key) or file.story(key), each.text)
    new = [each for each in added if each.title]
    ids, splices = _free_ids(plan, new), _replacing(file, notes)
    following: Counter[str | None] = Counter()
    for each in new:
        story = each.text.lstrip()
        text = each.text.removesuffix(story) + _renamed(story, ids)
        anchor = each.after if each.after is None or each.after in file.spans else _last(file)
        if anchor is None:
            at, text = file.opener + 1, "," * bool(following[None]) + text
        else:
            at, text = file.spans[anchor].end, f",{text}"
        splices.append((at, at, text))
        following[anchor] += 1
    if following[None] and file.spans:
        splices.append((file.opener + 1, file.opener + 1, ","))
    order = [each for key in (None, *file.spans) for each in (key, *[None] * following[key])][1:]
    return Draft(spliced(file.text, splices), {at: key for at, key in enumerate(order) if key})


def _notes(story: str) -> str:
    return "\n".join(stories.texts(json.loads(story).get("notes")))


def _with_note(story: str, note: str) -> str:
    """After the notes that it has, which may be the user's."""
    if note in _notes(story):
        return story
    old, new = json.loads(story).get("notes"), json.dumps(note, ensure_ascii=False)
    if old in (None, ""):
        return with_member(story, "notes", new)
    value = cut(story, json_text.members(story)["notes"].value)
    if isinstance(old, str):
        return with_member(story, "notes", f"{value[:-1]}\\n{new[1:]}")
    items = value[:-1] if isinstance(old, list) else f"[{value}"
    body = items.rstrip()
    return with_member(story, "notes", f"{body}{', ' * (old != [])}{new}{items[len(body) :]}]")


def _last(file: _File) -> str | None:
    return next(reversed(file.spans), None)


def _file(plan: Plan) -> _File:
    names, document = stories.list_in(json.loads(plan.text.removeprefix(BOM)))
    opener = json_text.skip_gap(plan.text, 0)
    for name in names:
        opener = json_text.members(plan.text, opener)[name].value.start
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


def _free_ids(plan: Plan, new: Sequence[Addition]) -> dict[str, str]:
    """Other ids for the new stories whose own are in use."""
    in_use = {task.id for task in plan.tasks} - {""}
    wanted = {stories.id_of(json.loads(each.text)) for each in new}
    return {
        old: next(free for n in count(2) if (free := f"{old}-{n}") not in in_use | wanted)
        for old in wanted & in_use
    }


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
