"""Step 2: what there is to do next, or why the run is over."""

from collections.abc import Collection

from msgspec import Struct

from ralph_supervisor.plans.model import Mark
from ralph_supervisor.plans.queries import assignable, find, is_owed, summarize
from ralph_supervisor.rails import breaker, exit_gate
from ralph_supervisor.rails.ending import End, Reason
from ralph_supervisor.rails.verdict import BLOCKED
from ralph_supervisor.run.night import Night
from ralph_supervisor.run.sites.site import Site
from ralph_supervisor.run.turn.last_look import take_last_look
from ralph_supervisor.run.turn.prompt import TITLES
from ralph_supervisor.run.verdicts.parking import SKIPPED, enter_parked, park
from ralph_supervisor.store.records import Kind, Parked, TaskRecord, Working
from ralph_supervisor.text import counted, listed

FINISHED = End(Reason.PLAN_COMPLETE, "The plan is finished.")


class Job(Struct, frozen=True):
    site: Site
    record: TaskRecord

    @property
    def is_optional(self) -> bool:
        """A closing call is a courtesy, unless the last one left something to put right."""
        return self.record.kind == "closing" and self.site.record is None


async def next_job(night: Night, busy: Collection[Site]) -> Job | End | None:
    """None when there is nothing to do until a busy agent has finished."""
    idle = [site for site in night.sites if site not in busy]
    await night.catch_up()
    await _let_go(night, idle)
    plan = night.home.papers.plan
    night.run.tasks = summarize(plan)
    is_open = isinstance(night.memory.breaker, breaker.Open)
    for site in idle:
        if site.record and not is_open:
            return Job(site, site.record)
    if not is_open and (task := assignable(plan, night.ledger.parked, night.in_hand)):
        free = next((site for site in night.lanes or [night.home] if site in idle), None)
        return Job(free, night.record_of(task)) if free else None
    if busy:
        return None
    if night.run.tasks.open_required:
        return _stuck(night)
    return await next_job(night, busy) if await take_last_look(night) else _finishing(night)


def assign(job: Job) -> None:
    """A task that was accepted or parked before starts afresh, from the tree as it is."""
    if not isinstance(job.record.state, Working):
        job.record.start_afresh()
    job.site.record = job.record


async def _let_go(night: Night, idle: list[Site]) -> None:
    """Of tasks that the user has skipped, ticked or removed since their last call."""
    plan, skips = night.home.papers.plan, night.steering.skips
    for site in idle:
        if (record := site.record) is None:
            continue
        task = find(plan, record.key)
        if record.key in skips:
            await park(night, site, record, SKIPPED)
        elif record.kind != "task":
            if not record.spans:
                site.release()  # whether it is still needed is decided afresh
        elif not (task and is_owed(task) and task.mark == Mark.OPEN):
            if site is night.home:
                site.release()
            else:
                await park(night, site, record, "it left the plan before its work had landed")
    for key in skips - night.in_hand.keys():
        skips.discard(key)
        if (task := find(plan, key)) and is_owed(task):
            enter_parked(night, night.record_of(task), Parked(SKIPPED))


def _finishing(night: Night) -> Job | End:
    """No required task is open."""
    run, checks_pass = night.run, night.home.checker.passing
    if exit_gate.opens(run.claim, run.tasks.open_required, checks_pass):
        return End(Reason.PROJECT_COMPLETE, "The plan is finished, and the agent has signed off.")
    if run.from_prompt or not run.tasks.total:
        return _extra(night, "prompt") or _stuck(night)
    if checks_pass is False:
        commands = listed([f"`{result.check.command}`" for result in night.home.checker.failing])
        failing = End(Reason.CHECKS_FAILING, f"Every task is ticked, but {commands} still fails.")
        return _extra(night, "repair") or failing
    if exit_gate.wants_closing_call(run.claim, run.loop_count, run.closing_calls_left):
        return _extra(night, "closing") or FINISHED
    return FINISHED


def _extra(night: Night, kind: Kind) -> Job | None:
    key = f"({kind})"
    if key in night.ledger.parked or isinstance(night.memory.breaker, breaker.Open):
        return None
    return Job(night.home, night.ledger.record(key, TITLES[kind], kind))


def _stuck(night: Night) -> End:
    state = night.memory.breaker
    parked = night.ledger.store.tasks(night.run.id, "parked")
    only_blocked = all(
        isinstance(t.state, Parked) and t.state.reason.startswith(BLOCKED) for t in parked
    )
    untried = assignable(night.home.papers.plan, night.ledger.parked)
    if not isinstance(state, breaker.Closed) and (untried or not only_blocked):
        night.memory.breaker = breaker.left_open(state, night.clock.now(), night.breaker_rules)
        return End(Reason.CIRCUIT_OPEN, f"The circuit breaker is open: {state.reason}.")
    night.memory.breaker = breaker.Closed()
    left = counted(night.run.tasks.open_required or 1, "task")
    return End(Reason.TASKS_PARKED, f"All that is left ({left}) is parked or blocked.")
