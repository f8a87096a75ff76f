"""Bringing the flat layout and the file names with `@` up to date."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ralph_supervisor.bootstrap.changes import Changes
from ralph_supervisor.bootstrap.scaffold import NOTES, has_plan_or_prompt, ralphrc
from ralph_supervisor.errors import RalphError
from ralph_supervisor.files import read_text
from ralph_supervisor.project import PLANS, PROMPT, locate
from ralph_supervisor.store.lock import is_live

_PLAN = PLANS[0]
_STATE = (
    *(".call_count", ".token_count", ".last_reset", ".exit_signals", ".response_analysis"),
    *(".circuit_breaker_state", ".circuit_breaker_history", ".claude_session_id"),
    *(".ralph_session", ".ralph_session_history", ".loop_start_sha", ".last_output_length"),
    *("logs/ralph.log*", "logs/claude_output_*.log"),
)
# A project may have files of its own by these names. Ralph's are known by a field.
_STATE_BY_FIELD = {"status.json": b'"loop_count"', "progress.json": b'"elapsed_seconds"'}


def refuse_flat_layout(root: Path) -> None:
    if not has_plan_or_prompt(root) and (plan := _first(root, "@fix_plan.md", "fix_plan.md")):
        raise RalphError(f"{plan}: is in the old flat layout. Run `ralph-migrate` first.")


def migrate(root: Path) -> tuple[Changes, dict[str, str]]:
    """Also returns the new name of each file that moved."""
    if not root.is_dir():
        raise RalphError(f"{root}: is not a folder. Name the project's root.")
    if _is_running(root):
        raise RalphError(f"{root}: a run is going. End it with `ralph stop` first.")
    is_flat = _is_flat(root)
    documents = dict(_documents(root, is_flat))
    state = {name: f".ralph/{name}" for name in _state(root)} if is_flat else {}
    with Changes(root) as changes:
        for old, new in (documents | state).items():
            changes.keep_copy(root / old)
            if (root / old).is_symlink():  # A relative link would point nowhere after a move.
                changes.write(root / new, read_text(root / old))
                changes.retire(root / old)
            else:
                changes.move(root / old, root / new)
        if documents:
            _mend_references(changes, documents)
            changes.add(root / ".ralphrc", ralphrc(), 0o600)
    return changes, documents | state


def _is_running(root: Path) -> bool:
    with suppress(RalphError):  # outside git
        return is_live(locate(root, here=True))
    return False


def _is_flat(root: Path) -> bool:
    """Once .ralph/ has a prompt and a plan, files in the root are the project's own."""
    is_complete = _first(root, PROMPT) and _first(root, *PLANS)
    has_old_files = _first(root, "PROMPT.md", "@fix_plan.md", "fix_plan.md", "@AGENT.md")
    return bool(has_old_files and not is_complete)


def _documents(root: Path, is_flat: bool) -> Iterator[tuple[str, str]]:
    for new in (PROMPT, _PLAN, NOTES):
        name = Path(new).name
        in_root = [f"@{name}", name] if is_flat else []
        with_sign = [] if (root / new).exists() else [f".ralph/@{name}"]
        if old := _first(root, *in_root, *with_sign):
            yield str(old.relative_to(root)), new


def _state(root: Path) -> Iterator[str]:
    for pattern in _STATE:
        found = filter(Path.is_file, sorted(root.glob(pattern)))
        yield from (str(path.relative_to(root)) for path in found)
    for name, field in _STATE_BY_FIELD.items():
        if _first(root, name) and field in (root / name).read_bytes():
            yield name


def _mend_references(changes: Changes, moved: dict[str, str]) -> None:
    """The old names, alone or after ./ or .ralph/, but not as part of another path."""
    new_names = {Path(new).name: new for new in moved.values()}
    names = "|".join(map(re.escape, new_names))
    mention = re.compile(rf"(?<![\w/.@-])(?:\./)?@?(?:\.ralph/)?@?({names})(?!\w|\.\w)", re.ASCII)
    for name in (PROMPT, NOTES, ".ralphrc"):
        if path := _first(changes.root, name):
            changes.write(path, mention.sub(lambda found: new_names[found[1]], read_text(path)))


def _first(root: Path, *names: str) -> Path | None:
    return next((root / name for name in names if (root / name).is_file()), None)
