"""Committing accepted work, past the user's hooks, and saving parked work without them."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial

from msgspec.structs import replace

from ralph_supervisor.core.checks import Check
from ralph_supervisor.core.effects import Commit, Draft, Park
from ralph_supervisor.core.events import Committed, HooksObjected, Interrupted, WorkParked
from ralph_supervisor.core.records import Caveat, ParkedWork
from ralph_supervisor.core.work import Change, Heads, Snapshot
from ralph_supervisor.engine.checking import Checker
from ralph_supervisor.engine.setup import Setup
from ralph_supervisor.engine.workspace import Workspace
from ralph_supervisor.git import branches, checkpoints, commits
from ralph_supervisor.git.checkout import Checkout
from ralph_supervisor.git.disk import export
from ralph_supervisor.git.hooks import HookRun
from ralph_supervisor.git.kinds import declares_dependencies
from ralph_supervisor.git.merging import apply
from ralph_supervisor.git.paths import shown, unshown
from ralph_supervisor.git.trees import after
from ralph_supervisor.plans.format import PlanFormat
from ralph_supervisor.plans.model import Edits, Plan
from ralph_supervisor.plans.queries import find

_MOST_PATHS = 200  # named in a parked task's record


class Committer:
    def __init__(self, setup: Setup, workspace: Workspace, checker: Checker) -> None:
        self._setup, self._workspace, self._checker = setup, workspace, checker
        self._trees = workspace.trees

    async def commit(
        self, action: Commit, interrupt: asyncio.Event
    ) -> Committed | HooksObjected | Interrupted:
        backlog, kinds, plan = action.backlog, self._trees.kinds, action.plan
        heads, plan_file = backlog.tip.heads, backlog.edits.moved_to or backlog.plan_file
        last = Snapshot(heads, action.drafts[-1].change.tree)
        checkout = await self._workspace.checkout(action.agent, last, interrupt)
        syntax = PlanFormat(plan_file, self._setup.settings.optional_sections)
        made, caveats = [], defaultdict[Caveat, tuple[str, ...]](tuple)
        for draft in action.drafts:
            contents = await asyncio.to_thread(
                self._contents, checkout, heads, draft.change, last.tree
            )
            contents.entries.update(dict.fromkeys(map(unshown, draft.untracked)))
            message = await self._past_hooks(checkout, heads, draft, contents, interrupt)
            if not isinstance(message, str):
                return message
            plan, moved_to = syntax.with_edits(plan, draft.edits), draft.edits.moved_to or plan_file
            entries = dict(contents.entries)
            if draft.edits != Edits():
                places = kinds.place_of_plan(plan_file), kinds.place_of_plan(moved_to)
                edit = partial(
                    _committed_plan,
                    syntax,
                    plan,
                    draft.edits,
                    partial(contents.caveats["whole"].append, places[1]),
                )
                entries |= await asyncio.to_thread(
                    commits.plan_entries,
                    self._trees,
                    Snapshot(heads, draft.change.base),
                    *places,
                    edit,
                )
            new = await asyncio.to_thread(commits.commit, self._trees, heads, entries, message)
            made.append(replace(new, ignored=tuple(map(shown, contents.caveats["ignored"]))))
            for kind, paths in contents.caveats.items():
                caveats[kind] += tuple(map(kinds.name, paths))
            if any(
                map(declares_dependencies, self._trees.diff(draft.change.base, draft.change.tree))
            ):
                self._workspace.share_dependencies(action.agent)
            heads, plan_file = new.heads, moved_to
            if draft.checkpoint:
                committed, branch = f"{heads['']}:{kinds.prefix}", backlog.places[""]
                details = (datetime.now(UTC), branch, plan_file, plan.text, committed)
                checkpoints.describe(
                    self._setup.project,
                    checkpoints.Checkpoint(draft.checkpoint, draft.title, *details),
                )
        return Committed(tuple(made), {kind: paths for kind, paths in caveats.items() if paths})

    async def park(self, action: Park, interrupt: asyncio.Event) -> WorkParked:
        checkout = await self._workspace.checkout(action.agent, action.tip, interrupt)
        parked = await asyncio.to_thread(self._save, checkout, action)
        await self._workspace.put_back_ignored(checkout, action.since)
        return parked

    def _contents(
        self, checkout: Checkout, heads: Heads, change: Change, tree: str
    ) -> commits.Contents:
        checkout.write(tree)  # for what it ignores
        ignored = checkout.ignored(tuple(heads.items()), change)
        return commits.contents_of(self._trees, heads, change, ignored)

    async def _past_hooks(
        self,
        checkout: Checkout,
        heads: Heads,
        draft: Draft,
        contents: commits.Contents,
        interrupt: asyncio.Event,
    ) -> str | HooksObjected | Interrupted:
        """The message as they leave it, if they let the commit through as it is."""
        message = draft.message
        for prefix, entries in self._trees.by_owner(contents.entries).items():
            if not (draft.run_hooks and (hooks := HookRun(checkout, prefix)).has_any()):
                continue
            command = await asyncio.to_thread(
                hooks.stage, Snapshot(heads, draft.change.tree), entries, message
            )
            result = await self._checker.run(
                Check("verify", command), checkout, interrupt, commits=True
            )
            message, tree = await asyncio.to_thread(hooks.finish, heads, draft.change, message)
            if interrupt.is_set():
                return Interrupted()
            refusal = (
                replace(result, check=Check("verify", "git commit")) if result.failing else None
            )
            if refusal or tree != draft.change.tree:
                return HooksObjected(
                    draft.job, tree, refusal, draft.message if refusal else message
                )
        return message

    def _save(self, checkout: Checkout, action: Park) -> WorkParked:
        trees, kinds, tip = self._trees, self._trees.kinds, action.tip
        change = Change(tip.tree, apply(trees, action.change, tip.tree, force=True)[0])
        diff, saved = trees.diff(change.base, change.tree), None
        notes = Change(
            tip.tree, trees.edit(tip.tree, after(diff, lambda p: kinds.is_note(p) and diff[p][1]))
        )
        if not all(map(kinds.is_note, diff)):
            contents = self._contents(checkout, tip.heads, change, change.tree)
            # It had only edited these, which may have been untracked files of the user's.
            own = trees.diff(action.change.base, action.change.tree)
            for path in (p for p in own if own[p][0] and p in diff and not diff[p][0]):
                contents.entries.pop(path, None)
                contents.caveats["untracked"].append(path)
            new = commits.commit(
                trees, tip.heads, contents.entries, f"Parked: {action.title}", sign=False
            )
            branch, commit = branches.save_parked(trees, action.title, tip.heads, new.heads)
            work = [kinds.name(path) for path in contents.entries if not kinds.is_note(path)]
            saved = ParkedWork(branch, tuple(work[:_MOST_PATHS]), commit) if branch else None
            outside_git = {*contents.caveats["untracked"], *contents.caveats["kept_out"]}
            export(
                trees,
                after(diff, outside_git.__contains__),
                self._workspace.parked_files(action.job),
                trees.top,
            )
        checkout.write(tip.tree)
        return WorkParked(saved, notes or None, self._workspace.copies_kept())


def _committed_plan(
    syntax: PlanFormat, whole: Plan, edits: Edits, on_whole: Callable[[], None], text: str
) -> str:
    """All of the user's plan, if it ticks a task that they have not committed yet."""
    plan = syntax.with_edits(syntax.parse(text, whole), edits)
    known = {(task.key, task.title) for task in plan.tasks}
    if all(tick in known or not find(whole, tick[0]) for tick in edits.ticks):
        return plan.text
    on_whole()
    return whole.text
