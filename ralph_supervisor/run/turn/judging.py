"""Step 5: from the evidence to a verdict, and what that does to the task and the breaker."""

from ralph_supervisor.agents.events import Failed, Outcome, TimedOut
from ralph_supervisor.checks.failures import fingerprint
from ralph_supervisor.plans.model import Mark
from ralph_supervisor.rails import breaker
from ralph_supervisor.rails.verdict import Accept, CarryOn, Park, Question, Reject, Verdict, decide
from ralph_supervisor.run.night import Night
from ralph_supervisor.run.sites.site import Site
from ralph_supervisor.run.turn.calling import was_cut_short
from ralph_supervisor.run.turn.evidence import Evidence, facts_of
from ralph_supervisor.run.verdicts import feedback
from ralph_supervisor.run.verdicts.accepting import accept, judge_other_ticks
from ralph_supervisor.run.verdicts.landing import land, share_plan_edits
from ralph_supervisor.run.verdicts.parking import SKIPPED, park
from ralph_supervisor.run.verdicts.review import review
from ralph_supervisor.store.records import (
    Accepted,
    TaskRecord,
    Working,
)


async def judge(
    night: Night, site: Site, record: TaskRecord, outcome: Outcome, evidence: Evidence
) -> str:
    """The tree is judged the same way however the call ended. Returns the verdict's name."""
    if site is not night.home:
        await share_plan_edits(night, site, evidence.plan_before)
    verdict = await _reach_verdict(night, site, record, evidence)
    others_accepted = await judge_other_ticks(night, site, record, evidence, verdict)
    accepted = isinstance(verdict, Accept) and record.kind == "task"
    progress = evidence.new_tree or accepted or others_accepted
    tripped = _move_breaker(night, site, record, outcome, evidence, progress)
    reason = verdict.reason if isinstance(verdict, Park) else tripped
    if record.key in night.steering.skips:
        reason = SKIPPED
    if reason and site.record:
        await park(night, site, record, reason, claimed=evidence.ticked)
    night.ledger.seen.add(site.snapshot.state)
    return _name(record, verdict)


async def _reach_verdict(
    night: Night, site: Site, record: TaskRecord, evidence: Evidence
) -> Verdict:
    record.tally, verdict = decide(record.tally, facts_of(site, record, evidence))
    record.feedback = feedback.on(verdict, evidence)
    if isinstance(verdict, Accept):
        verdict = await _deliver(night, site, record, evidence)
    if not isinstance(verdict, Accept):
        _send_back(night, site, record, evidence, verdict)
    if record.kind == "closing":
        changed_nothing = isinstance(verdict, Accept) and not evidence.worked
        night.run.closing_calls_left = 0 if changed_nothing else night.run.closing_calls_left - 1
    return verdict


async def _deliver(night: Night, site: Site, record: TaskRecord, evidence: Evidence) -> Verdict:
    """The checks have let the task through; the reviewer and the merge may still send it back."""
    verdict, reviewed = await review(night, site, record, record)
    if not isinstance(verdict, Accept):
        return verdict
    record.flags += feedback.flags(record, evidence)
    if site is not night.home:
        return await land(night, site, record, reviewed)
    await accept(night, site, record, reviewed)
    return verdict


def _send_back(
    night: Night, site: Site, record: TaskRecord, evidence: Evidence, verdict: Verdict
) -> None:
    if isinstance(verdict, CarryOn) and not evidence.ticked:
        night.log("info", "task.unfinished", f"Not done yet: {record.title}", site)
        return
    night.reread(site)
    if evidence.ticked:
        site.papers.mark([record.key, *evidence.steps], Mark.OPEN)
    if not isinstance(verdict, Park):
        why = record.feedback.partition("\n")[0]
        night.log("warning", "task.sent_back", f"Sent back: {record.title}. {why}", site)


def _move_breaker(
    night: Night, site: Site, record: TaskRecord, outcome: Outcome, found: Evidence, progress: bool
) -> str | None:
    """Returns why the task must be parked, if the breaker is not closed after this call."""
    if was_cut_short(outcome) or record.kind == "closing":
        return None
    error = "" if site.record is None else _error(outcome, found, progress)
    call = breaker.Call(progress, error and fingerprint(error), outcome.output_size)
    before = night.memory.breaker
    after = night.memory.breaker = breaker.after_call(
        before, call, night.clock.now(), night.breaker_rules
    )
    if isinstance(after, breaker.Closed):
        if not isinstance(before, breaker.Closed):
            night.log("success", "breaker.closed", "The circuit breaker is closed again.", site)
        return None
    if isinstance(before, breaker.Closed):
        night.log("warning", "breaker.opened", f"The circuit breaker opened: {after.reason}.", site)
        return after.reason
    return "its one call while the circuit breaker was half-open did not go well"


def _error(outcome: Outcome, evidence: Evidence, progress: bool) -> str:
    if evidence.failures:
        return "\n".join(
            f"{result.check.command}\n{result.excerpt}" for result in evidence.failures
        )
    if isinstance(outcome.ending, Failed):
        return outcome.ending.error
    return "timed out" if isinstance(outcome.ending, TimedOut) and not progress else ""


def _name(record: TaskRecord, verdict: Verdict) -> str:
    if not isinstance(record.state, Working):
        return "accepted" if isinstance(record.state, Accepted) else "parked"
    return {Reject: "rejected", Question: "questioned"}.get(type(verdict), "unfinished")
