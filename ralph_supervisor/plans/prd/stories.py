"""prd.json as a plan."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from functools import reduce
from math import inf
from operator import getitem
from typing import Any

from ralph_supervisor.errors import RalphError
from ralph_supervisor.plans.model import Mark, Plan, Task, all_of
from ralph_supervisor.text import BOM, listed, one_line, plain

Story = dict[str, Any]

DONE_WORDS = ("done", "complete", "completed")
DEPENDENCIES = ("dependsOn", "dependencies")
_LISTS = ("userStories", "stories", "tasks", "features")
_PRIORITIES = {"critical": 0, "high": 1, "medium": 2, "low": 3}


def parse(text: str, path: str) -> Plan:
    """Each task's key is its place."""
    document = _decoded(text, path)
    stories = _stories(document, path)
    places = {id_of(story): str(place) for place, story in enumerate(stories)}
    tasks = tuple(_task(place, stories[place], places, path) for place in work_order(stories))
    branch = document.get("branchName") if isinstance(document, dict) else None
    return Plan("prd", text, tasks, _text(branch), tuple(_unread(document, stories)))


def list_in(document: Any) -> tuple[tuple[str, ...], Any]:
    """The keys that lead to the list of stories, and what is there."""
    keys = next(iter(_lists(document)), ())
    return keys, reduce(getitem, keys, document)


def work_order(stories: list[Story]) -> list[int]:
    return sorted(range(len(stories)), key=lambda place: _rank(stories[place].get("priority")))


def id_of(story: Story) -> str:
    return _line(story.get("id"))


def status_of(story: Story) -> str:
    return _text(story.get("status")).lower()


def mark_of(story: Story) -> Mark:
    by_other_flags = story.get("complete") is True or status_of(story) in DONE_WORDS
    if story.get("passes", by_other_flags) is True:
        return Mark.DONE
    blocked = story.get("blocked") is True or status_of(story) == "blocked"
    return Mark.BLOCKED if blocked else Mark.OPEN


def texts(value: object) -> list[str]:
    """People write one string where a list is usual, and objects where strings are."""
    items = value if isinstance(value, list) else [value]
    return [text for item in items if (text := _text(item) or _flattened(item))]


def _lists(document: object, with_tags: bool = True) -> list[tuple[str, ...]]:
    """The top-level list, or else those one level down, where Task Master has one for each tag."""
    if not isinstance(document, dict):
        return []
    if names := [name for name in _LISTS if isinstance(document.get(name), list)]:
        return [(next((name for name in names if document[name]), names[0]),)]
    tags = document if with_tags else {}
    return [(tag, *keys) for tag in tags for keys in _lists(tags[tag], with_tags=False)]


def _unread(document: object, stories: list[Story]) -> Iterator[str]:
    for name, other in document.items() if isinstance(document, dict) else ():
        others = other if isinstance(other, list) and other is not stories else []
        if any(isinstance(each, dict) and each.get("passes") is False for each in others):
            yield one_line(name)


def _decoded(text: str, path: str) -> object:
    if not (start := text.removeprefix(BOM).lstrip()):
        raise RalphError(f'{path}: is empty. Put your stories in it, as {{"userStories": [...]}}.')
    if not start.startswith(("{", "[")) and re.search(r"(?m)^[ \t]*(```|~~~)", start):
        raise RalphError(f"{path}: is inside a Markdown fence. Remove all but the JSON itself.")
    try:
        return json.loads(text.removeprefix(BOM))
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at")
        raise RalphError(
            f"{path}: line {error.lineno} is not valid JSON ({cause} at column {error.colno}). "
            "Look there for a missing comma, quote or bracket, a comma too many, or a comment."
        ) from None
    except (RecursionError, ValueError):
        raise RalphError(f"{path}: has a value too deep or too long to read. Remove it.") from None


def _stories(document: object, path: str) -> list[Story]:
    if len(lists := _lists(document)) > 1:
        tags = listed([one_line(tag) for tag, _ in lists], 20)
        raise RalphError(
            f"{path}: has a list of tasks under each of several tags: {tags}. "
            "Copy the one to work on to a file of its own, and name that with --plan."
        )
    _, document = list_in(document)
    if not isinstance(document, list):
        raise RalphError(f'{path}: has no list of stories. Put them in a top-level "userStories".')
    for number, story in enumerate(document, 1):
        if not isinstance(story, dict):
            example = '{"id": "US-001", "title": "...", "passes": false}'
            raise RalphError(f"{path}: story {number} is not an object. Write it as {example}.")
    for story_id, uses in Counter(map(id_of, document)).items():
        if story_id and uses > 1:
            raise RalphError(
                f"{path}: {uses} stories have the id {one_line(story_id)}. Give each its own."
            )
    return document


def _task(place: int, story: Story, places: dict[str, str], path: str) -> Task:
    names = (_line(story.get(field)) for field in ("title", "description", "name", "id"))
    title = next(filter(None, names), f"Story {place + 1}")
    needs = [_line(need) for field in DEPENDENCIES for need in texts(story.get(field))]
    if unknown := [need for need in needs if need not in places]:
        raise RalphError(
            f"{path}: {one_line(id_of(story) or title)} depends on {one_line(unknown[0])}, "
            "which is no story's id. Correct or remove that dependency."
        )
    return Task(
        key=str(place),
        title=title,
        mark=mark_of(story),
        id=id_of(story),
        detail="\n".join(_detail(story, title)),
        criteria=tuple(texts(story.get("acceptanceCriteria") or story.get("acceptance_criteria"))),
        verify=all_of([_unquoted(command) for command in texts(story.get("verify"))]),
        depends_on=tuple(dict.fromkeys(places[need] for need in needs)),
    )


def _detail(story: Story, title: str) -> Iterator[str]:
    yield from (text for text in texts(story.get("description")) if text != title)
    yield from texts(story.get("details"))
    yield from (f"To test it: {how}" for how in texts(story.get("testStrategy")))
    yield from (f"- {part}" for part in texts(story.get("subtasks")))
    yield from (f"- {step}" for step in texts(story.get("steps")))
    yield from (f"Notes: {note}" for note in texts(story.get("notes")))


def _rank(priority: object) -> float:
    word = _text(priority).lower()
    number = re.fullmatch(r"p?(-?\d+(?:\.\d+)?)", word)
    return float(number[1]) if number else _PRIORITIES.get(word, inf)


def _unquoted(command: str) -> str:
    span = re.fullmatch("`([^`]+)`", command)
    return span[1] if span else command


def _text(value: object) -> str:
    return plain(str(value)).strip() if type(value) in (str, int, float) else ""


def _line(value: object) -> str:
    return " ".join(_text(value).split())


def _flattened(value: object) -> str:
    return ": ".join(filter(None, map(_text, value.values()))) if isinstance(value, dict) else ""
