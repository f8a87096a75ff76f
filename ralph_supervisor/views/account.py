"""The sentences in which a run is told, shared by the status, the report and the dashboard."""

import re
import shlex
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import asdict

from ralph_supervisor.core.checks import CheckResult
from ralph_supervisor.core.ending import End, Reason
from ralph_supervisor.core.outcome import Refusal
from ralph_supervisor.core.rails.breaker import Breaker
from ralph_supervisor.core.records import Accepted, Caveat, Parked, Paused, Run, TaskRecord, Waiting
from ralph_supervisor.plans.model import Summary
from ralph_supervisor.text import counted, duration, listed, one_line
from ralph_supervisor.views.overview import Overview, tag
from ralph_supervisor.views.wording import clock, dollars, sentence

_PAYERS = {"subscription": "nominal: a subscription pays", "api_key": "on an API key"}
_CHECK_WORDS = {
    "absent": "not there yet",
    "timed_out": "timed out",
    "cannot_start": "cannot start",
    "no_worse": "has only its old complaints",
}
_CAVEATS: dict[Caveat, str] = {
    "ignored": "Ignored by git, so a task's edit is not delivered",
    "kept_out": "Made by a task, and kept out of git as secret or large",
    "whole": "Committed together with your own edits",
    "untracked": "Changed by a task, and still not in git",
    "dependencies": "Changed, so install your dependencies again",
    "uncommitted": "Not committed, but there when the checks ran",
}


class Need(NamedTuple):
    """Something that waits for a person."""

    kind: str
    text: str
    label: str = ""  # of `exact`
    exact: str = ""  # a branch, a rule or a command, to be copied as it stands


def answer(overview: Overview) -> str:
    """Finished, still working, waiting until when, or stopped and why."""
    run, phase, now = overview.run, overview.run.phase, overview.now
    titles = [work.title for _, work in sorted(run.assignments.items())]
    if isinstance(phase, End):
        return _ended(phase)
    if overview.crashed:
        during = f", during {one_line(titles[0])}" if titles else ""
        return sentence(f"Crashed: Ralph's process died after {clock(run.updated, now)}{during}")
    if isinstance(phase, Waiting):
        left = duration((phase.until - now).total_seconds())
        return sentence(
            f"Waiting until {clock(phase.until, now)} ({left} from now): {phase.reason}"
        )
    if isinstance(phase, Paused):
        return "Paused: no call starts until you resume."
    state = f"Still working, and {run.pending} after this call" if run.pending else "Still working"
    if len(titles) > 1:
        return sentence(f"{state}, on {len(titles)} tasks: {'; '.join(titles)}")
    return sentence(f"{state}: {titles[0]}" if titles else state)


def _ended(end: End) -> str:
    if end.status == "completed":
        agrees = ", and the agent agrees" if end.reason is Reason.PROJECT_COMPLETE else ""
        return f"Finished: no required task is left{agrees}."
    return sentence(end.message if end.message.startswith("Stopped") else f"Stopped: {end.message}")


def status_word(status: str) -> str:
    """For people. The JSON keeps the words that scripts know."""
    return {"completed": "finished", "halted": "stopped"}.get(status, status)


def breaker_word(breaker: Breaker) -> str:
    return {"CLOSED": "OK", "HALF_OPEN": "testing", "OPEN": "tripped"}[tag(breaker)]


def worker(run: Run) -> str:
    agent = " ".join(filter(None, (run.agent, run.model)))
    return f"{agent} on {run.branch}" if run.branch else agent


def setting(overview: Overview) -> str:
    """When it ran, with what, and where."""
    run = overview.run
    until = "now" if overview.live else f"{run.updated.astimezone():%H:%M}"
    period = f"{clock(run.started, overview.now)} to {until} ({duration(overview.seconds)})"
    return f"{period}, {worker(run)}"


def progress(tasks: Summary, plan_file: str) -> str:
    if not tasks.total:
        return "No tasks: Ralph works from the prompt alone"
    optional = tasks.total - tasks.done - tasks.open_required
    rest = ((tasks.open_required, "open"), (optional, "optional"))
    counts = [f"{number:,} {word}" for number, word in rest if number > 0]
    done = f"{tasks.done:,} of {counted(tasks.total, 'task')} done"
    return f"{', '.join([done, *counts])} ({plan_file})"


def evidence(overview: Overview) -> str:
    levels = ", ".join(f"{number:,} {level}" for level, number in overview.evidence.items())
    if not levels:
        return "No task accepted in this run"
    return f"{overview.accepted:,} accepted in this run: {levels}"


