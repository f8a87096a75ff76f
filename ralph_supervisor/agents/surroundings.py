"""What an agent reads from the folders above the user's repository, put above the checkout."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ralph_supervisor.agents.claude.config import config_folder, project_entry, read_json
from ralph_supervisor.files import write_text

_CLAUDES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_NOTES = (*_CLAUDES, "AGENTS.md", ".claude/AGENTS.md")
_SERVERS = ".mcp.json"
_CODE = r"(?s)```.*?```|`[^`\n]*`"  # in which an @ imports nothing


def carry_notes(top: Path, checkout: Path) -> None:
    """`top` is that of the user's repository. Replaces what an earlier start put there."""
    files = dict(_files(top, [each for each in top.parents[::-1] if each not in checkout.parents]))
    if checkout.name != ".claude":
        shutil.rmtree(checkout.parent / ".claude", ignore_errors=True)
    for name in {*_NOTES, _SERVERS, *files}:
        if (path := checkout.parent / name).is_relative_to(checkout):
            continue  # the repository itself has that name
        if files.get(name):
            write_text(path, files[name])
        else:
            path.unlink(missing_ok=True)


def _files(top: Path, above: list[Path]) -> Iterator[tuple[str, str]]:
    """`above` leaves out the folders that are above the checkout too, which are read anyway."""
    for name in _NOTES:
        yield name, "\n\n".join(filter(None, map(_text, _unless_global(f / name for f in above))))
    rules = [path for folder in above for path in _rules(folder)]
    if project_entry(top).flag("hasClaudeMdExternalIncludesApproved"):
        notes = [folder / name for folder in (*top.parents, top) for name in _CLAUDES]
        rules += _imported([*_unless_global(notes), *rules, *_rules(top)], top)
    for number, path in enumerate(rules):
        yield f".claude/rules/{number:03}-{path.stem}.md", _text(path)
    listed = (read_json(folder / _SERVERS).child("mcpServers").raw for folder in above)
    if servers := {name: server for each in listed for name, server in each.items()}:
        yield _SERVERS, json.dumps({"mcpServers": servers})


def _rules(folder: Path) -> list[Path]:
    walk = os.walk(folder / ".claude/rules", followlinks=True)
    found = (Path(inner, name) for inner, _, names in walk for name in names)
    return sorted(_unless_global(path for path in found if path.suffix == ".md"))


def _unless_global(paths: Iterable[Path]) -> list[Path]:
    """Claude Code reads those in its own folder wherever it runs."""
    return [path for path in paths if not path.is_relative_to(config_folder())]


def _imported(notes: list[Path], top: Path) -> list[Path]:
    """Files outside the repository that notes name with @. The user's consent is tied to `top`."""
    reached = list(notes)
    for note in reached:
        for name in re.findall(r"(?<!\S)@([\w~./][^\s#\0]*)", re.sub(_CODE, "", _text(note))):
            path = Path(os.path.realpath(note.parent / os.path.expanduser(name)))  # noqa: PTH111
            reached += [] if path in reached else [path]
    return [path for path in reached[len(notes) :] if not path.is_relative_to(top)]


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text("utf-8-sig", "replace") if path.is_file() else ""
    return ""
