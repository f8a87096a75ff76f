"""A call: making the checkout ready, following the agent, and seeing what it left."""

import asyncio
import re
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

from ralph_supervisor.agents import events as heard
from ralph_supervisor.agents.call import call, replay
from ralph_supervisor.agents.events import Request
from ralph_supervisor.checks.detection.steps import reader
from ralph_supervisor.checks.proof.variants import only_comments
from ralph_supervisor.checks.weakening.findings import weakenings
from ralph_supervisor.control.protocol import Context
from ralph_supervisor.core.effects import Call, StartReview, StartWork
from ralph_supervisor.core.events import CallEnded, QuotaRead
from ralph_supervisor.core.outcome import Interrupted, Outcome
from ralph_supervisor.core.prompt import compose_review, with_notes
from ralph_supervisor.core.rails.quota import Reading
from ralph_supervisor.core.review import SCHEMA
from ralph_supervisor.core.work import Candidate, Change, Snapshot
from ralph_supervisor.engine import plan_copy
from ralph_supervisor.engine.disk_room import require_room
from ralph_supervisor.engine.proving import texts_of
from ralph_supervisor.engine.reporter import Reporter
from ralph_supervisor.engine.setup import Setup
from ralph_supervisor.engine.workspace import Workspace
from ralph_supervisor.git.candidates import describe, made_by_call
from ralph_supervisor.git.checkout import Checkout
from ralph_supervisor.git.in_place import InPlace
from ralph_supervisor.git.kinds import is_lock_file
from ralph_supervisor.git.trees import before
from ralph_supervisor.plans.format import PlanFormat
from ralph_supervisor.settings.table import ladder
from ralph_supervisor.text import BOM, duration

_PART = 80_000  # characters of a diff for one review
_PROGRESS_SECONDS = 10
_UNDER_WAY_SECONDS = 3  # by then a bad key or an expired login has shown
_LAST_COMMAND_SECONDS = 1  # for which the agent is taken to have outlived its last line


@cache
def rules_of(role: str) -> str:
    return Path(__file__).with_name(f"{role}.md").read_text("utf-8").strip()


