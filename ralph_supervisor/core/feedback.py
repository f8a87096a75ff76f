"""A verdict in words: for the agent's next prompt, and for a person's eyes in the morning.

The first line of what the agent is told also goes in the log.
"""

import re
from collections.abc import Sequence

from ralph_supervisor.core.checks import CheckResult
from ralph_supervisor.core.events import Conflict
from ralph_supervisor.core.records import Kind, ParkedWork
from ralph_supervisor.core.verdict import Accept, Question, Verdict
from ralph_supervisor.core.work import Attempt, Doubt, Job
from ralph_supervisor.plans.model import Task
from ralph_supervisor.text import listed, one_line

REWORDED = "The user has rewritten this task.\nBring the work in line with its new words."
TOO_EARLY = "Earlier tasks were unfinished at the last try. What they made is here now."
_MOST_FAILURES = 3
_MOST_FINDINGS = 10
_LOOK = r"verif|check|test|confirm|look|view|open|inspect|visual"
_IN_A_BROWSER = r"\b(?:in|with|using|via) (?:\w+ ){0,2}browser"
_BROWSER_LOOK = rf"(?i)dev-browser|浏览器中|ブラウザで|\b(?:{_LOOK}).{{0,80}}{_IN_A_BROWSER}"


def on_verdict(
    verdict: Verdict, attempt: Attempt, failed: Sequence[CheckResult], put_back: bool
) -> str:
    if isinstance(verdict, Accept):
        return ""
    doubts = " ".join(_sentences(attempt.doubts))
    if attempt.conflicted:
        return f"Conflict markers are left in {listed(attempt.conflicted)}.\nResolve them."
    if failed:
        names = [name for result in failed for name in result.failures]
        what = listed(names or [result.check.command for result in failed], 3)
        others = " on top of newer work" if attempt.approved else ""
        return (
            f"With this task's changes{others}, this fails: {what}\n"
            f"Fix the cause before you call the task done.\n\n{failures(failed)}"
            + "\n\nIt had changed files that git ignores. Ralph has put those back." * put_back
            + (f"\n\n{doubts}\nUndo that." if attempt.weakened else "")
        )
    if isinstance(verdict, Question) and "weakened" in verdict.doubts:
        return (
            f"The task weakens the tests or checks: {doubts}\n"
            "Undo that, and mend the code instead. If the task really calls for it, say why in "
            "TEST_CHANGES and call it done again; the user will be told."
        )
    if isinstance(verdict, Question):
        return (
            "The task was called done, but nothing has changed for it beyond comments and notes.\n"
            "Do it now, or report BLOCKED. If it truly needs no more, say why and call it done "
            "again; the user will be told."
        )
    return "The last call left this task unfinished. Carry on from where it stands."


def unexplained(doubts: Sequence[Doubt], reasons: str) -> list[Doubt]:
    """A reason that names none of the tests is taken for all of them."""
    words = set(re.findall(r"\w+", reasons))

    def is_named(test: str) -> bool:
        file, _, rest = test.partition("::")
        title = rest.partition("[")[0].rpartition("::")[2]
        return (
            bool(title and title in reasons) or file.rpartition("/")[2].partition(".")[0] in words
        )

    rest = [doubt for doubt in doubts if not is_named(doubt.test)]
    return [] if reasons and len(rest) == len(doubts) else rest


def for_the_reviewer(job: Job, attempt: Attempt, task: Task) -> str:
    if task.key != job.task.key:
        return "The agent was working on another task, and says that the diff does this one too."
    found = attempt.found
    proof = f"These fail without the change and pass with it: {listed(found.proof)}."
    lines = [proof if found.proof else f"No test shows that it is done. {found.why_none}"]
    lines += (f"Doubt: {sentence}" for sentence in _sentences(attempt.doubts))
    lines += ["Doubt: nothing has changed beyond comments and notes."] * attempt.is_bare
    if attempt.doubts or attempt.is_bare:
        lines.append(f"The agent's reason: {job.test_changes or attempt.claim.words or 'none'}")
    return "\n".join(lines)


def _sentences(doubts: Sequence[Doubt]) -> list[str]:
    more = len(doubts) - _MOST_FINDINGS
    shown = [one_line(doubt.sentence, 400) for doubt in doubts[:_MOST_FINDINGS]]
    return shown + [f"There are {more:,} more like that."] * (more > 0)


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


def flags(job: Job, attempt: Attempt, is_environment: bool) -> tuple[str, ...]:
    found = _sentences(attempt.doubts)
    if found and job.test_changes:
        found.append(f"The agent's reason: {job.test_changes}")
    if attempt.is_bare:
        found.append("Called done with no change beyond comments and notes.")
    if is_environment:
        found.append("The checks fail without its changes too, so the fault is in the environment.")
    return tuple(found)


def browser_flags(task: Task, used_browser: bool) -> list[str]:
    asks = re.search(_BROWSER_LOOK, "\n".join((task.title, task.detail, *task.criteria)))
    if asks and not used_browser:
        return ["It asks for a look in a browser, and the agent used none. Look at it yourself."]
    return []
