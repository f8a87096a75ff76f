"""Step 4: what a call really did: to the plan, to the tree and to the checks."""

from asyncio import to_thread

from msgspec import Struct
from msgspec.structs import replace

from ralph_supervisor.agents.events import Outcome
from ralph_supervisor.checks.detection.steps import reader
from ralph_supervisor.checks.model import CheckResult
from ralph_supervisor.checks.weakening.findings import concerns, weakenings
from ralph_supervisor.plans.model import Mark, Plan, Task
from ralph_supervisor.plans.queries import descendants, dropped, find, newly_ticked
from ralph_supervisor.rails.claim import Claim, read_claim
from ralph_supervisor.rails.verdict import CarryOn, Doubt, Facts, Park, within_limits
from ralph_supervisor.run.night import Night
from ralph_supervisor.run.sites.site import Site
from ralph_supervisor.run.turn.calling import was_cut_short
from ralph_supervisor.store.records import InFlight, Parked, TaskRecord
from ralph_supervisor.text import listed
from ralph_supervisor.workspace.model import Span


class Evidence(Struct, frozen=True, kw_only=True):
    claim: Claim
    plan_before: Plan
    task: Task | None  # as the call left it
    steps: list[str]  # boxes under the task that this call ticked
    new_steps: bool  # some of them for the first time
    other_ticks: list[Task]
    new_tree: bool
    worked: bool  # since the task began
    failures: list[CheckResult]  # brought in, or of the task's own proof
    fewer_failures: bool  # than before this call
    conflicted: list[str]
    weakened: list[str]

    @property
    def ticked(self) -> bool:
        return self.task is not None and self.task.mark == Mark.DONE


async def gather(
    night: Night, site: Site, record: TaskRecord, outcome: Outcome, left: InFlight | None
) -> Evidence | None:
    """None for a call that was cut short before it did anything."""
    plan_before, failed_before = site.papers.plan, _failure_count(site)
    user_has_plan = site.papers.edited_after(left)
    span = await _absorb(night, site, record, left.ended if left else None)
    untouched = span.before == span.after and site.papers.plan.text == plan_before.text
    if untouched and was_cut_short(outcome) and not outcome.output_size:
        return None
    if not user_has_plan:
        _restore_dropped(night, site, plan_before)
    claim, task = _hear_claim(night, record, outcome), find(site.papers.plan, record.key)
    steps, others = _ticks(plan_before, site.papers.plan, record.key)
    new_steps = [key for key in steps if key not in record.steps]
    record.steps += new_steps
    failures = await _failures(night, site, record, task, untouched)
    worked, conflicted, weakened = await to_thread(_read_changes, site, record)
    return Evidence(
        claim=claim,
        plan_before=plan_before,
        task=task,
        steps=steps,
        new_steps=bool(new_steps),
        other_ticks=[] if user_has_plan else others,
        new_tree=span.after.state != span.before.state
        and span.after.state not in night.ledger.seen,
        failures=failures,
        fewer_failures=_failure_count(site) < failed_before,
        worked=worked,
        conflicted=conflicted,
        weakened=weakened,
    )


def facts_of(site: Site, record: TaskRecord, evidence: Evidence) -> Facts:
    failure = bool(evidence.failures or evidence.conflicted)
    signal, doubts = evidence.claim.exit_signal, list[Doubt]()
    match record.kind:
        case "task":
            claimed = evidence.ticked
            if not evidence.worked and not record.excused:
                doubts.append("no_change")
        case "repair":
            failure = failure or bool(site.checker.failing)
            claimed = not failure or (signal and not evidence.fewer_failures)
        case "prompt":
            claimed = (signal or (evidence.worked and not failure)) and not evidence.claim.blocked
        case "closing":
            claimed = True
    if evidence.weakened:
        doubts.append("weakened")
    blocked = evidence.claim.blocked or (evidence.task and evidence.task.mark == Mark.BLOCKED)
    return Facts(
        claimed=claimed,
        failure=failure,
        doubts=tuple(doubts),
        step_ticked=evidence.new_steps,
        blocked=(evidence.claim.words or "it gave no reason") if blocked else None,
    )