class Caller:
    def __init__(
        self,
        setup: Setup,
        workspace: Workspace,
        reporter: Reporter,
        feed: Callable[[QuotaRead], object],
        last_alive: float = 0.0,
    ) -> None:
        self._setup, self._workspace, self._reporter = setup, workspace, reporter
        self._feed, self._last_alive = feed, last_alive

    async def work(self, action: StartWork, interrupt: asyncio.Event) -> CallEnded:
        if action.recover:
            return await asyncio.to_thread(self._recover, action)
        workspace, session = self._workspace, action.session
        checkout = await self._prepare(action, interrupt)
        checkout.called_at = time.time() - 0.02
        handed = plan_copy.hand_out(checkout, action.record.id, action.plan_file, action.plan)
        request = Request(
            prompt=workspace.for_checkout(
                action.prompt if session else self._with_notes(action.prompt, checkout), checkout
            ),
            rules=rules_of("worker"),
            root=checkout.root,
            env=workspace.variables(checkout),
            resume=session.id if session else None,
            spent_in_session=session.cost_usd if session else 0.0,
            model=action.model,
            effort=action.effort,
            budget_usd=action.budget,
            allow=action.allow,
            check_commands=tuple(
                workspace.for_checkout(each, checkout) for each in action.commands
            ),
        )
        ended = await self._call(action, request, interrupt)
        if not (checkout.top.exists() and checkout.private.exists()):
            return replace(ended, outcome=replace(ended.outcome, ending=Interrupted()))
        return await asyncio.to_thread(
            self._see_what_it_left, checkout, action, handed, ended, None
        )

    async def review(self, action: StartReview, interrupt: asyncio.Event) -> CallEnded:
        if action.recover:
            return CallEnded(outcome=replace(self._replayed(action, 0.0), ending=Interrupted()))
        settings = self._setup.settings
        checkout = await self._prepare(action, interrupt)
        parts = await asyncio.to_thread(_diff_in_parts, checkout, action)
        request = Request(
            prompt=compose_review(
                action.task, action.evidence, parts, min(action.part, len(parts) - 1)
            ),
            rules=rules_of("reviewer"),
            root=checkout.root,
            env=self._workspace.variables(checkout),
            model=settings.review_model or ladder(settings.model)[-1],
            effort=ladder(settings.effort)[-1],
            budget_usd=action.budget,
            schema=SCHEMA,
        )
        ended = await self._call(action, request, interrupt)
        if settings.tool == "custom":  # nothing keeps it from writing
            await asyncio.to_thread(checkout.agents_git, action.heads, None)
            await asyncio.to_thread(
                lambda: checkout.settle(checkout.folder.scan() and action.change.tree)
            )
        return replace(ended, parts=len(parts))

    def _with_notes(self, prompt: str, checkout: Checkout) -> str:
        kinds = checkout.trees.kinds
        for path in sorted(kinds.inside(self._setup.layout.notes)):
            if notes := plan_copy.read(checkout, path):
                return with_notes(prompt, kinds.name(path), notes.removeprefix(BOM))
        return prompt

    async def _prepare(self, action: Call, interrupt: asyncio.Event) -> Checkout:
        snapshot = Snapshot(action.heads, action.change.tree)
        checkout = await self._workspace.checkout(action.agent, snapshot, interrupt)
        await asyncio.to_thread(checkout.hold, snapshot, True)
        checkout.root.mkdir(parents=True, exist_ok=True)
        return checkout

    async def _call(self, action: Call, request: Request, interrupt: asyncio.Event) -> CallEnded:
        setup, began = self._setup, time.monotonic()
        if setup.settings.parallel == 1:
            self._reporter.log.begin_live_log()
        companion = asyncio.create_task(self._meanwhile(action.agent, began))
        try:
            outcome = await call(
                setup.agent,
                request,
                timeout=setup.settings.timeout_minutes * 60,
                stop=interrupt,
                stream=Path(action.record.stream),
                mask=setup.loaded.mask,
                on_event=partial(self._hear, action.agent),
            )
        finally:
            companion.cancel()
            if setup.sandbox:
                setup.sandbox.tidy(request.root)
        require_room(request.root, setup.project.git_dir)
        return CallEnded(outcome=outcome, seconds=time.monotonic() - began)

    def _recover(self, action: StartWork) -> CallEnded:
        ended = CallEnded(
            outcome=self._replayed(action, action.session.cost_usd if action.session else 0.0)
        )
        checkout, until = self._workspace.as_left(action.agent), self._last_alive
        if not (handed := plan_copy.handed_out(checkout, action.record.id)):
            # Whatever it claimed, the files went with the checkout.
            return replace(ended, outcome=replace(ended.outcome, ending=Interrupted()))
        with suppress(OSError):  # the guardian may have died too
            if (last_line := Path(action.record.stream).stat().st_mtime) > until:
                until = last_line + _LAST_COMMAND_SECONDS
        if self._setup.sandbox:
            self._setup.sandbox.tidy(checkout.root)
        return self._see_what_it_left(checkout, action, handed, ended, until)

    def _replayed(self, action: Call, spent: float) -> Outcome:
        request = Request(
            prompt="", rules="", root=self._setup.project.root, spent_in_session=spent
        )
        return replay(self._setup.agent, request, Path(action.record.stream))

    def _see_what_it_left(
        self,
        checkout: Checkout,
        action: StartWork,
        handed: plan_copy.Handed,
        ended: CallEnded,
        until: float | None,
    ) -> CallEnded:
        base, mask = action.change.base, self._setup.loaded.mask
        made = made_by_call(checkout, action.heads, action.change, until)
        tree, text, moved_to = plan_copy.take_back(checkout, handed, base, made.tree)
        if isinstance(checkout, InPlace):
            syntax = PlanFormat(handed.path, self._setup.settings.optional_sections)
            plan_copy.put_back(checkout, handed, syntax, until)
        if until is None:
            checkout.settle(tree)
        change = Change(base, tree)
        candidate = describe(checkout, action.heads, change)
        return replace(
            ended,
            candidate=_read(checkout, candidate, action.commands)
            if candidate.digest
            else candidate,
            conflict=made.conflict,
            messages=tuple(map(mask, made.messages)),
            plan=(handed.text, text)
            if text is not None and (text != handed.text or moved_to)
            else None,
            moved_to=moved_to,
            untracked=made.untracked,
            remarks=made.remarks,
        )

    async def _meanwhile(self, agent: int, began: float) -> None:
        await asyncio.sleep(_UNDER_WAY_SECONDS)
        self._reporter.ready()
        while self._setup.settings.verbose:
            await asyncio.sleep(_PROGRESS_SECONDS - (time.monotonic() - began) % _PROGRESS_SECONDS)
            elapsed = duration(time.monotonic() - began)
            self._reporter.log.log("info", "call.progress", f"Still working, {elapsed} in.", agent)

    def _hear(self, agent: int, event: heard.Event) -> None:
        log = self._reporter.log
        match event:
            case heard.Said() | heard.UsedTool():
                self._reporter.ready()
                log.live(agent, event)
            case heard.ContextSize(tokens):
                log.publish(Context(agent, tokens))
            case Reading():
                self._feed(QuotaRead(event))
            case heard.Retrying():
                log.log("info", "call.retrying", f"The CLI is retrying: {event.reason}", agent)
            case heard.Unreadable(why) if self._setup.settings.verbose:
                log.log("info", "call.unreadable", f"Passed over a line of output: {why}", agent)


def _read(checkout: Checkout, candidate: Candidate, commands: tuple[str, ...]) -> Candidate:
    texts = texts_of(checkout.trees, candidate.change)
    weakened = weakenings(texts, commands, reader(checkout.root))
    return replace(candidate, weakened=tuple(weakened), only_comments=only_comments(texts))


def _diff_in_parts(checkout: Checkout, action: StartReview) -> list[str]:
    """Without ignored files, which may be secret, or lock files, which nobody reads."""
    trees, change = checkout.trees, action.change
    ignored = checkout.ignored(tuple(action.heads.items()), change)
    left_out = before(
        trees.diff(change.base, change.tree), lambda p: p in ignored or is_lock_file(p)
    )
    patch = trees.patch(change.base, trees.edit(change.tree, left_out), 100 * _PART)
    patch += "".join(f"[Also changed: {trees.kinds.name(path)}]\n" for path in left_out)
    return re.findall(rf"(?s).{{1,{_PART}}}(?:\n|\Z)|.{{1,{_PART}}}", patch)
