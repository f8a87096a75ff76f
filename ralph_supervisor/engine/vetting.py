"""Before the first call: would the checks, the hooks and signing work, and on the right files?"""

import asyncio
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ralph_supervisor.core.checks import Check, CheckResult, brought_in
from ralph_supervisor.core.work import Change, Snapshot
from ralph_supervisor.engine.checking import Checker
from ralph_supervisor.errors import RalphError
from ralph_supervisor.git.checkout import Checkout
from ralph_supervisor.git.commits import commit_tree
from ralph_supervisor.git.hooks import HookRun
from ralph_supervisor.git.paths import nul_split
from ralph_supervisor.text import listed, one_line

_MOST_WATCHED = 4000  # folders, well within what Linux allows by default
_LONGEST_CONTROL = 3.0
_NEEDS_A_PERSON = r"/dev/tty|not a (tty|terminal)|(command )?not found$|EOFError"
_WAY_OUT = "Or let the agent work in your own folder, with --in-place."


async def checks_in_copy(
    checker: Checker,
    checkout: Checkout,
    tree: str,
    known: Sequence[CheckResult],
    interrupt: asyncio.Event,
) -> list[CheckResult]:
    """Their first results. `known` are the last run's, whose failures were not the copy's."""
    results = []
    for check in checker.suite(checkout.root):
        with _opened_by_anyone(checkout, tree) as opened:
            result = await checker.run(check, checkout, interrupt)
        if opened:
            await _refuse_if_it_reads_them(checker, checkout, tree, result, opened, interrupt)
        if check.kind == "tests" and result.status != "timed_out" and brought_in(known, [result]):
            result = await _unless_copy_is_at_fault(checker, checkout, result, interrupt)
        results.append(result)
    return results


async def _refuse_if_it_reads_them(
    checker: Checker,
    checkout: Checkout,
    tree: str,
    result: CheckResult,
    opened: set[str],
    interrupt: asyncio.Event,
) -> None:
    """An editor opens files too, but not the same ones just whenever the check runs."""
    for _ in range(2):
        with _opened_by_anyone(checkout, tree) as anyway:
            await asyncio.sleep(min(result.seconds, _LONGEST_CONTROL))
        if not (opened := opened - anyway):
            return
        with _opened_by_anyone(checkout, tree) as again:
            await checker.run(result.check, checkout, interrupt)
        if not (opened := opened & again):
            return
    raise RalphError(
        f"`{one_line(result.check.command)}` reads {listed(sorted(opened), 3)} in your folder, and "
        f"not in the agent's copy, so it would pass broken work. Take the folder's path out of "
        f"what leads there, or mend that in the copy with WORKTREE_SETUP. {_WAY_OUT}"
    )


async def _unless_copy_is_at_fault(
    checker: Checker, checkout: Checkout, result: CheckResult, interrupt: asyncio.Event
) -> CheckResult:
    at_home = await checker.run(result.check, None, interrupt)
    if not at_home.present or not (first := brought_in([at_home], [result])):
        return result
    again = brought_in([at_home], [await checker.run(result.check, checkout, interrupt)])
    names = [name for name in first[0].failures if again and name in again[0].failures]
    if names or (again and not again[0].failures and not interrupt.is_set()):
        what = listed(names, 3) or one_line(result.excerpt[-200:])
        raise RalphError(
            f"`{one_line(result.check.command)}` does worse in the agent's copy than in your "
            f"folder ({what}). It may need something beside the project, which WORKTREE_SETUP "
            f"can provide. {_WAY_OUT}"
        )
    return result


@contextmanager
def _opened_by_anyone(checkout: Checkout, tree: str) -> Iterator[set[str]]:
    """Afterwards, the user's files that were opened. Only Linux tells."""
    opened, trees = set[str](), checkout.trees
    if sys.platform != "linux":
        yield opened
        return
    from inotify_simple import INotify, flags

    folders = ["", *nul_split(trees.git("ls-tree", "-rdz", "--name-only", tree))]
    folders = sorted(folders, key=lambda folder: folder.count("/"))[:_MOST_WATCHED]
    try:
        watcher = INotify()
    except OSError:  # other programs have taken all that there are
        yield opened
        return
    with watcher:
        watched = {}
        for folder in folders:
            for place in (folder, f"{folder}/__pycache__".lstrip("/")):
                with suppress(OSError):
                    watched[watcher.add_watch(trees.top / place, flags.OPEN)] = place
        yield opened
        events = (each for each in watcher.read(0) if each.name and not each.mask & flags.ISDIR)
        paths = {str(Path(watched[each.wd], each.name)) for each in events}
    sources = {re.sub(r"__pycache__/(\w+)\..*", r"\1.py", path) for path in paths}
    code = [
        path for path in sources if not trees.kinds.is_note(path) and path not in trees.kinds.fixed
    ]
    opened.update(path for path, entry in trees.look_up(tree, code).items() if entry)


def require_signing(checkout: Checkout) -> None:
    trees = checkout.trees
    if trees.repositories[""].signs:
        commit_tree(trees, "", trees.empty, "", "Can git sign this?", sign=True)


async def try_hooks(
    checker: Checker, checkout: Checkout, snapshot: Snapshot, interrupt: asyncio.Event
) -> list[str]:
    """Returns what a person should know."""
    if not (hooks := HookRun(checkout, "")).has_any(("pre-commit",)):
        return []
    await asyncio.to_thread(checkout.hold, snapshot, True)
    await asyncio.to_thread(checkout.stage, "", snapshot.heads[""], {})
    result = await checker.run(
        Check("verify", hooks.pre_commit()), checkout, interrupt, commits=True
    )
    await asyncio.to_thread(checkout.agents_git, snapshot.heads, None)
    await asyncio.to_thread(
        checkout.after_checks, snapshot.heads, Change(snapshot.tree, snapshot.tree), False
    )
    if not result.failing or interrupt.is_set():
        return []
    words = one_line(result.excerpt[-300:], 300)
    if result.status != "failed" or re.search(_NEEDS_A_PERSON, result.excerpt, re.I | re.M):
        raise RalphError(
            f"The pre-commit hook cannot work with nobody there ({words}), so no task could be "
            "committed. Mend it, or have it stand aside when CI=1, which Ralph sets."
        )
    return [f"The pre-commit hook fails before any work, and may refuse each task: {words}"]
