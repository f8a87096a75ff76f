"""A verdict in words: for the agent's next prompt, and for a person's eyes in the morning.

The first line of what the agent is told also goes in the log.
"""

import re
from collections.abc import Sequence

from ralph_supervisor.core.checks import CheckResult
from ralph_supervisor.core.events import Conflict
from ralph_supervisor.core.records import Kind, ParkedWork
from ralph_supervisor.core.verdict import Accept, Question, Verdict
from ralph_supervisor.core.work import Attempt
from ralph_supervisor.plans.model import Task
from ralph_supervisor.text import listed

REWORDED = "The user has rewritten this task.\nBring the work in line with its new words."
_MOST_FAILURES = 3
_MOST_FINDINGS = 10
_LOOK = r"verif|check|test|confirm|look|view|open|inspect|visual"
_IN_A_BROWSER = r"\b(?:in|with|using|via) (?:\w+ ){0,2}browser"
_BROWSER_LOOK = rf"(?i)dev-browser|浏览器中|ブラウザで|\b(?:{_LOOK}).{{0,80}}{_IN_A_BROWSER}"


def on_verdict(verdict: Verdict, attempt: Attempt, failed: Sequence[CheckResult]) -> str:
    if isinstance(verdict, Accept):
        return ""
    weakened = f"The checks were weakened: {' '.join(attempt.weakened[:_MOST_FINDINGS])}"
    if attempt.conflicted:
        return f"Conflict markers are left in {listed(attempt.conflicted)}.\nResolve them."
    if failed:
        names = [name for result in failed for name in result.failures]
        what = listed(names or [result.check.command for result in failed], 3)
        others = " on top of newer work" if attempt.approved else ""
        return (
            f"With this task's changes{others}, this fails: {what}\n"
            f"Fix the cause before you call the task done.\n\n{failures(failed)}"
            + (f"\n\n{weakened}\nUndo that." if attempt.weakened else "")
        )
    if isinstance(verdict, Question) and "weakened" in verdict.doubts:
        return (
            f"{weakened}\n"
            "Undo that. If the task really calls for it, say why and call the task done again; "
            "the user will be told."
        )
    if isinstance(verdict, Question):
        return (
            "The task was called done, but no file has changed for it.\n"
            "Do it now. If it truly needs no change, say why and call it done again; "
            "the user will be told."
        )
    return "The last call left this task unfinished. Carry on from where it stands."


def on_conflict(conflict: Conflict) -> str:
    return (
        f"Other work came first, with conflicts in {listed(conflict.paths)}.\n"
        "Those files now hold that work. Make your change to them again on top of it, and call "
        f"the task done. It was:\n\n{conflict.patch}"
    )


def on_hooks(refusal: CheckResult) -> str:
    return (
        "The project's git hooks refuse the commit.\n"
        f"Fix the cause, in the files or in COMMIT_MESSAGE.\n\n{failures([refusal])}"
    )


def on_reopening(result: CheckResult) -> str:
    return f"This task was done, but its verify command fails now.\n\n{failures([result])}"


def on_earlier_try(parked: ParkedWork | None) -> str:
    if parked is None:
        return ""
    return f"An earlier try was parked on {parked.branch}: `git show {parked.attempt:.12}`."


def on_old_failures(failing: Sequence[CheckResult], kind: Kind) -> str:
    if not failing or kind != "task":
        return failures(failing)
    commands = listed([f"`{result.check.command}`" for result in failing])
    return f"{commands} already failed before this task. Bring in no new failure."


def failures(results: Sequence[CheckResult]) -> str:
    return "\n\n".join(map(_failure, results[:_MOST_FAILURES]))


def _failure(result: CheckResult) -> str:
    how = "did not finish in time" if result.status == "timed_out" else "failed"
    names = f": {listed(result.failures)}" if result.failures else "."
    return f"`{result.check.command}` {how}{names}\n{result.excerpt}\nWhole output: {result.log}"


def flags(kind: Kind, attempt: Attempt, second_look: bool) -> list[str]:
    found = [f"Weakened checks: {finding}" for finding in attempt.weakened[:_MOST_FINDINGS]]
    if kind == "task" and not attempt.worked:
        found.append("Called done with no change to any file.")
    if second_look:
        found.append("The checks fail without its changes too, so the fault is in the environment.")
    return found


def browser_flags(task: Task, used_browser: bool) -> list[str]:
    asks = re.search(_BROWSER_LOOK, "\n".join((task.title, task.detail, *task.criteria)))
    if asks and not used_browser:
        return ["It asks for a look in a browser, and the agent used none. Look at it yourself."]
    return []
