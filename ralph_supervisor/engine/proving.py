"""Making the runs that proof asks for, each on its own variant of the candidate."""

import asyncio
import glob
import os
import time
from contextlib import suppress
from pathlib import Path

from ralph_supervisor.checks.proof.languages import language_of
from ralph_supervisor.checks.proof.variants import Variants
from ralph_supervisor.checks.weakening.findings import concerns
from ralph_supervisor.core.checks import CheckResult
from ralph_supervisor.core.effects import Prove
from ralph_supervisor.core.events import Interrupted, Proved
from ralph_supervisor.core.proof import Variant, investigate
from ralph_supervisor.core.work import Change, Snapshot
from ralph_supervisor.engine.checking import Checker
from ralph_supervisor.engine.workspace import Workspace
from ralph_supervisor.git.trees import Entry, Trees

Texts = dict[str, tuple[str | None, str | None]]


async def prove(
    action: Prove, workspace: Workspace, checker: Checker, interrupt: asyncio.Event
) -> Proved | Interrupted:
    began, change, trees = time.monotonic(), action.change, workspace.trees
    snapshot = Snapshot(action.heads, change.tree)
    checkout = await workspace.checkout(action.agent, snapshot, interrupt)
    await asyncio.to_thread(checkout.hold, snapshot)
    commands = " ".join(result.check.command for result in action.after)
    variants = await asyncio.to_thread(lambda: Variants(texts_of(trees, change), commands))
    touched = await asyncio.to_thread(lambda: variants.touched)
    after = [r for r in action.after if r.check.command != "true"]  # which cannot fail
    steps = investigate(touched, action.before, after, action.flaky, action.wants_proof)
    made: dict[Variant, str] = {"candidate": change.tree}
    result: CheckResult | None = None
    try:
        while not interrupt.is_set():
            try:
                run = steps.send(result)
            except StopIteration as finished:
                return Proved(finished.value, time.monotonic() - began)
            if run.variant not in made:
                made[run.variant] = await asyncio.to_thread(
                    _tree, trees, change, variants, run.variant
                )
            result, tree = None, made[run.variant]
            if run.variant == "old code" and tree == change.tree:
                tree = change.base  # a verify command may ask for nothing but tests
            if run.variant == "candidate" or tree != change.tree:
                await asyncio.to_thread(checkout.try_out, tree, change.tree)
                result = await checker.run(
                    run.check, checkout, interrupt, only=run.only, timeout=run.timeout
                )
        return Interrupted()
    finally:
        await asyncio.to_thread(checkout.end_trial, change.tree)
        if len(made) > 1:
            await asyncio.to_thread(_forget_bytecode, checkout.top, trees, change)


def _forget_bytecode(top: Path, trees: Trees, change: Change) -> None:
    """Python takes a variant's for the candidate's if the size and the second are the same."""
    for file in (top / path for path in trees.diff(change.base, change.tree)):
        cache = file.parent / "__pycache__"
        if file.suffix == ".py" and cache.resolve().is_relative_to(top.resolve()):
            with suppress(OSError):
                for cached in cache.glob(f"{glob.escape(file.stem)}.*.pyc"):
                    cached.unlink()


def texts_of(trees: Trees, change: Change) -> Texts:
    """By name, without the notes. Only source and settings are read."""
    diff = trees.diff(change.base, change.tree)
    diff = {path: sides for path, sides in diff.items() if not trees.kinds.is_note(path)}
    blobs = trees.blobs(
        side
        for path, sides in diff.items()
        if language_of(path) or concerns(path)
        for side in sides
    )

    def text(entry: Entry | None) -> str | None:
        with suppress(UnicodeDecodeError):
            return entry and blobs.get(entry, b"").decode()
        return ""

    return {trees.kinds.name(path): (text(old), text(new)) for path, (old, new) in diff.items()}


def _tree(trees: Trees, change: Change, variants: Variants, variant: Variant) -> str:
    diff, files, entries = (
        trees.diff(change.base, change.tree),
        variants.files(variant),
        dict[str, Entry | None](),
    )
    for path, (old, new) in diff.items():
        if isinstance(text := files.get(trees.kinds.name(path)), str):
            entries[path] = Entry(
                (new or old or Entry("100644", "")).mode, trees.store(os.fsencode(text))
            )
        elif text:
            entries[path] = old
    return trees.edit(change.tree, entries)
