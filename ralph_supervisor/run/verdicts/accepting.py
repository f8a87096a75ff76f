"""Accepting a task: its commit, its checkpoint and its record."""

from asyncio import to_thread

from ralph_supervisor.plans.model import Mark, Task
from ralph_supervisor.plans.queries import descendants, find, with_descendants
from ralph_supervisor.rails.verdict import MAX_OTHER_TICKS, Accept, CarryOn, Tally, Verdict
from ralph_supervisor.run.night import Night
from ralph_supervisor.run.sites.site import Site
from ralph_supervisor.run.turn.evidence import Evidence
from ralph_supervisor.run.turn.prompt import failures
from ralph_supervisor.run.verdicts.feedback import browser_flags
from ralph_supervisor.run.verdicts.review import review
from ralph_supervisor.store import records
from ralph_supervisor.store.records import Accepted, TaskRecord
from ralph_supervisor.text import listed, one_line
from ralph_supervisor.workspace import checkpoints
from ralph_supervisor.workspace.model import Span


async def accept(night: Night, site: Site, record: TaskRecord, reviewed: bool) -> None:
    """The task's work is in the home tree, whichever site it was done in."""
    home, checkpoint = night.home, 0
    await commit(home, record, subject(home, record))
    if record.kind == "task" or record.spans:
        checkpoint = await to_thread(
            checkpoints.record, home.workspace, home.snapshot, record.title
        )
    _enter(night, site, record, reviewed, checkpoint)
    for step in descendants(home.papers.plan, record.key):
        if step.mark == Mark.OPEN:
            _excuse(night, step)
    if record.kind == "prompt":
        record.tally = Tally()  # each accepted step is a task of its own
    site.release()


async def commit(site: Site, record: TaskRecord, message: str) -> None:
    """Commit what the task left uncommitted, and record all its commits."""
    found = await to_thread(site.workspace.commits, record.spans)
    if snapshot := await to_thread(site.workspace.commit, record.spans, message):
        found += await to_thread(site.workspace.commits, [Span(site.snapshot, snapshot)])
        site.snapshot = snapshot
    record.commits = list(dict.fromkeys(record.commits + found))


def subject(site: Site, record: TaskRecord) -> str:
    task = find(site.papers.plan, record.key)
    return one_line(f"feat: {task.id} - {task.title}" if task and task.id else record.title)


async def judge_other_ticks(
    night: Night, site: Site, record: TaskRecord, evidence: Evidence, verdict: Verdict
) -> bool:
    """Tasks that the call ticked besides its own. Returns whether any was accepted."""
    if not evidence.other_ticks:
        return False
    keys = {task.key for task in evidence.other_ticks}
    others = [task for task in evidence.other_ticks if task.parent not in keys]
    sound = isinstance(verdict, Accept) or (
        isinstance(verdict, CarryOn) and not (evidence.failures or evidence.weakened)
    )
    each_gets_a_call = len(others) > MAX_OTHER_TICKS or site is not night.home
    accepted, refused = [], []
    for task in others:
        other = night.record_of(task)
        fit = sound and evidence.worked and not evidence.conflicted and not each_gets_a_call
        if fit and await _accept_beside(night, site, task, other, record):
            accepted.append(task)
        else:
            refused.append(task)
            if each_gets_a_call:
                _excuse(night, task)
    if refused:
        _untick(night, site, refused, keys)
    if accepted and site.record:
        # The work is theirs now, and parking this task must not undo it.
        record.spans, record.excused = [], True
        site.checker.settle()
    return bool(accepted)


async def _accept_beside(
    night: Night, site: Site, task: Task, other: TaskRecord, worker: TaskRecord
) -> bool:
    if task.key in night.ledger.parked or task.key in night.memory.complaints:
        return False
    night.ledger.note(other)
    if failing := await site.failures_of(other, night.ledger.proofs_of(site.papers.plan, task.key)):
        other.feedback = failures(failing)
        return False
    verdict, reviewed = await review(night, site, other, worker)
    if not isinstance(verdict, Accept):
        return False
    other.spans, other.files = list(worker.spans), list(worker.files)
    other.flags += browser_flags(task, worker.used_browser)
    await commit(site, other, subject(site, other))
    checkpoint = await to_thread(checkpoints.record, site.workspace, site.snapshot, other.title)
    _enter(night, site, other, reviewed, checkpoint)
    return True


def _untick(night: Night, site: Site, tasks: list[Task], ticked: set[str]) -> None:
    night.reread(site)
    plan = site.papers.plan
    family = {task.key for task in with_descendants(plan, [task.key for task in tasks])}
    site.papers.mark(family & ticked, Mark.OPEN)
    names = listed([task.name for task in tasks])
    sentence = f"Unticked tasks that were not this call's, as each gets its own: {names}."
    night.log("warning", "plan.unticked", sentence, site)
    site.remarks.append(sentence)


def _excuse(night: Night, task: Task) -> None:
    record = night.record_of(task)
    record.excused = True
    night.ledger.note(record)


def _enter(night: Night, site: Site, record: TaskRecord, reviewed: bool, checkpoint: int) -> None:
    record.state = Accepted(_level(record, reviewed), checkpoint)
    record.feedback = ""
    night.memory.complaints.pop(record.key, None)
    night.ledger.note(record)
    if checkpoint:
        flags = "".join(f" {flag}" for flag in record.flags)
        message = f"Accepted ({record.state.evidence}): {record.title}.{flags}"
        night.log("success", "task.accepted", message, site)


def _level(record: TaskRecord, reviewed: bool) -> records.Evidence:
    if any(result.failing for result in record.checks):
        return "unverified"
    if reviewed:
        return "reviewed"
    return "checked" if any(r.status == "passed" for r in record.checks) else "unverified"