def shown_by(task: TaskRecord) -> str:
    """An accepted task's proof, by its first test's own name, or why it has none."""
    level = task.state.evidence if isinstance(task.state, Accepted) else ""
    if not task.proof:
        return f"{level}. {task.why_unproven}" if task.why_unproven else level
    name = task.proof[0].partition("[")[0].rpartition("::")[2] if "::" in task.proof[0] else ""
    more = f" and {len(task.proof) - 1} more" * (len(task.proof) > 1)
    return f"{'reviewed, and ' * (level == 'reviewed')}proven by {name or task.proof[0]}{more}"


def check_outcome(result: CheckResult) -> str:
    words, failing = _CHECK_WORDS.get(result.status, result.status), len(result.failures)
    if 0 < failing <= result.tests:
        return f"{words} ({failing:,} of {counted(result.tests, 'test')})"
    if failing:
        is_test = result.check.kind in ("tests", "verify")
        return f"{words} ({counted(failing, 'test' if is_test else 'complaint')})"
    return f"{words} ({counted(result.tests, 'test')})" if result.tests else words


def checks(run: Run) -> str:
    """What fails comes first."""
    told = [
        f"{result.check.command} {check_outcome(result)}"
        for result in sorted(run.checks, key=lambda result: not result.failing)
    ]
    told += [counted(len(run.flaky), "flaky test")] * bool(run.flaky)
    return "; ".join(told) or "None: nothing checks the work (name a command with --check)"


def cost(run: Run) -> str:
    calls = counted(run.loop_count, "call")
    calls += f" and {counted(run.reviews, 'review')}" * bool(run.reviews)
    if not run.cost_usd:
        return f"{calls}, no cost reported{' yet' if run.assignments else ''}"
    cap = f" of {dollars(run.caps.cost_usd)}" if run.caps.cost_usd else ""
    payer = f" ({_PAYERS[run.payer]})" if run.payer in _PAYERS else ""
    return f"{dollars(run.cost_usd)}{cap} for {calls}{payer}"


def time_spent(run: Run) -> str:
    parts = asdict(run.time_spent).items()
    shares = [f"{name} {duration(seconds)}" for name, seconds in parts if seconds >= 0.5]
    return ", ".join(shares) or ("Counted when a call ends" if run.assignments else "Under 1s")


def needs(
    overview: Overview, parked: Iterable[TaskRecord], flagged: Iterable[TaskRecord], most: int = 3
) -> list[Need]:
    """The most urgent kind first. Each names at `most` so many files."""
    return [
        *_undelivered(overview.run),
        *(_notice(notice) for notice in overview.run.notices),
        *(_parked(task, task.state) for task in parked if isinstance(task.state, Parked)),
        *(_refused(refusal, overview.live) for refusal in overview.run.refusals),
        *(
            Need("Flagged", f"{task.title}: {' '.join(map(sentence, task.flags))}")
            for task in flagged
        ),
        *caveats(overview.run, most),
    ]


def caveats(run: Run, most: int) -> Iterator[Need]:
    """What the commits alone do not hold."""
    for kind, words in _CAVEATS.items():
        if paths := run.caveats.get(kind):
            yield Need("Files", f"{words}: {listed(paths, most)}")
    if run.copies:
        yield Need("Files", "Ralph changed uncommitted files", "copies are in", run.copies)


def _undelivered(run: Run) -> Iterator[Need]:
    if waiting := run.undelivered:
        why = f": {waiting.obstacle}" if waiting.obstacle else ""
        text = f"{counted(waiting.tasks, 'accepted task')} not in your folder yet{why}"
        yield Need("Deliver", text, "saved on", waiting.branch)


def _notice(notice: str) -> Need:
    """A command in it stands apart, where no line break can spoil it."""
    if found := re.fullmatch(r"(.*\brun) `([^`]+)`([^`]*?)\.?", notice, re.IGNORECASE):
        return Need("Notice", f"{found[1]} this{found[3]}:", exact=found[2])
    return Need("Notice", notice)


def _parked(task: TaskRecord, state: Parked) -> Need:
    branch = state.saved.branch if state.saved else ""
    return Need("Parked", f"{one_line(task.title, 100)}: {state.reason}", "saved on", branch)


def _refused(refusal: Refusal, live: bool) -> Need:
    if not refusal.rule:
        return Need("Refused", f"{refusal.action} (no rule can allow it)")
    text = refusal.action
    if live:
        return Need("Refused", text, "to permit it:", shlex.join(["ralph", "allow", refusal.rule]))
    return Need("Refused", text, "EXTRA_ALLOWED_TOOLS needs", refusal.rule)
