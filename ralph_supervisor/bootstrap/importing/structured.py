"""The tasks that a JSON or YAML document lists, at any depth."""

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import yaml
from msgspec.structs import replace

from ralph_supervisor.bootstrap.importing.documents import Document
from ralph_supervisor.errors import RalphError
from ralph_supervisor.files import MAX_TEXT_BYTES
from ralph_supervisor.plans.model import Mark, Plan
from ralph_supervisor.plans.prd import stories
from ralph_supervisor.text import one_line

SUFFIXES = (".json", ".yaml", ".yml")
_TASK_LISTS = {"userstories", "stories", "tasks", "todo", "todos", "issues", "backlog"}
_TITLES = ("title", "name", "task", "story", "summary", "description")
_DONE_FLAGS = ("complete", "completed", "done", "checked")
_DROPPED = ("cancelled", "canceled", "wontfix")
# The fields that a plan's story has, by how they read without case and punctuation.
_STORY_FIELDS = {
    "acceptancecriteria": "acceptanceCriteria",
    "dependson": "dependsOn",
    **{name: name for name in ("id", "description", "verify", "dependencies", "priority")},
    **{name: name for name in ("passes", "status", "blocked")},
}


def structured_plan(document: Document) -> Plan:
    try:
        data = _json(document) if document.path.suffix.lower() == ".json" else _yaml(document)
        found = [_story(item) for item in _items(data, "features") if item]
        branch = data.get("branchName") if isinstance(data, dict) else None
        text = json.dumps({"branchName": branch, "userStories": found}, default=str)
    except RecursionError:
        raise RalphError(
            f"{document.path}: nests too deeply, or in a circle. Flatten it."
        ) from None
    plan = stories.parse(text, str(document.path))
    cancelled = {str(at) for at, story in enumerate(found) if stories.status_of(story) in _DROPPED}
    tasks = (replace(t, mark=Mark.CANCELLED) if t.key in cancelled else t for t in plan.tasks)
    return replace(plan, tasks=tuple(tasks))


def _json(document: Document) -> object:
    try:
        return json.loads(document.original, parse_int=str, parse_float=str)
    except json.JSONDecodeError as error:
        raise _invalid(document, "JSON", error.lineno, error.msg) from None


class _Loader(yaml.SafeLoader):
    """Keeps numbers and dates as they were typed: the id 1.10 is not 1.1."""

    yaml_constructors = yaml.SafeLoader.yaml_constructors | {
        f"tag:yaml.org,2002:{tag}": yaml.SafeLoader.construct_yaml_str
        for tag in ("int", "float", "timestamp", "binary")
    }


def _yaml(document: Document) -> object:
    try:
        loader = _Loader(document.text)
        nodes = [loader.get_node() for _ in iter(loader.check_node, False)]
        if sum(map(_expanded_size, nodes)) > MAX_TEXT_BYTES:
            raise RalphError(
                f"{document.path}: expands past the limit of 10 MB. Use fewer aliases."
            )
        parts = [loader.construct_document(node) for node in nodes if node]
    except (yaml.YAMLError, KeyError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error)
        raise _invalid(document, "YAML", mark.line + 1 if mark else 1, problem) from None
    return parts[0] if len(parts) == 1 else parts


@cache  # An alias is the same node again.
def _expanded_size(node: yaml.Node) -> int:
    if isinstance(node, yaml.ScalarNode):
        return len(node.value) + 1
    is_mapping = isinstance(node, yaml.MappingNode)
    children = [each for pair in node.value for each in pair] if is_mapping else node.value
    return 1 + sum(_expanded_size(child) for child in children)


def _invalid(document: Document, kind: str, line: int, problem: str) -> RalphError:
    return RalphError(
        f"{document.path}: line {line} is not valid {kind} ({one_line(problem)}). Correct it."
    )


def _items(value: object, name: str) -> Iterator[object]:
    """A feature is a task, unless there are tasks in it or beside it."""
    if isinstance(value, list):
        for item in value:
            inner = [] if name in _TASK_LISTS else list(_items(item, ""))
            yield from inner or ([item] if name in (*_TASK_LISTS, "features") else [])
    elif isinstance(value, dict):
        names = {_folded(key) for key, inner in value.items() if inner}
        if name in _TASK_LISTS and all(isinstance(inner, dict) for inner in value.values()):
            yield from ({"id": key} | story for key, story in value.items())
            return
        for key, inner in value.items():
            is_beside_tasks = _folded(key) == "features" and names & _TASK_LISTS
            inherited = name if name in _TASK_LISTS else _folded(key)
            yield from _items(inner, "" if is_beside_tasks else inherited)


def _story(item: object) -> stories.Story:
    """In the fields that a plan has; whatever else the item says goes to its description."""
    if not isinstance(item, dict):
        return {"title": _text(item)}
    fields = {_folded(key): value for key, value in item.items() if value not in (None, "", [])}
    title = next((name for name in _TITLES if name in fields), "")
    known = fields.keys() & _STORY_FIELDS.keys() - {title}
    story = {_STORY_FIELDS[name]: fields[name] for name in known}
    if fields.get("status") == "closed" or any(fields.get(flag) is True for flag in _DONE_FLAGS):
        story.setdefault("passes", True)
    others = fields.keys() - {title, *_STORY_FIELDS, *_DONE_FLAGS}
    notes = [f"{key}: {_text(value)}" for key, value in item.items() if _folded(key) in others]
    description = [*stories.texts(story.get("description")), *notes]
    first = _text(fields[title]) if title else "".join(description[:1])
    return story | {"title": first, "description": description}


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _folded(key: object) -> str:
    return re.sub(r"[\W_]", "", str(key).lower())
