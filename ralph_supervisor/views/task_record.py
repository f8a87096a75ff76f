"""One task's whole record, for the report and the dashboard."""

from collections.abc import Iterator

from msgspec.structs import asdict

from ralph_supervisor.core.records import Accepted, Parked, TaskRecord
from ralph_supervisor.store.database import standing
from ralph_supervisor.text import counted, duration, listed
from ralph_supervisor.views.account import check_outcome
from ralph_supervisor.views.document import Block, Fact, Facts, Paragraph, Verbatim
from ralph_supervisor.views.wording import dollars

_MOST_FILES = 40
_MEANING = {
    "working": "not finished",
    "unverified": "done, unverified: no test stands behind it",
    "checked": "done, checked: it broke no test, and no test shows that it is done",
    "proven": "done, proven: a test fails without its change and passes with it",
    "reviewed": "done, reviewed: a fresh reviewer approved it",
}


def record_blocks(task: TaskRecord) -> Iterator[Block]:
    yield Facts([*_outcome(task), *_work(task)])
    if task.last_words.strip():
        yield from (Paragraph("The agent's last words:"), Verbatim(task.last_words))
    if task.feedback.strip() and not isinstance(task.state, Accepted):
        yield from (Paragraph("What it was last told:"), Verbatim(task.feedback))


def record_fields(task: TaskRecord) -> dict[str, object]:
    parked = task.state if isinstance(task.state, Parked) else None
    accepted = task.state if isinstance(task.state, Accepted) else None
    return {
        "key": task.key,
        "title": task.title,
        "kind": task.kind,
        "state": "accepted" if accepted else standing(task),
        "evidence": accepted and accepted.evidence,
        "proof": task.proof,
        "why_unproven": task.why_unproven,
        "checkpoint": accepted and accepted.checkpoint,
        "reason": parked and parked.reason,
        "set_aside": parked and parked.saved,
        "flags": task.flags,
        "refused": task.refused,
        "attempts": task.attempts,
        "agent": task.agent or None,
        "commits": task.commits,
        "files": task.files,
        "checks": [asdict(result) for result in task.checks],
        "cost_usd": round(task.cost_usd, 6),
        "seconds": round(task.seconds, 1),
        "last_words": task.last_words,
        "feedback": task.feedback,
    }


def _outcome(task: TaskRecord) -> Iterator[Fact]:
    state = task.state
    if isinstance(state, Parked):
        yield Fact("Outcome", f"parked: {state.reason}")
        if state.saved:
            yield Fact("Saved on", "", state.saved.branch)
            yield Fact("It holds", listed(state.saved.paths, _MOST_FILES))
    else:
        yield Fact("Outcome", _MEANING[standing(task)])
    if isinstance(state, Accepted):
        yield from (Fact("" if at else "Proof", "", test) for at, test in enumerate(task.proof))
        yield from [Fact("No proof", task.why_unproven)] * bool(task.why_unproven)
    yield from (Fact("Flag", flag) for flag in task.flags)
    if not isinstance(state, Accepted):
        yield from (Fact("Refused", "allow with", rule) for rule in task.refused)
    effort = [counted(task.attempts, "attempt"), duration(task.seconds), dollars(task.cost_usd)]
    if task.attempts:
        yield Fact("Effort", ", ".join(effort if task.cost_usd else effort[:-1]))
    if task.agent:
        yield Fact("Agent", f"number {task.agent}")
    for result in task.checks:
        failures = f": {listed(result.failures)}" if result.failures else ""
        yield Fact("Check", f"{result.check.command} {check_outcome(result)}{failures}")


def _work(task: TaskRecord) -> Iterator[Fact]:
    yield from (Fact("Commit", commit) for commit in task.commits)
    if isinstance(task.state, Accepted) and task.state.checkpoint:
        yield Fact("Go back", "to here with", f"ralph --rollback {task.state.checkpoint}")
    if not task.files:
        return
    added, removed = sum(f.added for f in task.files), sum(f.removed for f in task.files)
    yield Fact("Changed", f"{counted(len(task.files), 'file')}, +{added:,} -{removed:,}")
    for file in task.files[:_MOST_FILES]:
        yield Fact("", f"{file.path} +{file.added:,} -{file.removed:,}")
    if len(task.files) > _MOST_FILES:
        yield Fact("", f"and {len(task.files) - _MOST_FILES:,} more, all in the JSON report")
