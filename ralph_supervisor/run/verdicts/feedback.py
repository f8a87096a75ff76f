"""A verdict in words: for the agent's next prompt, and for a person's eyes in the morning."""

import re

from ralph_supervisor.plans.model import Task
from ralph_supervisor.rails.verdict import Accept, Question, Verdict
from ralph_supervisor.run.turn.evidence import Evidence
from ralph_supervisor.run.turn.prompt import failures
from ralph_supervisor.store.records import TaskRecord
from ralph_supervisor.text import listed

_MOST_FINDINGS = 10
_LOOK = r"verif|check|test|confirm|look|view|open|inspect|visual"
_IN_A_BROWSER = r"\b(?:in|with|using|via) (?:\w+ ){0,2}browser"
_BROWSER_LOOK = rf"(?i)dev-browser|浏览器中|ブラウザで|\b(?:{_LOOK}).{{0,80}}{_IN_A_BROWSER}"


def on(verdict: Verdict, evidence: Evidence) -> str:
    """Its first line also goes in the log."""
    if isinstance(verdict, Accept):
        return ""
    weakened = f"The checks were weakened: {' '.join(evidence.weakened[:_MOST_FINDINGS])}"
    if evidence.conflicted:
        return f"Conflict markers are left in {listed(evidence.conflicted)}.\nResolve them."
    if evidence.failures:
        names = [name for result in evidence.failures for name in result.failures]
        what = listed(names or [result.check.command for result in evidence.failures], 3)
        return (
            f"With this task's changes, this fails: {what}\n"
            f"Fix the cause before you call the task done.\n\n{failures(evidence.failures)}"
            + (f"\n\n{weakened}\nUndo that." if evidence.weakened else "")
        )
    if isinstance(verdict, Question) and "weakened" in verdict.doubts:
        return (
            f"{weakened}\n"
            "Undo that. If the task really calls for it, say why and call the task done again; "
            "the user will be told."
        )
    if isinstance(verdict, Question):
        return (
            "The task was ticked, but no file has changed since it began.\n"
            "Do it now. If it truly needs no change, say why and tick it again; "
            "the user will be told."
        )
    return "The last call left this task unfinished. Carry on from where it stands."


def flags(record: TaskRecord, evidence: Evidence) -> list[str]:
    found = [f"Weakened checks: {finding}" for finding in evidence.weakened[:_MOST_FINDINGS]]
    if task := evidence.task:
        if not evidence.worked:
            found.append("Ticked with no change to any file.")
        found += browser_flags(task, record.used_browser)
    return [flag for flag in found if flag not in record.flags]


def browser_flags(task: Task, used_browser: bool) -> list[str]:
    asks = re.search(_BROWSER_LOOK, "\n".join((task.title, task.detail, *task.criteria)))
    if asks and not used_browser:
        return ["It asks for a look in a browser, and the agent used none. Look at it yourself."]
    return []
