"""Making an existing project a Ralph project."""

import asyncio
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from ralph_supervisor.bootstrap import scaffold, sources, telling
from ralph_supervisor.bootstrap.changes import Changes
from ralph_supervisor.bootstrap.importing.adding import Added, add_tasks
from ralph_supervisor.bootstrap.importing.specs import keep_document
from ralph_supervisor.bootstrap.migrate import refuse_flat_layout
from ralph_supervisor.bootstrap.scratch import scratch_folder
from ralph_supervisor.checks.detection.toolchain import Toolchain, detect, in_folder
from ralph_supervisor.checks.runner import run_check
from ralph_supervisor.core.checks import Check, CheckResult
from ralph_supervisor.errors import RalphError
from ralph_supervisor.git.command import succeeds
from ralph_supervisor.project import PROMPT, SCRIPT_FOLDER, Layout, find_root
from ralph_supervisor.settings.load import Loaded, load

ALREADY_ENABLED = 2

Say = Callable[..., None]


class Choices(Struct, frozen=True, kw_only=True):
    """From the flags, and then from the wizard."""

    document: Path | None
    label: str
    limit: int  # issues from one tracker; 0 for all
    force: bool
    forward: bool
    skip_checks: bool
    sources: tuple[str, ...] | None = None  # None leaves it to the command
    name: str = ""
    language: str = ""
    calls: int = scaffold.USUAL_CALLS
    sandbox: bool = False

    def with_source(self, source: str | None) -> Self:
        source = source or ("prd" if self.document else None)
        return replace(self, sources=() if source == "none" else (source,)) if source else self


class Survey(Struct, frozen=True):
    """What is in the folder so far."""

    root: Path
    loaded: Loaded
    layout: Layout
    toolchain: Toolchain
    in_git: bool
    sources: list[str]  # of tasks
    scripts: list[Path]  # each ralph.sh that does not forward to Ralph yet

    @property
    def description(self) -> str:
        found = self.toolchain
        facts = dict.fromkeys(
            filter(None, (found.language, found.framework, found.package_manager))
        )
        return f"{found.name}: {', '.join(facts).replace('unknown', 'no language detected')}"


class Enabled(Struct, frozen=True):
    changes: Changes
    added: list[Added]
    checks: list[CheckResult]
    notices: list[str]


def survey(folder: Path, choices: Choices) -> Survey:
    root = find_root(folder, here=not folder.match(SCRIPT_FOLDER))
    refuse_flat_layout(root)
    loaded, scripts = load(root, {}, os.environ), list(_scripts(root))
    layout = scaffold.layout_for(root, loaded.settings)
    is_enabled = all(path and path.exists() for path in (root / PROMPT, layout.plan, layout.notes))
    if is_enabled and not (choices.force or (choices.forward and scripts)):
        advice = "Add tasks with `ralph-import`, or add --force to write Ralph's files afresh."
        raise RalphError(f"{root}: Ralph is already enabled here. {advice}", ALREADY_ENABLED)
    if not layout.plan.exists() and any(b"prd.json" in path.read_bytes() for path in scripts):
        layout = scaffold.layout_for(root, loaded.settings, "prd")
    found = detect(root)
    found = replace(
        found, name=choices.name or found.name, language=choices.language or found.language
    )
    in_git = succeeds(root, "rev-parse", "--git-dir")
    return Survey(root, loaded, layout, found, in_git, sources.available(root), scripts)


def enable(found: Survey, choices: Choices, usual_sources: Sequence[str], say: Say) -> Enabled:
    notices: list[str] = []
    fetched = list(_fetched(found, choices, usual_sources, notices))
    changes, added = _write(found, choices, fetched)
    if found.scripts and not choices.forward:
        notices.append("ralph.sh is as it was. `ralph-enable --forward` makes it start Ralph.")
    notices += filter(None, [changes.where_copies_are()])
    written = ", ".join(changes.names(changes.created + changes.replaced)) or "nothing new"
    say("" if found.in_git else "Started a git repository.", f"Wrote {written}.", *notices)
    say(*(line for each in added for line in telling.about_tasks(each)))
    checks = [] if choices.skip_checks else list(_try_checks(found, say))
    return Enabled(changes, added, checks, notices)


def _fetched(
    found: Survey, choices: Choices, usual: Sequence[str], notices: list[str]
) -> Iterator[sources.Fetched]:
    """A source that nobody asked for by name may fail without stopping the rest."""
    optional = found.loaded.settings.optional_sections
    query = sources.Query(choices.document, choices.label, choices.limit, optional)
    for source in usual if choices.sources is None else choices.sources:
        try:
            yield sources.fetch(found.root, source, query, notices.append)
        except RalphError as error:
            if choices.sources:
                raise
            notices.append(f"Took no tasks from {source}: {error}")


def _write(
    found: Survey, choices: Choices, fetched: list[sources.Fetched]
) -> tuple[Changes, list[Added]]:
    blueprint = scaffold.Blueprint(
        choices.name or found.toolchain.name,
        found.layout,
        found.toolchain,
        calls=choices.calls,
        sandbox=choices.sandbox,
        force=choices.force,
    )
    optional, added = found.loaded.settings.optional_sections, []
    with Changes(found.root) as changes:
        if not found.in_git:
            scaffold.start_repository(changes)
        scaffold.lay_out(changes, blueprint)
        for batch, document in fetched:
            kept = keep_document(changes, document, batch.tasks) if document else batch
            added.append(add_tasks(changes, found.layout.plan, optional, kept))
        for script in found.scripts if choices.forward else ():
            changes.write(script, scaffold.template("ralph.sh"))
    return changes, added


def _try_checks(found: Survey, say: Say) -> Iterator[CheckResult]:
    settings, mask = found.loaded.settings, found.loaded.mask
    own = [Check("tests", settings.check_command)] if settings.check_command else []
    if not (checks := own or found.toolchain.checks):
        say("\nFound no checks. Ralph looks again after each call, unless CHECK_COMMAND is set.")
    for check in checks:
        say(f"\nTrying {mask(check.command)}")
        with scratch_folder() as scratch:
            timeout, log = settings.check_timeout_minutes * 60, scratch / "check.log"
            result = asyncio.run(
                run_check(
                    check, found.root, timeout=timeout, stop=asyncio.Event(), log=log, mask=mask
                )
            )
        say(*telling.about_check(result))
        if result.status == "absent" and (install := detect(found.root / check.folder).install):
            say(f"  If dependencies are missing, run: {in_folder(check.folder, install)}")
        yield result


def _scripts(root: Path) -> Iterator[Path]:
    for path in (root / "ralph.sh", root / SCRIPT_FOLDER / "ralph.sh"):
        if path.is_file() and not re.search(rb"(?m)^exec ralph ", path.read_bytes()):
            yield path
