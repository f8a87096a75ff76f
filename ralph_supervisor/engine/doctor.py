"""For `ralph doctor`: each reason to refuse a start, tried in turn whatever the others find."""

import asyncio
import os
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from ralph_supervisor.agents.registry import agent_for
from ralph_supervisor.checks.detection.toolchain import wanted_checks
from ralph_supervisor.checks.runner import run_check
from ralph_supervisor.core.checks import Check, CheckResult
from ralph_supervisor.core.rails.breaker import Open
from ralph_supervisor.engine.notifier import Notifier
from ralph_supervisor.engine.opening import named, unrun_warning
from ralph_supervisor.engine.setup import (
    caps_for,
    objection_to,
    open_repository,
    read_plan_files,
    read_setup,
    way_out_of,
)
from ralph_supervisor.errors import RalphError
from ralph_supervisor.git.command import git
from ralph_supervisor.git.commits import commit_tree
from ralph_supervisor.git.kinds import Kinds
from ralph_supervisor.git.paths import nul_split, shown
from ralph_supervisor.git.trees import Trees
from ralph_supervisor.masking import Mask
from ralph_supervisor.plans.queries import assignable, summarize, unread_notice
from ralph_supervisor.processes.guardian import guarded
from ralph_supervisor.project import Layout, Project, find_layout, locate
from ralph_supervisor.sandbox import runtime as sandbox
from ralph_supervisor.settings.load import load
from ralph_supervisor.settings.table import Settings
from ralph_supervisor.store.database import has_store, open_store
from ralph_supervisor.store.lock import is_live
from ralph_supervisor.text import counted, duration, one_line

Finding = tuple[Literal["ok", "note", "FAIL"], str]
_EXCERPT_LINES = 8


