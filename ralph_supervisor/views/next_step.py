"""The command to run next, ready to be pasted into a shell."""

import shlex
from pathlib import Path
from typing import NamedTuple

from ralph_supervisor.core.ending import End, Reason
from ralph_supervisor.core.records import Paused, Run, Waiting
from ralph_supervisor.settings.options import as_arguments
from ralph_supervisor.text import plain
from ralph_supervisor.views.overview import Idle, Overview, awaits_merge


class Step(NamedTuple):
    advice: str
    command: str


def next_step(overview: Overview) -> Step:
    run = overview.run
    if isinstance(run.phase, End):
        advice, words = _after_end(overview, run.phase)
    elif overview.crashed:
        advice, words = "judge the interrupted call and carry on", ["ralph", "--resume"]
    elif isinstance(run.phase, Paused):
        advice, words = "carry on", ["ralph", "resume"]
    elif isinstance(run.phase, Waiting):
        advice, words = (
            "it goes on by itself (`ralph resume` tries now); to watch",
            ["ralph-monitor"],
        )
    else:
        advice, words = "watch it", ["ralph-monitor"]
    command = shlex.join(words)
    # With --plan, the project is the folder in which the command is given.
    if "plan_file" in run.flags and Path.cwd() != overview.root:
        command = f"cd {shlex.quote(str(overview.root))} && {command}"
    return Step(advice, plain(command))


def first_step(idle: Idle) -> Step:
    if not idle.problem:
        return Step("start a run and watch it", "ralph --monitor")
    if "`ralph-migrate`" in idle.problem:
        return Step("bring the layout up to date", "ralph-migrate")
    if idle.plan_file:
        return Step("put that right, then check the rest", "ralph doctor")
    return Step("set this project up (or name any checklist with --plan FILE)", "ralph-enable")


def _after_end(overview: Overview, end: End) -> tuple[str, list[str]]:
    run, resume = overview.run, ["ralph", "--resume"]
    refused = any(refusal.rule for refusal in run.refusals)
    mend = "add what is needed to .ralphrc" if refused else "see to the above"
    match end.reason:
        case Reason.PROJECT_COMPLETE | Reason.PLAN_COMPLETE | Reason.UNDELIVERED if (
            overview.plan_changed and run.tasks.open_required
        ):
            return "work on what is open now", _same_again(run)
        case Reason.PROJECT_COMPLETE | Reason.PLAN_COMPLETE:
            if run.undelivered:
                return "read `ralph report`, then take the work in", ["ralph", "deliver"]
            if run.branch and awaits_merge(run):
                return "read `ralph report`, then take the work in", ["git", "merge", run.branch]
            return "read what each task changed", ["ralph", "report"]
        case Reason.CIRCUIT_OPEN:
            return f"{mend}, then run again", _same_again(run, auto_reset_circuit="true")
        case Reason.TASKS_PARKED | Reason.CHECKS_FAILING:
            return f"{mend}, then run again", _same_again(run)
        case Reason.UNDELIVERED if run.undelivered:
            return "put that right, then take the work in", ["ralph", "deliver"]
        case Reason.UNDELIVERED:
            return "make those edits, then have the result checked", _same_again(run)
        case Reason.MAX_COST:
            cap = 2 * max(run.caps.cost_usd, run.cost_usd)
            return "carry on under a higher cap", [*resume, "--max-cost", f"{max(cap, 0.01):.2f}"]
        case Reason.MAX_ITERATIONS:
            calls = str(2 * max(run.caps.iterations, run.loop_count))
            return "carry on under a higher cap", [*resume, "--max-iterations", calls]
        case Reason.QUOTA_EXHAUSTED:
            return "once the quota is back, carry on", resume
        case Reason.AGENT_UNAVAILABLE | Reason.ERROR:
            return "put that right (`ralph doctor` helps), then carry on", resume
        case Reason.DEADLINE | Reason.STOPPED:
            return "carry on", resume


def _same_again(run: Run, **more: str) -> list[str]:
    """A new run, which unlike a resumed one tries the parked tasks again."""
    return ["ralph", *as_arguments(run.flags | more)]