async def _absorb(night: Night, site: Site, record: TaskRecord, ended: float | None) -> Span:
    before, workspace = site.snapshot, site.workspace
    for sentence in await to_thread(workspace.settle, before):
        night.notice("git.settled", sentence, site)
        site.remarks.append(sentence)
    night.reread(site)
    await site.look()
    after = site.snapshot
    if ended is not None:
        after = await to_thread(workspace.snapshot_as_of, before, ended)
    span = Span(before, after)
    if before != after:
        # An interrupted judgement may have saved this call's span already.
        again = bool(record.spans) and ended is not None and record.spans[-1].before == before
        record.spans[len(record.spans) - again :] = [span]
        start = night.run.start if site is night.home else None
        if start and (wiped := await to_thread(workspace.wiped, night.run.id, start, span)):
            night.notice("work.wiped", wiped, site)
    return span


def _restore_dropped(night: Night, site: Site, before: Plan) -> None:
    papers = site.papers
    if not (lost := dropped(before, papers.plan)):
        return
    papers.replace(papers.file.with_restored(papers.plan, before, [task.key for task in lost]))
    names = listed([task.name for task in lost])
    sentence = f"The agent took required work out of the plan, and Ralph put it back: {names}."
    night.notice("plan.restored", sentence, site)
    site.remarks.append(f"{sentence} If a task cannot be done, report BLOCKED when it is yours.")
    for task in lost:
        victim = night.record_of(task)
        victim.tally = replace(victim.tally, drops=victim.tally.drops + 1)
        verdict = within_limits(victim.tally, CarryOn())
        if isinstance(verdict, Park) and task.key not in {*night.in_hand, *night.ledger.parked}:
            victim.state = Parked(verdict.reason)
        night.ledger.note(victim)


def _hear_claim(night: Night, record: TaskRecord, outcome: Outcome) -> Claim:
    claim = night.run.claim = read_claim(outcome.final_message)
    record.last_words = claim.words or record.last_words
    record.used_browser |= outcome.used_browser
    return claim


def _ticks(before: Plan, after: Plan, key: str) -> tuple[list[str], list[Task]]:
    """What a call ticked under its task, and outside it."""
    ticks = [task for task in newly_ticked(before, after) if task.key != key]
    steps = {task.key for task in descendants(after, key)}
    return [t.key for t in ticks if t.key in steps], [t for t in ticks if t.key not in steps]


async def _failures(
    night: Night, site: Site, record: TaskRecord, task: Task | None, untouched: bool
) -> list[CheckResult]:
    # What git ignores, such as an installed dependency, can mend a check or bring one to life.
    if untouched and site.checker.passing:
        site.on_trust = True
    else:
        await site.run_checks()
    ticked = task is not None and task.mark == Mark.DONE
    proofs = night.ledger.proofs_of(site.papers.plan, record.key) if ticked else []
    return await site.failures_of(record, proofs)


def _failure_count(site: Site) -> int:
    return sum(len(result.failures) or 1 for result in site.checker.failing)


def _read_changes(site: Site, record: TaskRecord) -> tuple[bool, list[str], list[str]]:
    """Whether the task has changed anything, where it left conflicts, and what it weakened."""
    workspace, spans = site.workspace, record.spans
    emptied = [f"`{check.command}` no longer checks anything." for check in site.checker.emptied]
    if not spans:
        return False, [], emptied
    record.files = workspace.changes(spans)
    commands = sorted({result.check.command for result in site.checker.baseline + record.checks})
    weakened = weakenings(workspace.contents(spans, concerns), commands, reader(site.root))
    return workspace.worked(spans), workspace.conflicted(spans), weakened + emptied
