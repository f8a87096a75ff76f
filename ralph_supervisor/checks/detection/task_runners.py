"""A justfile or a Taskfile, written as the Makefile that would run the same commands."""

import re
from functools import lru_cache
from typing import Any


def from_justfile(text: str) -> str:
    """A recipe that needs an argument is left out: Ralph would not know what to give it."""
    lines = []
    for line in text.replace("\\\n", " ").split("\n"):
        line = re.sub(r"\{\{ *([\w-]+) *\}\}", r"$(\1)", line)
        if line[:1].isspace():
            lines.append(f"\t{line.strip()}")
        elif recipe := re.match(r"@?([\w-]+)((?:[^:'\"#]|'[^']*'|\"[^\"]*\")*):(?!=)(.*)", line):
            parameters = re.sub(r"'[^']*'|\"[^\"]*\"", "", recipe[2]).split()
            is_usable = all(each[0] == "*" or "=" in each for each in parameters)
            needs = re.sub(r"\(([\w-]+)[^)]*\)|&&", r"\1", recipe[3])
            lines.append(f"{recipe[1] if is_usable else '.unusable'}: {needs}")
        elif ":=" in line:
            lines.append(line)
    return "\n".join(lines)


@lru_cache(maxsize=16)
def from_taskfile(text: str) -> str:
    if not text:
        return ""
    import yaml  # slow to load, and few projects have a Taskfile

    try:
        tasks = yaml.load(text, yaml.BaseLoader)["tasks"].items()
        return "".join(_rule(name, task) for name, task in tasks)
    except (yaml.YAMLError, LookupError, TypeError, AttributeError, RecursionError):
        return ""  # Task will say what is wrong


def _rule(name: str, task: Any) -> str:
    fields: dict[str, Any] = task if isinstance(task, dict) else {"cmds": task}
    needs = [need if isinstance(need, dict) else {"task": need} for need in fields.get("deps", [])]
    own = fields.get("cmds") or fields.get("cmd", [])
    lines = [_command(each) for each in (*needs, *(own if isinstance(own, list) else [own]))]
    lines += ["task --watch"] * (fields.get("watch") == "true")
    start = f"cd {fields['dir']} && " if "dir" in fields else ""
    recipe = "".join(f"\t{start}{line}\n" for line in "\n".join(lines).splitlines())
    return f"{as_target(name)}:\n{recipe}"


def _command(entry: object) -> str:
    if not isinstance(entry, dict):
        return str(entry)
    return f"task {entry['task']}" if "task" in entry else str(entry.get("cmd", ""))


def as_target(name: str) -> str:
    """Task's names may hold a colon, and make's may not."""
    return name.replace(":", "/")