class Doctor:
    def __init__(self, start: Path, flags: Mapping[str, str]) -> None:
        self._start, self._flags = start, flags
        # What the later steps go on with, if there is no repository or the settings are unreadable.
        self._project = Project(start, start / ".git", key="")
        self._settings, self._mask = Settings(), Mask(os.environ)
        self._sandbox: sandbox.Sandbox | None = None
        self._failed: set[str] = set()

    def findings(self) -> Iterator[tuple[str, Finding]]:
        steps = {
            "git": self._git,
            "signing": self._signing,
            "settings": self._read_settings,
            "plan": self._plan,
            "agent": self._agent,
            "last run": self._last_run,
            "sandbox": self._confine,
            "checks": self._checks,
            "notices": self._notices,
        }
        for subject, step in steps.items():
            for grade, text in _to_first_error(step()):
                self._failed.update([subject] if grade == "FAIL" else [])
                yield subject, (grade, self._mask(text))

    def _git(self) -> Iterator[Finding]:
        self._project = locate(self._start, here="plan_file" in self._flags)
        root = self._project.root
        open_repository(self._project).refuse_half_done()
        yield "ok", f"{root}, with {git(root, 'version')}"

    def _signing(self) -> Iterator[Finding]:
        if "git" in self._failed or not (repository := open_repository(self._project)).signs:
            return
        root = self._project.root
        kinds = Kinds(repository.top, root, Layout(root / "plan", None, None))
        with TemporaryDirectory(prefix="ralph-") as folder:
            trees = Trees({"": repository}, Path(folder, "objects"), kinds)
            commit_tree(trees, "", trees.empty, "", "Can git sign this?", sign=True)
        yield "ok", "git can sign commits with nobody there"

    def _read_settings(self) -> Iterator[Finding]:
        try:
            loaded = load(self._project.root, self._flags, os.environ)
        except RalphError as error:
            yield "FAIL", f"{error}\nThe rest is checked with the default settings."
            return
        self._settings, self._mask = loaded.settings, loaded.mask
        given = sum(source != "default" for source in loaded.sources.values())
        yield "ok", f"{given} given (see `ralph config`)" if given else "all defaults"
        yield from (("note", warning) for warning in loaded.warnings)

    def _plan(self) -> Iterator[Finding]:
        if "settings" in self._failed:
            layout = find_layout(self._project, self._settings)
        else:
            layout = read_setup(self._project, self._flags).layout
        plan, _ = read_plan_files(layout, self._settings)
        summary, name = summarize(plan), os.path.relpath(layout.plan, self._project.root)
        if plan.unread:
            yield "note", unread_notice(plan)
        if not summary.total:
            yield "note", "There are no tasks, so a run works from the prompt alone."
        elif summary.open_required and not assignable(plan, parked=()):
            yield "note", f"{name}: each task left is blocked, or waits. See `ralph plan`."
        else:
            yield "ok", f"{name}, {summary.open_required} of {counted(summary.total, 'task')} open"

    def _agent(self) -> Iterator[Finding]:
        agent = agent_for(self._settings, self._project)
        account = agent.account()
        caps_for(self._settings, agent, account, datetime.now(UTC))
        yield "ok", f"{agent.name}, payer: {account.payer.replace('api_key', 'API key')}"
        if variable := account.overriding_variable:
            yield "note", f"{variable} overrides your login. To use the login: unset {variable}"

    def _last_run(self) -> Iterator[Finding]:
        if is_live(self._project):
            yield "FAIL", "It is still going. Watch it with `ralph-monitor`, or use `ralph stop`."
        elif has_store(self._project.state_dir) and not self._settings.auto_reset_circuit:
            with open_store(self._project.state_dir) as store:
                breaker, now = store.memory().breaker, datetime.now(UTC)
            if isinstance(breaker, Open) and breaker.retry_at > now:
                yield "note", f"It left the circuit breaker tripped. {way_out_of(breaker, now)}"

    def _confine(self) -> Iterator[Finding]:
        if self._settings.sandbox and not self._failed & {"git", "last run"}:
            box = sandbox.Sandbox(self._settings, self._project)
            box.start(self._project.root, ())
            self._sandbox = box
            yield "ok", "on, and working"
        elif needed := sandbox.missing():
            yield (
                "FAIL" if self._settings.sandbox else "note",
                f"--sandbox needs {'; '.join(needed)}.",
            )
        else:
            yield "ok", "installed" if self._settings.sandbox else "off; --sandbox turns it on"

    def _checks(self) -> Iterator[Finding]:
        unconfined = self._settings.sandbox and not self._sandbox
        if unconfined or self._failed & {"settings", "last run"}:
            yield "note", "Not run until the above is fixed."
        elif checks := wanted_checks(self._project.root, self._settings.check_command):
            results = []
            for check in checks:
                results.append(self._run(check))
                yield _of_check(results[-1], self._settings)
            listing = git(self._project.root, "ls-files", "-zco", "--exclude-standard", check=False)
            if warning := unrun_warning(map(shown, nul_split(listing)), results):
                yield "note", warning
        else:
            yield "note", "None found, so tasks will be unverified. Name one with --check."

    def _run(self, check: Check) -> CheckResult:
        root, box = self._project.root, self._sandbox
        with TemporaryDirectory(prefix="ralph-") as folder, guarded(folder, Path(folder, "ended")):
            result = asyncio.run(
                run_check(
                    check,
                    root,
                    timeout=self._settings.check_timeout_minutes * 60,
                    stop=asyncio.Event(),
                    log=Path(folder, "check.log"),
                    mask=self._mask,
                    confine=box.confine if box else None,
                )
            )
        if box:
            box.tidy(root)
        return result

    def _notices(self) -> Iterator[Finding]:
        if urls := self._settings.notify_urls:
            Notifier(self._settings).close()
            yield "ok", f"Apprise accepts {counted(len(urls), 'URL')}; nothing was sent"


def _to_first_error(findings: Iterator[Finding]) -> Iterator[Finding]:
    try:
        yield from findings
    except (RalphError, OSError) as error:
        yield "FAIL", str(error)


def _of_check(result: CheckResult, settings: Settings) -> Finding:
    if objection := objection_to(result, settings):
        return "FAIL", objection
    command = named(result) + "," * bool(result.tests)
    lines = [one_line(line) for line in result.excerpt.splitlines() if line.strip()]
    output = "".join(f"\n| {line}" for line in lines[-_EXCERPT_LINES:])
    match result.status:
        case "passed":
            return "ok", f"{command} passes in {duration(result.seconds)}"
        case "absent":
            return "note", f"{command} checks nothing yet, so tasks may be unverified.{output}"
        case "failed" if result.check.kind != "tests":
            return "note", f"{command} already complains, so only new complaints count.{output}"
    return "note", f"{command} fails now. A run starts, and ends well only once it passes.{output}"
