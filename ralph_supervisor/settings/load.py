"""The settings in force: a flag, else the environment, else .ralphrc, else the default."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from ralph_supervisor.errors import RalphError
from ralph_supervisor.files import read_text
from ralph_supervisor.masking import MASK, Mask
from ralph_supervisor.settings import kinds, ralphrc, unsupported
from ralph_supervisor.settings.table import Row, Settings, table
from ralph_supervisor.text import one_line

Source = Literal["flag", "environment", ".ralphrc", "default"]


class Loaded(Struct, frozen=True):
    settings: Settings
    sources: dict[str, Source]  # by field
    ralphrc: dict[str, str]  # the file's strings, as a shell assigns them in an empty environment
    warnings: tuple[str, ...]
    mask: Mask  # knows the secrets of the environment, the file and the settings


class _Given(Struct, frozen=True):
    raw: str
    source: Source
    place: str


def load(
    root: Path, flags: Mapping[str, str], environment: Mapping[str, str], only_to_show: bool = False
) -> Loaded:
    path = root / ".ralphrc"
    text = read_text(path) if path.exists() else ""
    written = _strings(ralphrc.parse(text, path, {}))
    # Settings see the real environment, for CLAUDE_CODE_CMD="$HOME/bin/claude".
    assigned = ralphrc.parse(text, path, environment)
    warnings = tuple(unsupported.warnings(_strings(assigned), environment))
    values: dict[str, Any] = {}
    sources: dict[str, Source] = {}
    for field, row in table().items():
        given = next(_candidates(row, flags.get(field), environment, assigned, path), None)
        sources[field] = given.source if given else "default"
        try:
            values |= {field: _parsed(row, given)} if given else {}
        except RalphError as error:
            if (
                not (only_to_show and isinstance(error.__cause__, kinds.Unsupported))
                or field in flags
            ):
                raise
            warnings += (f"A run would be refused: {error}",)
    settings = Settings(**values)
    warnings += tuple(unsupported.for_another_agent(settings, flags))
    urls = (*settings.notify_urls, *kinds.urls(written.get("NOTIFY_URLS", "")))
    mask = Mask({**written, **environment}, (url for url in urls if "://" in url))
    return Loaded(settings, sources, written, warnings, mask)


def _strings(assigned: Mapping[str, ralphrc.Assignment]) -> dict[str, str]:
    return {key: assignment.value for key, assignment in assigned.items()}


def _candidates(
    row: Row,
    flag: str | None,
    environment: Mapping[str, str],
    assigned: Mapping[str, ralphrc.Assignment],
    path: Path,
) -> Iterator[_Given]:
    """Strongest first. As in `${KEY:-default}`, an empty variable is one that is not set."""
    if flag is not None:
        yield _Given(flag, "flag", row.flags.rpartition(" ")[2] or row.name)
    for key in row.keys.split():
        # Claude Code exports its own effort to the commands that it runs, such as Ralph.
        is_inherited = key == "CLAUDE_EFFORT" and "CLAUDECODE" in environment
        if environment.get(key, "").strip() and not is_inherited:
            yield _Given(environment[key], "environment", f"{key} in the environment")
    for key in row.keys.split():
        if (entry := assigned.get(key)) and entry.value.strip():
            yield _Given(entry.value, ".ralphrc", f"{path}:{entry.line}: {key}")


def _parsed(row: Row, given: _Given) -> object:
    try:
        if given.raw != given.raw.encode(errors="replace").decode():
            raise ValueError("Use UTF-8 text")
        return row.kind.parse(given.raw.strip())
    except ValueError as advice:
        shown = MASK if row.kind.secret else repr(one_line(given.raw, 60))
        code = 2 if given.source == "flag" else 1
        raise RalphError(f"{given.place} is {shown}. {advice}.", code) from advice
